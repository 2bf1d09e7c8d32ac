//! Splits a query into shares of its largest table, which run apart, and a merge of what they give.
//!
//! Invariant: the merge gives the bytes of the whole query. A share computes a value only if
//! it sees every row that the value depends on, in the same order.

mod merge;
mod reach;
mod share;

use flux_ir::{Code, Diagnostic, Graph, NodeId, Op, Query, Scalars, Shape};
use reach::{Reach, Reaches};
use std::collections::{BTreeMap, BTreeSet};

/// What the shares hand to the merge: some values in the masked rows.
struct Handover {
    rows: NodeId,
    mask: NodeId,
    lanes: Vec<NodeId>,
    /// The output that these rows go straight to. Without one, they are groups.
    output: Option<usize>,
}

pub struct Split {
    query: Query,
    source: NodeId,
    /// The rows that are dealt out: the source's, or those that a join made of them.
    dealt: NodeId,
    /// What picks a row's share. With none, each share is a run of chunks.
    keys: Vec<NodeId>,
    /// Every grouping of the dealt rows.
    groups: Vec<NodeId>,
    handovers: Vec<Handover>,
    share_assertions: Vec<NodeId>,
}

const SPLIT_THE_WORK: &str =
    "group by a key first, or distribute the part before this step and run the rest on its result";

fn refusal(subject: &str, why: &str) -> Diagnostic {
    Diagnostic::new(
        Code::ErrArg,
        format!("this query cannot be split: {subject} {why}"),
    )
    .help(SPLIT_THE_WORK)
}

impl Split {
    /// `query` is as the checker made it.
    pub fn new(mut query: Query) -> Result<Split, Diagnostic> {
        let order = query.graph.reachable(&query.roots(), |_| true);
        let source = largest_source(&query.graph, &order)?;
        let reaches = Reaches::new(&query.graph, source, &order);
        refuse_blocked(&query, &reaches)?;
        let (dealt, keys) = reaches
            .common_keys(&order)
            .map_err(|why| refusal("it", why))?;
        let is_group = |id: &NodeId| {
            matches!(query.graph[*id].op, Op::Groups { .. }) && reaches.of(*id) == Reach::Key
        };
        let groups: Vec<NodeId> = order.iter().copied().filter(is_group).collect();

        let mut share_assertions = Vec::new();
        let mut merge_assertions = Vec::new();
        for &assertion in &query.assertions {
            match reaches.of_assertion(assertion) {
                Reach::Blocked(why) => return Err(refusal("an `assert`", why)),
                Reach::Row | Reach::Key
                    if reaches.is_streamed(asserted_rows(&query.graph, assertion)) =>
                {
                    share_assertions.push(assertion)
                }
                _ => merge_assertions.push(assertion),
            }
        }
        let handovers = handovers(&query, &reaches, &merge_assertions);
        let is_dealt = |rows: NodeId| lineage(&query.graph, rows).contains(&dealt);
        if handovers
            .iter()
            .any(|handover| handover.output.is_some() && !is_dealt(handover.rows))
        {
            return Err(refusal(
                "it",
                "gives rows from before a join, and groups the rows after it",
            ));
        }
        query.assertions = merge_assertions;
        Ok(Split {
            query,
            source,
            dealt,
            keys,
            groups,
            handovers,
            share_assertions,
        })
    }

    pub fn is_by_key(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn source(&self) -> &dyn flux_ir::Source {
        let Op::Source { index, .. } = self.query.graph[self.source].op else {
            unreachable!("it is a source")
        };
        &*self.query.graph.resources.sources[index as usize]
    }

    /// Equal wherever the program and the layout of its tables are.
    pub fn describe(&self) -> String {
        let layouts = self
            .query
            .graph
            .resources
            .sources
            .iter()
            .map(|source| format!("{:?}\n", source.chunks()));
        format!(
            "{}\n{}{}",
            self.query.shape,
            self.query,
            layouts.collect::<String>()
        )
    }
}

fn largest_source(graph: &Graph, order: &[NodeId]) -> Result<NodeId, Diagnostic> {
    let sized = order.iter().filter_map(|&id| match graph[id].op {
        Op::Source { index, .. } => Some((
            graph.resources.sources[index as usize].row_count(),
            std::cmp::Reverse(id),
        )),
        _ => None,
    });
    let nothing = || refusal("it", "reads no table").help("run it on one machine");
    sized.max().map(|(_, id)| id.0).ok_or_else(nothing)
}

fn asserted_rows(graph: &Graph, assertion: NodeId) -> NodeId {
    graph[graph[assertion].operands[0]].operands[0]
}

/// The rows, and then those that they were made from.
fn lineage(graph: &Graph, rows: NodeId) -> Vec<NodeId> {
    let parent =
        |rows: &NodeId| matches!(graph[*rows].op, Op::Expand(_)).then(|| graph[*rows].operands[0]);
    std::iter::successors(Some(rows), parent).collect()
}

fn refuse_blocked(query: &Query, reaches: &Reaches) -> Result<(), Diagnostic> {
    for (output, shape) in query.outputs.iter().zip(query.shape.outputs()) {
        let reach = |id: NodeId| reaches.as_seen_from(output.rows, id);
        for (subject, id) in [("its result", output.rows), ("its filter", output.mask)] {
            if let Reach::Blocked(why) = reach(id) {
                return Err(refusal(subject, why));
            }
        }
        for (column, leaves) in output.columns.iter().enumerate() {
            if let Some(Reach::Blocked(why)) =
                leaves.iter().flat_map(|leaf| leaf.lanes()).map(reach).max()
            {
                return Err(match shape {
                    Shape::Table(fields, _) => refusal(&format!("`{}`", fields[column].0), why),
                    _ => refusal("its result", why),
                });
            }
        }
    }
    Ok(())
}

fn handovers(query: &Query, reaches: &Reaches, merge_assertions: &[NodeId]) -> Vec<Handover> {
    let graph = &query.graph;
    let mut handovers = Vec::new();
    let mut merged_roots = merge_assertions.to_vec();
    for (number, output) in query.outputs.iter().enumerate() {
        if reaches.is_streamed(output.rows) {
            let lanes = BTreeSet::from_iter(
                output
                    .lanes()
                    .filter(|&lane| graph.as_const(lane).is_none()),
            );
            let rows = output.rows;
            let mask = output.mask;
            let lanes = Vec::from_iter(lanes);
            handovers.push(Handover {
                rows,
                mask,
                lanes,
                output: Some(number),
            });
        } else {
            merged_roots.extend([output.rows, output.mask].into_iter().chain(output.lanes()));
        }
    }
    let is_handed_over = |id: NodeId| reaches.of(id) == Reach::Key && graph.is_closed(id);
    let mut lanes_of = BTreeMap::<NodeId, Vec<NodeId>>::new();
    for id in graph.reachable(&merged_roots, |id| {
        !is_handed_over(id) && reaches.of(id) != Reach::Whole
    }) {
        if is_handed_over(id) {
            lanes_of
                .entry(graph.rows(id))
                .or_default()
                .extend((graph.rows(id) != id).then_some(id));
        }
    }
    let of_groups = lanes_of.into_iter().map(|(rows, lanes)| Handover {
        rows,
        mask: NodeId::TRUE,
        lanes,
        output: None,
    });
    handovers.extend(of_groups);
    handovers
}
