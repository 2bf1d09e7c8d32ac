//! Cuts a feed's rows into chunks, and a chunk into morsels.

use crate::key_ranges::KeyRanges;
use crate::morsel::Morsel;
use crate::store::Store;
use flux_ir::{Batches, Code, Diagnostic, Lane, Origin, Source, Ty};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

/// The rows of a feed. A source has its own chunks. The rows of a range or of stored lanes are cut
/// into chunks of one morsel each.
pub struct Rows<'a> {
    origin: &'a Origin,
    store: &'a Store,
    source: Option<&'a dyn Source>,
    /// The source's chunks that are read, if not all of them.
    kept: Option<Cow<'a, [usize]>>,
    key_ranges: Vec<KeyRanges<'a>>,
    /// The position of the source's first row, where it is one piece of a table.
    first_row: u64,
    made_rows: u64,
    morsel_rows: usize,
    pub chunks: usize,
}

/// What is left of one chunk.
pub struct Reader<'a> {
    rows: &'a Rows<'a>,
    chunk: usize,
    /// The ordinals of the rows that are left. Unlike `position`, they do not count skipped chunks.
    pub unread: Range<u64>,
    position: u64,
    batches: Option<Batches<'a>>,
    /// The positions that are left to read, if key filters rule out some of the chunk's pages.
    kept: Option<VecDeque<Range<u64>>>,
}

impl<'a> Rows<'a> {
    /// The rows of a range, of stored lanes, or of a source that was bound when the plan was made.
    pub fn planned(
        origin: &'a Origin,
        store: &'a Store,
        sources: &'a [std::sync::Arc<dyn Source>],
        morsel_rows: usize,
    ) -> Rows<'a> {
        let none = Rows {
            origin,
            store,
            source: None,
            kept: None,
            key_ranges: Vec::new(),
            first_row: 0,
            made_rows: 0,
            morsel_rows,
            chunks: 0,
        };
        let made_rows = match origin {
            Origin::Range(len) => *len,
            Origin::Stored { length, .. } => store.lane(*length).cells::<i64>()[0] as u64,
            Origin::Source {
                index,
                chunks,
                key_filters,
                ..
            } => {
                let source = &*sources[*index];
                let key_ranges = Vec::from_iter(
                    key_filters
                        .iter()
                        .filter_map(|filter| KeyRanges::new(filter, store, source.row_count())),
                );
                let mut kept = Cow::from(chunks);
                for keys in &key_ranges {
                    kept.to_mut()
                        .retain(|&chunk| keys.keeps_chunk(source, chunk));
                }
                return Rows {
                    source: Some(source),
                    chunks: kept.len(),
                    kept: Some(kept),
                    key_ranges,
                    ..none
                };
            }
        };
        Rows {
            made_rows,
            chunks: made_rows.div_ceil(morsel_rows as u64) as usize,
            ..none
        }
    }

    /// The rows of one `piece` of a table that the host supplies, after `first_row` earlier rows.
    pub fn supplied(
        origin: &'a Origin,
        store: &'a Store,
        piece: &'a dyn Source,
        first_row: u64,
        morsel_rows: usize,
    ) -> Result<Rows<'a>, Diagnostic> {
        if let Origin::Source { capacity, .. } = origin
            && piece.row_count() > capacity.saturating_sub(first_row)
        {
            let message = format!(
                "`{}` has more than the {capacity} rows that the query was compiled for",
                piece.name()
            );
            return Err(Diagnostic::new(Code::ErrCap, message)
                .help("declare more rows with its schema, and raise any `maxRows` on its `read`"));
        }
        Ok(Rows {
            origin,
            store,
            source: Some(piece),
            kept: None,
            key_ranges: Vec::new(),
            first_row,
            made_rows: 0,
            morsel_rows,
            chunks: piece.chunks().len(),
        })
    }

    /// The source's own number for one of the chunks that are read.
    pub fn source_chunk(&self, chunk: usize) -> usize {
        self.kept.as_ref().map_or(chunk, |kept| kept[chunk])
    }

    fn positions(&self, chunk: usize) -> Range<u64> {
        let Some(source) = self.source else {
            let start = chunk as u64 * self.morsel_rows as u64;
            return start..self.made_rows.min(start + self.morsel_rows as u64);
        };
        let rows = &source.chunks()[self.source_chunk(chunk)].rows;
        self.first_row + rows.start..self.first_row + rows.end
    }

    pub fn chunk_len(&self, chunk: usize) -> u64 {
        let positions = self.positions(chunk);
        positions.end - positions.start
    }

    pub fn reader(&'a self, chunk: usize, ordinals: Range<u64>) -> Reader<'a> {
        Reader {
            rows: self,
            chunk,
            unread: ordinals,
            position: self.positions(chunk).start,
            batches: None,
            kept: None,
        }
    }
}

impl<'a> Reader<'a> {
    fn open(
        &mut self,
        source: &'a dyn Source,
        columns: &[usize],
    ) -> Result<Batches<'a>, Diagnostic> {
        let chunk = self.rows.source_chunk(self.chunk);
        let each = self
            .rows
            .key_ranges
            .iter()
            .filter_map(|keys| keys.kept_rows(source, chunk, columns));
        let Some(kept) =
            each.min_by_key(|kept| kept.iter().map(|rows| rows.end - rows.start).sum::<u64>())
        else {
            return source.read(chunk, columns, self.rows.morsel_rows);
        };
        self.kept = Some(
            kept.iter()
                .map(|rows| self.position + rows.start..self.position + rows.end)
                .collect(),
        );
        source.read_rows(chunk, columns, self.rows.morsel_rows, kept)
    }

    /// Moves past the rows that are not to be read. Their ordinals go to the morsel beside them, so that the turns have no gaps.
    fn skip(&mut self) {
        let Some(kept) = &mut self.kept else { return };
        kept.pop_front_if(|rows| rows.end <= self.position);
        let left = self.unread.end - self.unread.start;
        let gap = kept.front().map_or(left, |rows| {
            rows.start.saturating_sub(self.position).min(left)
        });
        self.position += gap;
        self.unread.start += gap;
    }

    pub fn is_of_source(&self) -> bool {
        self.rows.source.is_some()
    }

    /// Puts the next rows in an empty morsel.
    pub fn load(&mut self, morsel: &mut Morsel<'_>) -> Result<(), Diagnostic> {
        let Rows {
            origin,
            store,
            source,
            morsel_rows,
            ..
        } = *self.rows;
        let mut rows = (self.unread.end - self.unread.start) as usize;
        match (origin, source) {
            (Origin::Source { columns, lanes, .. }, Some(source)) => {
                if self.batches.is_none() {
                    self.batches = Some(self.open(source, columns)?);
                    self.skip();
                }
                if self.unread.is_empty() {
                    return Ok(());
                }
                let batch = self
                    .batches
                    .as_mut()
                    .and_then(Iterator::next)
                    .ok_or_else(changed)??;
                let mut all_valid = None;
                for lane in lanes {
                    let leaf = &batch.columns[lane.column][lane.leaf];
                    morsel.given.push(match (lane.valid, &leaf.valid) {
                        (false, _) => leaf.values.clone(),
                        (true, Some(valid)) => valid.clone(),
                        (true, None) => all_valid
                            .get_or_insert_with(|| Lane::from_vec(Ty::Bool, vec![1u8; batch.rows]))
                            .clone(),
                    });
                }
                // Kernels read these lanes without bounds checks, so a reader that gives a wrong
                // type or length must be stopped here.
                let fits = |(lane, ty): (&Lane, &Ty)| lane.ty() == *ty && lane.len() == batch.rows;
                if !(1..=rows.min(morsel_rows)).contains(&batch.rows)
                    || !morsel.given.iter().zip(&morsel.pipeline.buffers).all(fits)
                {
                    morsel.given.clear();
                    return Err(changed());
                }
                rows = batch.rows;
            }
            (Origin::Stored { lanes, .. }, _) => {
                morsel.given.extend(
                    lanes
                        .iter()
                        .map(|&lane| store.lane(lane).slice(self.position as usize, rows)),
                );
            }
            _ => {}
        }
        (morsel.first_row, morsel.counts[0]) = (self.position, rows as i64);
        self.position += rows as u64;
        self.unread.start += rows as u64;
        self.skip();
        morsel.ordinals.end = self.unread.start;
        Ok(())
    }
}

fn changed() -> Diagnostic {
    Diagnostic::new(
        Code::ErrSource,
        "a source does not hold the rows that it held when the program was bound to it",
    )
    .help("run the program again once the file is complete")
}
