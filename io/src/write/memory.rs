//! Collects an output as Arrow record batches.

use super::arrow;
use super::rebatch::Rebatcher;
use super::sheet::{Load, Sheet};
use super::sync::{lock, unlock};
use crate::budget::{Size, size};
use crate::fault::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use flux_ir::{Batch, Commit, Shape};
use std::sync::Mutex;

/// Smaller batches are joined, so that the arrays' headers stay small beside their cells.
const SMALL_ROWS: u64 = 1024;

pub struct Memory {
    sheet: Sheet,
    schema: SchemaRef,
    state: Mutex<(Vec<RecordBatch>, Rebatcher)>,
}

/// Turns each batch of an output into a record batch as it comes.
pub struct Encoder {
    sheet: Sheet,
    pub schema: SchemaRef,
}

impl Encoder {
    pub fn new(output: &Shape) -> Result<Encoder> {
        let sheet = Sheet::of(output);
        Ok(Encoder {
            schema: arrow::schema(&sheet)?,
            sheet,
        })
    }

    pub fn encode(&self, batch: Batch) -> Result<RecordBatch> {
        arrow::record_batch(&self.sheet, &self.schema, &self.sheet.rows(batch))
    }
}

impl Memory {
    pub fn new(output: &Shape) -> Result<Memory> {
        let sheet = Sheet::of(output);
        let state = Mutex::new((
            Vec::new(),
            Rebatcher::new(&sheet, sheet.most_rows.min(SMALL_ROWS)),
        ));
        Ok(Memory {
            schema: arrow::schema(&sheet)?,
            sheet,
            state,
        })
    }

    pub fn heap_bound(sheet: &Sheet, load: &Load, threads: Size) -> Size {
        let piece = Rebatcher::piece(load, sheet.most_rows.min(SMALL_ROWS));
        // Each large batch may end a piece early, and so may each 2 MiB of text.
        let batches =
            (load.rows / piece.rows * size(2) + load.text / size(1 << 20) + size(1)).min(load.rows);
        let headers = arrow::batch_bytes(sheet, load, size(0), size(0));
        let preparing = (load.reshaping + headers) * threads;
        let kept = arrow::batch_bytes(sheet, load, load.rows, load.text) + batches * headers;
        kept + preparing + Rebatcher::heap_bound(load, &piece) + arrow::schema_bytes(sheet)
    }

    pub fn prepare(&self, batch: Batch) -> Result<Commit<'_>> {
        let rows = self.sheet.rows(batch);
        let convert = |rows: &_| arrow::record_batch(&self.sheet, &self.schema, rows);
        if (rows.count as u64) < SMALL_ROWS {
            return Ok(Box::new(move || {
                let (batches, small) = &mut *lock(&self.state);
                small.push(&rows, |piece| {
                    convert(&piece).map(|batch| batches.push(batch))
                })
            }));
        }
        let large = convert(&rows)?;
        Ok(Box::new(move || {
            let (batches, small) = &mut *lock(&self.state);
            batches.extend(small.take().as_ref().map(convert).transpose()?);
            batches.push(large);
            Ok(())
        }))
    }

    pub fn finish(self) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let (mut batches, mut small) = unlock(self.state);
        batches.extend(
            small
                .take()
                .map(|rows| arrow::record_batch(&self.sheet, &self.schema, &rows))
                .transpose()?,
        );
        Ok((self.schema, batches))
    }
}
