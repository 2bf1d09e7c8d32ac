//! What each step does with a morsel, and what it leaves when the pass ends.

use crate::cells::Cells;
use crate::groups::GroupTable;
use crate::morsel::{Ending, Morsel};
use crate::quantile::Quantiles;
use crate::slots::SlotArray;
use crate::sort::Sorter;
use crate::{Control, Executable, Store, Warnings};
use flux_ir::*;

/// What every thread of a pass shares.
pub struct Context<'a> {
    pub executable: &'a Executable,
    pub store: &'a Store,
    pub sink: &'a dyn Sink,
    pub control: &'a Control,
}

pub enum State {
    Kernel(Vec<SlotArray>, StateText),
    Groups(GroupTable),
    Sort(Sorter),
    Quantiles(Quantiles),
    /// An output only needs its turn.
    Output,
}

impl State {
    /// `None` if the step may take morsels in any order.
    pub fn of(step: &Step, pipeline: &Pipeline) -> Option<State> {
        let types = |buffers: &[BufferId]| buffers.iter().map(|buffer| pipeline.buffers[buffer.0]).collect::<Vec<_>>();
        Some(match step {
            Step::Kernel { state, .. } if !state.is_empty() => {
                State::Kernel(state.iter().map(|_| SlotArray::default()).collect(), StateText::default())
            }
            Step::Kernel { .. } | Step::Lookup { .. } | Step::Forward { .. } => return None,
            Step::Group(group) => State::Groups(GroupTable::new(types(&group.keys), group.max_groups)),
            Step::Sort(sort) => State::Sort(Sorter::new(sort, &types(&sort.rows.buffers), pipeline.morsel_rows)),
            Step::Quantile(quantile) => State::Quantiles(Quantiles::new(quantile.capacity)),
            Step::Output { .. } => State::Output,
        })
    }
}

fn slot_count(slots: Slots, store: &Store, counted: impl FnOnce(CountId) -> usize) -> usize {
    match slots {
        Slots::One => 1,
        Slots::Counted(count) => counted(count),
        Slots::Indexed(index) => store.index(index).len(),
    }
}

impl<'a> Context<'a> {
    /// The part of an ordered step that needs no turn.
    pub fn prepare(&self, step: &Step, morsel: &mut Morsel<'a>) {
        let Step::Output { output, count, columns } = step else { return };
        if morsel.prepared.is_some() || morsel.count(*count) == 0 || matches!(morsel.ending, Some(Ending::Fault(_))) {
            return;
        }
        let leaf = |leaf: &OutputLeaf<BufferId>| Leaf {
            values: morsel.lane(leaf.values, *count),
            valid: leaf.valid.map(|valid| morsel.lane(valid, *count)),
        };
        let batch = Batch {
            rows: morsel.count(*count),
            columns: columns.iter().map(|leaves| leaves.iter().map(leaf).collect()).collect(),
        };
        match self.sink.prepare(*output, batch) {
            Ok(commit) => morsel.prepared = Some(commit),
            Err(fault) => morsel.ending = Some(Ending::Fault(fault)),
        }
    }

    pub fn run(&self, step: &Step, state: Option<&mut State>, morsel: &mut Morsel<'a>, warnings: &mut Warnings) {
        if morsel.rows() == 0 {
            return;
        }
        match (step, state) {
            (Step::Kernel { kernel, state: blocks }, Some(State::Kernel(arrays, text))) => {
                for (array, block) in arrays.iter_mut().zip(blocks) {
                    array.grow_to(slot_count(block.slots, self.store, |count| morsel.count(count)), block);
                }
                self.kernel(*kernel, arrays, text, morsel, warnings);
            }
            (Step::Kernel { kernel, .. }, _) => {
                self.kernel(*kernel, &mut [], &mut StateText::default(), morsel, warnings)
            }
            (Step::Group(group), Some(State::Groups(table))) => self.group(group, table, morsel, warnings),
            (Step::Lookup { index, mask, keys, ids }, _) => morsel
                .fill_ids(*ids, (keys, *mask), |keys, mask, ids| self.store.index(*index).look_up(keys, mask, ids)),
            (Step::Sort(sort), Some(State::Sort(sorter))) => {
                sorter.add(&morsel.views(&sort.rows.buffers, sort.rows.count), morsel.count(sort.rows.count))
            }
            (Step::Quantile(step), Some(State::Quantiles(quantiles))) => {
                quantiles.add(&morsel.views(&step.rows.buffers, step.rows.count))
            }
            _ => {
                if let Some(Err(fault)) = morsel.prepared.take().map(|commit| commit()) {
                    morsel.ending = Some(Ending::Fault(fault));
                }
            }
        }
    }

    fn kernel(
        &self,
        id: KernelId,
        state: &mut [SlotArray],
        state_text: &mut StateText,
        morsel: &mut Morsel<'a>,
        warnings: &mut Warnings,
    ) {
        let plan = &self.executable.plan;
        let kernel = &plan.kernels[id.0];
        let word = |param: &Param| match *param {
            Param::RowCount => morsel.rows() as u64,
            Param::FirstRow => morsel.first_row,
            Param::Buffer(buffer) => morsel.address(buffer),
            Param::Buffers => morsel.own_address(),
            Param::Stored(stored) => self.store.lane(stored).buffer().as_ptr().expose_provenance() as u64,
            Param::StoredLen(stored) => self.store.lane(stored).len() as u64 - 1,
            Param::State(block) => state[block as usize].address(),
            Param::Counts => morsel.counts.as_mut_ptr().expose_provenance() as u64,
        };
        let params: Vec<u64> = kernel.params.iter().map(word).collect();
        let mut frame = Frame { resources: &plan.resources, text: &mut morsel.text, state_text, warnings, fault: None };
        // SAFETY: each buffer has a cell for each row, each state block a slot for each group so far,
        // and this thread alone holds both. The native code lives as long as the executable.
        let exited = unsafe {
            match self.executable.native.as_ref().and_then(|native| native.entry(id.0)) {
                Some(entry) => entry(params.as_ptr(), &mut frame, &self.control.cancelled),
                None => crate::interpreter::interpret(kernel, &params, &mut frame, &self.control.cancelled),
            }
        };
        if exited {
            // The rows before the exit go on, and a later step's fault among them comes first.
            morsel.ending = Some(frame.fault.or(self.unless_cancelled().err()).map_or(Ending::Enough, Ending::Fault));
        }
    }

    fn group(&self, step: &GroupStep, table: &mut GroupTable, morsel: &mut Morsel<'a>, warnings: &mut Warnings) {
        let refused =
            morsel.fill_ids(step.ids, (&step.keys, step.mask), |keys, mask, ids| table.insert(keys, mask, ids));
        morsel.counts[step.seen.0] = table.len() as i64;
        let Some(row) = refused else { return };
        let site = self.executable.plan.resources.site(step.site);
        let key: Vec<Bits> = morsel.views(&step.keys, CountId(0)).iter().map(|lane| lane.bits(row)).collect();
        let position = (morsel.first_row + row as u64) as i64;
        // SAFETY: the key's cells are the site's details, and the morsel keeps their text readable.
        let report = unsafe { site.report(if step.names_row { position } else { -1 }, &key) };
        if report.code.is_warning() {
            if table.note_refusal() {
                warnings.insert(step.site, (position, report));
            }
        } else {
            (morsel.counts[0], morsel.ending) = (row as i64, Some(Ending::Fault(report)));
        }
    }
}

/// Moves what each step has gathered into the store.
pub fn finish(pass: &Pass, states: Vec<Vec<Option<State>>>, store: &mut Store, threads: usize) {
    for (pipeline, states) in pass.pipelines.iter().zip(states) {
        let mut group_counts = vec![0; pipeline.count_slots];
        for (step, state) in pipeline.steps.iter().zip(states) {
            let slots = |slots: Slots, store: &Store| slot_count(slots, store, |count| group_counts[count.0]);
            let mut kept: Vec<(StoredId, Lane)> = Vec::new();
            match (step, state) {
                (Step::Kernel { state: blocks, .. }, Some(State::Kernel(arrays, _text))) => {
                    for (mut array, block) in
                        arrays.into_iter().zip(blocks).filter(|(_, block)| !block.finals.is_empty())
                    {
                        array.grow_to(slots(block.slots, store), block);
                        // SAFETY: the state's text is alive until the end of this arm.
                        kept.extend(
                            block.finals.iter().map(|&(offset, ty, id)| (id, unsafe { array.lane(block, offset, ty) })),
                        );
                    }
                }
                (Step::Group(group), Some(State::Groups(table))) => {
                    group_counts[group.seen.0] = table.len();
                    kept.extend(group.kept_keys.iter().map(|&(lane, id)| (id, table.key_lane(lane))));
                    kept.extend(group.length.map(|id| (id, Cells::count(table.len()))));
                    if let Some(index) = group.index {
                        store.indexes[index.0] = Some(table);
                    }
                }
                (Step::Sort(sort), Some(State::Sort(sorter))) => kept = sorter.finish(sort, threads),
                (Step::Quantile(step), Some(State::Quantiles(quantiles))) => {
                    kept = quantiles.finish(slots(step.slots, store), &step.results)
                }
                _ => {}
            }
            kept.into_iter().for_each(|(id, lane)| store.lanes[id.0] = Some(lane));
        }
    }
}
