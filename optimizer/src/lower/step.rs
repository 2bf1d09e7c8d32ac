//! Lowers the bodies of loops and recurrences.

use super::state::Cell;
use super::{Lowered, Lowering};
use crate::phases::{body_and_inputs, is_na_test};
use flux_ir::{Binder, Flow, Instr, Node, NodeId, Op, Prim, Ty, Var};
use foldhash::HashSet;

/// Each level of branching may copy the rest of a body, so only small bodies branch, and not deeply.
const MAX_BRANCH_DEPTH: usize = 3;
const MAX_BRANCHING_BODY: usize = 200;
/// A step this small is cheaper to run in every row than to branch around on a mask.
const MAX_BLENDED_BODY: usize = 8;

impl Lowering<'_> {
    /// Runs `build` with the variables of `binder` standing for `vars`.
    pub(super) fn bound<T>(&mut self, binder: Binder, vars: Vec<Var>, build: impl FnOnce(&mut Self) -> T) -> T {
        self.activations += 1;
        let outer = self.binders.insert(binder, (self.activations, vars));
        let built = build(self);
        self.binders.extend(outer.map(|outer| (binder, outer)));
        built
    }

    pub(super) fn repeat(&mut self, node: &Node) -> Lowered {
        let body = node.body().expect("a loop has a body");
        let state: Vec<Var> = self.values(body.inits).into_iter().map(|init| self.copy(init)).collect();
        self.repeat_while(
            |lowering| lowering.bound(body.binder, state.clone(), |lowering| lowering.value(body.go_on)),
            |lowering| {
                let current = state.iter().map(|&var| lowering.copy(var)).collect();
                lowering.bound(body.binder, current, |lowering| lowering.step(body.nexts, body.check, &state, 0));
                lowering.code.push(Instr::Poll);
            },
        );
        Lowered::Tuple { before: Vec::new(), after: state }
    }

    pub(super) fn recurrence(&mut self, id: NodeId, node: &Node) -> Lowered {
        let (flow, body) = (Flow::of(&node.operands), node.body().expect("a recurrence has a body"));
        let (slot, mask) = (self.slot(id, flow), self.value(flow.mask));
        let inits: Vec<_> = body
            .inits
            .iter()
            .map(|&init| (self.graph().ty(init), self.graph().as_const(init).unwrap_or_default()))
            .collect();
        let offsets: Vec<u64> = inits.iter().map(|&(ty, bits)| self.reserve(slot, ty, bits, 1)).collect();
        let cells: Vec<Cell> =
            inits.iter().zip(&offsets).map(|(&(ty, _), &offset)| self.cell_at(slot, offset, ty)).collect();
        self.lanes.insert(id, (slot.block, offsets));

        // A masked row has no group, so it has no slot to read.
        let before: Vec<Var> =
            if flow.is_grouped() { inits.iter().map(|&(ty, _)| self.zeroed(ty)).collect() } else { self.read(&cells) };
        let after: Vec<Var> = before.iter().map(|&var| self.copy(var)).collect();
        if self.truth(mask).is_none() && self.blends(id, flow) {
            self.guard = Some(mask);
            self.bound(body.binder, before.clone(), |lowering| {
                lowering.step(body.nexts, body.check, &after, MAX_BRANCH_DEPTH)
            });
            self.guard = None;
            let after: Vec<Var> =
                after.iter().zip(&before).map(|(&next, &old)| self.apply(Prim::Blend, &[mask, next, old])).collect();
            self.write(&cells, &after);
            return Lowered::Tuple { before, after };
        }
        self.when(mask, |lowering| {
            if flow.is_grouped() {
                let current = lowering.read(&cells);
                lowering.assign_all(&before, &current);
            }
            lowering.bound(body.binder, before.clone(), |lowering| lowering.step(body.nexts, body.check, &after, 0));
            lowering.write(&cells, &after);
        });
        Lowered::Tuple { before, after }
    }

    fn blends(&self, id: NodeId, flow: Flow) -> bool {
        let graph = self.graph();
        let (body, _) = body_and_inputs(graph, id);
        let is_plain = |&node: &NodeId| {
            graph.ty(node) != Ty::Text && !matches!(graph[node].op, Op::Apply(Prim::Call(_)) | Op::Loop { .. })
        };
        let is_toss_up = |conjunct: &NodeId| !is_na_test(graph, *conjunct) && self.settled(*conjunct).is_none();
        self.planner.options.optimize
            && !flow.is_grouped()
            && body.len() <= MAX_BLENDED_BODY
            && body.iter().chain(&graph[id].operands).all(is_plain)
            && graph.conjuncts(flow.mask).iter().any(is_toss_up)
    }

    /// Computes `nexts` into `targets`. A choice that rarely changes becomes a branch, so that the other arm costs nothing.
    fn step(&mut self, nexts: &[NodeId], check: NodeId, targets: &[Var], depth: usize) {
        let branches = self.planner.options.optimize && depth < MAX_BRANCH_DEPTH;
        let Some(condition) = branches.then(|| self.steady_choice(nexts)).flatten() else {
            self.value(check);
            let values = self.values(nexts);
            return self.assign_all(targets, &values);
        };
        let decider = self.value(condition);
        let arm = |holds: bool| {
            move |lowering: &mut Self| {
                lowering.assume(condition, holds);
                lowering.step(nexts, check, targets, depth + 1);
            }
        };
        self.branch(decider, arm(true), arm(false));
    }

    /// The outermost undecided condition that only tests for `na`, a flag of the state, or a counter of the state.
    fn steady_choice(&self, nexts: &[NodeId]) -> Option<NodeId> {
        let graph = self.graph();
        let is_state = |id: NodeId| matches!(graph[id].op, Op::Var(..));
        let is_counter_test = |id: NodeId| match (&graph[id].op, &graph[id].operands[..]) {
            (Op::Apply(Prim::Lt | Prim::Le | Prim::Eq), &[a, b]) => {
                (is_state(a) && graph.as_const(b).is_some()) || (is_state(b) && graph.as_const(a).is_some())
            }
            _ => false,
        };
        let (mut seen, mut pending, mut found) =
            (HashSet::default(), std::collections::VecDeque::from(nexts.to_vec()), None);
        while let Some(id) = pending.pop_front() {
            if graph.is_closed(id) || !matches!(graph[id].op, Op::Apply(_)) || !seen.insert(id) {
                continue;
            }
            match graph.operands_of(id, &Prim::Select) {
                Some(&[condition, then, otherwise]) => match self.settled(condition) {
                    Some(holds) => pending.push_back(if holds { then } else { otherwise }),
                    None => {
                        let is_steady =
                            is_na_test(graph, condition) || is_state(condition) || is_counter_test(condition);
                        found = found.or(is_steady.then_some(condition));
                        pending.extend([then, otherwise]);
                    }
                },
                _ => pending.extend(&graph[id].operands),
            }
        }
        found.filter(|_| seen.len() <= MAX_BRANCHING_BODY)
    }
}
