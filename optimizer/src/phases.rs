//! Cuts a pipeline's work into phases. Each phase is one kernel, followed by the batch steps that it feeds.
//!
//! A mask that every later consumer shares is pushed down: the phase that has it passes on only the
//! rows where it holds. Slow work waits for such a filter, and stays out of the ordered kernels.

use crate::cascade;
use crate::laws::{Laws, Sharing};
use crate::limits::MANY_ROWS;
use crate::odds::nearly_always_holds;
use crate::row_tests::Sieve;
use crate::work::{
    Role, Work, ordered_mask, required_values, shared_conjuncts, with_inputs, with_users,
};
use flux_ir::{Graph, NodeId, Op, Prim, Scalars, Source, Ty};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A longer kernel is disproportionately slow to compile, and runs out of registers.
const MAX_KERNEL_COST: usize = 600;
/// Ordered work is cut into kernels of about this cost. Each then has the registers that it needs,
/// and threads can be in different ones at once.
const ORDERED_KERNEL_COST: usize = 64;
/// A cap on a step's cost, because most of a large step is in arms that rarely run.
const USUAL_STEP_COST: usize = 12;

#[derive(Default)]
pub struct Phase {
    /// In evaluation order.
    pub computed: Vec<NodeId>,
    /// Conditions that every row must meet to go on.
    pub filter: Vec<NodeId>,
    pub batched: Vec<NodeId>,
    /// The source's inputs that are decoded once the filter has run, before the batch steps.
    pub fetched: Vec<NodeId>,
    /// Each row's group, if threads may divide the kernel by that. It then keeps every row in its place.
    pub key: Option<NodeId>,
}

pub struct Phases {
    pub phases: Vec<Phase>,
    pub given: Vec<NodeId>,
    /// The last phase that reads each node. The demands read in the last phase of all.
    pub last_read: HashMap<NodeId, usize>,
}

pub struct Filters<'a> {
    /// Those that every row must meet to affect anything, and that the sieve has not settled.
    pub conditions: Vec<NodeId>,
    /// The guessed shares of rows that conditions pass.
    pub shares: &'a HashMap<NodeId, f64>,
    pub sieve: Option<&'a Sieve>,
    /// That may share the pipeline's state.
    pub threads: usize,
}

/// Phases under construction.
#[derive(Default)]
struct Layout {
    phases: Vec<Phase>,
    costs: Vec<usize>,
    given: Vec<NodeId>,
    /// The first phase in which each node can be read.
    ready: HashMap<NodeId, usize>,
    last_read: HashMap<NodeId, usize>,
    /// No more work goes before this phase.
    floor: usize,
    /// The phase before the floor ends with a filter.
    is_floor_a_filter: bool,
    laws: Laws,
    /// For each law, the phase that is taking its stateful work, and how much that has.
    ordered: HashMap<Sharing, (usize, usize)>,
    /// Where stateful work starts.
    first_ordered: usize,
    /// The law of each phase that has state.
    owners: HashMap<usize, Sharing>,
    cuts_ordered_work: bool,
}

impl Layout {
    fn place(&mut self, graph: &Graph, node: &Work) {
        let mut phase = node
            .inputs
            .iter()
            .map(|input| self.ready[input])
            .max()
            .unwrap_or(0);
        // A batch step follows its phase's filter, so neither it nor its mask needs another kernel to wait for that.
        let is_step = matches!(graph[node.id].op, Op::Lookup | Op::GroupId);
        if self.is_floor_a_filter && (is_step || graph[node.id].op == Op::Apply(Prim::And)) {
            phase = phase.max(self.floor - 1);
        } else if !node.stays_with_its_inputs(graph) {
            phase = phase.max(self.floor);
            if graph[node.id].op.is_stateful() {
                phase = self.ordered_phase(
                    self.laws.of(graph, node.id),
                    phase,
                    usual_cost(graph, node),
                );
            }
            while self
                .costs
                .get(phase)
                .is_some_and(|&cost| cost > MAX_KERNEL_COST)
            {
                phase += 1;
                self.floor = phase;
                self.is_floor_a_filter = false;
            }
        }
        self.reach(phase);
        match node.role {
            Role::Given => self.given.push(node.id),
            Role::Batched => self.phases[phase].batched.push(node.id),
            _ => {
                self.costs[phase] += node.cost;
                self.phases[phase].computed.push(node.id);
            }
        }
        let ready = phase + usize::from(node.role == Role::Batched);
        self.reach(ready);
        self.ready.insert(node.id, ready);
        self.read_in(phase, &node.inputs);
    }

    fn ordered_phase(&mut self, law: Sharing, earliest: usize, cost: usize) -> usize {
        let (phase, taken) = self.ordered.entry(law).or_insert((self.first_ordered, 0));
        let is_full = self.cuts_ordered_work && *taken > 0 && *taken + cost > ORDERED_KERNEL_COST;
        if earliest > *phase || is_full {
            (*phase, *taken) = (earliest.max(*phase + 1), 0);
        }
        while *self.owners.entry(*phase).or_insert(law) != law {
            (*phase, *taken) = (*phase + 1, 0);
        }
        *taken += cost;
        *phase
    }

    fn reach(&mut self, phase: usize) {
        self.phases
            .resize_with(self.phases.len().max(phase + 1), Phase::default);
        self.costs.resize(self.phases.len(), 0);
    }

    /// All further work goes after what has been placed.
    fn begin_after(&mut self) {
        self.floor = self.phases.len();
        self.reach(self.floor);
        self.is_floor_a_filter = false;
    }

    /// Decodes these inputs for the rows that the last filter kept, whose `positions` say where they are.
    fn fetch(&mut self, inputs: &[NodeId], positions: NodeId) {
        let phase = self.floor - 1;
        self.phases[phase].fetched.extend(inputs);
        self.given.extend(inputs);
        self.ready
            .extend(inputs.iter().map(|&input| (input, self.floor)));
        self.read_in(phase, &[positions]);
    }

    /// Places the work of each filter in turn, and decodes each column just before the first that needs it.
    fn place_filters(
        &mut self,
        graph: &Graph,
        work: &[Work],
        stages: &[HashSet<NodeId>],
        positions: NodeId,
        sieve: Option<&Sieve>,
    ) {
        let column = |id: NodeId| {
            if let Op::Input { column, .. } = graph[id].op {
                Some(column as usize)
            } else {
                None
            }
        };
        let source = match graph[graph.rows(positions)].op {
            Op::Source { index, .. } => Some(&graph.resources.sources[index as usize]),
            _ => None,
        };
        // A column's values and validity are decoded together.
        let mut columns = BTreeMap::<usize, (usize, Vec<NodeId>)>::new();
        for (id, column) in work
            .iter()
            .filter_map(|node| Some((node.id, column(node.id)?)))
        {
            let stage = stages
                .iter()
                .position(|stage| stage.contains(&id))
                .unwrap_or(stages.len());
            let (first, inputs) = columns.entry(column).or_insert((stage, Vec::new()));
            *first = stage.min(*first);
            inputs.push(id);
        }
        let is_large = graph.capacity(graph.rows(positions)).rows() > MANY_ROWS;
        let waits = |source: &Arc<dyn Source>, column: usize| match sieve {
            // The sieve has decoded its own column, and every other is picked anyway.
            Some(sieve) => column != sieve.column,
            None => {
                source.is_worth_picking(column) && (is_large || source.chunks()[0].is_row_group)
            }
        };
        columns.retain(|&column, (stage, _)| {
            *stage > 0 && source.is_some_and(|source| waits(source, column))
        });
        if !columns.is_empty() || (sieve.is_some() && work.iter().any(|node| node.id == positions))
        {
            let role = if sieve.is_some() {
                Role::Given
            } else {
                Role::Computed
            };
            self.place(
                graph,
                &Work {
                    id: positions,
                    role,
                    inputs: Vec::new(),
                    cost: 1,
                    is_slow: false,
                },
            );
        }
        for (number, stage) in stages.iter().enumerate() {
            self.place_all(graph, work.iter().filter(|node| stage.contains(&node.id)));
            self.begin_after();
            self.is_floor_a_filter = true;
            for (_, inputs) in columns.values().filter(|(stage, _)| *stage == number + 1) {
                self.fetch(inputs, positions);
            }
        }
    }

    fn place_all<'w>(&mut self, graph: &Graph, work: impl IntoIterator<Item = &'w Work>) {
        for node in work {
            if !self.ready.contains_key(&node.id) {
                self.place(graph, node);
            }
        }
    }

    fn read_in(&mut self, phase: usize, nodes: &[NodeId]) {
        for &node in nodes {
            let last = self.last_read.entry(node).or_default();
            *last = phase.max(*last);
        }
    }

    fn push_masks_down(&mut self, graph: &Graph, result_masks: &[NodeId]) {
        let mut shared = (!result_masks.is_empty())
            .then(|| shared_conjuncts(graph, result_masks.iter().copied()));
        let mut usable = vec![Vec::new(); self.phases.len() - 1];
        for (at, usable) in usable.iter_mut().enumerate().rev() {
            let later = self.phases[at + 1]
                .computed
                .iter()
                .chain(&self.phases[at].batched);
            let masks: Vec<NodeId> = later
                .filter_map(|&node| ordered_mask(graph, node))
                .collect();
            if !masks.is_empty() {
                let own = shared_conjuncts(graph, masks);
                shared
                    .get_or_insert_with(|| own.clone())
                    .retain(|conjunct| own.binary_search(conjunct).is_ok());
            }
            *usable = shared
                .iter()
                .flatten()
                .copied()
                .filter(|conjunct| self.ready.get(conjunct).is_some_and(|&ready| ready <= at))
                .collect();
        }
        let mut applied = HashSet::<NodeId>::default();
        for (at, mut filter) in usable.into_iter().enumerate() {
            filter.retain(|conjunct| !applied.contains(conjunct));
            // Dropping only the rare `na` would cost every row for nothing.
            if !filter
                .iter()
                .all(|&conjunct| nearly_always_holds(graph, conjunct))
            {
                applied.extend(&filter);
                self.read_in(at, &filter);
                self.phases[at].filter = filter;
            }
        }
    }

    /// Marks the phases that threads may divide by key. Rows are dropped in order, so any filter moves to a phase of its own, as
    /// does the choice of the rows for `masked_results`.
    fn divide_by_key(&mut self, graph: &Graph, work: &[Work], masked_results: Option<&[NodeId]>) {
        for at in (0..self.phases.len()).rev() {
            let results = masked_results.filter(|_| at + 1 == self.phases.len());
            let phase = &mut self.phases[at];
            phase.key = self.laws.key_of(graph, &phase.computed);
            if phase.key.is_none() || (phase.filter.is_empty() && results.is_none()) {
                continue;
            }
            let next = Phase {
                filter: std::mem::take(&mut phase.filter),
                batched: std::mem::take(&mut phase.batched),
                ..Phase::default()
            };
            self.last_read
                .values_mut()
                .for_each(|last| *last += usize::from(*last > at));
            self.read_in(at + 1, &next.filter);
            self.read_in(at + 1, results.unwrap_or_default());
            for node in work.iter().filter(|node| next.batched.contains(&node.id)) {
                self.read_in(at + 1, &node.inputs);
            }
            self.phases.insert(at + 1, next);
        }
    }
}

fn usual_cost(graph: &Graph, node: &Work) -> usize {
    match graph[node.id].op {
        Op::Window { .. } => node.cost,
        Op::Sweep { .. } => ORDERED_KERNEL_COST,
        _ => node.cost.min(USUAL_STEP_COST),
    }
}

impl Phases {
    /// `results` are read by the demands at the end, under `result_masks`. `filters` is absent if nothing is to be optimized.
    pub fn of(
        graph: &mut Graph,
        rows: NodeId,
        work: Vec<Work>,
        results: &[NodeId],
        result_masks: &[NodeId],
        filters: Option<Filters<'_>>,
    ) -> Phases {
        let optimize = filters.is_some();
        let positions = graph.add(Op::Position, Ty::Int, &[rows]);
        let graph = &*graph;
        let sieve = filters.as_ref().and_then(|filters| filters.sieve);
        let is_stateful = |node: &Work| graph[node.id].op.is_stateful();
        let mut layout = Layout {
            cuts_ordered_work: optimize && graph.capacity(rows).rows() > MANY_ROWS,
            laws: Laws::new(
                graph,
                &work,
                filters.as_ref().map_or(1, |filters| filters.threads),
            ),
            ..Layout::default()
        };
        layout.reach(0);

        let first = filters.map_or(Vec::new(), |filters| {
            cascade::stages(graph, rows, &work, filters.conditions, filters.shares)
        });
        layout.place_filters(graph, &work, &first, positions, sieve);
        let rest = Vec::from_iter(
            work.iter()
                .filter(|node| !layout.ready.contains_key(&node.id)),
        );

        // A kernel with state runs on one thread at a time. So if the stateless work is costly, it gets
        // a phase of its own, which all threads can run at once.
        let stateful = with_users(&work, is_stateful);
        let is_worth_a_thread = |node: &&Work| {
            node.role == Role::Batched
                || node.is_slow
                || ((!first.is_empty() || sieve.is_some()) && node.role != Role::Given)
        };
        let splits = optimize
            && rest
                .iter()
                .filter(|node| !stateful.contains(&node.id))
                .any(is_worth_a_thread);
        layout.first_ordered = layout.floor + usize::from(splits);
        layout.ordered.clear();

        let ordered = work
            .iter()
            .filter(|node| is_stateful(node) || node.role == Role::Batched);
        let for_state = with_inputs(&work, ordered.map(|node| node.id));
        let tail = with_users(&work, |node| {
            layout.cuts_ordered_work
                && node.is_slow
                && stateful.contains(&node.id)
                && !for_state.contains(&node.id)
        });
        let (tail, middle): (Vec<&Work>, Vec<&Work>) =
            rest.into_iter().partition(|node| tail.contains(&node.id));
        layout.place_all(graph, middle);
        if !tail.is_empty() {
            layout.begin_after();
        }
        layout.place_all(graph, tail);

        let results = required_values(graph, results);
        layout.read_in(layout.phases.len() - 1, &results);
        layout
            .given
            .sort_by_key(|&id| (matches!(graph[id].op, Op::Repeat | Op::Position), id));
        if optimize {
            layout.push_masks_down(graph, result_masks);
            let filters = layout.phases.iter().flat_map(|phase| &phase.filter);
            let applied =
                HashSet::from_iter(filters.chain(sieve.iter().flat_map(|sieve| &sieve.settled)));
            let is_masked = result_masks
                .iter()
                .flat_map(|&mask| graph.conjuncts(mask))
                .any(|conjunct| !applied.contains(&conjunct));
            layout.divide_by_key(graph, &work, is_masked.then_some(&results));
        }
        Phases {
            phases: layout.phases,
            given: layout.given,
            last_read: layout.last_read,
        }
    }
}
