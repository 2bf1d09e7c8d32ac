//! Stepping state along the rows of a column, or along the elements of a lone vector.

use super::lift::different_lengths;
use super::vector::SHORT;
use super::{Builder, Checked, Failure};
use crate::value::{Poison, Scalar, Scope, Sequence, Value};
use flux_ir::{Binder, Code, Flow, NodeId, Op, Prim, Ty};
use flux_kinds::Capacity;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub enum Along {
    Rows(Scope),
    /// The cells read the variable of `index`.
    Elements {
        len: u64,
        index: Binder,
    },
}

/// One step of some state: the next value of each of the binder's variables, and the step's own fault.
pub(super) struct Step {
    pub binder: Binder,
    pub inits: Vec<NodeId>,
    pub nexts: Vec<NodeId>,
    pub poison: Poison,
}

/// The lanes of some state, and the fault that it has put off.
pub(super) type Lanes = (Vec<NodeId>, Poison);

impl Builder {
    /// What `values` run along, and the cell that each has at one place.
    pub(super) fn along(
        &mut self,
        values: &[Value],
        subject: &str,
    ) -> Checked<(Along, Vec<Value>)> {
        let (scope, mut cells) = self.split_all(values)?;
        let along = match (scope, cells.iter().find_map(Value::vector_len)) {
            (Some(scope), _) => Along::Rows(scope),
            (None, Some(len)) => {
                let (binder, index) = self.fresh_index();
                for cell in &mut cells {
                    if let Some(other) = cell.vector_len().filter(|&other| other != len) {
                        return Err(different_lengths(len, other));
                    }
                    *cell = self.element(cell, index)?;
                }
                Along::Elements { len, index: binder }
            }
            (None, None) => {
                return Err(self.wrong_kind(subject, "a column or a vector", &values[0]));
            }
        };
        let settled = |cell: &Value| match cell {
            Value::Unreadable(_) => Err(self.wrong_kind(subject, "values", cell)),
            _ => self.settle(cell),
        };
        Ok((along, cells.iter().map(settled).collect::<Checked<_>>()?))
    }

    /// Like [`Builder::along`], but a vector's elements become rows, for work that only rows can do.
    pub(super) fn along_rows(
        &mut self,
        values: &[Value],
        subject: &str,
    ) -> Checked<(Along, Scope, Vec<Value>)> {
        let (along, cells) = self.along(values, subject)?;
        let (len, index) = match along {
            Along::Rows(scope) => return Ok((along, scope, cells)),
            Along::Elements { len, index } => (len, index),
        };
        if !self.depends_only_on(&cells, index) {
            return Err(Failure::new(
                Code::ErrArg,
                format!("{subject} cannot take a vector that changes with each step or group"),
            )
            .help("write it with `fold`, `scan` or `map`"));
        }
        let (scope, position) = self.positions(len);
        Ok((
            along,
            scope,
            cells
                .iter()
                .map(|cell| self.instantiate(cell, index, position))
                .collect(),
        ))
    }

    pub(super) fn depends_only_on(&self, cells: &[Value], index: Binder) -> bool {
        let nodes = cells
            .iter()
            .flat_map(Value::scalars)
            .flat_map(Scalar::nodes);
        nodes.into_iter().all(|node| {
            self.rows(node) == NodeId::UNIT && self.free(node).iter().all(|free| *free == index)
        })
    }

    pub(super) fn positions(&mut self, len: u64) -> (Scope, NodeId) {
        let rows = self.range(len);
        (
            Scope::whole(rows, Capacity::new(len)),
            self.add(Op::Position, Ty::Int, &[rows]),
        )
    }

    /// A cell over `scope`, as a column or a vector like the one that `along_rows` was given.
    pub(super) fn back_from_rows(&mut self, along: Along, scope: Scope, cell: Value) -> Value {
        let Along::Elements { len, .. } = along else {
            return Value::over(Some(scope), cell);
        };
        let (binder, index) = self.fresh_index();
        let element = cell.map_scalars(|scalar| {
            self.map_nodes(scalar, |builder, node| {
                builder.value_at(scope.rows, node, index)
            })
        });
        Value::Sequence(Rc::new(Sequence {
            len,
            index: binder,
            element,
        }))
    }

    pub(super) fn begin_step(&mut self, inits: &[NodeId]) -> (Step, Vec<NodeId>) {
        let binder = self.open_binder();
        let var = |(lane, &init): (usize, &NodeId)| {
            let ty = self.ty(init);
            self.var(binder, lane, ty)
        };
        let vars: Vec<NodeId> = inits.iter().enumerate().map(var).collect();
        (
            Step {
                binder,
                inits: inits.to_vec(),
                nexts: vars.clone(),
                poison: Poison::NONE,
            },
            vars,
        )
    }

    /// Makes the step leave its state alone, and not fault, where `mask` is false.
    pub(super) fn step_only_if(&mut self, step: &mut Step, mask: NodeId) {
        for lane in 0..step.nexts.len() {
            let ty = self.ty(step.inits[lane]);
            let unchanged = self.var(step.binder, lane, ty);
            step.nexts[lane] = self.select(mask, step.nexts[lane], unchanged);
        }
        step.poison.failed = self.and(step.poison.failed, mask);
    }

    /// Adds a lane that stays as it is, and gives its variable.
    pub(super) fn add_lane(&mut self, step: &mut Step, init: NodeId) -> NodeId {
        let ty = self.ty(init);
        let var = self.var(step.binder, step.inits.len(), ty);
        step.inits.push(init);
        step.nexts.push(var);
        var
    }

    /// Makes the step's first fault part of its state. Gives the first of the three lanes that hold it.
    pub(super) fn put_off_fault(&mut self, step: &mut Step) -> Option<usize> {
        let first = (!step.poison.is_none()).then_some(step.inits.len())?;
        let mut held =
            Poison::from_nodes(&Poison::NONE.nodes().map(|init| self.add_lane(step, init)));
        if step.poison.text == NodeId::EMPTY_TEXT {
            held.text = NodeId::EMPTY_TEXT;
        }
        let fault = self.either(held, std::mem::replace(&mut step.poison, Poison::NONE));
        step.nexts[first..].copy_from_slice(&fault.nodes());
        Some(first)
    }

    pub(super) fn with_fault(mut lanes: Vec<NodeId>, fault_lanes: Option<usize>) -> Lanes {
        let poison = fault_lanes.map_or(Poison::NONE, |first| {
            Poison::from_nodes(&lanes.split_off(first))
        });
        (lanes, poison)
    }

    /// Steps through a flow. `view` is `Op::Before`, `Op::Part` or `Op::Final`.
    pub(super) fn step_rows(&mut self, flow: Flow, mut step: Step, view: fn(u32) -> Op) -> Lanes {
        let fault_lanes = if self.speculative {
            self.put_off_fault(&mut step)
        } else {
            None
        };
        let (lanes, wanted_inits) = (step.inits.len(), step.inits.clone());
        // A slot starts as constant bytes, so other first values are chosen until the first step.
        let is_late = |builder: &Builder, init: NodeId| {
            builder
                .as_const(init)
                .is_none_or(|_| builder.is_long_text(init))
        };
        let late: Vec<bool> = wanted_inits
            .iter()
            .map(|&init| is_late(self, init))
            .collect();
        let mut body = [&step.nexts[..], &step.poison.nodes()].concat();
        if late.contains(&true) {
            let started = self.add_lane(&mut step, NodeId::FALSE);
            body = self.substitute(&body, step.binder, |graph, lane, ty| {
                let var = graph.var(step.binder, lane, ty);
                if late[lane] {
                    graph.select(started, var, wanted_inits[lane])
                } else {
                    var
                }
            });
            body.insert(lanes, NodeId::TRUE);
            for (init, _) in step.inits.iter_mut().zip(&late).filter(|(_, late)| **late) {
                let ty = self.ty(*init);
                *init = self.blank(ty);
            }
        }
        let (nexts, poison) = body.split_at(step.inits.len());
        let check = self.raise(
            NodeId::TRUE,
            Poison::from_nodes(poison),
            flow.rows,
            flow.mask,
        );
        let tuple = self.recurrence(flow, step.binder, &step.inits, nexts, check);
        let read = |lane: usize| {
            let value = self.lane(view, tuple, lane);
            if !late[lane] {
                return value;
            }
            let started = self.lane(view, tuple, lanes);
            self.select(started, value, wanted_inits[lane])
        };
        Builder::with_fault((0..lanes).map(read).collect(), fault_lanes)
    }

    fn is_long_text(&self, node: NodeId) -> bool {
        self.ty(node) == Ty::Text
            && self
                .as_const(node)
                .is_some_and(|cell| !cell.text().is_inline())
    }

    /// The state after each element, in straight code.
    pub(super) fn step_unrolled(&mut self, len: u64, index: Binder, mut step: Step) -> Vec<Lanes> {
        let fault_lanes = self.put_off_fault(&mut step);
        let mut state = step.inits.clone();
        let after = |position: u64| {
            let position = self.int(position as i64);
            let nexts = self.substitute(&step.nexts, index, |_, _, _| position);
            state = self.substitute(&nexts, step.binder, |_, lane, _| state[lane]);
            Builder::with_fault(state.clone(), fault_lanes)
        };
        (0..len).map(after).collect()
    }

    /// The state after `len` steps, in a loop whose counter is the variable of `index`. It ends early where `is_done`.
    pub(super) fn step_loop(
        &mut self,
        len: u64,
        index: Binder,
        mut step: Step,
        is_done: NodeId,
    ) -> Lanes {
        let fault_lanes = self.put_off_fault(&mut step);
        let lanes = step.inits.len();
        let counter = self.add_lane(&mut step, NodeId::ZERO);
        let mut nexts = self.substitute(&step.nexts, index, |_, _, _| counter);
        nexts[lanes] = self.apply_with(Prim::Add, counter, 1);
        let go_on = self.apply_with(Prim::Lt, counter, len.min(i64::MAX as u64));
        let go_on = self.and_not(go_on, is_done);
        let tuple = self.repeat(
            step.binder,
            len,
            &step.inits,
            &[&[go_on], &nexts[..], &[NodeId::TRUE]].concat(),
        );
        Builder::with_fault(
            (0..lanes)
                .map(|lane| self.lane(Op::Part, tuple, lane))
                .collect(),
            fault_lanes,
        )
    }

    /// The last state, after stepping wherever `mask` holds.
    pub(super) fn fold_step(&mut self, along: Along, mask: NodeId, mut step: Step) -> Lanes {
        let (len, index) = match along {
            Along::Rows(scope) => {
                let mask = self.and(scope.live, mask);
                return match self.needs_held_rows(&scope, mask, &step) {
                    true => self.fold_held(&scope, mask, step),
                    false => self.step_rows(scope.flow(mask), step, Op::Final),
                };
            }
            Along::Elements { len, index } => (len, index),
        };
        self.step_only_if(&mut step, mask);
        if len > SHORT {
            return self.step_loop(len, index, step, NodeId::FALSE);
        }
        let inits = step.inits.clone();
        self.step_unrolled(len, index, step)
            .pop()
            .unwrap_or((inits, Poison::NONE))
    }

    /// Folds lanes that cannot fault. `next` gives their next values.
    pub(super) fn fold_lanes<const N: usize>(
        &mut self,
        along: Along,
        mask: NodeId,
        inits: [NodeId; N],
        next: impl FnOnce(&mut Builder, [NodeId; N]) -> [NodeId; N],
    ) -> [NodeId; N] {
        let (mut step, vars) = self.begin_step(&inits);
        step.nexts = next(self, std::array::from_fn(|lane| vars[lane])).to_vec();
        let (lanes, _) = self.fold_step(along, mask, step);
        std::array::from_fn(|lane| lanes[lane])
    }

    /// One lane that cannot fault, stepped through a flow.
    pub(super) fn running(
        &mut self,
        flow: Flow,
        view: fn(u32) -> Op,
        init: NodeId,
        next: impl FnOnce(&mut Builder, NodeId) -> NodeId,
    ) -> NodeId {
        let (mut step, vars) = self.begin_step(&[init]);
        step.nexts = vec![next(self, vars[0])];
        self.step_rows(flow, step, view).0[0]
    }

    /// The scalar without its fault, which is raised, or else put off and returned for the result to carry.
    pub(super) fn take_fault(&mut self, along: Along, scalar: &Scalar) -> (Scalar, Poison) {
        match along {
            _ if scalar.poison.is_none() => (scalar.clone(), Poison::NONE),
            Along::Rows(scope)
                if !self.speculative
                    && (!self.may_hold_rows || self.is_closed(scalar.poison.failed)) =>
            {
                (self.consume(scalar, &scope), Poison::NONE)
            }
            _ => {
                let (step, _) = self.begin_step(&[]);
                let (_, fault) = self.fold_step(
                    along,
                    NodeId::TRUE,
                    Step {
                        poison: scalar.poison,
                        ..step
                    },
                );
                (
                    Scalar {
                        poison: Poison::NONE,
                        ..scalar.clone()
                    },
                    fault,
                )
            }
        }
    }
}
