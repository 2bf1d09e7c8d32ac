//! What each step does with a morsel.

#![expect(unsafe_code, reason = "runs kernels, and reads text cells")]

use crate::cells::View;
use crate::collect::Collector;
use crate::control::Control;
use crate::executable::Executable;
use crate::groups::GroupTable;
use crate::merge::Merger;
use crate::morsel::{Ending, Morsel, Prepared};
use crate::quantile::Quantiles;
use crate::slots::SlotArray;
use crate::sort::Sorter;
use crate::store::Store;
use crate::warnings::Warnings;
use crate::{search, trailing};
use flux_ir::*;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock};

/// This many pairs of neighbouring rows show whether a morsel's groups come in runs.
const SAMPLED_PAIRS: usize = 32;
/// Up to this size, moving a step's state to another core's cache costs less than moving a morsel.
const SMALL_STATE_BYTES: u64 = 32 << 10;

/// What every thread of a pass shares.
pub struct Context<'a> {
    pub executable: &'a Executable,
    pub store: &'a Store,
    pub sink: &'a dyn Sink,
    pub control: &'a Control,
    pub profile: Option<&'a PassProfile>,
}

pub enum State {
    Kernel(Vec<SlotArray>, StateText),
    Groups(GroupTable),
    Sort(Sorter),
    Quantiles(Quantiles),
    Collected(Collector),
    /// It is made for the first morsel, when the stored side is at hand.
    Merge(Option<Merger>),
    /// For a trailing window: the sort keys of the latest values, oldest first.
    Latest(Vec<i64>),
    /// An output keeps nothing, but is an ordered step so that batches are committed in row order.
    Output,
}

impl State {
    /// The heap that it has filled.
    pub fn bytes(&self) -> usize {
        match self {
            State::Kernel(arrays, _) => arrays.iter().map(SlotArray::bytes).sum(),
            State::Groups(table) => table.bytes(),
            State::Sort(sorter) => sorter.bytes(),
            State::Quantiles(quantiles) => quantiles.bytes(),
            State::Collected(collector) => collector.bytes(),
            State::Merge(merger) => merger.as_ref().map_or(0, Merger::bytes),
            State::Latest(latest) => size_of_val(&latest[..]),
            State::Output => 0,
        }
    }

    /// `None` if the step may take morsels in any order.
    pub fn of(step: &Step, pipeline: &Pipeline) -> Option<State> {
        let types = |buffers: &[BufferId]| {
            buffers
                .iter()
                .map(|buffer| pipeline.buffers[buffer.0])
                .collect::<Vec<_>>()
        };
        Some(match step {
            Step::Kernel { state, .. } if !state.is_empty() => State::Kernel(
                state.iter().map(|_| SlotArray::default()).collect(),
                StateText::default(),
            ),
            Step::Kernel { .. }
            | Step::Fetch { .. }
            | Step::Lookup { .. }
            | Step::Forward { .. }
            | Step::Search { .. }
            | Step::Trailing { .. } => return None,
            Step::Recall { .. } => State::Latest(Vec::new()),
            Step::Group(group) => {
                State::Groups(GroupTable::new(&types(&group.keys), group.max_groups))
            }
            Step::Sort(sort) => State::Sort(Sorter::new(
                sort,
                &types(&sort.rows.buffers),
                pipeline.morsel_rows,
            )),
            Step::Quantile(quantile) => State::Quantiles(Quantiles::new(quantile.capacity)),
            Step::Collect(collect) => State::Collected(Collector::new(collect)),
            Step::Output { .. } => State::Output,
            Step::Merge(_) => State::Merge(None),
        })
    }
}

pub fn slot_count(slots: Slots, store: &Store, counted: impl FnOnce(CountId) -> usize) -> usize {
    match slots {
        Slots::One => 1,
        Slots::Counted(count) => counted(count),
        Slots::Indexed(index) => store.index(index).len,
    }
}

/// Whether over seven in eight of the sampled rows have the same group as the row after them, so
/// that the kernel for runs of one group will be faster. If so, at least one row has a group.
fn come_in_runs(ids: &[i64]) -> bool {
    let pairs = ids
        .windows(2)
        .step_by(ids.len().div_ceil(SAMPLED_PAIRS) | 1);
    let (all, alike) = pairs.fold((0, 0), |(all, alike), pair| {
        (
            all + 1,
            alike + usize::from(pair[0] == pair[1] && pair[0] >= 0),
        )
    });
    8 * alike > 7 * all
}

impl<'a> Context<'a> {
    pub fn unless_cancelled(&self) -> Result<(), Diagnostic> {
        match self.control.cancelled.load(Relaxed) {
            true => Err(Diagnostic::new(Code::ErrCancelled, "the run was cancelled")),
            false => Ok(()),
        }
    }

    /// Whether moving an ordered step's state to another core's cache would cost more than moving the morsel.
    pub fn follows_state(&self, step: &Step, morsel: &Morsel<'a>) -> bool {
        let bytes = |block: &StateBlock| {
            block
                .slot_bytes
                .saturating_mul(
                    slot_count(block.slots, self.store, |count| morsel.count(count)) as u64,
                )
        };
        match step {
            Step::Kernel { state, .. } => {
                morsel.next_step == 0 || state.iter().any(|block| bytes(block) > SMALL_STATE_BYTES)
            }
            Step::Group(_) => matches!(morsel.prepared, Prepared::Nothing),
            _ => false,
        }
    }

    /// Does the part of an ordered step that need not wait for its turn, so that threads share it:
    /// encoding an output, or looking keys up among the groups so far.
    pub fn prepare(&self, step: &Step, state: &RwLock<State>, morsel: &mut Morsel<'a>) {
        if morsel.rows() == 0 {
            return;
        }
        match step {
            Step::Output {
                output,
                count,
                columns,
            } => self.prepare_output(*output, *count, columns, morsel),
            Step::Group(step) => {
                if let Ok(State::Groups(table)) = state.try_read().as_deref()
                    && !table.is_filling
                {
                    let found_all = morsel.fill(step.ids, (&step.keys, step.mask), |probe, ids| {
                        table.look_up(probe, ids)
                    });
                    morsel.prepared = Prepared::LookedUp {
                        groups: table.len(),
                        found_all,
                    };
                }
            }
            _ => {}
        }
    }

    fn prepare_output(
        &self,
        output: usize,
        count: CountId,
        columns: &[Vec<OutputLeaf<BufferId>>],
        morsel: &mut Morsel<'a>,
    ) {
        if morsel.count(count) == 0 || matches!(morsel.ending, Some(Ending::Fault(_))) {
            return;
        }
        let leaf = |leaf: &OutputLeaf<BufferId>| Leaf {
            values: morsel.lane(leaf.values, count),
            valid: leaf.valid.map(|valid| morsel.lane(valid, count)),
        };
        let columns = columns
            .iter()
            .map(|leaves| leaves.iter().map(leaf).collect())
            .collect();
        match self.sink.prepare(
            output,
            Batch {
                rows: morsel.count(count),
                columns,
            },
        ) {
            Ok(commit) => morsel.prepared = Prepared::Output(commit),
            Err(fault) => morsel.ending = Some(Ending::Fault(fault)),
        }
    }

    /// Runs a step that keeps no state, and so needs no turn.
    pub fn run(&self, step: &Step, morsel: &mut Morsel<'a>, warnings: &mut Warnings) {
        let prepared = std::mem::take(&mut morsel.prepared);
        match (step, prepared) {
            _ if morsel.rows() == 0 => {}
            (Step::Kernel { kernel, .. }, _) => self.kernel(
                *kernel,
                &mut [],
                &mut StateText::default(),
                morsel,
                warnings,
            ),
            (
                Step::Lookup {
                    index,
                    mask,
                    keys,
                    ids,
                },
                _,
            ) => {
                morsel.fill(*ids, (keys, *mask), |probe, ids| {
                    self.store.index(*index).look_up(probe, ids)
                });
            }
            (
                &Step::Search {
                    sorted,
                    passes_equal,
                    mask,
                    keys,
                    counts,
                },
                _,
            ) => {
                let sorted = self.store.lane(sorted);
                let sorted = &sorted.cells()[..sorted.len() - 1];
                morsel.fill(counts, (&[keys], mask), |probe, counts| {
                    search::count_before(
                        sorted,
                        passes_equal,
                        probe.keys[0].cells(),
                        probe.mask,
                        counts,
                    );
                });
            }
            (
                &Step::Trailing {
                    fraction,
                    rows,
                    mask,
                    values,
                    results,
                },
                Prepared::Recalled(earlier),
            ) => {
                morsel.fill(results, (&[values], mask), |probe, results| {
                    trailing::slide(
                        &earlier,
                        rows as usize,
                        fraction.get(),
                        probe.keys[0].cells(),
                        probe.mask,
                        results,
                    );
                });
            }
            _ => unreachable!("the other steps keep state"),
        }
    }

    pub fn run_in_turn(
        &self,
        step: &Step,
        state: &RwLock<State>,
        morsel: &mut Morsel<'a>,
        warnings: &mut Warnings,
    ) {
        let is_looked_up = match (step, std::mem::take(&mut morsel.prepared)) {
            _ if morsel.rows() == 0 => return,
            (_, Prepared::Output(commit)) => {
                if let Err(fault) = commit() {
                    morsel.ending = Some(Ending::Fault(fault));
                }
                return;
            }
            (
                Step::Group(step),
                Prepared::LookedUp {
                    groups,
                    found_all: true,
                },
            ) => {
                morsel.counts[step.seen.0] = groups as i64;
                return;
            }
            (_, prepared) => matches!(prepared, Prepared::LookedUp { .. }),
        };
        match (
            step,
            &mut *state.write().unwrap_or_else(PoisonError::into_inner),
        ) {
            (
                Step::Kernel {
                    kernel,
                    state: blocks,
                    in_runs,
                },
                State::Kernel(arrays, text),
            ) => {
                for (array, block) in arrays.iter_mut().zip(blocks) {
                    array.grow_to(
                        slot_count(block.slots, self.store, |count| morsel.count(count)),
                        block,
                    );
                }
                let in_runs =
                    in_runs.filter(|&(_, ids)| come_in_runs(morsel.view(ids, CountId(0)).cells()));
                self.kernel(
                    in_runs.map_or(*kernel, |(kernel, _)| kernel),
                    arrays,
                    text,
                    morsel,
                    warnings,
                );
            }
            (Step::Group(step), State::Groups(table)) => {
                self.group(step, table, is_looked_up, morsel, warnings)
            }
            (&Step::Recall { rows, mask, values }, State::Latest(latest)) => {
                let values = morsel.view(values, CountId(0));
                let mask = mask.map(|mask| morsel.view(mask, CountId(0)));
                morsel.prepared = Prepared::Recalled(trailing::recall(
                    latest,
                    rows as usize,
                    values.cells(),
                    mask.map(View::cells),
                ));
            }
            (Step::Sort(sort), State::Sort(sorter)) => sorter.add(
                &morsel.views(&sort.rows.buffers, sort.rows.count),
                morsel.count(sort.rows.count),
            ),
            (Step::Collect(step), State::Collected(collector)) => {
                collector.add(&morsel.views(&step.rows.buffers, step.rows.count))
            }
            (Step::Merge(step), State::Merge(merger)) => {
                let merger =
                    merger.get_or_insert_with(|| Merger::new(step, morsel.pipeline, self.store));
                merger.add(
                    step,
                    self.store,
                    &morsel.views(&step.rows.buffers, step.rows.count),
                );
            }
            (Step::Quantile(step), State::Quantiles(quantiles)) => {
                quantiles.add(&morsel.views(&step.rows.buffers, step.rows.count))
            }
            _ => {}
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
            Param::Stored(stored) => self
                .store
                .lane(stored)
                .buffer()
                .as_ptr()
                .expose_provenance() as u64,
            Param::StoredLen(stored) => self.store.lane(stored).len() as u64 - 1,
            Param::State(block) => state[block as usize].address(),
            Param::Counts => morsel.counts.as_mut_ptr().expose_provenance() as u64,
        };
        let native = self
            .executable
            .native
            .as_ref()
            .and_then(|native| native.entry(id.0));
        let linked = native.map_or(&[][..], |(_, words)| words);
        let params = Vec::from_iter(kernel.params.iter().map(word).chain(linked.iter().copied()));
        let mut frame = Frame {
            resources: &plan.resources,
            text: &mut morsel.text,
            state_text,
            warnings,
            fault: None,
            results: Vec::new(),
        };
        // SAFETY: each buffer has a cell for each row, each state block a slot for each group so far,
        // and this thread alone holds both. The native code lives as long as the executable.
        let exited = unsafe {
            match native {
                Some((entry, _)) => entry(params.as_ptr(), &mut frame, &self.control.cancelled),
                None => crate::interpreter::interpret(
                    kernel,
                    &params,
                    &mut frame,
                    &self.control.cancelled,
                ),
            }
        };
        if exited {
            // The kernel stopped early. The rows before that point still go through the later
            // steps, and a fault among them replaces this ending, since it is at an earlier row.
            morsel.ending = Some(
                frame
                    .fault
                    .or(self.unless_cancelled().err())
                    .map_or(Ending::Enough, Ending::Fault),
            );
        }
    }

    fn group(
        &self,
        step: &GroupStep,
        table: &mut GroupTable,
        is_looked_up: bool,
        morsel: &mut Morsel<'a>,
        warnings: &mut Warnings,
    ) {
        let refused = morsel.fill(step.ids, (&step.keys, step.mask), |probe, ids| {
            table.insert(probe, is_looked_up, ids)
        });
        morsel.counts[step.seen.0] = table.len() as i64;
        let Some(row) = refused else { return };
        let site = self.executable.plan.resources.site(step.site);
        if site.is_silent {
            return;
        }
        let key: Vec<Bits> = morsel
            .views(&step.keys, CountId(0))
            .iter()
            .map(|lane| lane.bits(row))
            .collect();
        let key = match &step.written_keys[..] {
            [] => key,
            written => written.iter().map(|lane| lane.value(&key)).collect(),
        };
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
