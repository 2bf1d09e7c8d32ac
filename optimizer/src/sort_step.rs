//! Lays out the step that stores rows: as they come, sorted, or in a hash table's buckets.

use crate::planner::Planner;
use flux_ir::{Buckets, Keep, NodeId, Op, Selection, SortStep, footprint};

impl Planner {
    pub fn sort_purpose(&mut self, sorted: NodeId) -> String {
        let graph = &self.query.graph;
        let out = graph.capacity(sorted).rows();
        let description = match graph[sorted].op {
            _ if graph.buckets(sorted).is_some() => format!("a hash table of {out} rows"),
            _ if graph[sorted].keyed().keys.is_empty() => format!("a stored table of {out} rows"),
            Op::Sorted {
                keep: Keep::All, ..
            } => format!("a sort of {out} rows"),
            _ => format!("the top {out} rows of a sort"),
        };
        self.purpose(sorted, description)
    }

    /// `nodes` are what to keep of it, and `values` the lanes that go in.
    pub fn sort_step(
        &mut self,
        (sorted, purpose): (NodeId, &str),
        nodes: &[NodeId],
        values: &[NodeId],
        rows: Selection,
        morsel_rows: u64,
    ) -> SortStep {
        let graph = &self.query.graph;
        let Op::Sorted {
            descending,
            keep,
            capacity,
        } = graph[sorted].op.clone()
        else {
            unreachable!("only sorts were gathered here")
        };
        let held = footprint::held_rows(keep, capacity.rows(), morsel_rows);
        let out = graph.capacity(sorted).rows();
        let groups = graph
            .buckets(sorted)
            .map(|groups| graph.capacity(groups).rows());
        let mut step = SortStep {
            rows,
            descending,
            keep,
            capacity: capacity.rows(),
            kept: Vec::new(),
            length: None,
            destinations: None,
            buckets: groups.map(|_| Buckets::default()),
        };
        let lane_of: foldhash::HashMap<NodeId, usize> = values.iter().copied().zip(0..).collect();
        for &node in nodes {
            match self.query.graph[node].op {
                Op::Length => step.length = Some(self.store(node, 1, purpose)),
                Op::RunStart => {
                    step.buckets.get_or_insert_default().starts =
                        Some(self.store(node, groups.unwrap_or(out).saturating_add(1), purpose))
                }
                Op::LongestRun => {
                    step.buckets.get_or_insert_default().longest =
                        Some(self.store(node, 1, purpose))
                }
                Op::Destination => step.destinations = Some(self.store(node, out, purpose)),
                _ => step.kept.push((
                    lane_of[&self.query.graph[node]
                        .carried(0)
                        .expect("a sort keeps only carried values")],
                    self.store(node, held, purpose),
                )),
            }
        }
        let mut lane_bytes = |lane: usize| self.lane_bytes(values[lane], held);
        let only_keys =
            (0..step.descending.len()).filter(|key| !step.kept.iter().any(|(lane, _)| lane == key));
        let mut bytes = only_keys.map(&mut lane_bytes).fold(0, u64::saturating_add);
        if !step.descending.is_empty() || keep != Keep::All {
            // Lanes are put in order one at a time, each into a new copy.
            let copy = (0..values.len()).map(lane_bytes).max().unwrap_or(0);
            let order = groups.map_or(footprint::sort_bytes(held), |groups| {
                footprint::bucket_bytes(held, groups)
            });
            // While sorting, the memory for that copy holds the row numbers of a long run of equal keys.
            bytes = bytes
                .saturating_add(order)
                .saturating_add(copy.max(held.saturating_mul(8)));
        }
        self.memory.for_pass(purpose, bytes);
        step
    }
}
