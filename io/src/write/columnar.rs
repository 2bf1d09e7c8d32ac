//! Writes Parquet or Arrow IPC, in pieces of a fixed size.

use super::arrow;
use super::ipc::IpcFile;
use super::parquet::ParquetFile;
use super::rebatch::Rebatcher;
use super::sheet::{Load, Rows, Sheet};
use super::target::{Target, write_error};
use crate::Format;
use crate::budget::{Size, size};
use crate::fault::{Result, argument_error};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use flux_kinds::Kind;
use std::io;

enum File {
    Parquet(Box<ParquetFile>),
    Ipc(Box<IpcFile>),
}

pub struct Columnar {
    schema: SchemaRef,
    pieces: Rebatcher,
    file: File,
}

/// Whether the kind has an empty vector or record in it. Parquet stores only scalar columns, so it
/// cannot represent one.
fn is_hollow(kind: &Kind) -> bool {
    match kind {
        Kind::Vector(element, len) => *len == 0 || is_hollow(element),
        Kind::Record(fields) => fields.is_empty() || fields.iter().any(|(_, kind)| is_hollow(kind)),
        _ => false,
    }
}

impl Columnar {
    pub fn new(sheet: &Sheet, format: Format, name: &str) -> Result<Columnar> {
        let schema = arrow::schema(sheet)?;
        let file = match format {
            Format::Parquet if is_hollow(&Kind::Record(sheet.columns[..].into())) => {
                let refusal = argument_error(
                    "Parquet cannot hold an empty record or vector, or a table without columns",
                );
                return Err(refusal.help("drop that column, or write Arrow"));
            }
            Format::Parquet => ParquetFile::new(&schema).map(|file| File::Parquet(Box::new(file))),
            _ => IpcFile::new(&schema).map(|file| File::Ipc(Box::new(file))),
        };
        Ok(Columnar {
            file: file.map_err(|cause| write_error(name, cause))?,
            schema,
            pieces: Rebatcher::new(sheet, sheet.most_rows),
        })
    }

    pub fn heap_bound(sheet: &Sheet, load: &Load, format: Format, threads: Size) -> Size {
        let piece = Rebatcher::piece(load, sheet.most_rows);
        let arrays = arrow::batch_bytes(sheet, load, piece.rows.min(load.rows), piece.text);
        let file = match format {
            Format::Parquet => ParquetFile::heap_bound(sheet, load, &piece),
            _ => IpcFile::heap_bound(arrays),
        };
        Rebatcher::heap_bound(load, &piece)
            + arrays
            + file
            + arrow::schema_bytes(sheet) * size(6)
            + load.reshaping * threads
    }

    pub fn write(&mut self, sheet: &Sheet, rows: &Rows, target: &mut Target) -> Result<()> {
        self.pieces.push(rows, |piece| {
            self.file.write(
                arrow::record_batch(sheet, &self.schema, &piece)?,
                piece,
                target,
            )
        })
    }

    pub fn finish(mut self, sheet: &Sheet, target: &mut Target) -> Result<()> {
        if let Some(piece) = self.pieces.take() {
            self.file.write(
                arrow::record_batch(sheet, &self.schema, &piece)?,
                piece,
                target,
            )?;
        }
        target.attempt(|out| match self.file {
            File::Parquet(file) => file.finish(out),
            File::Ipc(file) => file.finish(out),
        })
    }
}

impl File {
    fn write(&mut self, batch: RecordBatch, piece: Rows, target: &mut Target) -> Result<()> {
        let columns = piece.leaves.iter().map(|leaf| match leaf.values.ty() {
            flux_ir::Ty::Text => {
                leaf.values.buffer().len() + crate::cell::Column::new(&Kind::Str, leaf).text_bytes()
            }
            _ => leaf.values.buffer().len(),
        });
        let bytes = columns.sum::<usize>() as u64;
        drop(piece);
        target.attempt(|out| -> io::Result<()> {
            match self {
                File::Parquet(file) => file.write(&batch, bytes, out),
                File::Ipc(file) => file.write(&batch, out),
            }
        })
    }
}
