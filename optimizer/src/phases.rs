//! Cuts a pipeline's nodes into phases. Each phase is one kernel, followed by the hash steps that it feeds.
//!
//! Stateless work goes early, where any thread can do it. A mask that every later consumer shares
//! is pushed down: the phase that computes it passes on only the rows where it holds.

use crate::odds::nearly_always_holds;
use flux_ir::{Flow, Graph, NodeId, Op, Prim, Ty};
use foldhash::{HashMap, HashSet};

/// A longer kernel takes Cranelift more than its share of time, and runs out of registers.
const MAX_KERNEL_COST: usize = 600;
/// Ordered work is cut into kernels of about this cost. Each then has the registers that it needs,
/// and threads can be in different ones at once.
const ORDERED_KERNEL_COST: usize = 64;
/// The usual way through a step, beside which its rare arms do not count.
const USUAL_STEP_COST: usize = 12;
/// Fewer rows than this are not worth more kernels.
const MANY_ROWS: u64 = 100_000;

/// How a pipeline comes by a closed node.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is the same for every row.
    Single,
    /// It arrives with the morsel.
    Given,
    /// It is looked up, or is itself, the row's place among those groups.
    OfGroup(NodeId),
    /// A step outside the kernels computes it.
    Hashed,
    Computed,
}

pub fn role(graph: &Graph, rows: NodeId, id: NodeId) -> Role {
    let (own_rows, op) = (graph.rows(id), &graph[id].op);
    match op {
        _ if own_rows == NodeId::UNIT => Role::Single,
        _ if own_rows != rows && (graph.is_stored(id) || *op == Op::Position) => Role::OfGroup(own_rows),
        Op::Input { .. } | Op::Carry | Op::Repeat => Role::Given,
        _ if graph.is_stored(id) => Role::Given,
        Op::GroupId | Op::Lookup => Role::Hashed,
        _ => Role::Computed,
    }
}

/// The operands that are values in the node's own rows.
pub fn value_operands(graph: &Graph, id: NodeId) -> &[NodeId] {
    let operands = &graph[id].operands[..];
    match graph[id].op {
        Op::GroupId => &graph[operands[0]].operands[1..],
        Op::Lookup => &operands[2..],
        Op::Gather => &operands[1..],
        Op::Position => &[],
        ref op if op.is_stateful() => &operands[2..],
        _ if graph.is_stored(id) => &[],
        _ => operands,
    }
}

/// The nodes within `id`'s body, and the closed nodes that they or `id` read.
pub fn body_and_inputs(graph: &Graph, id: NodeId) -> (Vec<NodeId>, Vec<NodeId>) {
    let (mut body, mut inputs) = (Vec::new(), Vec::new());
    let (mut seen, mut pending) = (HashSet::default(), vec![id]);
    while let Some(user) = pending.pop() {
        for &operand in value_operands(graph, user).iter().filter(|&&operand| seen.insert(operand)) {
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
    match &graph[id].op {
        Op::GroupId => Some(graph[graph[id].operands[0]].operands[1]),
        op => op.is_stateful().then(|| Flow::of(&graph[id].operands).mask),
    }
}

/// Whether a node is a test for `na` that costs less to repeat in each kernel than to keep in a buffer.
fn is_repeated(graph: &Graph, id: NodeId) -> bool {
    match (&graph[id].op, &graph[id].operands[..]) {
        (Op::Apply(Prim::IsNan), _) => true,
        (Op::Apply(Prim::Not), &[operand]) => graph[operand].op == Op::Apply(Prim::IsNan),
        (Op::Apply(Prim::And), &[_, last]) => graph[last].op == Op::Apply(Prim::Not) && is_repeated(graph, last),
        _ => false,
    }
}

/// The nodes that have to be at hand to compute `nodes` in a kernel, in evaluation order.
fn at_hand(graph: &Graph, nodes: &[NodeId]) -> Vec<NodeId> {
    let mut needed = graph.reachable(nodes, |id| is_repeated(graph, id));
    needed.retain(|&id| !is_repeated(graph, id) && graph.rows(id) != NodeId::UNIT);
    needed
}

#[derive(Default)]
pub struct Phase {
    /// In evaluation order.
    pub computed: Vec<NodeId>,
    /// Conditions that every row must meet to go on.
    pub filter: Vec<NodeId>,
    pub hashed: Vec<NodeId>,
}

pub struct Phases {
    pub phases: Vec<Phase>,
    pub given: Vec<NodeId>,
    /// The last phase that reads each node. The demands read in the last phase of all.
    pub last_read: HashMap<NodeId, usize>,
    /// The masks of everything that sees the rows.
    pub masks: Vec<NodeId>,
}

struct Work {
    id: NodeId,
    role: Role,
    inputs: Vec<NodeId>,
    cost: usize,
    is_costly: bool,
}

impl Work {
    /// A tuple's lanes exist only in its own kernel, and a position only before any filter.
    fn stays_with_its_inputs(&self, graph: &Graph) -> bool {
        matches!(graph[self.id].op, Op::Part(_) | Op::Before(_) | Op::Position) || self.role == Role::Given
    }
}

fn collect(graph: &mut Graph, rows: NodeId, roots: &[NodeId]) -> Vec<Work> {
    let (mut seen, mut pending, mut order) = (HashSet::default(), Vec::new(), Vec::new());
    let roots = at_hand(graph, roots);
    pending.extend(roots.into_iter().rev().map(|root| (root, None)));
    // Depth first, so that each value is computed close to its use.
    while let Some((id, visited)) = pending.pop() {
        if let Some(work) = visited {
            order.push(work);
            continue;
        }
        let role = role(graph, rows, id);
        if role == Role::Single || !seen.insert(id) {
            continue;
        }
        let (body, inputs) = match role {
            Role::OfGroup(groups) => (Vec::new(), vec![graph.add(Op::GroupId, Ty::Int, &[groups])]),
            Role::Given => Default::default(),
            _ => body_and_inputs(graph, id),
        };
        let inputs = at_hand(graph, &inputs);
        let is_costly =
            [id].iter().chain(&body).any(|&node| matches!(graph[node].op, Op::Apply(Prim::Call(_)) | Op::Loop { .. }));
        let cost = (1 + body.len()) * if matches!(graph[id].op, Op::Window { .. }) { 3 } else { 1 };
        let first: Vec<_> = inputs.iter().rev().map(|&input| (input, None)).collect();
        pending.push((id, Some(Work { id, role, inputs, cost, is_costly })));
        pending.extend(first);
    }
    order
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

impl Phases {
    /// `results` are read by the demands at the end, under `result_masks`. `effects` only have to run.
    pub fn of(
        graph: &mut Graph,
        rows: NodeId,
        results: &[NodeId],
        result_masks: &[NodeId],
        effects: &[NodeId],
        optimize: bool,
    ) -> Phases {
        let work = collect(graph, rows, &[results, effects].concat());
        let graph = &*graph;
        let masks: Vec<NodeId> =
            work.iter().filter_map(|node| ordered_mask(graph, node.id)).chain(result_masks.iter().copied()).collect();
        let mut early_filter = if optimize { shared_conjuncts(graph, masks.iter().copied()) } else { Vec::new() };
        early_filter.retain(|&conjunct| !nearly_always_holds(graph, conjunct) && graph.rows(conjunct) != NodeId::UNIT);
        let for_filter: HashSet<NodeId> =
            graph.reachable(&early_filter, |id| graph.rows(id) != NodeId::UNIT).into_iter().collect();

        // Other work waits for the filter, and state waits for whatever is worth doing in parallel.
        let is_stateful = |node: &Work| graph[node.id].op.is_stateful();
        let mut filters_first = !early_filter.is_empty();
        filters_first &=
            !work.iter().any(|node| for_filter.contains(&node.id) && ordered_mask(graph, node.id).is_some());
        let waits = |node: &Work| filters_first && !for_filter.contains(&node.id);
        let is_worth_a_thread =
            |node: &Work| node.role == Role::Hashed || (!is_stateful(node) && (node.is_costly || waits(node)));
        let is_split = optimize && work.iter().any(|node| node.role != Role::Given && is_worth_a_thread(node));
        let mut state_floor = usize::from(filters_first) + usize::from(is_split);
        let cuts_ordered_work = optimize && graph.capacity(rows).rows() > MANY_ROWS;

        let mut ready = HashMap::<NodeId, usize>::default();
        let (mut phases, mut costs): (Vec<Phase>, Vec<usize>) = Default::default();
        let (mut given, mut last_read, mut ordered_cost, mut floor) = (Vec::new(), HashMap::default(), 0, 0);
        // What only the results need comes after the ordered work, where it holds up no other thread.
        let ordered: Vec<NodeId> =
            work.iter().filter(|node| is_stateful(node) || node.role == Role::Hashed).map(|node| node.id).collect();
        let mut feeds_order: HashSet<NodeId> = ordered.iter().copied().collect();
        for node in work.iter().rev() {
            if feeds_order.contains(&node.id) {
                feeds_order.extend(&node.inputs);
            }
        }
        let all_ordered_cost: usize = work.iter().filter(|node| is_stateful(node)).map(|node| node.cost).sum();
        let has_tail = cuts_ordered_work && all_ordered_cost > ORDERED_KERNEL_COST / 2 && !results.is_empty();
        let is_tail = |node: &&Work| {
            has_tail
                && !feeds_order.contains(&node.id)
                && !for_filter.contains(&node.id)
                && !node.stays_with_its_inputs(graph)
        };
        let mut is_late = HashSet::default();
        let (tail, head): (Vec<&Work>, Vec<&Work>) = work.iter().partition(|node| {
            let late = is_tail(node) || node.inputs.iter().any(|input| is_late.contains(input));
            is_late.extend(late.then_some(node.id));
            late
        });
        for (at, node) in head.iter().chain(&tail).enumerate() {
            if at == head.len() {
                floor = phases.len();
            }
            let op = &graph[node.id].op;
            let mut phase = node.inputs.iter().map(|input| ready[input]).max().unwrap_or(0);
            if !node.stays_with_its_inputs(graph) {
                phase = phase.max(floor).max(usize::from(waits(node)));
                if is_stateful(node) {
                    let cost = if matches!(op, Op::Window { .. }) { node.cost } else { node.cost.min(USUAL_STEP_COST) };
                    if phase > state_floor
                        || (cuts_ordered_work && ordered_cost > 0 && ordered_cost + cost > ORDERED_KERNEL_COST)
                    {
                        (state_floor, ordered_cost) = (phase.max(state_floor + 1), 0);
                    }
                    (phase, ordered_cost) = (state_floor, ordered_cost + cost);
                }
                while costs.get(phase).is_some_and(|&cost| cost > MAX_KERNEL_COST) {
                    phase += 1;
                    floor = phase;
                }
            }
            phases.resize_with(phases.len().max(phase + 1), Phase::default);
            costs.resize(phases.len(), 0);
            costs[phase] += node.cost * usize::from(node.role != Role::Given);
            match node.role {
                Role::Given => given.push(node.id),
                Role::Hashed => phases[phase].hashed.push(node.id),
                _ => phases[phase].computed.push(node.id),
            }
            ready.insert(node.id, phase + usize::from(node.role == Role::Hashed));

            for &input in &node.inputs {
                let last: &mut usize = last_read.entry(input).or_default();
                *last = phase.max(*last);
            }
        }
        let last =
            ready.values().copied().max().unwrap_or(0).max(filters_first.into()).max(if has_tail && tail.is_empty() {
                phases.len()
            } else {
                0
            });
        phases.resize_with(last + 1, Phase::default);
        last_read.extend(at_hand(graph, results).into_iter().map(|result| (result, last)));
        given.sort_by_key(|&id| (graph[id].op == Op::Repeat, id));
        if optimize {
            push_masks_down(graph, &mut phases, &ready, result_masks);
        }
        Phases { phases, given, last_read, masks }
    }
}

fn push_masks_down(graph: &Graph, phases: &mut [Phase], ready: &HashMap<NodeId, usize>, result_masks: &[NodeId]) {
    let mut shared = (!result_masks.is_empty()).then(|| shared_conjuncts(graph, result_masks.iter().copied()));
    let mut also_sees = |nodes: &[NodeId]| {
        let masks: Vec<NodeId> = nodes.iter().filter_map(|&node| ordered_mask(graph, node)).collect();
        if !masks.is_empty() {
            let own = shared_conjuncts(graph, masks);
            shared.get_or_insert_with(|| own.clone()).retain(|conjunct| own.binary_search(conjunct).is_ok());
        }
        shared.clone().unwrap_or_default()
    };
    for at in (0..phases.len() - 1).rev() {
        also_sees(&phases[at + 1].computed);
        let mut usable = also_sees(&phases[at].hashed);
        usable.retain(|conjunct| ready.get(conjunct) == Some(&at));
        // Dropping only the rare `na` would copy every row for nothing.
        if !usable.iter().all(|&conjunct| nearly_always_holds(graph, conjunct)) {
            phases[at].filter = usable;
        }
    }
}
