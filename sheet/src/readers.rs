//! Finds the formulas that read a cell.
//!
//! A formula that is filled down is one run, so the index grows with the distinct formulas and not with the cells.

use crate::address::{Address, Reference};
use crate::formula::Formula;
use crate::grid::Grid;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
use std::ops::Range;
use std::sync::Arc;

/// Some rows of a column that had one formula when they were indexed, and one of its references.
#[derive(Clone)]
pub struct Run {
    /// Unique among the runs.
    pub id: usize,
    top: Address,
    pub rows: Range<u32>,
    formula: Arc<Formula>,
    pub reference: Reference,
}

type Entry = GeomWithData<Rectangle<[i64; 2]>, Run>;

/// A cell's coordinates in the R-tree. Sheets lie side by side in one plane, so that one tree
/// serves them all.
fn point(cell: Address) -> [i64; 2] {
    [
        i64::from(cell.sheet) << 14 | i64::from(cell.column),
        cell.row.into(),
    ]
}

#[derive(Default)]
pub struct Readers {
    tree: RTree<Entry>,
    /// Of the tree when it was built. What edits have left behind since then is skipped, not removed.
    built_size: usize,
}

fn entries(
    top: Address,
    rows: Range<u32>,
    formula: &Arc<Formula>,
    first_id: usize,
) -> impl Iterator<Item = Entry> {
    formula
        .reads
        .iter()
        .zip(first_id..)
        .map(move |(&reference, id)| {
            let [first, last] =
                [rows.start, rows.end - 1].map(|row| reference.from(Address { row, ..top }));
            let run = Run {
                id,
                top,
                rows: rows.clone(),
                formula: formula.clone(),
                reference,
            };
            Entry::new(
                Rectangle::from_corners(point(first.first), point(last.last())),
                run,
            )
        })
}

/// The first of `rows` that fails the test, which passes and then fails.
fn first_failing(mut rows: Range<u32>, passes: impl Fn(u32) -> bool) -> u32 {
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        if passes(middle) {
            rows.start = middle + 1
        } else {
            rows.end = middle
        }
    }
    rows.start
}

impl Readers {
    pub fn new(grid: &Grid) -> Readers {
        let mut cells = grid.formulas().peekable();
        let mut all = Vec::new();
        while let Some((top, formula)) = cells.next() {
            let mut end = top.row + 1;
            while cells
                .next_if(|(cell, own)| {
                    *cell == Address { row: end, ..top } && Arc::ptr_eq(own, formula)
                })
                .is_some()
            {
                end += 1;
            }
            all.extend(entries(top, top.row..end, formula, all.len()));
        }
        Readers {
            built_size: all.len(),
            tree: RTree::bulk_load(all),
        }
    }

    pub fn add(&mut self, cell: Address, formula: &Arc<Formula>) {
        entries(cell, cell.row..cell.row + 1, formula, self.tree.size())
            .for_each(|entry| self.tree.insert(entry));
    }

    pub fn is_cluttered(&self) -> bool {
        self.tree.size() > 2 * self.built_size + 4096
    }

    /// Each run has just the rows that read the cell.
    pub fn of(&self, cell: Address) -> impl Iterator<Item = Run> {
        self.tree
            .locate_all_at_point(point(cell))
            .map(move |entry| {
                let run = &entry.data;
                // Both ends of the area move down with the formula, or stay.
                let area = |row: u32| run.reference.from(Address { row, ..run.top });
                let start = first_failing(run.rows.clone(), |row| area(row).last().row < cell.row);
                Run {
                    rows: start..first_failing(start..run.rows.end, |row| {
                        area(row).first.row <= cell.row
                    }),
                    ..run.clone()
                }
            })
    }
}

impl Run {
    pub fn within(self, rows: Range<u32>) -> Run {
        Run { rows, ..self }
    }

    /// Those that still have its formula.
    pub fn cells(self, grid: &Grid) -> impl Iterator<Item = Address> {
        let Run {
            top, rows, formula, ..
        } = self;
        let has_it = move |cell: &Address| {
            grid.formula(*cell)
                .is_some_and(|own| Arc::ptr_eq(own, &formula))
        };
        rows.map(move |row| Address { row, ..top }).filter(has_it)
    }
}
