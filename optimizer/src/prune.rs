//! Chooses which chunks of a source a pass can skip.
//!
//! Invariant: skipping never changes a result. A chunk goes only if every mask that sees its rows
//! is certainly false there, and only row-wise nodes take part in that proof.

use flux_ir::Interval;
use flux_ir::{Bounds, Graph, NodeId, Op, Prim, Scalars, Source, Ty, View};
use foldhash::HashMap;

/// Each doubles the work for a chunk.
const MAX_SPLIT_FLOATS: usize = 3;

const SAMPLED_CHUNKS: usize = 16;

/// Tells whether some masks can hold, given what is known of the rows.
pub struct MaskTest<'a> {
    graph: &'a Graph,
    masks: Vec<NodeId>,
    nodes: Vec<NodeId>,
    /// The float inputs, if the masks test anything for NaN.
    floats: Vec<NodeId>,
    intervals: HashMap<NodeId, Interval>,
}

/// The constants that a condition is looked up in, such as one for each text of a dictionary.
fn flags_of(graph: &Graph, condition: NodeId) -> Option<&[flux_ir::Bits]> {
    match graph[condition].view() {
        View::Gather { stored, .. }
            if let Op::Literal(flags) = &graph[stored].op
                && graph.ty(stored) == Ty::Bool =>
        {
            Some(flags)
        }
        _ => None,
    }
}

impl<'a> MaskTest<'a> {
    pub fn new(graph: &'a Graph, masks: &[NodeId]) -> MaskTest<'a> {
        let nodes = graph.reachable(masks, |id| {
            matches!(graph[id].op, Op::Apply(_) | Op::Check) || flags_of(graph, id).is_some()
        });
        let tests_nan = nodes
            .iter()
            .any(|&id| graph[id].op == Op::Apply(Prim::IsNan));
        let is_float = |&id: &NodeId| {
            tests_nan && graph.ty(id) == Ty::Float && matches!(graph[id].op, Op::Input { .. })
        };
        MaskTest {
            graph,
            masks: masks.to_vec(),
            floats: nodes.iter().copied().filter(is_float).collect(),
            nodes,
            intervals: HashMap::default(),
        }
    }

    /// `bounds` gives those of a column that has one leaf, if they are known.
    pub fn may_hold(&mut self, bounds: impl Fn(usize) -> Option<Bounds>) -> bool {
        let graph = self.graph;
        self.may_hold_given(|id| match graph[id].op {
            Op::Input { column, valid, .. } => Some(Interval::of_bounds(
                bounds(column as usize),
                valid,
                graph.ty(id),
            )),
            _ => None,
        })
    }

    /// A float that may be NaN leaves both a comparison and its negation open, although a mask such as `not (x < 5)`
    /// holds for neither NaN nor the numbers. So the first few such inputs are tried as each in turn.
    fn may_hold_given(&mut self, given: impl Fn(NodeId) -> Option<Interval>) -> bool {
        if !self.may_hold_in_one_case(&given) {
            return false;
        }
        let is_mixed = |id: &NodeId| matches!(self.intervals[id], Interval::Float { low, high, nan: true } if low <= high);
        let mixed = Vec::from_iter(
            self.floats
                .iter()
                .copied()
                .filter(is_mixed)
                .take(MAX_SPLIT_FLOATS),
        );
        mixed.is_empty()
            || (0..1 << mixed.len()).any(|case| {
                self.may_hold_in_one_case(|id| {
                    match (given(id)?, mixed.iter().position(|&own| own == id)) {
                        (_, Some(at)) if case >> at & 1 == 1 => Some(Interval::Float {
                            low: f64::INFINITY,
                            high: f64::NEG_INFINITY,
                            nan: true,
                        }),
                        (Interval::Float { low, high, .. }, Some(_)) => Some(Interval::Float {
                            low,
                            high,
                            nan: false,
                        }),
                        (whole, _) => Some(whole),
                    }
                })
            })
    }

    fn may_hold_in_one_case(&mut self, given: impl Fn(NodeId) -> Option<Interval>) -> bool {
        let graph = self.graph;
        let intervals = &mut self.intervals;
        for &id in &self.nodes {
            let node = &graph[id];
            let interval = given(id).unwrap_or_else(|| match node.view() {
                View::Const => Interval::of_const(graph, id),
                // A check that may fail gives no bounds, so that skipping a chunk does not hide its fault.
                View::Check(check) if intervals[&check.failed].is_false() => {
                    intervals[&check.value].clone()
                }
                View::Apply { prim, arguments } => {
                    let operands: Vec<&Interval> = arguments
                        .iter()
                        .map(|operand| &intervals[operand])
                        .collect();
                    Interval::apply(prim, &operands, node.ty)
                }
                View::Gather { index, .. }
                    if let Some(flags) = flags_of(graph, id)
                        && let Interval::Whole(low, high) = intervals[&index]
                        && let Some(flags) = usize::try_from(low)
                            .ok()
                            .zip(usize::try_from(high).ok())
                            .and_then(|(low, high)| flags.get(low..=high)) =>
                {
                    Interval::Whole(
                        flags.iter().all(|flag| flag.bool()).into(),
                        flags.iter().any(|flag| flag.bool()).into(),
                    )
                }
                _ => Interval::anything(node.ty),
            });
            intervals.insert(id, interval);
        }
        !self.masks.iter().all(|mask| intervals[mask].is_false())
    }
}

pub fn kept_chunks(graph: &Graph, source: &dyn Source, masks: &[NodeId]) -> Vec<usize> {
    kept_among(graph, source, masks, 0..source.chunks().len())
}

pub(crate) fn kept_among(
    graph: &Graph,
    source: &dyn Source,
    masks: &[NodeId],
    all: std::ops::Range<usize>,
) -> Vec<usize> {
    if masks.contains(&NodeId::TRUE) {
        return all.collect();
    }
    let is_source = |rows: NodeId| {
        matches!(graph[rows].op, Op::Source { index, .. }
        if std::ptr::addr_eq(&*graph.resources.sources[index as usize], source))
    };
    let given = |chunk: usize, id: NodeId| {
        let node = &graph[id];
        let rows = &source.chunks()[chunk].rows;
        Some(match node.op {
            Op::Input {
                column,
                leaf,
                valid,
            } => Interval::of_bounds(
                source.bounds(chunk, column as usize, leaf as usize),
                valid,
                node.ty,
            ),
            Op::Apply(Prim::Measured { leaf, valid }) if is_source(graph.rows(id)) => {
                Interval::of_bounds(
                    Some(source.measured_bounds(chunk, leaf as usize)?),
                    valid,
                    node.ty,
                )
            }
            Op::Position if is_source(graph.rows(id)) => Interval::Whole(
                rows.start.into(),
                i128::from(rows.end.max(rows.start + 1)) - 1,
            ),
            Op::Length if is_source(node.table()) => {
                Interval::Whole(source.row_count().into(), source.row_count().into())
            }
            _ => return None,
        })
    };
    let mut test = MaskTest::new(graph, masks);
    // Many chunks in a row often have the same intervals, or none, and then the same verdict.
    let leaves = Vec::from_iter(test.nodes.iter().copied().filter(|&id| {
        all.clone()
            .next()
            .is_some_and(|chunk| given(chunk, id).is_some())
            || matches!(graph[id].op, Op::Apply(Prim::Measured { .. }))
    }));
    let mut last = (Vec::new(), None);
    let mut is_kept = |&chunk: &usize| {
        let intervals = leaves.iter().map(|&id| given(chunk, id));
        if !intervals.clone().eq(last.0.iter().cloned()) {
            last = (intervals.collect(), None);
        }
        *last.1.get_or_insert_with(|| {
            test.may_hold_given(|id| last.0[leaves.binary_search(&id).ok()?].clone())
        })
    };
    // Slices of a table in memory are many and quick to read, so all are tested only if a sample shows that some can go.
    let is_sampled = all.len() > 4 * SAMPLED_CHUNKS
        && !source.fields().is_empty()
        && source.can_pick(0)
        && !source.chunks()[0].is_row_group;
    if is_sampled
        && all
            .clone()
            .step_by(all.len() / SAMPLED_CHUNKS)
            .chain([all.end - 1])
            .all(|chunk| is_kept(&chunk))
    {
        return all.collect();
    }
    all.filter(is_kept).collect()
}
