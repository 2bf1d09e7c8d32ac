//! Finds the group tables and the slots of a pass, and reads or writes each.

use super::cells::{Reader, write_part, write_table};
use crate::pass::PassState;
use crate::steps::{State, slot_count, write};
use crate::store::Store;
use flux_ir::{GroupStep, Pass, StateBlock, StateHeap, StatePart, Step, Ty};
use std::sync::RwLockWriteGuard;

/// A step's place among all those of a pass, and its pipeline.
#[derive(Clone, Copy)]
struct At {
    step: usize,
    pipeline: usize,
}

pub struct Table<'p> {
    at: At,
    pub step: &'p GroupStep,
    pub types: Vec<Ty>,
}

pub struct Part<'p> {
    at: At,
    block_number: usize,
    block: &'p StateBlock,
    pub cells: &'p StatePart,
}

/// Where a pass keeps its state.
pub struct Contents<'p> {
    /// In the order of their nodes, like the parts.
    pub tables: Vec<Table<'p>>,
    pub parts: Vec<Part<'p>>,
    store: &'p Store,
}

fn locked(state: &PassState, at: At) -> RwLockWriteGuard<'_, State> {
    write(state.steps[at.step].as_ref().expect("the step keeps state"))
}

impl Table<'_> {
    pub fn write(&self, state: &PassState, out: &mut Vec<u8>) {
        let State::Groups(table) = &*locked(state, self.at) else {
            unreachable!("a group step keeps a table")
        };
        write_table(table, out);
    }

    pub fn read(&self, state: &PassState, reader: &mut Reader<'_>) -> Option<()> {
        let State::Groups(table) = &mut *locked(state, self.at) else {
            unreachable!("a group step keeps a table")
        };
        reader.table(&self.types, self.step.max_groups, table)
    }
}

impl<'p> Contents<'p> {
    /// `store` has what the earlier passes made.
    pub fn new(pass: &'p Pass, store: &'p Store) -> Contents<'p> {
        let mut contents = Contents {
            tables: Vec::new(),
            parts: Vec::new(),
            store,
        };
        let steps = pass
            .pipelines
            .iter()
            .enumerate()
            .flat_map(|(number, own)| own.steps.iter().map(move |step| (number, step)));
        for (number, (pipeline, step)) in steps.enumerate() {
            let at = At {
                step: number,
                pipeline,
            };
            match step {
                Step::Group(step) => {
                    let types = step
                        .keys
                        .iter()
                        .map(|key| pass.pipelines[pipeline].buffers[key.0])
                        .collect();
                    contents.tables.push(Table { at, step, types });
                }
                Step::Kernel(kernel) => {
                    for (block_number, block) in kernel.state.iter().enumerate() {
                        contents.parts.extend(block.parts.iter().map(|cells| Part {
                            at,
                            block_number,
                            block,
                            cells,
                        }));
                    }
                }
                _ => {}
            }
        }
        contents.tables.sort_by_key(|table| table.step.groups);
        contents.parts.sort_by_key(|part| part.cells.owner);
        contents
    }

    /// Calls `visit` with the part's bytes in each of its slots, until it gives `None`.
    fn each_slot(
        &self,
        state: &PassState,
        part: &Part<'_>,
        mut visit: impl FnMut(&mut [u8], &dyn StateHeap) -> Option<()>,
    ) -> Option<()> {
        let slots = slot_count(part.block.slots, self.store, |seen| {
            let table = self
                .tables
                .iter()
                .find(|table| (table.at.pipeline, table.step.seen) == (part.at.pipeline, seen));
            match &*locked(state, table.expect("a count of groups has a table").at) {
                State::Groups(table) => table.len(),
                _ => unreachable!("a group step keeps a table"),
            }
        });
        let mut state = locked(state, part.at);
        let kernel = state.kernel_mut();
        let array = &mut kernel.arrays[part.block_number];
        array.grow_to(slots, part.block);
        (0..slots).try_for_each(|slot| visit(array.part(part.cells, slot), &kernel.heap))
    }

    pub fn write_part(&self, state: &PassState, part: &Part<'_>, out: &mut Vec<u8>) {
        self.each_slot(state, part, |bytes, _| {
            write_part(part.cells, bytes, out);
            Some(())
        });
    }

    /// Its groups' table must have been read.
    pub fn read_part(
        &self,
        state: &PassState,
        part: &Part<'_>,
        reader: &mut Reader<'_>,
    ) -> Option<()> {
        self.each_slot(state, part, |bytes, text| {
            reader.part(part.cells, bytes, text)
        })
    }
}
