//! Lays out the step that merges a pipeline's rows with stored keys, for an as-of join.

use crate::planner::Planner;
use flux_ir::{Graph, Merge, MergeStep, NodeId, Op, Scalars, Selection, View};

pub fn merged_value(graph: &Graph, node: NodeId) -> Option<NodeId> {
    match graph[node].view() {
        View::Merged { value, .. } => value,
        _ => None,
    }
}

impl Planner {
    pub fn merge_step(
        &mut self,
        merge: Merge,
        nodes: &[NodeId],
        rows: Selection,
        morsel_rows: u64,
    ) -> MergeStep {
        let graph = &self.query.graph;
        let Op::Merged { side, groups } = graph[nodes[0]].op else {
            unreachable!("only merges were gathered here")
        };
        let capacity = graph.capacity(graph.rows(merge.stored_keys)).rows();
        let is_grouped = graph.is_stored(merge.stored_groups);
        let purpose = self.purpose(nodes[0], format!("the matches of {capacity} rows"));
        let mut step = MergeStep {
            rows,
            side,
            stored_keys: self.stored(merge.stored_keys),
            stored_groups: is_grouped.then(|| self.stored(merge.stored_groups)),
            results: Vec::new(),
            found: None,
        };
        // Each group has a word, and a cell of each value with a copy of its text. Each stored row has a flag, and a word if it waits.
        let mut for_each_group = 8;
        let mut text_for_each_group = 0u64;
        for &node in nodes {
            let id = self.store(node, capacity, &purpose);
            let Some(value) = merged_value(&self.query.graph, node) else {
                step.found = Some(id);
                continue;
            };
            step.results.push(id);
            let graph = &self.query.graph;
            for_each_group += graph.ty(value).bytes() as u64;
            text_for_each_group += match self.text.bytes(graph, value, 1) {
                0 => 0,
                longest => 16 + longest,
            };
        }
        let places = groups.rows().saturating_add(2);
        let for_rows = capacity.saturating_mul(if side.is_backward { 1 } else { 9 });
        self.memory.table(
            &purpose,
            places
                .saturating_mul(for_each_group)
                .saturating_add(for_rows),
        );
        self.memory
            .for_pass(&purpose, places.saturating_mul(text_for_each_group));
        self.memory.for_each_thread(MergeStep::SCRATCH_BYTES);
        // A morsel that is matched apart from the others lists its groups' last rows, and the stored rows that it has no match for.
        self.memory.for_each_morsel(if self.options.threads > 1 {
            24 * morsel_rows
        } else {
            0
        });
        step
    }
}
