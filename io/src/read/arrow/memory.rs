//! Reads record batches that the host holds in memory.

use super::{
    Converter, ListLengths, SLICE_ROWS, SLICES_PER_THREAD, conversion_bytes, field_kind,
    read_arrays, slices, strings,
};
use crate::budget::{Size, Window, total};
use crate::fault::{Result, source_error};
use crate::read::part::{self, Part, Wanted};
use crate::workbook::Note;
use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;
use flux_ir::{Batches, Field, TextSize};
use std::ops::Range;

pub struct MemoryPart {
    name: String,
    schema: SchemaRef,
    fields: Vec<Field>,
    has_nulls: Vec<bool>,
    checks_text: bool,
    batches: Vec<RecordBatch>,
    /// For each chunk: the index of its batch, its rows within the batch, and its first row in the
    /// table.
    chunks: Vec<(usize, Range<usize>, u64)>,
}

impl MemoryPart {
    pub fn open(
        name: &str,
        schema: &SchemaRef,
        batches: &[RecordBatch],
        checks_text: bool,
    ) -> Result<MemoryPart> {
        part::check_names(
            name,
            schema.fields().iter().map(|field| field.name().as_str()),
        )?;
        let fits = |batch: &RecordBatch| {
            let own = batch
                .schema_ref()
                .fields()
                .iter()
                .map(|field| (field.name(), field.data_type()));
            own.eq(schema
                .fields()
                .iter()
                .map(|field| (field.name(), field.data_type())))
        };
        if let Some(index) = batches.iter().position(|batch| !fits(batch)) {
            return Err(source_error(format!(
                "batch {} of `{name}` does not have the table's schema",
                index + 1
            )));
        }
        let mut fields = Vec::new();
        let mut has_nulls = Vec::new();
        for (column, field) in schema.fields().iter().enumerate() {
            let arrays = || batches.iter().map(|batch| batch.column(column));
            let mut lists = ListLengths::default();
            arrays().for_each(|array| lists.observe(array));
            has_nulls
                .push(field.data_type().is_nested() || arrays().any(|array| array.is_nullable()));
            fields.push(part::field(
                field.name().as_str().into(),
                field_kind(name, field, &lists),
                has_nulls[column],
            ));
        }
        let mut chunks = Vec::new();
        let mut first_row = 0;
        for (index, batch) in batches.iter().enumerate() {
            chunks.extend(
                slices(batch.num_rows())
                    .map(|rows| (index, rows.clone(), first_row + rows.start as u64)),
            );
            first_row += batch.num_rows() as u64;
        }
        Ok(MemoryPart {
            name: name.to_owned(),
            schema: schema.clone(),
            fields,
            has_nulls,
            checks_text,
            batches: batches.to_vec(),
            chunks,
        })
    }

    pub fn noted(mut self, notes: Vec<Note>) -> MemoryPart {
        for (field, Note { unreadable, hint }) in self.fields.iter_mut().zip(notes) {
            (field.unreadable, field.hint) = (unreadable, hint);
        }
        self
    }
}

impl Part for MemoryPart {
    fn name(&self) -> &str {
        &self.name
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn chunk_rows(&self) -> Vec<u64> {
        self.chunks
            .iter()
            .map(|(_, rows, _)| rows.len() as u64)
            .collect()
    }

    fn read<'a>(
        &'a self,
        chunk: usize,
        wanted: Vec<Wanted<'a>>,
        batch_rows: usize,
    ) -> Result<Batches<'a>> {
        let (batch, rows, first_row) = self.chunks[chunk].clone();
        let column = |&Wanted { column, kind }: &Wanted<'a>| {
            let converter = Converter {
                source: &self.name,
                column: &self.fields[column].name,
                kind,
                first_row,
            };
            let array = self.batches[batch].column(column);
            if self.checks_text {
                converter.check_text(array, rows.clone())?;
            }
            Ok((array.clone(), converter))
        };
        Ok(read_arrays(
            wanted.iter().map(column).collect::<Result<_>>()?,
            rows,
            batch_rows,
        ))
    }

    fn reader_bytes(
        &self,
        _chunks: &[usize],
        wanted: &[Wanted],
        batch_rows: usize,
        held_rows: u64,
    ) -> Size {
        let largest = self
            .batches
            .iter()
            .map(RecordBatch::num_rows)
            .max()
            .unwrap_or(0)
            .min(SLICE_ROWS);
        let window = Window::new(largest as u64, batch_rows, held_rows);
        let bytes = |&Wanted { column, kind }: &Wanted| {
            conversion_bytes(
                self.schema.field(column).data_type(),
                kind,
                self.has_nulls[column],
                &window,
            )
        };
        total(wanted.iter().map(bytes))
    }

    fn text_size(&self, wanted: Wanted, threads: usize) -> Result<TextSize> {
        part::measure_pieces(
            self.chunks.len(),
            threads.min(self.chunks.len() / SLICES_PER_THREAD),
            |chunk| {
                let (batch, rows, _) = &self.chunks[chunk];
                let quick = strings::measure(
                    &self.batches[*batch]
                        .column(wanted.column)
                        .slice(rows.start, rows.len()),
                );
                quick.map_or_else(|| part::measure_text(self, wanted, chunk..chunk + 1), Ok)
            },
        )
    }
}
