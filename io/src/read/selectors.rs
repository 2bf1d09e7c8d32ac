//! Ways to find the rows of a chunk that pass a test, for any format.

use crate::fault::Result;
use flux_ir::{Batch, CellTest, Lane, Leaf, Picker, Picks, Selector, Ty, for_each_flagged};
use std::ops::Range;

/// Rows are tested this many at a time, so that their flags stay in the nearest cache.
pub const BLOCK_ROWS: usize = 1024;

/// A test's verdict on the entries of a dictionary.
pub struct EntryFlags {
    /// One for each entry, and then a 0, for any index past the end.
    flags: Vec<u8>,
    pub passing: usize,
    /// The first entry that passes.
    pub first: usize,
}

impl EntryFlags {
    pub fn new(test: &CellTest<'_>, entries: &[i64]) -> EntryFlags {
        let mut flags = vec![0; entries.len() + 1];
        (test.flag)(entries, &mut flags[..entries.len()]);
        let passing = memchr::memchr_iter(1, &flags).count();
        EntryFlags {
            first: memchr::memchr(1, &flags).unwrap_or(0),
            passing,
            flags,
        }
    }

    /// Whether the entry at an index passes, as 0 or 1.
    #[inline(always)]
    pub fn by_index(&self) -> impl Fn(usize) -> u8 {
        let flags = &self.flags[..];
        let last = flags.len().checked_sub(1).expect("it ends with a 0");
        move |index| flags[index.min(last)]
    }
}

/// Appends the rows whose flag is 1. The first flag is that of the row `first`.
pub fn push_flagged(flags: &[u8], first: u64, rows: &mut Vec<u64>) {
    match memchr::memchr(0, flags) {
        None => rows.extend(first..first + flags.len() as u64),
        Some(_) => flux_stdlib::vectorized(
            #[inline(always)]
            || for_each_flagged(flags, |place| rows.push(first + place as u64)),
        ),
    }
}

/// Appends the rows of a leaf that pass. Its first is the row `first`.
pub fn push_passing(leaf: &Leaf, test: &CellTest<'_>, first: u64, rows: &mut Vec<u64>) {
    let mut flags = [0; BLOCK_ROWS];
    for (done, cells) in (0..)
        .step_by(BLOCK_ROWS)
        .zip(leaf.values.cells::<i64>().chunks(BLOCK_ROWS))
    {
        let flags = &mut flags[..cells.len()];
        (test.flag)(cells, flags);
        if let Some(valid) = &leaf.valid {
            flags
                .iter_mut()
                .zip(&valid.cells::<u8>()[done..])
                .for_each(|(flag, valid)| *flag &= valid);
        }
        push_flagged(flags, first + done as u64, rows);
    }
}

/// Decodes every cell and tests it.
pub struct Decoding<'a> {
    pub picker: Picker<'a>,
    pub test: &'a CellTest<'a>,
    /// Those of the rows that have passed, since a picker cannot go back for them.
    pub cells: Vec<i64>,
}

impl Selector for Decoding<'_> {
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<()> {
        let batch = (self.picker)(Picks::Run(span.clone()))?;
        let before = rows.len();
        let leaf = &batch.columns[0][0];
        push_passing(leaf, self.test, span.start, rows);
        let cells = leaf.values.cells::<i64>();
        self.cells.extend(
            rows[before..]
                .iter()
                .map(|row| cells[(row - span.start) as usize]),
        );
        Ok(())
    }

    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>> {
        let leaf = Leaf {
            values: Lane::from_vec(Ty::Int, std::mem::take(&mut self.cells)),
            valid: None,
        };
        Ok(wanted.then(|| Batch {
            rows: rows.count(),
            columns: vec![vec![leaf]],
        }))
    }
}

/// For a chunk whose bounds show that every row passes.
pub struct Everything<'a>(pub Picker<'a>);

impl Selector for Everything<'_> {
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<()> {
        rows.extend(span);
        Ok(())
    }

    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>> {
        wanted.then(|| (self.0)(rows)).transpose()
    }
}
