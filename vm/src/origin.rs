//! Cuts a feed's rows into chunks, and a chunk into morsels.

use crate::key_ranges::KeyRanges;
use crate::morsel::Morsel;
use crate::store::Store;
use flux_ir::{
    Batch, Batches, BufferId, Code, CountId, Diagnostic, Lane, Origin, Picker, Source, SourceLane,
    Ty,
};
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
    /// The columns that come with each morsel, in order.
    early: Vec<usize>,
    /// By column. Each is opened when a row first needs it.
    pickers: Vec<(usize, Picker<'a>)>,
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
            early: Vec::new(),
            pickers: Vec::new(),
        }
    }
}

impl<'a> Reader<'a> {
    fn open(
        &mut self,
        source: &'a dyn Source,
        columns: &[usize],
        lanes: &[SourceLane],
    ) -> Result<Batches<'a>, Diagnostic> {
        self.early = lanes
            .iter()
            .filter(|lane| !lane.is_late)
            .map(|lane| lane.column)
            .collect();
        self.early.sort_unstable();
        self.early.dedup();
        let chunk = self.rows.source_chunk(self.chunk);
        let each = self
            .rows
            .key_ranges
            .iter()
            .filter_map(|keys| keys.kept_rows(source, chunk, columns));
        let Some(kept) =
            each.min_by_key(|kept| kept.iter().map(|rows| rows.end - rows.start).sum::<u64>())
        else {
            return source.read(chunk, &self.early, self.rows.morsel_rows);
        };
        self.kept = Some(
            kept.iter()
                .map(|rows| self.position + rows.start..self.position + rows.end)
                .collect(),
        );
        source.read_rows(chunk, &self.early, self.rows.morsel_rows, kept)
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

    /// Decodes a late column for the rows of the morsel that this reader loaded last.
    pub fn fetch(
        &mut self,
        morsel: &mut Morsel<'_>,
        column: usize,
        positions: BufferId,
    ) -> Result<(), Diagnostic> {
        let (Origin::Source { lanes, .. }, Some(source)) = (self.rows.origin, self.rows.source)
        else {
            unreachable!("only a source has late columns")
        };
        let at = self
            .pickers
            .iter()
            .position(|(own, _)| *own == column)
            .unwrap_or(self.pickers.len());
        if at == self.pickers.len() {
            self.pickers.push((
                column,
                source.picker(
                    self.rows.source_chunk(self.chunk),
                    column,
                    self.rows.morsel_rows,
                )?,
            ));
        }
        let first = self.rows.positions(self.chunk).start;
        let rows = Vec::from_iter(
            morsel
                .view(positions, CountId(0))
                .cells::<u64>()
                .iter()
                .map(|position| position - first),
        );
        let batch = self.pickers[at].1(&rows)?;
        for (place, lane) in lanes
            .iter()
            .enumerate()
            .filter(|(_, lane)| lane.column == column)
        {
            let batch = Some(&batch)
                .filter(|batch| batch.rows == rows.len())
                .ok_or_else(changed)?;
            morsel.given[place] =
                checked_lane(batch, 0, lane, morsel.pipeline.buffers[place], &mut None)?;
        }
        Ok(())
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
                    self.batches = Some(self.open(source, columns, lanes)?);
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
                if !(1..=rows.min(morsel_rows)).contains(&batch.rows) {
                    return Err(changed());
                }
                for (lane, &ty) in lanes.iter().zip(&morsel.pipeline.buffers) {
                    morsel
                        .given
                        .push(match self.early.binary_search(&lane.column) {
                            Ok(column) => checked_lane(&batch, column, lane, ty, &mut all_valid)?,
                            Err(_) => Lane::from_vec(Ty::Bool, Vec::<u8>::new()),
                        });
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

/// The lane from the batch's `column`. Kernels read it without bounds checks, so a reader that gives a wrong type or
/// length must be stopped here.
fn checked_lane(
    batch: &Batch,
    column: usize,
    lane: &SourceLane,
    ty: Ty,
    all_valid: &mut Option<Lane>,
) -> Result<Lane, Diagnostic> {
    let leaf = &batch.columns[column][lane.leaf];
    let cells = match (lane.valid, &leaf.valid) {
        (false, _) => &leaf.values,
        (true, Some(valid)) => valid,
        (true, None) => {
            all_valid.get_or_insert_with(|| Lane::from_vec(Ty::Bool, vec![1u8; batch.rows]))
        }
    };
    (cells.ty() == ty && cells.len() == batch.rows)
        .then(|| cells.clone())
        .ok_or_else(changed)
}

fn changed() -> Diagnostic {
    Diagnostic::new(
        Code::ErrSource,
        "a source does not hold the rows that it held when the program was bound to it",
    )
    .help("run the program again once the file is complete")
}
