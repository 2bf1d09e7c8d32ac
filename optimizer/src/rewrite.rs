//! Rebuilds a query's graph node by node, which is how each optimization changes it.

use flux_ir::{Graph, Node, NodeId, Query};
use foldhash::{HashMap, HashMapExt};

/// Rebuilds every node that the query needs, operands first. `rule` may give a node to use in its place.
pub fn rewrite(
    query: &mut Query,
    mut rule: impl FnMut(&mut Graph, NodeId, &Node) -> Option<NodeId>,
) {
    let order = query.graph.reachable(&query.roots(), |_| true);
    rewrite_in_order(query, &order, |graph, id, node, _| rule(graph, id, node));
}

/// The same in a given evaluation order, with a rule that also sees what has been replaced so far.
pub fn rewrite_in_order(
    query: &mut Query,
    order: &[NodeId],
    mut rule: impl FnMut(&mut Graph, NodeId, &Node, &HashMap<NodeId, NodeId>) -> Option<NodeId>,
) {
    let mut replaced = HashMap::<NodeId, NodeId>::with_capacity(order.len());
    for &id in order {
        let mut node = query.graph[id].clone();
        node.operands
            .iter_mut()
            .for_each(|operand| *operand = replaced[operand]);
        let new = match rule(&mut query.graph, id, &node, &replaced) {
            Some(new) => new,
            None if node.operands == query.graph[id].operands => id,
            None => query.graph.rebuild(node.op, node.ty, &node.operands),
        };
        replaced.insert(id, new);
    }
    for output in &mut query.outputs {
        (output.rows, output.mask) = (replaced[&output.rows], replaced[&output.mask]);
        output
            .columns
            .iter_mut()
            .flatten()
            .for_each(|leaf| *leaf = leaf.map(|lane| replaced[&lane]));
    }
    query
        .assertions
        .iter_mut()
        .for_each(|assertion| *assertion = replaced[assertion]);
    query
        .wordings
        .retain_mut(|(node, _)| replaced.get(node).map(|new| *node = *new).is_some());
    query
        .shares
        .retain_mut(|(node, _)| replaced.get(node).map(|new| *node = *new).is_some());
    query.saved.retain_mut(|state| {
        replaced
            .get(&state.node)
            .map(|new| state.node = *new)
            .is_some()
    });
}
