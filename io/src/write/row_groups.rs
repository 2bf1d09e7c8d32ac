//! Lets threads encode a Parquet file's row groups at once, and write them in order.

use super::arrow;
use super::parquet::{Encoded, GroupEncoder, GroupFactory};
use super::sheet::{Rows, Sheet};
use super::sync::lock;
use super::target::write_error;
use crate::fault::Result;
use arrow_schema::SchemaRef;
use flux_pool::span::{self, Mark};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// The rows of a row group that is yet to be encoded.
pub struct RowGroup {
    pub pieces: Vec<Rows>,
    pub schema: SchemaRef,
    pub factory: Arc<GroupFactory>,
    pub place: Place,
}

/// Whose turn it is to write.
#[derive(Default)]
pub struct Line {
    /// The number of the next row group, and the chain of work that ends with the one before.
    next: Mutex<(u64, Mark)>,
    moved: Condvar,
}

/// A row group's place in the line. Dropping it lets the later ones go on, so none waits for ever for one that failed.
pub struct Place {
    pub line: Arc<Line>,
    pub number: u64,
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut next = lock(&self.line.next);
        *next = (next.0.max(self.number + 1), span::now());
        self.line.moved.notify_all();
    }
}

impl RowGroup {
    /// Encodes it, and hands it to `write` once the earlier ones are done with. Threads are already at those.
    pub fn encode(self, sheet: &Sheet, write: impl FnOnce(Encoded) -> Result<()>) -> Result<()> {
        let failed = |cause| write_error("the output", cause);
        let mut encoder = GroupEncoder::new(&self.factory).map_err(failed)?;
        for piece in self.pieces {
            encoder
                .write(&arrow::record_batch(sheet, &self.schema, &piece)?)
                .map_err(failed)?;
        }
        let encoded = encoder.finish(&self.factory).map_err(failed)?;
        let Place { line, number } = &self.place;
        let mark = span::now();
        let next = line
            .moved
            .wait_while(lock(&line.next), |(next, _)| *next < *number);
        span::resume(mark.max(next.unwrap_or_else(PoisonError::into_inner).1));
        write(encoded)
    }
}
