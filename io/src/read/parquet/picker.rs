//! Decodes one column of a row group for only the rows that a filter has kept.

use super::flat::Rows;
use super::{ParquetPart, Reader};
use crate::fault::{Result, contain, damaged};
use crate::read::part::{Part, Wanted};
use flux_ir::{Batch, Diagnostic, Leaf, Picker, Picks};

/// Reading every row finds a fault again, and can name its row.
pub fn with_its_row(
    fault: Diagnostic,
    part: &ParquetPart,
    chunk: usize,
    wanted: Wanted<'_>,
    batch_rows: usize,
) -> Diagnostic {
    let all = part.read(chunk, vec![wanted], batch_rows);
    all.ok()
        .and_then(|mut batches| batches.find_map(Result::err))
        .unwrap_or(fault)
}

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
    Ok(Box::new(move |picks| {
        let rows = match picks {
            Picks::Run(ref run) => Rows::Span {
                done: run.start,
                rows: picks.count(),
            },
            Picks::Listed(rows) => Rows::Picked(rows),
        };
        let leaves = contain(part.name(), || flat.read(rows, &converter))
            .map_err(|fault| with_its_row(fault, part, chunk, wanted, batch_rows))?;
        Ok(Batch {
            rows: picks.count(),
            columns: vec![leaves],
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
    let mut batches = part.read(chunk, vec![wanted], batch_rows)?;
    let mut held = 0..0;
    let mut leaves = Vec::<Leaf>::new();
    Ok(Box::new(move |picks| {
        let mut pieces = Vec::new();
        let mut done = 0;
        while done < picks.count() {
            while !held.contains(&picks.nth(done)) {
                leaves.clear();
                let mut batch = batches.next().ok_or_else(|| {
                    damaged(
                        part.name(),
                        "a row group does not have the rows that it states",
                    )
                })??;
                held = held.end..held.end + batch.rows as u64;
                leaves = batch.columns.swap_remove(0);
            }
            let end = (done..picks.count())
                .find(|&at| picks.nth(at) >= held.end)
                .unwrap_or(picks.count());
            pieces
                .push(leaves[0].take((done..end).map(|at| (picks.nth(at) - held.start) as usize)));
            done = end;
        }
        let leaf = Leaf::concat(pieces[0].values.ty(), &Vec::from_iter(&pieces));
        Ok(Batch {
            rows: done,
            columns: vec![vec![leaf]],
        })
    }))
}
