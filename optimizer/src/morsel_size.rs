//! Chooses how many rows go through a pipeline at a time. No result depends on it.

use crate::options::Options;
use crate::phases::Phases;
use flux_ir::{Bits, Graph, NodeId, Op, Prim, SLICE_ROWS, Scalars, Ty};

/// The buffers that one kernel writes for the next should fit the core's own cache.
const CACHED_BYTES: usize = 512 << 10;
/// With fewer rows, the overhead of each morsel costs more than the cache saves.
const FEWEST_CACHED_ROWS: usize = 4096;
/// The morsels that threads read ahead must stay a small share of a stored table.
const FEWEST_MORSELS: usize = 16;
/// A wide table takes fewer rows at a time, so that a morsel stays near this size.
const MORSEL_BYTES: usize = 4 << 20;
/// About a millisecond of work.
const MORSEL_TRIPS: u64 = 1 << 16;
/// The smallest morsel, however wide or slow the rows are.
const FEWEST_ROWS: usize = 64;

/// Text that one long cell might fill every row with is copied a morsel at a time, so a morsel may have about this much.
const MORSEL_TEXT_BYTES: u64 = 16 << 20;

/// The morsel size for a pipeline over `rows` with that many `results`, of which a full-sized morsel has `text_bytes`.
pub fn morsel_rows(
    graph: &Graph,
    rows: NodeId,
    layout: &Phases,
    (results, text_bytes): (usize, u64),
    options: Options,
) -> usize {
    let capacity = graph.capacity(rows).rows().try_into().unwrap_or(usize::MAX);
    let is_stored = matches!(graph[rows].op, Op::Groups { .. } | Op::Sorted { .. });
    let of_text = SLICE_ROWS as u64 / text_bytes.div_ceil(MORSEL_TEXT_BYTES).max(1);
    let mut most = cached_rows(layout, results).min(
        power_of_two_within(of_text as usize)
            .min(options.most_morsel_rows)
            .max(FEWEST_ROWS),
    );
    if is_stored {
        most = most.min(power_of_two_within(
            (capacity / FEWEST_MORSELS).max(FEWEST_CACHED_ROWS),
        ));
    }
    // Rows that each run a long loop are worth sharing among threads, however few there are.
    if is_stored || matches!(graph[rows].op, Op::Range(_)) {
        let shared = (MORSEL_TRIPS / most_trips(graph, layout)) as usize;
        most = most.min(power_of_two_within(shared.max(FEWEST_ROWS)));
    }
    let row_bytes = size_of::<Bits>() * (layout.given.len() + results + 1);
    options
        .morsel_rows
        .unwrap_or((MORSEL_BYTES / row_bytes).clamp(FEWEST_ROWS, most))
        .min(capacity)
        .max(1)
}

fn power_of_two_within(rows: usize) -> usize {
    1 << rows.max(1).ilog2()
}

/// The rows whose buffers fit the cache.
fn cached_rows(layout: &Phases, results: usize) -> usize {
    let computed = layout
        .phases
        .iter()
        .enumerate()
        .flat_map(|(at, phase)| phase.computed.iter().map(move |node| (at, node)));
    let passed_on = computed
        .filter(|(at, node)| layout.last_read.get(node).is_some_and(|last| last > at))
        .count();
    let row_bytes = (Ty::Float.bytes() * (passed_on + results)).max(1);
    power_of_two_within(CACHED_BYTES / row_bytes).clamp(FEWEST_CACHED_ROWS, SLICE_ROWS)
}

/// The trips of the longest counted loop that a row runs, and at least 1.
fn most_trips(graph: &Graph, layout: &Phases) -> u64 {
    let trips = layout
        .phases
        .iter()
        .flat_map(|phase| &phase.computed)
        .filter_map(|&node| match graph[node].op {
            Op::Loop { trips, .. } if is_counted(graph, node) => Some(trips),
            _ => None,
        });
    trips.fold(1, u64::max)
}

/// Whether a loop counts up to a constant, so that its trip limit estimates its work. A cursor into
/// stored rows has a large limit too, but takes few steps for each row.
fn is_counted(graph: &Graph, id: NodeId) -> bool {
    let tests = graph[id]
        .body()
        .map(|body| graph.conjuncts(body.go_on))
        .unwrap_or_default();
    tests
        .into_iter()
        .filter_map(|test| graph.operands_of(test, &Prim::Lt))
        .any(|sides| matches!(sides, &[_, bound] if graph.as_const(bound).is_some()))
}
