//! Decodes one column of a row group for only the rows that a filter has kept.

use super::flat::Rows;
use super::{ParquetPart, Reader};
use crate::fault::{Result, contain, damaged};
use crate::read::part::{Part, Wanted};
use flux_ir::{Batch, Leaf, Picker};

/// The rows of each call lie within one batch of `batch_rows`.
pub fn open<'a>(
    part: &'a ParquetPart,
    chunk: usize,
    wanted: Wanted<'a>,
    batch_rows: usize,
) -> Result<Picker<'a>> {
    let Reader::Flat(mut flat) = part.reader(&part.input.bytes()?, chunk, wanted)? else {
        return from_batches(part, chunk, wanted, batch_rows);
    };
    let converter = part.converter(chunk, wanted);
    Ok(Box::new(move |rows| {
        let leaves = contain(part.name(), || flat.read(Rows::Picked(rows), &converter));
        // Reading every row finds a fault again, and can name its row.
        let named = |fault| {
            let all = part.read(chunk, vec![wanted], batch_rows);
            all.ok()
                .and_then(|mut batches| batches.find_map(Result::err))
                .unwrap_or(fault)
        };
        Ok(Batch {
            rows: rows.len(),
            columns: vec![leaves.map_err(named)?],
        })
    }))
}

/// For the encodings that can only be decoded whole.
fn from_batches<'a>(
    part: &'a ParquetPart,
    chunk: usize,
    wanted: Wanted<'a>,
    batch_rows: usize,
) -> Result<Picker<'a>> {
    let mut batches = (0..)
        .step_by(batch_rows)
        .zip(part.read(chunk, vec![wanted], batch_rows)?);
    Ok(Box::new(move |rows| {
        let found =
            batches.find(|(first, batch)| batch.is_err() || rows[0] < first + batch_rows as u64);
        let (first, batch) = found.ok_or_else(|| {
            damaged(
                part.name(),
                "a row group does not have the rows that it states",
            )
        })?;
        let places = || rows.iter().map(|row| (row - first) as usize);
        let take = |leaf: &Leaf| Leaf {
            values: leaf.values.take(places()),
            valid: leaf.valid.as_ref().map(|valid| valid.take(places())),
        };
        Ok(Batch {
            rows: rows.len(),
            columns: vec![batch?.columns[0].iter().map(take).collect()],
        })
    }))
}
