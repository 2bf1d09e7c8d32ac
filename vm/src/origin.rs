//! Cuts a feed's rows into chunks, and a chunk into morsels.

use crate::Store;
use crate::morsel::Morsel;
use flux_ir::{Batches, Code, Diagnostic, Lane, Origin, Resources, Ty};
use std::ops::Range;

/// What is left of one chunk.
pub struct Reader<'a> {
    origin: &'a Origin,
    store: &'a Store,
    pub rows: Range<u64>,
    batches: Option<Batches<'a>>,
}

fn made_rows(origin: &Origin, store: &Store) -> u64 {
    match origin {
        Origin::Range(len) => *len,
        Origin::Stored { length, .. } => store.lane(*length).cells::<i64>()[0] as u64,
        Origin::Source { .. } => 0,
    }
}

/// Rows that are made or stored have a morsel to a chunk.
pub fn chunk_count(origin: &Origin, store: &Store, morsel_rows: usize) -> usize {
    match origin {
        Origin::Source { chunks, .. } => chunks.len(),
        _ => made_rows(origin, store).div_ceil(morsel_rows as u64) as usize,
    }
}

impl Store {
    pub fn lane(&self, id: flux_ir::StoredId) -> &Lane {
        self.lanes[id.0].as_ref().expect("an earlier pass stored this lane")
    }

    pub fn index(&self, id: flux_ir::IndexId) -> &crate::groups::Index {
        self.indexes[id.0].as_ref().expect("an earlier pass built this index")
    }
}

impl<'a> Reader<'a> {
    pub fn open(
        origin: &'a Origin,
        store: &'a Store,
        resources: &'a Resources,
        chunk: usize,
        morsel_rows: usize,
    ) -> Result<Reader<'a>, Diagnostic> {
        let Origin::Source { index, columns, chunks, .. } = origin else {
            let start = chunk as u64 * morsel_rows as u64;
            return Ok(Reader {
                origin,
                store,
                rows: start..made_rows(origin, store).min(start + morsel_rows as u64),
                batches: None,
            });
        };
        let source = &resources.sources[*index];
        let batches = source.read(chunks[chunk], columns, morsel_rows)?;
        Ok(Reader { origin, store, rows: source.chunks()[chunks[chunk]].rows.clone(), batches: Some(batches) })
    }

    /// Puts the next rows in an empty morsel.
    pub fn load(&mut self, morsel: &mut Morsel<'_>) -> Result<(), Diagnostic> {
        let mut rows = (self.rows.end - self.rows.start) as usize;
        match (self.origin, &mut self.batches) {
            (Origin::Source { lanes, .. }, Some(batches)) => {
                let batch = batches.next().ok_or_else(changed)??;
                let mut all_valid = None;
                for lane in lanes {
                    let leaf = &batch.columns[lane.column][lane.leaf];
                    morsel.given.push(match (lane.valid, &leaf.valid) {
                        (false, _) => leaf.values.clone(),
                        (true, Some(valid)) => valid.clone(),
                        (true, None) => {
                            all_valid.get_or_insert_with(|| Lane::from_vec(Ty::Bool, vec![1u8; batch.rows])).clone()
                        }
                    });
                }
                // Kernels trust these, so a reader's slip must not reach them.
                let fits = |(lane, ty): (&Lane, &Ty)| lane.ty() == *ty && lane.len() == batch.rows;
                if !(1..=rows.min(morsel.pipeline.morsel_rows)).contains(&batch.rows)
                    || !morsel.given.iter().zip(&morsel.pipeline.buffers).all(fits)
                {
                    morsel.given.clear();
                    return Err(changed());
                }
                rows = batch.rows;
            }
            (Origin::Stored { lanes, .. }, _) => {
                morsel
                    .given
                    .extend(lanes.iter().map(|&lane| self.store.lane(lane).slice(self.rows.start as usize, rows)));
            }
            _ => {}
        }
        (morsel.first_row, morsel.counts[0]) = (self.rows.start, rows as i64);
        self.rows.start += rows as u64;
        morsel.ends_chunk = self.rows.is_empty();
        Ok(())
    }
}

fn changed() -> Diagnostic {
    Diagnostic::new(Code::ErrSource, "a source does not hold the rows that it held when the program was bound to it")
        .help("run the program again once the file is complete")
}
