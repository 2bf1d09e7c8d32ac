//! Chooses which chunks of a source a pass can skip.
//!
//! Invariant: skipping never changes a result. A chunk goes only if every mask that sees its rows
//! is certainly false there, and only row-wise nodes take part in that proof.

use crate::interval::Interval;
use flux_ir::{Graph, NodeId, Op, Source};
use foldhash::HashMap;

pub fn kept_chunks(graph: &Graph, source: &dyn Source, masks: &[NodeId]) -> Vec<usize> {
    let all = 0..source.chunks().len();
    if masks.contains(&NodeId::TRUE) {
        return all.collect();
    }
    let nodes = graph.reachable(masks, |id| matches!(graph[id].op, Op::Apply(_) | Op::Check));
    let mut intervals = HashMap::<NodeId, Interval>::default();
    let mut may_matter = |chunk: &usize| {
        for &id in &nodes {
            let (node, rows) = (&graph[id], &source.chunks()[*chunk].rows);
            let is_of_source = || {
                matches!(graph[node.operands[0]].op, Op::Source { index, .. }
                if std::ptr::addr_eq(&*graph.resources.sources[index as usize], source))
            };
            let interval = match &node.op {
                Op::Const(_) => Interval::of_const(graph, id),
                Op::Input { column, leaf, valid } => {
                    Interval::of_bounds(source.bounds(*chunk, *column as usize, *leaf as usize), *valid, node.ty)
                }
                Op::Position if is_of_source() => {
                    Interval::Whole(rows.start.into(), i128::from(rows.end.max(rows.start + 1)) - 1)
                }
                Op::Length if is_of_source() => Interval::Whole(source.row_count().into(), source.row_count().into()),
                // A fault that the mask would raise must still be raised if the mask could then hold.
                Op::Check if intervals[&node.operands[1]].is_false() => intervals[&node.operands[0]].clone(),
                Op::Apply(prim) => {
                    let operands: Vec<&Interval> = node.operands.iter().map(|operand| &intervals[operand]).collect();
                    Interval::apply(prim, &operands, node.ty)
                }
                _ => Interval::anything(node.ty),
            };
            intervals.insert(id, interval);
        }
        !masks.iter().all(|mask| intervals[mask].is_false())
    };
    all.filter(&mut may_matter).collect()
}
