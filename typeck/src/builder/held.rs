//! Reduces a column inside a loop whose state it depends on, by holding the rows that it reads.
//!
//! Invariant: the rows are taken in their order, so the bits are those of a pass over them.

use super::along::{Lanes, Step};
use super::{Builder, Failure};
use crate::value::{Poison, Scope};
use flux_ir::{Binder, Code, NodeId, Prim};
use foldhash::HashMap;
use std::collections::BTreeSet;

pub const STATE_IN_COLUMN: &str =
    "a reduction, window or verb over rows cannot depend on a step's state or a vector's element";

pub fn state_in_column() -> Failure {
    Failure::new(Code::ErrArg, STATE_IN_COLUMN)
        .help("compute it before the step, or carry what it needs in the state")
}

impl Builder {
    /// Whether a fold is inside a loop that may hold rows, and depends on it.
    pub(super) fn needs_held_rows(&self, scope: &Scope, mask: NodeId, step: &Step) -> bool {
        self.may_hold_rows
            && self.is_closed(scope.present)
            && !self.outer_loops(mask, step).is_empty()
    }

    /// The loops around a fold whose variables its step, or its mask, reads.
    fn outer_loops(&self, mask: NodeId, step: &Step) -> BTreeSet<Binder> {
        let nodes = step
            .inits
            .iter()
            .chain(&step.nexts)
            .copied()
            .chain(step.poison.nodes())
            .chain([mask]);
        nodes
            .flat_map(|node| self.free(node))
            .copied()
            .filter(|binder| *binder != step.binder)
            .collect()
    }

    /// The state after the rows where `mask` holds, as a loop over those of the group.
    ///
    /// It takes each outer variable for one value, so a loop whose rows each have a state must check `held_for`.
    pub(super) fn fold_held(&mut self, scope: &Scope, mask: NodeId, mut step: Step) -> Lanes {
        let outer_loops = self.outer_loops(mask, &step);
        self.held_for.extend(outer_loops);
        let held = if self.is_closed(scope.live) {
            scope.live
        } else {
            scope.present
        };
        let (runs, lanes) = (
            self.runs(scope.flow(held), scope.whole_capacity()),
            step.inits.len(),
        );
        self.step_only_if(&mut step, if mask == held { NodeId::TRUE } else { mask });
        let taken = self.add_lane(&mut step, NodeId::ZERO);
        step.nexts[lanes] = self.apply_with(Prim::Add, taken, 1);
        let place = self.op2(Prim::Add, runs.start, taken);

        let roots = [&step.poison.nodes(), &step.nexts[..]].concat();
        let mut read_back = HashMap::<NodeId, NodeId>::default();
        for id in self.reachable(&roots, |id| {
            self.rows(id) == scope.rows && !self.is_closed(id)
        }) {
            let flux_ir::Node {
                op,
                ty,
                mut operands,
            } = self[id].clone();
            if self.rows(id) != scope.rows || op.is_rows() {
                continue;
            }
            let new = if self.is_closed(id) {
                let stored = self.carry(runs.stored, &[id]);
                self.gather(stored, place)
            } else {
                operands
                    .iter_mut()
                    .for_each(|operand| *operand = *read_back.get(operand).unwrap_or(operand));
                self.rebuild(op, ty, &operands)
            };
            read_back.insert(id, new);
        }
        let body: Vec<NodeId> = roots
            .iter()
            .map(|root| *read_back.get(root).unwrap_or(root))
            .collect();
        (step.poison, step.nexts) = (Poison::from_nodes(&body), body[Poison::NODES..].to_vec());
        let has_more = self.op2(Prim::Lt, taken, runs.len);
        let (is_done, unread_index) = (self.not(has_more), self.open_binder());
        let (mut state, fault) = self.step_loop(scope.capacity.rows(), unread_index, step, is_done);
        state.truncate(lanes);
        (state, fault)
    }
}
