//! Reads Arrow: batches in memory, and IPC files and streams. Parquet shares its kinds and conversions.

mod convert;
mod ipc;
mod memory;
mod scalar;
mod schema;
mod strings;

pub use convert::{Converter, conversion_bytes};
pub use ipc::{IpcPart, is_ipc};
pub use memory::MemoryPart;
pub use scalar::{IntegerCast, is_shared};
pub use schema::{ListLengths, children, field_kind, has_lists};
pub use strings::has_text;

use flux_ir::{Batches, SLICE_ROWS};

/// Measuring the text of fewer slices than this takes less time than starting a thread.
const SLICES_PER_THREAD: usize = 16;

/// Cuts the rows of one record batch into chunks.
pub fn slices(rows: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..rows)
        .step_by(SLICE_ROWS)
        .map(move |start| start..rows.min(start + SLICE_ROWS))
}

/// Reads `rows` of arrays that are in memory.
fn read_arrays<'a>(
    columns: Vec<(arrow_array::ArrayRef, Converter<'a>)>,
    rows: std::ops::Range<usize>,
    batch_rows: usize,
) -> Batches<'a> {
    super::part::batches(rows.len() as u64, batch_rows, move |done, count| {
        let start = rows.start + done as usize;
        columns
            .iter()
            .map(|(array, converter)| converter.leaves(array, start..start + count, done))
            .collect()
    })
}
