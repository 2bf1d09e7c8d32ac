//! Ends a pass: moves what each step has gathered into the store.
#![expect(unsafe_code, reason = "reads text cells")]

use crate::cells::Cells;
use crate::merge::Merger;
use crate::steps::{State, slot_count};
use crate::store::Store;
use flux_ir::{Lane, Pass, PassProfile, Pipeline, Reading, Slots, Step, StoredId};
use std::sync::RwLock;
use std::time::Instant;

pub fn finish(
    pass: &Pass,
    states: Vec<Option<RwLock<State>>>,
    store: &mut Store,
    threads: usize,
    profile: Option<&PassProfile>,
) {
    let mut states = states.into_iter().map(|state| state?.into_inner().ok());
    for (number, pipeline) in pass.pipelines.iter().enumerate() {
        let mut group_counts = vec![0; pipeline.count_slots];
        for (at, (step, state)) in pipeline.steps.iter().zip(&mut states).enumerate() {
            let Some(state) = state else { continue };
            let measured = profile.map(|profile| {
                (
                    &profile.steps[number][at],
                    Instant::now(),
                    state.bytes() as u64,
                )
            });
            let groups = if let State::Groups(table) = &state {
                table.len() as u64
            } else {
                0
            };
            for (id, lane) in
                finish_step((step, pipeline), state, store, &mut group_counts, threads)
            {
                store.lanes[id.0] = Some(lane);
            }
            if let Some((meter, start, bytes)) = measured {
                meter.add(Reading {
                    rows: groups,
                    time: start.elapsed(),
                    bytes,
                });
            }
        }
    }
}

/// Gives the lanes to keep. `group_counts` are those of the pipeline's groupings so far.
fn finish_step(
    (step, pipeline): (&Step, &Pipeline),
    state: State,
    store: &mut Store,
    group_counts: &mut [usize],
    threads: usize,
) -> Vec<(StoredId, Lane)> {
    let slots = |slots: Slots| slot_count(slots, store, |count| group_counts[count.0]);
    let mut kept = Vec::new();
    match (step, state) {
        (Step::Kernel { state: blocks, .. }, State::Kernel(arrays, _text)) => {
            for (mut array, block) in arrays
                .into_iter()
                .zip(blocks)
                .filter(|(_, block)| !block.finals.is_empty())
            {
                array.grow_to(slots(block.slots), block);
                kept.extend(block.finals.iter().map(|&(offset, ty, id)| {
                    // SAFETY: the state's text is alive until the end of this arm.
                    (id, unsafe { array.lane(block, offset, ty) })
                }));
            }
        }
        (Step::Group(group), State::Groups(table)) => {
            let index = table.finish(group.index.is_some());
            group_counts[group.seen.0] = index.len;
            kept.extend(
                group
                    .kept_keys
                    .iter()
                    .map(|&(lane, id)| (id, index.keys[lane].clone())),
            );
            kept.extend(group.length.map(|id| (id, Cells::count(index.len))));
            if let Some(id) = group.index {
                store.indexes[id.0] = Some(index);
            }
        }
        (Step::Collect(step), State::Collected(collector)) => {
            kept.push((step.results, collector.finish(step)))
        }
        (Step::Merge(step), State::Merge(merger)) => {
            kept = merger
                .unwrap_or_else(|| Merger::new(step, pipeline, store))
                .finish(step, store)
        }
        (Step::Sort(sort), State::Sort(sorter)) => kept = sorter.finish(sort, threads),
        (Step::Quantile(step), State::Quantiles(quantiles)) => {
            kept = quantiles.finish(slots(step.slots), &step.results, threads)
        }
        _ => {}
    }
    kept
}
