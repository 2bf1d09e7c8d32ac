//! Reading only some rows of a source: those that pass a test of one column, or those at given places.

use crate::batch::Batch;
use crate::diagnostic::Diagnostic;
use std::ops::{Range, RangeInclusive};

/// Some rows of a chunk, counted from its start. They ascend, and are not none.
#[derive(Clone)]
pub enum Picks<'a> {
    Run(Range<u64>),
    Listed(&'a [u64]),
}

impl<'a> Picks<'a> {
    pub fn of(rows: &'a [u64]) -> Picks<'a> {
        let span = Picks::Listed(rows).span();
        if span.end - span.start == rows.len() as u64 {
            Picks::Run(span)
        } else {
            Picks::Listed(rows)
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Picks::Run(run) => (run.end - run.start) as usize,
            Picks::Listed(rows) => rows.len(),
        }
    }

    /// From the first to the last.
    pub fn span(&self) -> Range<u64> {
        match self {
            Picks::Run(run) => run.clone(),
            Picks::Listed(rows) => rows[0]..rows[rows.len() - 1] + 1,
        }
    }

    pub fn nth(&self, at: usize) -> u64 {
        match self {
            Picks::Run(run) => run.start + at as u64,
            Picks::Listed(rows) => rows[at],
        }
    }
}

/// Gives one column's cells in some rows of a chunk, which ascend from call to call.
pub type Picker<'a> = Box<dyn FnMut(Picks<'_>) -> Result<Batch, Diagnostic> + 'a>;

/// Sets a flag for each cell: to 1 if it passes, and otherwise to 0.
pub type Flagger<'a> = dyn Fn(&[i64], &mut [u8]) + Sync + 'a;

/// A test of `Int` cells. No `na` passes it.
pub struct CellTest<'a> {
    pub flag: Box<Flagger<'a>>,
    /// No cell outside it passes.
    pub within: RangeInclusive<i64>,
    /// Every cell within it passes.
    pub is_range: bool,
}

/// A test on one column of a source. Where the column has a dictionary, it runs once for each entry.
pub trait Sieve: Sync {
    /// False only if no row of the chunk passes.
    fn may_pass(&self, chunk: usize) -> bool;

    /// All the rows that pass, if an index lists them and they are at most `most`. They count from the source's start, and
    /// the first chunk's pickers can give any of them.
    fn listed(&self, most: u64) -> Option<Vec<u64>>;

    fn open(&self, chunk: usize, batch_rows: usize) -> Result<Box<dyn Selector + '_>, Diagnostic>;
}

/// A sieve at work on one chunk.
pub trait Selector {
    /// Appends the rows of `span` that pass. Spans ascend from call to call.
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<(), Diagnostic>;

    /// Ends a batch, whose `rows` are all those selected since the last one. Gives the column's cells in them, if they are `wanted`.
    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>, Diagnostic>;
}

/// Calls `visit` with the place of each flag that is 1. The others are 0.
#[inline(always)]
pub fn for_each_flagged(flags: &[u8], mut visit: impl FnMut(usize)) {
    let (blocks, rest) = flags.as_chunks::<64>();
    for (first, block) in (0..).step_by(64).zip(blocks) {
        // The product gathers the low bit of each of eight bytes in its top byte.
        let pack =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut bits = block
            .as_chunks()
            .0
            .iter()
            .rfold(0, |bits, eight| bits << 8 | pack(eight));
        while bits != 0 {
            visit(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    (64 * blocks.len()..)
        .zip(rest)
        .filter(|(_, flag)| **flag != 0)
        .for_each(|(place, _)| visit(place));
}
