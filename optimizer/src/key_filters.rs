//! Finds the look-ups that every row of a source must pass, so that a run can skip what holds none of their keys.

use crate::planner::Planner;
use crate::work::shared_conjuncts;
use flux_ir::{Graph, KeyFilter, NodeId, Op, Prim, Scalars, View, footprint};

/// The `Lookup` whose success the condition tests.
pub fn tested_lookup(graph: &Graph, condition: NodeId) -> Option<NodeId> {
    match graph.operands_of(condition, &Prim::Le)? {
        &[NodeId::ZERO, lookup] if graph[lookup].op == Op::Lookup => Some(lookup),
        _ => None,
    }
}

impl Planner {
    /// A row where all the `masks` are false affects nothing.
    pub fn key_filters(&mut self, source: usize, masks: &[NodeId]) -> Vec<KeyFilter> {
        let graph = &self.query.graph;
        let source = &self.plan.resources.sources[source];
        let mut found = Vec::new();
        for condition in shared_conjuncts(graph, masks.iter().copied()) {
            let Some(View::Lookup { groups, probe }) =
                tested_lookup(graph, condition).map(|lookup| graph[lookup].view())
            else {
                continue;
            };
            for (lane, &key) in probe.keys.iter().enumerate() {
                let key = graph.operand_of(key, &Prim::Widen).unwrap_or(key);
                if let Op::Input {
                    column,
                    leaf,
                    valid: false,
                } = graph[key].op
                    && self.options.optimize
                    && !source.chunks().is_empty()
                    && source.bounds(0, column as usize, leaf as usize).is_some()
                {
                    found.push((groups, lane, column as usize, leaf as usize));
                }
            }
        }
        let filter = |(groups, lane, column, leaf)| {
            let keys = self.query.graph.capacity(groups).rows();
            self.memory
                .for_pass("key filters", footprint::key_ranges_bytes(keys));
            KeyFilter {
                index: self.index(groups),
                lane,
                column,
                leaf,
            }
        };
        found.into_iter().map(filter).collect()
    }
}
