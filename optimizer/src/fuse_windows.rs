//! Makes windows of one length over the same rows into one window, so that they share its ring's bookkeeping.

use crate::rewrite::rewrite_in_order;
use flux_ir::{Extent, Graph, NodeId, Op, Query, Scalars};
use foldhash::HashMap;

/// A wider window runs out of registers.
const MAX_LANES: usize = 6;

pub fn fuse_windows(query: &mut Query) {
    let graph = &query.graph;
    let mut order = graph.reachable(&query.roots(), |_| true);
    // A node's depth counts the windows and the passes that it depends on, along the longest path.
    // Two windows of equal depth cannot depend on each other, so they are safe to fuse.
    let mut depths = HashMap::<NodeId, (u32, u32)>::default();
    let mut families = Vec::<Vec<NodeId>>::new();
    let mut open_family = HashMap::default();
    for &id in &order {
        let operands = graph[id].operands.iter().map(|operand| depths[operand]);
        let (windows, passes) = operands.fold((0, 0), |deepest, depth| {
            (depth.0.max(deepest.0), depth.1.max(deepest.1))
        });
        let is_window = matches!(graph[id].op, Op::Window { .. });
        depths.insert(
            id,
            (
                windows + u32::from(is_window),
                passes + u32::from(graph.is_stored(id) || graph[id].op == Op::Lookup),
            ),
        );
        if let Op::Window { extent, .. } = graph[id].op {
            let key = (extent, graph[id].window_head(), depths[&id]);
            let has_room = |family: &&usize| {
                families[**family]
                    .iter()
                    .chain([&id])
                    .map(|&window| lanes(graph, window))
                    .sum::<usize>()
                    <= MAX_LANES
            };
            let family = open_family
                .get(&key)
                .filter(has_room)
                .copied()
                .unwrap_or(families.len());
            families.resize_with(families.len().max(family + 1), Vec::new);
            families[family].push(id);
            open_family.insert(key, family);
        }
    }
    families.retain(|family| family.len() > 1);
    if families.is_empty() {
        return;
    }
    // Each family comes after the elements of all its members.
    order.sort_by_key(|id| {
        (
            depths[id].0,
            !matches!(graph[*id].op, Op::Window { .. }),
            *id,
        )
    });
    let family_of: HashMap<NodeId, &[NodeId]> = families
        .iter()
        .flat_map(|family| family.iter().map(|&window| (window, &family[..])))
        .collect();
    let lanes_before = |graph: &Graph, window: NodeId| -> Option<usize> {
        let earlier = family_of
            .get(&window)?
            .iter()
            .take_while(|&&member| member != window);
        Some(earlier.map(|&member| lanes(graph, member)).sum())
    };
    for state in &mut query.saved {
        let earlier = lanes_before(&query.graph, state.node).unwrap_or(0) as u32;
        state.lanes = state.lanes.start + earlier..state.lanes.end + earlier;
    }
    rewrite_in_order(query, &order, |graph, id, node, replaced| {
        match graph[id].op {
            Op::Window { extent, .. } => Some(fused(graph, family_of.get(&id)?, extent, replaced)),
            Op::Part(lane) => {
                let earlier = lanes_before(graph, graph[id].tuple())?;
                Some(graph.lane(Op::Part, node.tuple(), earlier + lane as usize))
            }
            _ => None,
        }
    });
}

fn lanes(graph: &Graph, window: NodeId) -> usize {
    graph[window].body().map_or(0, |body| body.inits.len())
}

fn fused(
    graph: &mut Graph,
    family: &[NodeId],
    extent: Extent,
    replaced: &HashMap<NodeId, NodeId>,
) -> NodeId {
    let head: Vec<NodeId> = graph[family[0]]
        .window_head()
        .iter()
        .map(|operand| replaced[operand])
        .collect();
    let all = family
        .iter()
        .map(|&window| lanes(graph, window))
        .sum::<usize>();
    let binder = graph.open_binder();
    let mut elements = Vec::new();
    let mut merged = Vec::new();
    for &window in family {
        let node = graph[window].clone();
        let body = node.body().expect("a window has a body");
        let own = body.inits.len();
        let earlier = elements.len();
        let moved = |var: usize| {
            if var < 2 * own {
                var / own * all + earlier + var % own
            } else {
                2 * all + var - 2 * own
            }
        };
        merged.extend(graph.substitute(body.nexts, body.binder, |graph, var, ty| {
            graph.var(binder, moved(var), ty)
        }));
        elements.extend(body.inits.iter().map(|element| replaced[element]));
    }
    graph.window(&head, extent, binder, &elements, &merged)
}
