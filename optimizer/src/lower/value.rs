//! Lowers the nodes that keep no state.

use super::{Key, Lowered, Lowering};
use crate::buffers::Held;
use crate::limits::recursing;
use crate::odds::usual_truth;
use crate::work::{Role, role};
use flux_ir::{
    Address, Bits, Check, Instr, Node, NodeId, Op, Param, Prim, Scalars, Service, SiteId, Ty, Var,
    View,
};

impl Lowering<'_> {
    pub(super) fn key(&self, node: NodeId) -> Key {
        (
            node,
            self.graph()
                .free(node)
                .iter()
                .map(|binder| self.binders[binder].0)
                .max()
                .unwrap_or(0),
        )
    }

    pub(super) fn value(&mut self, node: NodeId) -> Var {
        match self.lower(node) {
            Lowered::Value(var) => var,
            Lowered::Tuple { .. } => unreachable!("a tuple is read through its lanes"),
        }
    }

    pub(super) fn values(&mut self, nodes: &[NodeId]) -> Vec<Var> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    /// The condition's truth, if it is settled on the way to the current block.
    pub(super) fn settled(&self, condition: NodeId) -> Option<bool> {
        let (condition, negated) = self.without_not(condition);
        let known = self
            .known
            .get(&self.key(condition))
            .and_then(|lowered| match lowered {
                Lowered::Value(var) => self.truth(*var),
                Lowered::Tuple { .. } => None,
            });
        known
            .or(self
                .buffers
                .established
                .contains(&condition)
                .then_some(true))
            .map(|holds| holds != negated)
    }

    fn without_not(&self, condition: NodeId) -> (NodeId, bool) {
        self.graph()
            .operand_of(condition, &Prim::Not)
            .map_or((condition, false), |operand| (operand, true))
    }

    pub(super) fn lower(&mut self, id: NodeId) -> Lowered {
        if let Some(holds) =
            self.settled(id)
                .or(self.buffers.established.contains(&id).then_some(true))
        {
            return Lowered::Value(self.constant(Ty::Bool, holds.into()));
        }
        let key = self.key(id);
        if let Some(lowered) = self.known.get(&key).or_else(|| self.singles.get(&id)) {
            return lowered.clone();
        }
        let node = self.graph()[id].clone();
        if let Op::Const(bits) = node.op {
            return Lowered::Value(self.constant(node.ty, bits));
        }
        if self.graph().is_closed(id) && self.graph().rows(id) == NodeId::UNIT {
            let lowered = self.in_setup(|lowering| recursing(|| lowering.compute(id, &node)));
            self.singles.insert(id, lowered.clone());
            return lowered;
        }
        let lowered = match self.buffers.holding.get(&id) {
            Some(&Held {
                buffer: Held::POSITIONS,
                via,
            }) => {
                let first = self.param(Param::FirstRow);
                let index = self.index_via(via);
                Lowered::Value(self.apply(Prim::Add, &[first, index]))
            }
            Some(&Held { buffer, via }) => {
                let index = self.index_via(via);
                let place = self.buffer_cell(buffer, index);
                Lowered::Value(self.load(place, node.ty))
            }
            None => recursing(|| self.compute(id, &node)),
        };
        self.remember(key, lowered.clone());
        lowered
    }

    fn compute(&mut self, id: NodeId, node: &Node) -> Lowered {
        let operands = &node.operands[..];
        if let Role::OfGroup(groups) = role(self.graph(), self.rows, id) {
            let group = self
                .planner
                .query
                .graph
                .add(Op::GroupId, Ty::Int, &[groups]);
            let group = self.value(group);
            return Lowered::Value(if node.op == Op::Position {
                group
            } else {
                self.gather(id, group)
            });
        }
        Lowered::Value(match &node.op {
            Op::Var(binder, index) => self.read(&[self.binders[binder].1[*index as usize]])[0],
            Op::Apply(prim) => self.primitive(prim, operands),
            Op::Check if let View::Check(check) = node.view() => self.check(check),
            Op::Gather if let View::Gather { stored, index } = node.view() => {
                let index = self.value(index);
                self.gather(stored, index)
            }
            Op::Part(lane) | Op::Before(lane) => match self.lower(node.tuple()) {
                Lowered::Tuple { before, .. } if matches!(node.op, Op::Before(_)) => {
                    before[*lane as usize]
                }
                Lowered::Tuple { after, .. } => after[*lane as usize],
                Lowered::Value(_) => unreachable!("only a tuple has lanes"),
            },
            Op::Loop { .. } => return self.repeat(node),
            Op::Recurrence { .. } => return self.recurrence(id, node),
            Op::Window { extent, .. } => return self.window(id, node, *extent),
            Op::Sweep { rows, .. } => return self.sweep(id, node, *rows),
            Op::Dense(routine) => {
                let operands = self.values(operands);
                let base = self.serve(Service::Dense(routine.clone()), &operands, Ty::Int);
                let result = |at: u64| {
                    self.load(
                        Address {
                            base,
                            index: None,
                            offset: 8 * at as i32,
                        },
                        Ty::Float,
                    )
                };
                return Lowered::Tuple {
                    before: Vec::new(),
                    after: (0..routine.results).map(result).collect(),
                };
            }
            Op::Delay(rows) => self.delay(id, node, *rows),
            Op::Sliding { measure, extent } => self.sliding(id, node, *measure, *extent),
            // What is left is a single value that an earlier pass stored.
            _ => {
                let first = self.int(0);
                self.gather(id, first)
            }
        })
    }

    fn gather(&mut self, stored: NodeId, index: Var) -> Var {
        assert!(
            self.graph().is_stored(stored),
            "{:?} is neither in a buffer nor stored",
            self.graph()[stored]
        );
        let id = self.planner.stored(stored);
        let ty = self.graph().ty(stored);
        let len = self.param(Param::StoredLen(id));
        let index = self.apply(Prim::Clip, &[index, len]);
        let place = self.cell_of(Param::Stored(id), index, ty);
        self.load(place, ty)
    }

    fn check(&mut self, check: Check<'_>) -> Var {
        let mut failed = self.value(check.failed);
        if let Some(guard) = self.guard.filter(|_| self.truth(failed) != Some(false)) {
            failed = self.apply(Prim::And, &[failed, guard]);
        }
        self.rarely(failed, |lowering| {
            let reported = [check.site, check.row]
                .into_iter()
                .chain(check.details.iter().copied());
            let details: Vec<Var> = reported.map(|node| lowering.value(node)).collect();
            let graph = lowering.graph();
            let site = graph
                .as_const(check.site)
                .map(|site| graph.resources.site(SiteId(site.int() as u32)));
            if site.is_some_and(|site| site.diagnostic.code.is_warning()) {
                lowering.serve(Service::Report, &details, Ty::Bool);
            } else {
                lowering.code.push(Instr::Fail(details));
            }
        });
        self.value(check.value)
    }

    fn primitive(&mut self, prim: &Prim, operands: &[NodeId]) -> Var {
        let &[leading, ref rest @ ..] = operands else {
            unreachable!("a primitive has an operand")
        };
        let first = self.value(leading);
        match (prim, self.truth(first)) {
            (Prim::Select, Some(holds)) if let &[then, otherwise] = rest => {
                return self.value(if holds { then } else { otherwise });
            }
            (Prim::And, Some(true)) | (Prim::Or, Some(false)) if let &[second] = rest => {
                return self.value(second);
            }
            (Prim::And | Prim::Or, Some(_)) | (Prim::While | Prim::Measured { .. }, _) => {
                return first;
            }
            (Prim::Not, Some(holds)) => return self.constant(Ty::Bool, (!holds).into()),
            _ => {}
        }
        let vars = self.values(operands);
        match (prim, vars.get(1).and_then(|&second| self.truth(second))) {
            (Prim::And, Some(true)) | (Prim::Or, Some(false)) => first,
            (Prim::And | Prim::Or, Some(_)) => vars[1],
            (Prim::Select, _)
                if self.planner.options.optimize && self.kernel.ty(vars[1]) == Ty::Float =>
            {
                self.float_choice(leading, &vars)
            }
            (Prim::Call(routine), _) if self.planner.options.optimize && routine.repeats => {
                self.memoized_call(prim, first)
            }
            _ => self.apply(prim.clone(), &vars),
        }
    }

    /// The machine has no conditional move for floats: a predictable choice is a branch, and any other masks the bits.
    fn float_choice(&mut self, condition: NodeId, vars: &[Var]) -> Var {
        let Some(usually) = usual_truth(self.graph(), condition) else {
            return self.apply(Prim::Blend, vars);
        };
        let chosen = self.var(Ty::Float);
        self.branch(
            vars[0],
            Some(usually),
            |lowering| lowering.assign(chosen, vars[1]),
            |lowering| lowering.assign(chosen, vars[2]),
        );
        chosen
    }

    /// Calls a routine only when its operand differs from the row before.
    fn memoized_call(&mut self, call: &Prim, operand: Var) -> Var {
        let (last, answer) = self.in_setup(|lowering| {
            let last = lowering.zeroed(Ty::Int);
            let answer = lowering.apply(call.clone(), &[last]);
            (last, answer)
        });
        let is_same = self.apply(Prim::Eq, &[operand, last]);
        self.branch(
            is_same,
            Some(true),
            |_| {},
            |lowering| {
                let new = lowering.apply(call.clone(), &[operand]);
                lowering.assign_all(&[last, answer], &[operand, new]);
            },
        );
        self.copy(answer)
    }

    pub(super) fn assume(&mut self, condition: NodeId, holds: bool) {
        let (condition, negated) = self.without_not(condition);
        let constant = self.constant(Ty::Bool, Bits::from(holds != negated));
        self.remember(self.key(condition), Lowered::Value(constant));
    }
}
