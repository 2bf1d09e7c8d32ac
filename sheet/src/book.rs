//! Changes cells, and recomputes what depends on them.
//!
//! Formulas run in the order of their ranks, and only once something that they read has changed.

use crate::address::{Address, Cell};
use crate::changes::Changes;
use crate::evaluate::Evaluator;
use crate::formula::{Formula, Formulas, Names};
use crate::readers::Readers;
use crate::store::{Store, lock};
use crate::value::{MAX_TEXT, Value, is_too_long};
use crate::{entry, order};
use flux::{Error, front};
use flux_io::workbook::Style;
use flux_ir::{Code, Diagnostic};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, MutexGuard};

const SHOWN_CYCLE_CELLS: usize = 20;

pub enum Content {
    Constant(Value, Style),
    Formula(Arc<Formula>, Style),
}

#[derive(Default)]
pub struct Book {
    pub names: Names,
    pub evaluator: Evaluator,
    formulas: Formulas,
    readers: Readers,
}

pub fn error(fault: Diagnostic) -> Error {
    front::error(&[], fault)
}

impl Book {
    pub fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.evaluator.shared)
    }

    pub fn cell(&self, Address { sheet, column, row }: Address) -> Cell {
        Cell {
            sheet: self.names.sheets[sheet as usize].clone(),
            row,
            column,
        }
    }

    /// With its sheet only if there are several.
    fn name_of(&self, cell: Address) -> String {
        let whole = self.cell(cell).to_string();
        if self.names.sheets.len() > 1 {
            whole
        } else {
            whole.rsplit('!').next().unwrap_or_default().to_owned()
        }
    }

    /// `text` starts with `=`.
    pub fn formula(&mut self, cell: Address, text: &str, style: Style) -> Result<Content, Error> {
        let formula = self.formulas.get(text, cell, &self.names, &mut |steps| {
            self.evaluator.number_of(steps)
        });
        formula
            .map(|formula| Content::Formula(formula, style))
            .map_err(|fault| {
                let name = self.name_of(cell);
                let message = format!("in {name}, {}", fault.message);
                front::error(
                    &[front::source_file(&name, text)],
                    Diagnostic { message, ..fault },
                )
            })
    }

    /// What it means when it is typed into that cell.
    pub fn entry(&mut self, cell: Address, entry: &str) -> Result<Content, Error> {
        if entry.starts_with('=') && entry.len() > 1 {
            return self.formula(cell, entry, Style::General);
        }
        let (value, style) = entry::constant(entry);
        Ok(Content::Constant(value, style))
    }

    /// Changes nothing that can be seen, and makes sure that [`Book::put`] will work.
    fn prepare(&self, store: &mut Store, cell: Address, content: &Content) -> Result<(), Error> {
        let refuse = |why: String, fix: &str| {
            Err(error(
                Diagnostic::new(Code::ErrLimit, format!("{} {why}", self.name_of(cell))).help(fix),
            ))
        };
        match content {
            Content::Constant(Value::Text(text), _) if is_too_long(text) => {
                refuse(format!("has more than {MAX_TEXT} characters"), "shorten it")
            }
            _ if !store.grid.make_room(cell) => refuse(
                "does not fit: the workbook is full".to_owned(),
                "keep large tables in files, and read them with Flux",
            ),
            _ => Ok(()),
        }
    }

    /// Gives whether the value changed. A cell keeps its style unless the content brings one.
    fn put(store: &mut Store, cell: Address, content: Content) -> bool {
        let grid = &mut store.grid;
        let (Content::Constant(_, style) | Content::Formula(_, style)) = &content;
        let own = if let Content::Formula(formula, _) = &content {
            formula.style
        } else {
            Style::General
        };
        let style = [*style, grid.style(cell), own]
            .into_iter()
            .find(|style| *style != Style::General);
        grid.set_style(cell, style.unwrap_or(Style::General));
        match content {
            Content::Formula(formula, _) => {
                grid.set_formula(cell, Some(formula));
                false
            }
            Content::Constant(value, _) => {
                grid.set_formula(cell, None);
                grid.set_rank(cell, 0);
                grid.set_value(cell, value)
            }
        }
    }

    /// For a file's cells. [`Book::compute_all`] comes after the last.
    pub fn load(&mut self, cell: Address, content: Content) -> Result<(), Error> {
        let store = &mut *self.store();
        self.prepare(store, cell, &content)
            .map(|()| _ = Book::put(store, cell, content))
    }

    pub fn compute_all(&mut self) -> Result<(), Error> {
        let order = order::rank_all(&mut self.store().grid);
        order
            .map_err(|cycle| self.cycle(&cycle))?
            .into_iter()
            .for_each(|cell| _ = self.compute(cell));
        self.store().memo.forget();
        self.index_readers();
        Ok(())
    }

    fn index_readers(&mut self) {
        self.readers = Readers::new(&lock(&self.evaluator.shared).grid);
        self.formulas.forget_unused();
    }

    fn cycle(&self, cells: &[Address]) -> Error {
        let mut names = Vec::from_iter(
            cells
                .iter()
                .take(SHOWN_CYCLE_CELLS)
                .map(|cell| self.name_of(*cell)),
        );
        names.extend(
            (cells.len() > SHOWN_CYCLE_CELLS)
                .then(|| format!("{} more", cells.len() - SHOWN_CYCLE_CELLS)),
        );
        let message = format!(
            "{0} depends on itself: {1} → {0}",
            names[0],
            names.join(" → ")
        );
        error(
            Diagnostic::new(Code::ErrCycle, message).help(
                "change one of these formulas. Each reads the next, by itself or within a range",
            ),
        )
    }

    /// Gives whether its value changed.
    fn compute(&mut self, cell: Address) -> bool {
        let formula = self
            .store()
            .grid
            .formula(cell)
            .cloned()
            .expect("only formulas are computed");
        let value = self.evaluator.value(&formula.plan, cell);
        self.store().grid.set_value(cell, value)
    }

    /// `edits` is one formula, or any number of constants. If they are refused, nothing has changed.
    pub fn edit(&mut self, edits: Vec<(Address, Content)>) -> Result<Changes, Error> {
        let shared = self.evaluator.shared.clone();
        let mut dirty = DirtyQueue::default();
        let mut changed = Vec::new();
        let mut store = lock(&shared);
        edits
            .iter()
            .try_for_each(|(cell, content)| self.prepare(&mut store, *cell, content))?;
        for (cell, content) in edits {
            if let Content::Formula(formula, _) = &content {
                let old = store.grid.set_formula(cell, Some(formula.clone()));
                if let Err(cycle) = order::rank_one(&mut store.grid, &self.readers, cell) {
                    store.grid.set_formula(cell, old);
                    return Err(self.cycle(&cycle));
                }
                self.readers.add(cell, formula);
                dirty.cells.insert((store.grid.rank(cell), cell));
            }
            changed.extend(Book::put(&mut store, cell, content).then_some(cell));
        }
        changed
            .iter()
            .for_each(|cell| dirty.add_readers(*cell, &self.readers, &store));
        drop(store);
        let mut recomputed = 0;
        while let Some((_, cell)) = dirty.cells.pop_first() {
            recomputed += 1;
            if self.compute(cell) {
                changed.push(cell);
                dirty.add_readers(cell, &self.readers, &self.store());
            }
        }
        if self.readers.is_cluttered() {
            self.index_readers();
        }
        let mut store = self.store();
        store.memo.forget();
        Ok(Changes {
            cells: changed
                .into_iter()
                .map(|cell| (self.cell(cell), store.grid.value(cell).clone()))
                .collect(),
            recomputed,
        })
    }
}

/// The formulas that are still to be computed, by rank.
#[derive(Default)]
struct DirtyQueue {
    cells: BTreeSet<(u64, Address)>,
    /// For a run that reads ranges, rows that were added before. Many cells of one range have the same readers.
    added: HashMap<usize, Range<u32>>,
}

impl DirtyQueue {
    fn add_readers(&mut self, cell: Address, readers: &Readers, store: &Store) {
        for run in readers.of(cell) {
            let Range { start, end } = run.rows.clone();
            let mut none = 0..0;
            let known = if run.reference.is_range() {
                self.added.entry(run.id).or_default()
            } else {
                &mut none
            };
            if known.end < start || end < known.start {
                *known = start..start;
            }
            for rows in [start..known.start, known.end..end]
                .into_iter()
                .filter(|rows| !rows.is_empty())
            {
                self.cells.extend(
                    run.clone()
                        .within(rows)
                        .cells(&store.grid)
                        .map(|reader| (store.grid.rank(reader), reader)),
                );
            }
            *known = known.start.min(start)..known.end.max(end);
        }
    }
}
