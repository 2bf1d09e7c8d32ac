//! What a pipeline has to compute, in what order, and from what.

use flux_ir::{Graph, NodeId, Op, Prim, Scalars, Ty, View};
use foldhash::HashSet;

/// How a pipeline comes by a closed node.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is the same for every row.
    Single,
    /// It arrives with the morsel.
    Given,
    /// It has a value for each of those groups, which a row reads by its group's number.
    OfGroup(NodeId),
    /// A step outside the kernels computes it, a morsel at a time. Its first value operand is a mask.
    Batched,
    Computed,
}

pub fn role(graph: &Graph, rows: NodeId, id: NodeId) -> Role {
    let own_rows = graph.rows(id);
    let op = &graph[id].op;
    match op {
        _ if own_rows == NodeId::UNIT => Role::Single,
        _ if own_rows != rows && (graph.is_stored(id) || *op == Op::Position) => {
            Role::OfGroup(own_rows)
        }
        Op::Input { .. } | Op::Carry | Op::Repeat => Role::Given,
        _ if graph.is_stored(id) => Role::Given,
        Op::GroupId | Op::Lookup | Op::Search { .. } | Op::Trailing { .. } => Role::Batched,
        _ => Role::Computed,
    }
}

/// The nodes within `id`'s body, and the closed nodes that they or `id` read.
pub fn body_and_inputs(graph: &Graph, id: NodeId) -> (Vec<NodeId>, Vec<NodeId>) {
    let mut body = Vec::new();
    let mut inputs = Vec::new();
    let mut seen = HashSet::default();
    let mut pending = vec![id];
    while let Some(user) = pending.pop() {
        for &operand in graph
            .value_operands(user)
            .iter()
            .filter(|&&operand| seen.insert(operand))
        {
            if graph.is_closed(operand) {
                inputs.push(operand);
            } else {
                body.push(operand);
                pending.push(operand);
            }
        }
    }
    (body, inputs)
}

/// The mask under which a node that keeps state, or numbers groups, sees rows.
pub fn ordered_mask(graph: &Graph, id: NodeId) -> Option<NodeId> {
    let node = &graph[id];
    match node.view() {
        View::GroupId { groups } => Some(graph[groups].keyed().mask),
        _ => node.op.is_stateful().then(|| node.flow().mask),
    }
}

/// Whether a node, such as a test for `na`, costs less to repeat in each kernel than to keep in a buffer.
fn is_recomputed(graph: &Graph, id: NodeId) -> bool {
    match (&graph[id].op, &graph[id].operands[..]) {
        (Op::Apply(Prim::IsNan | Prim::Widen), _) => true,
        (Op::Apply(Prim::Not), &[operand]) => graph[operand].op == Op::Apply(Prim::IsNan),
        (Op::Apply(Prim::And), &[_, last]) => {
            graph[last].op == Op::Apply(Prim::Not) && is_recomputed(graph, last)
        }
        _ => false,
    }
}

/// The values that a kernel must have in each row to give `nodes`, in evaluation order. Cheap nodes are
/// recomputed, so their operands are listed in their place.
pub fn required_values(graph: &Graph, nodes: &[NodeId]) -> Vec<NodeId> {
    let mut needed = graph.reachable(nodes, |id| is_recomputed(graph, id));
    needed.retain(|&id| !is_recomputed(graph, id) && graph.rows(id) != NodeId::UNIT);
    needed
}

pub struct Work {
    pub id: NodeId,
    pub role: Role,
    pub inputs: Vec<NodeId>,
    /// About how many instructions it is.
    pub cost: usize,
    /// It calls, loops, divides or takes a root, which is worth saving for the rows that need it.
    pub is_slow: bool,
}

impl Work {
    /// Whether it cannot move to a later phase: a tuple's lanes exist only in the tuple's kernel, and a
    /// row's position is known only until a filter drops rows.
    pub fn stays_with_its_inputs(&self, graph: &Graph) -> bool {
        matches!(
            graph[self.id].op,
            Op::Part(_) | Op::Before(_) | Op::Position
        ) || self.role == Role::Given
    }
}

/// Everything that `roots` need, in evaluation order, but for the conditions that are `settled`.
pub fn collect(graph: &mut Graph, rows: NodeId, roots: &[NodeId], settled: &[NodeId]) -> Vec<Work> {
    let mut seen = HashSet::default();
    let mut pending = Vec::new();
    let mut order = Vec::new();
    let roots = required_values(graph, roots);
    pending.extend(roots.into_iter().rev().map(|root| (root, None)));
    // Depth first, so that each value is computed close to its use.
    while let Some((id, visited)) = pending.pop() {
        if let Some(work) = visited {
            order.push(work);
            continue;
        }
        let role = role(graph, rows, id);
        if role == Role::Single || settled.contains(&id) || !seen.insert(id) {
            continue;
        }
        let (body, inputs) = match role {
            Role::OfGroup(groups) => (Vec::new(), vec![graph.add(Op::GroupId, Ty::Int, &[groups])]),
            Role::Given => Default::default(),
            _ => body_and_inputs(graph, id),
        };
        let mut inputs = required_values(graph, &inputs);
        inputs.retain(|input| !settled.contains(input));
        let is_slow = [id].iter().chain(&body).any(|&node| {
            matches!(
                graph[node].op,
                Op::Apply(Prim::Call(_) | Prim::FDiv | Prim::Sqrt) | Op::Loop { .. } | Op::Dense(_)
            )
        });
        let cost = (1 + body.len())
            * if matches!(graph[id].op, Op::Window { .. }) {
                3
            } else {
                1
            };
        let first: Vec<_> = inputs.iter().rev().map(|&input| (input, None)).collect();
        pending.push((
            id,
            Some(Work {
                id,
                role,
                inputs,
                cost,
                is_slow,
            }),
        ));
        pending.extend(first);
    }
    order
}

/// The masks of everything that sees the rows: the `work` that keeps state, and the results.
pub fn all_masks(graph: &Graph, work: &[Work], result_masks: &[NodeId]) -> Vec<NodeId> {
    work.iter()
        .filter_map(|node| ordered_mask(graph, node.id))
        .chain(result_masks.iter().copied())
        .collect()
}

/// The conjuncts that all of `masks` have.
pub fn shared_conjuncts(graph: &Graph, masks: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
    let mut masks: Vec<NodeId> = masks.into_iter().collect();
    masks.sort_unstable();
    masks.dedup();
    let mut each = masks.into_iter().map(|mask| graph.conjuncts(mask));
    let mut shared = each.next().unwrap_or_default();
    while let Some(other) = each.next().filter(|_| !shared.is_empty()) {
        shared.retain(|conjunct| other.binary_search(conjunct).is_ok());
    }
    shared
}

/// `roots`, and all the work that they need.
pub fn with_inputs(work: &[Work], roots: impl IntoIterator<Item = NodeId>) -> HashSet<NodeId> {
    let mut needed: HashSet<NodeId> = roots.into_iter().collect();
    for node in work.iter().rev() {
        if needed.contains(&node.id) {
            needed.extend(&node.inputs);
        }
    }
    needed
}

/// The work that `is_root`, and all that depends on it.
pub fn with_users(work: &[Work], is_root: impl Fn(&Work) -> bool) -> HashSet<NodeId> {
    let mut users = HashSet::default();
    for node in work {
        if is_root(node) || node.inputs.iter().any(|input| users.contains(input)) {
            users.insert(node.id);
        }
    }
    users
}
