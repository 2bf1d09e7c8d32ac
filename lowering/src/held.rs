//! Lowers a fold that reads a variable from outside it, by holding its rows and looping over them.
//!
//! Invariant: the rows are taken in their order, so the bits are those of a pass over them.

use crate::context::Lowering;
use flux_ir::{Flow, NodeId, Op, Prim, Scalars};
use flux_logical::{Over, Side, Steps};
use foldhash::HashMap;

impl Lowering<'_> {
    /// The state after those of the rows where `mask` holds.
    pub fn fold_held(&mut self, over: Over, mask: NodeId, steps: &Steps<NodeId>) -> Vec<NodeId> {
        let plan = self.plan;
        // The filters that read the variable are applied in the loop, and the others before the rows are held.
        let mut fixed = over.rows;
        while !plan.is_closed(fixed) {
            fixed = plan.input(fixed, Side::Left);
        }
        let flow = self.flow(Over {
            rows: fixed,
            ..over
        });
        let runs = self.runs(flow, plan.capacity(fixed));
        let is_taken = if mask == flow.mask {
            NodeId::TRUE
        } else {
            mask
        };
        let mut steps = self.only_where(steps, is_taken);
        let lanes = steps.inits.len();
        let taken = self.add_lane(&mut steps, NodeId::ZERO);
        steps.nexts[lanes] = self.apply_with(Prim::Add, taken, 1);
        let place = self.offset(runs.start, taken);
        let nexts = self.read_back(&steps.nexts, flow, runs.stored, place);
        let has_more = self.op2(Prim::Lt, taken, runs.len);
        let step = [&[has_more], &nexts[..], &[NodeId::TRUE]].concat();
        let tuple = self.repeat(
            steps.binder,
            plan.capacity(fixed).rows(),
            &steps.inits,
            &step,
        );
        (0..lanes)
            .map(|lane| self.lane(Op::Part, tuple, lane))
            .collect()
    }

    fn only_where(&mut self, steps: &Steps<NodeId>, is_taken: NodeId) -> Steps<NodeId> {
        let next = |(lane, &next): (usize, &NodeId)| {
            let ty = self.ty(next);
            let unchanged = self.var(steps.binder, lane, ty);
            self.select(is_taken, next, unchanged)
        };
        Steps {
            binder: steps.binder,
            inits: steps.inits.clone(),
            nexts: steps.nexts.iter().enumerate().map(next).collect(),
        }
    }

    /// `roots`, with each value of the flow's rows read from the `stored` row at `place`.
    fn read_back(
        &mut self,
        roots: &[NodeId],
        flow: Flow,
        stored: NodeId,
        place: NodeId,
    ) -> Vec<NodeId> {
        let mut replaced = HashMap::<NodeId, NodeId>::default();
        for id in self.reachable(roots, |id| {
            self.rows(id) == flow.rows && !self.is_closed(id)
        }) {
            let mut node = self[id].clone();
            if self.rows(id) != flow.rows || node.op.is_rows() {
                continue;
            }
            let new = if self.is_closed(id) {
                let values = self.carry(stored, &[id]);
                self.gather(values, place)
            } else {
                for operand in &mut node.operands {
                    *operand = *replaced.get(operand).unwrap_or(operand);
                }
                self.rebuild(node.op, node.ty, &node.operands)
            };
            replaced.insert(id, new);
        }
        roots
            .iter()
            .map(|root| *replaced.get(root).unwrap_or(root))
            .collect()
    }
}
