//! Makes the query that puts the shares' rows in order, and does the work that comes after the groups.

use super::share::{place_lanes, received};
use super::{Handover, Split};
use flux_ir::{Diagnostic, Graph, Keep, NodeId, Op, Query, Scalars, Source, Ty};
use flux_kinds::Capacity;
use foldhash::HashMap;
use std::sync::Arc;

type Replacements = HashMap<NodeId, NodeId>;

impl Split {
    /// `tables` has each handover's rows, share after share. `sizes` has each grouping's size, over all the shares.
    pub fn merge(&self, tables: Vec<Arc<dyn Source>>, sizes: &[u64]) -> Result<Query, Diagnostic> {
        let mut query = self.query.clone();
        for (&groups, &size) in self.groups.iter().zip(sizes) {
            match query.graph[groups].op {
                Op::Groups { max_groups, site } if size > max_groups.rows() => {
                    return Err(query.graph.resources.site(site).diagnostic.clone());
                }
                _ => {}
            }
        }
        let mut replaced = Replacements::default();
        let mut of_output = HashMap::default();
        for (handover, table) in self.handovers.iter().zip(tables) {
            let own = self.receive(&mut query.graph, handover, table);
            match handover.output {
                Some(output) => _ = of_output.insert(output, own),
                None => replaced.extend(own),
            }
        }
        let merged_outputs = query
            .outputs
            .iter()
            .enumerate()
            .filter(|(at, _)| !of_output.contains_key(at));
        let roots = merged_outputs
            .flat_map(|(_, output)| [output.rows, output.mask].into_iter().chain(output.lanes()));
        let roots: Vec<NodeId> = roots.chain(query.assertions.iter().copied()).collect();
        let graph = &mut query.graph;
        for id in graph.reachable(&roots, |id| !replaced.contains_key(&id)) {
            if !replaced.contains_key(&id) {
                let mut node = graph[id].clone();
                node.operands
                    .iter_mut()
                    .for_each(|operand| *operand = replaced[operand]);
                replaced.insert(id, graph.rebuild(node.op, node.ty, &node.operands));
            }
        }
        for (at, output) in query.outputs.iter_mut().enumerate() {
            let own = of_output.get(&at);
            let new = |id: NodeId| *own.unwrap_or(&replaced).get(&id).unwrap_or(&id);
            (output.rows, output.mask) = (
                new(output.rows),
                own.map_or(new(output.mask), |_| NodeId::TRUE),
            );
            output.capacity = output.capacity.min(graph.capacity(output.rows));
            output
                .columns
                .iter_mut()
                .flatten()
                .for_each(|leaf| *leaf = leaf.map(new));
        }
        query
            .assertions
            .iter_mut()
            .for_each(|assertion| *assertion = replaced[assertion]);
        query.wordings.clear();
        Ok(query)
    }

    /// What stands for the handover's rows and lanes.
    fn receive(
        &self,
        graph: &mut Graph,
        handover: &Handover,
        table: Arc<dyn Source>,
    ) -> Replacements {
        let index = graph.resources.sources.len() as u32;
        let capacity = Capacity::new(table.row_count());
        graph.resources.sources.push(table);
        let mut rows = graph.add(Op::Source { index, capacity }, Ty::Bool, &[]);
        let mut columns = 0..;
        let source = rows;
        let mut next = |graph: &mut Graph, ty: Ty| {
            graph.add(
                Op::Input {
                    column: columns.next().unwrap_or_default(),
                    leaf: 0,
                    valid: false,
                },
                ty,
                &[source],
            )
        };
        let mut lanes: Vec<NodeId> = handover
            .lanes
            .iter()
            .map(|&lane| received(graph, graph.ty(lane), &mut next))
            .collect();
        if self.is_by_key() {
            let places = Vec::from_iter(
                place_lanes(graph, handover.rows)
                    .into_iter()
                    .map(|_| next(graph, Ty::Int)),
            );
            let op = Op::Sorted {
                descending: vec![false; places.len()].into(),
                keep: Keep::All,
                capacity,
            };
            rows = graph.add(
                op,
                Ty::Bool,
                &[&[source, NodeId::TRUE], &places[..]].concat(),
            );
            lanes
                .iter_mut()
                .for_each(|lane| *lane = graph.carry(rows, &[*lane]));
        }
        handover
            .lanes
            .iter()
            .copied()
            .zip(lanes)
            .chain([(handover.rows, rows)])
            .collect()
    }
}
