//! Makes a sort keep only its first rows, when nothing looks past them.

use crate::rewrite::rewrite;
use flux_ir::{Flow, Graph, Keep, NodeId, Op, Prim, Query};
use foldhash::HashMap;

pub fn limit_sorts(query: &mut Query) {
    let graph = &query.graph;
    let mut needed = HashMap::<NodeId, u64>::default();
    let mut reads = |rows: NodeId, mask: NodeId| {
        if matches!(
            graph[rows].op,
            Op::Sorted {
                keep: Keep::All,
                ..
            }
        ) {
            let most = needed.entry(rows).or_default();
            *most = prefix_of(graph, mask).max(*most);
        }
    };
    query
        .outputs
        .iter()
        .for_each(|output| reads(output.rows, output.mask));
    // State that only looks back needs no entry: whatever reads it bounds it too.
    for id in graph.reachable(&query.roots(), |_| true) {
        let operands = &graph[id].operands[..];
        match graph[id].op {
            Op::Groups { .. } | Op::Sorted { .. } | Op::Concat(_) => {
                reads(operands[0], operands[1]);
                if let (Op::Concat(_), [.., rows, mask]) = (&graph[id].op, operands) {
                    reads(*rows, *mask);
                }
            }
            Op::Expand(_) => reads(operands[0], crate::schedule::expanded_where(graph, id)),
            Op::Final(_) => reads(
                graph[operands[0]].operands[0],
                Flow::of(&graph[operands[0]].operands).mask,
            ),
            Op::Quantile { .. } | Op::Collect(_) => reads(operands[0], Flow::of(operands).mask),
            Op::Length | Op::Destination => reads(operands[0], NodeId::TRUE),
            Op::Gather | Op::Search { .. } => reads(graph.rows(operands[0]), NodeId::TRUE),
            _ => {}
        }
    }
    needed.retain(|_, rows| *rows < u64::MAX);
    if needed.is_empty() {
        return;
    }
    rewrite(query, |graph, id, node| {
        let Op::Sorted {
            descending,
            capacity,
            ..
        } = node.op.clone()
        else {
            return None;
        };
        Some(graph.add(
            Op::Sorted {
                descending,
                keep: Keep::First(*needed.get(&id)?),
                capacity,
            },
            node.ty,
            &node.operands,
        ))
    });
}

/// The mask is false from this position on.
fn prefix_of(graph: &Graph, mask: NodeId) -> u64 {
    let limit = |conjunct: NodeId| {
        let &[position, limit] =
            graph.operands_of(graph.operands_of(conjunct, &Prim::While)?[0], &Prim::Lt)?
        else {
            return None;
        };
        graph
            .as_const(limit)
            .filter(|_| graph[position].op == Op::Position)
            .map(|limit| limit.int() as u64)
    };
    graph
        .conjuncts(mask)
        .into_iter()
        .filter_map(limit)
        .min()
        .unwrap_or(u64::MAX)
}
