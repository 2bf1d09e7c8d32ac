//! Applies a test to one column of a table, in the cheapest way that each chunk allows.

use super::{Member, Table};
use crate::fault::Result;
use crate::read::part::ChunkTest;
use crate::read::selectors::{Decoding, EntryFlags, Everything};
use flux_ir::{Batch, Bounds, CellTest, Limit, Picks, Selector, Sieve, Source};
use std::ops::Range;
use std::sync::OnceLock;

pub struct TableSieve<'a> {
    table: &'a Table,
    column: usize,
    test: CellTest<'a>,
    /// For a column of codes, the verdict on each stored dictionary, which many chunks may share.
    verdicts: Vec<OnceLock<EntryFlags>>,
}

impl<'a> TableSieve<'a> {
    pub fn new(table: &'a Table, column: usize, test: CellTest<'a>) -> TableSieve<'a> {
        let dictionaries = table
            .coding_in_use(column)
            .map_or(0, |coding| coding.codes.len());
        TableSieve {
            table,
            column,
            test,
            verdicts: (0..dictionaries).map(|_| OnceLock::new()).collect(),
        }
    }

    fn verdict(&self, chunk: usize) -> Option<&EntryFlags> {
        let coding = self.table.coding_in_use(self.column)?;
        let own = coding.of_chunk[chunk];
        Some(self.verdicts[own].get_or_init(|| EntryFlags::new(&self.test, &coding.codes[own])))
    }

    fn all_pass(&self, chunk: usize) -> bool {
        let within = i128::from(*self.test.within.start())..=i128::from(*self.test.within.end());
        self.test.is_range
            && matches!(
                self.table.bounds(chunk, self.column, 0),
                Some(Bounds { range: Some((Limit::Whole(low), Limit::Whole(high))), may_be_na: false, .. })
                    if low <= high && within.contains(&low) && within.contains(&high)
            )
    }
}

impl Sieve for TableSieve<'_> {
    fn may_pass(&self, chunk: usize) -> bool {
        self.verdict(chunk)
            .is_none_or(|verdict| verdict.passing > 0)
    }

    fn listed(&self, most: u64) -> Option<Vec<u64>> {
        self.table
            .facts(self.column)?
            .index
            .as_ref()?
            .passing(&self.test, most)
    }

    fn open(&self, chunk: usize, batch_rows: usize) -> Result<Box<dyn Selector + '_>> {
        let TableSieve { table, column, .. } = *self;
        let picker = || table.picker(chunk, column, batch_rows);
        if self.all_pass(chunk) {
            return Ok(Box::new(Everything(picker()?)));
        }
        let (member, own) = table.locate(chunk);
        let test = ChunkTest {
            cells: &self.test,
            entries: self.verdict(chunk),
        };
        let stored = table
            .want(chunk, column)
            .map(|wanted| member.part.selector(own, wanted, test));
        Ok(match stored.transpose()?.flatten() {
            Some(stored) => Box::new(Checked {
                table,
                member,
                column,
                stored,
            }),
            None => Box::new(Decoding {
                picker: picker()?,
                test: &self.test,
                cells: Vec::new(),
            }),
        })
    }
}

/// A part's own selector, whose cells are held to the promises of the table's field.
struct Checked<'a> {
    table: &'a Table,
    member: &'a Member,
    column: usize,
    stored: Box<dyn Selector + 'a>,
}

impl Selector for Checked<'_> {
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<()> {
        self.stored.select(span, rows)
    }

    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>> {
        let batch = self.stored.finish(rows, wanted)?;
        batch
            .map(|batch| self.table.complete(self.member, &[self.column], batch))
            .transpose()
    }
}
