//! Constructors that fold constants and trivial logic as they add nodes.
//!
//! Capacities and validity depend on this folding, so it happens with or without the optimizer.

use crate::{
    Binder, Bits, Extent, Flow, Graph, Keep, NodeId, Op, Prim, Routine, SiteId, TextArena, Ty,
};
use flux_kinds::Capacity;
use std::sync::Arc;

const FALSE: NodeId = NodeId::FALSE;
const TRUE: NodeId = NodeId::TRUE;

/// Longer results are left for the run, so that a program cannot fill the compiler with text.
const LONGEST_FOLDED_TEXT: u64 = 1 << 20;

impl Graph {
    pub fn apply(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let last = self.ty(operands[operands.len() - 1]);
        let ty = prim.result(last);
        self.fold_logic(&prim, operands)
            .or_else(|| self.fold_constants(&prim, operands, ty))
            .unwrap_or_else(|| self.add(Op::Apply(prim), ty, operands))
    }

    fn fold_constants(&mut self, prim: &Prim, operands: &[NodeId], ty: Ty) -> Option<NodeId> {
        let cells: smallvec::SmallVec<[Bits; 4]> = operands
            .iter()
            .map(|&id| self.as_const(id))
            .collect::<Option<_>>()?;
        if let Prim::Call(routine) = prim {
            let lens: Vec<u64> = cells.iter().map(|cell| cell.text().len() as u64).collect();
            (routine.longest_result(&lens) <= LONGEST_FOLDED_TEXT).then_some(())?;
        }
        let mut arena = TextArena::default();
        // SAFETY: the graph's resources own the bytes of its text constants.
        let bits = unsafe { prim.eval(&cells, self.ty(operands[operands.len() - 1]), &mut arena) };
        let cell = bits.text();
        if ty == Ty::Text && !cell.is_inline() {
            // SAFETY: the result lives in the arena or in the resources.
            return Some(self.text(unsafe { cell.as_str() }));
        }
        Some(self.constant(ty, bits))
    }

    fn fold_logic(&mut self, prim: &Prim, operands: &[NodeId]) -> Option<NodeId> {
        Some(match (prim, operands) {
            (Prim::And, &[FALSE, _] | &[_, FALSE]) => FALSE,
            (Prim::Or, &[TRUE, _] | &[_, TRUE]) => TRUE,
            (Prim::And, &[TRUE, other] | &[other, TRUE])
            | (Prim::Or, &[FALSE, other] | &[other, FALSE]) => other,
            (Prim::And | Prim::Or, &[a, b]) if self.absorbs(prim, a, b) => a,
            (Prim::And | Prim::Or, &[a, b]) if self.absorbs(prim, b, a) => b,
            (Prim::And | Prim::Or, &[a, b])
                if self.negated(a) == Some(b) || self.negated(b) == Some(a) =>
            {
                if *prim == Prim::And { FALSE } else { TRUE }
            }
            (Prim::Not, &[a]) => self.negated(a)?,
            (Prim::Select, &[TRUE, taken, _] | &[FALSE, _, taken]) => taken,
            (Prim::Select, &[_, a, b]) if a == b => a,
            (Prim::Select, &[condition, a, FALSE]) => self.and(condition, a),
            (Prim::Select, &[condition, TRUE, b]) => self.or(condition, b),
            (Prim::Select, &[condition, FALSE, b]) => self.and_not(b, condition),
            (Prim::Select, &[condition, a, b]) => self.select(self.negated(condition)?, b, a),
            (Prim::IsNan, &[a])
                if matches!(
                    self[a].op,
                    Op::Apply(Prim::IntToFloat | Prim::DecimalToFloat(_))
                ) =>
            {
                FALSE
            }
            _ => return None,
        })
    }

    fn absorbs(&self, prim: &Prim, whole: NodeId, part: NodeId) -> bool {
        whole == part
            || self
                .operands_of(whole, prim)
                .is_some_and(|parts| parts.contains(&part))
    }

    fn negated(&self, id: NodeId) -> Option<NodeId> {
        self.operands_of(id, &Prim::Not).map(|operands| operands[0])
    }

    /// The node's operands, if it applies `prim`.
    pub fn operands_of(&self, id: NodeId, prim: &Prim) -> Option<&[NodeId]> {
        matches!(&self[id].op, Op::Apply(own) if own == prim).then(|| &self[id].operands[..])
    }

    /// The conditions that `mask` is the `And` of, in evaluation order.
    pub fn conjuncts(&self, mask: NodeId) -> Vec<NodeId> {
        let is_and = |id: NodeId| self.operands_of(id, &Prim::And).is_some();
        let mut parts = self.reachable(&[mask], is_and);
        parts.retain(|&id| !is_and(id) && id != TRUE);
        parts
    }

    pub fn call(&mut self, routine: Routine, operands: &[NodeId]) -> NodeId {
        let types = operands.iter().map(|&operand| self.ty(operand));
        assert!(
            types.eq(routine.operands().iter().copied()),
            "wrong operands for {routine:?}"
        );
        self.apply(Prim::Call(Arc::new(routine)), operands)
    }

    pub fn and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.apply(Prim::And, &[a, b])
    }

    pub fn or(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.apply(Prim::Or, &[a, b])
    }

    pub fn not(&mut self, a: NodeId) -> NodeId {
        self.apply(Prim::Not, &[a])
    }

    pub fn and_not(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    pub fn select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        self.apply(Prim::Select, &[condition, then, otherwise])
    }

    /// Applies `prim` to `a` and a whole constant of `a`'s type.
    pub fn apply_with(&mut self, prim: Prim, a: NodeId, constant: impl Into<i128>) -> NodeId {
        let ty = self.ty(a);
        let constant = self.constant(ty, Bits::from_whole(constant.into(), ty));
        self.apply(prim, &[a, constant])
    }

    /// `value`, unless `failed`: then the fault whose site is the `Int` `site`.
    pub fn check(
        &mut self,
        value: NodeId,
        failed: NodeId,
        site: NodeId,
        row: NodeId,
        details: &[NodeId],
    ) -> NodeId {
        match failed {
            FALSE => value,
            _ => self.add(
                Op::Check,
                self.ty(value),
                &[&[value, failed, site, row], details].concat(),
            ),
        }
    }

    pub fn site_code(&mut self, site: SiteId) -> NodeId {
        self.int(site.0.into())
    }

    pub fn range(&mut self, len: u64) -> NodeId {
        self.add(Op::Range(len), Ty::Bool, &[])
    }

    /// Whether a pass can start from these rows, so that they have positions and a length.
    pub fn has_positions(&self, rows: NodeId) -> bool {
        !matches!(self[rows].op, Op::Expand(_) | Op::Concat(_))
    }

    pub fn length(&mut self, rows: NodeId) -> NodeId {
        match self[rows].op {
            Op::Range(len) => self.int(len as i64),
            _ => self.add(Op::Length, Ty::Int, &[rows]),
        }
    }

    /// The row that a fault names: the position in the nearest rows that have positions, or -1.
    pub fn fault_row(&mut self, rows: NodeId) -> NodeId {
        match (&self[rows].op, self[rows].operands.clone().as_slice()) {
            (Op::Unit, _) => self.int(-1),
            (Op::Expand(_), &[parent, _]) => {
                let row = stacker::maybe_grow(64 << 10, 1 << 20, || self.fault_row(parent));
                self.carry(rows, &[row])
            }
            (Op::Concat(_), _) => self.ordinal(Flow::ungrouped(rows, TRUE)),
            _ => self.add(Op::Position, Ty::Int, &[rows]),
        }
    }

    /// A recurrence whose one lane counts the flow's rows.
    pub fn counter(&mut self, flow: Flow) -> NodeId {
        let binder = self.open_binder();
        let seen = self.var(binder, 0, Ty::Int);
        let next = self.apply_with(Prim::Add, seen, 1);
        self.recurrence(flow, binder, &[NodeId::ZERO], &[next], TRUE)
    }

    fn is_whole(&self, flow: Flow) -> bool {
        flow.mask == TRUE && !flow.is_grouped() && self.has_positions(flow.rows)
    }

    /// How many of the flow's rows, in the same group, came before.
    pub fn ordinal(&mut self, flow: Flow) -> NodeId {
        if self.is_whole(flow) {
            return self.add(Op::Position, Ty::Int, &[flow.rows]);
        }
        let counter = self.counter(flow);
        self.lane(Op::Before, counter, 0)
    }

    /// How many rows the flow has, for each group.
    pub fn count(&mut self, flow: Flow) -> NodeId {
        let counter = self.counter(flow);
        self.lane(Op::Final, counter, 0)
    }

    /// One lane of a tuple, through `Op::Part`, `Op::Before` or `Op::Final`.
    pub fn lane(&mut self, view: fn(u32) -> Op, tuple: NodeId, lane: usize) -> NodeId {
        let init = self[tuple].body().expect("only tuples have lanes").inits[lane];
        self.add(view(lane as u32), self.ty(init), &[tuple])
    }

    pub fn recurrence(
        &mut self,
        flow: Flow,
        open: Binder,
        inits: &[NodeId],
        nexts: &[NodeId],
        check: NodeId,
    ) -> NodeId {
        let (binder, body) = self.close(open, &[nexts, &[check]].concat());
        self.add(
            Op::Recurrence {
                binder,
                lanes: inits.len() as u32,
            },
            Ty::Bool,
            &flow.then(&[inits, &body].concat()),
        )
    }

    /// `step` is `go on, nexts…, check`.
    pub fn repeat(
        &mut self,
        open: Binder,
        trips: u64,
        inits: &[NodeId],
        step: &[NodeId],
    ) -> NodeId {
        let (binder, body) = self.close(open, step);
        self.add(
            Op::Loop {
                binder,
                lanes: inits.len() as u32,
                trips,
            },
            Ty::Bool,
            &[inits, &body].concat(),
        )
    }

    /// `step` is `nexts…, check`.
    pub fn sweep(
        &mut self,
        flow: Flow,
        value: NodeId,
        rows: u64,
        open: Binder,
        inits: &[NodeId],
        step: &[NodeId],
    ) -> NodeId {
        let (binder, body) = self.close(open, step);
        self.add(
            Op::Sweep {
                binder,
                lanes: inits.len() as u32,
                rows,
            },
            Ty::Bool,
            &flow.then(&[&[value], inits, &body].concat()),
        )
    }

    /// `head` is the flow's and the extent's operands.
    pub fn window(
        &mut self,
        head: &[NodeId],
        extent: Extent,
        open: Binder,
        elements: &[NodeId],
        merged: &[NodeId],
    ) -> NodeId {
        let (binder, body) = self.close(open, merged);
        self.add(
            Op::Window {
                binder,
                lanes: elements.len() as u32,
                extent,
            },
            Ty::Bool,
            &[head, elements, &body].concat(),
        )
    }

    /// A loop's variable has no rows either, but may stand for a value of each row.
    fn is_single(&self, value: NodeId) -> bool {
        self.rows(value) == NodeId::UNIT && self.is_closed(value)
    }

    /// `values` holds one for each of the parents of `rows`.
    pub fn carry(&mut self, rows: NodeId, values: &[NodeId]) -> NodeId {
        let first = values[0];
        if self.is_single(first) && values.iter().all(|&value| value == first) {
            return first;
        }
        self.add(Op::Carry, self.ty(first), &[&[rows], values].concat())
    }

    /// The masked rows in memory, in their order.
    pub fn store(&mut self, rows: NodeId, mask: NodeId, capacity: Capacity) -> NodeId {
        self.add(
            Op::Sorted {
                descending: Arc::new([]),
                keep: Keep::All,
                capacity,
            },
            Ty::Bool,
            &[rows, mask],
        )
    }

    /// `value` as it is in the row of `rows` at `index`. It is unspecified if there is no such row.
    pub fn value_at(&mut self, rows: NodeId, value: NodeId, index: NodeId) -> NodeId {
        if self.is_single(value) {
            return value;
        }
        if self.is_stored(value) && self.rows(value) == rows {
            return self.gather(value, index);
        }
        let stored = self.store(rows, TRUE, self.capacity(rows));
        let value = self.carry(stored, &[value]);
        self.gather(value, index)
    }

    pub fn gather(&mut self, stored: NodeId, index: NodeId) -> NodeId {
        let ty = self.ty(stored);
        match (&self[stored].op, self.as_const(index)) {
            (Op::Literal(cells), Some(at)) => {
                let cell = usize::try_from(at.int())
                    .ok()
                    .and_then(|at| cells.get(at))
                    .copied()
                    .unwrap_or_default();
                return self.add(Op::Const(cell), ty, &[]);
            }
            (Op::Carry, _)
                if self[index].op == Op::Position
                    && matches!(self[self.rows(index)].op, Op::Range(_)) =>
            {
                // Reading each row back from a plain copy of the same range needs no copy.
                let copy = &self[self.rows(stored)];
                if matches!(
                    copy.op,
                    Op::Sorted {
                        keep: Keep::All,
                        ..
                    }
                ) && copy.operands[..] == [self.rows(index), TRUE]
                {
                    return self[stored].operands[1];
                }
            }
            // `carry` leaves a single value as it is, and it is the same at every index.
            (Op::Final(_) | Op::Quantile { .. } | Op::Length, _)
                if self.rows(stored) == NodeId::UNIT =>
            {
                return stored;
            }
            _ if !self.is_stored(stored) => return stored,
            _ => {}
        }
        self.add(Op::Gather, ty, &[stored, index])
    }

    /// Adds a node like `op`, folding where its constructor does.
    pub fn rebuild(&mut self, op: Op, ty: Ty, operands: &[NodeId]) -> NodeId {
        match op {
            Op::Apply(prim) => self.apply(prim, operands),
            Op::Gather => self.gather(operands[0], operands[1]),
            Op::Carry => self.carry(operands[0], &operands[1..]),
            Op::Check if operands[1] == FALSE => operands[0],
            // The check of the keys' order folds away only with the last of their rows.
            Op::Search { .. } if !self.is_stored(operands[0]) => NodeId::ZERO,
            op => self.add(op, ty, operands),
        }
    }

    /// `roots`, with each variable of `binder` replaced by what `value` gives for its index and type.
    pub fn substitute(
        &mut self,
        roots: &[NodeId],
        binder: Binder,
        value: impl Fn(&mut Graph, usize, Ty) -> NodeId,
    ) -> Vec<NodeId> {
        let mut replaced = foldhash::HashMap::<NodeId, NodeId>::default();
        for id in self.reading(roots, binder) {
            let crate::Node {
                op,
                ty,
                mut operands,
            } = self[id].clone();
            operands
                .iter_mut()
                .for_each(|operand| *operand = *replaced.get(operand).unwrap_or(operand));
            let new = match op {
                Op::Var(_, index) => value(self, index as usize, ty),
                op => self.rebuild(op, ty, &operands),
            };
            replaced.insert(id, new);
        }
        roots
            .iter()
            .map(|root| *replaced.get(root).unwrap_or(root))
            .collect()
    }

    /// The nodes under `roots` that read a variable of `binder`, in evaluation order.
    pub fn reading(&self, roots: &[NodeId], binder: Binder) -> Vec<NodeId> {
        let reads = |id: NodeId| self.free(id).contains(&binder);
        let mut nodes = self.reachable(roots, reads);
        nodes.retain(|&id| reads(id));
        nodes
    }

    /// Whether `roots` make new text out of the variables of `binder`.
    pub fn builds_text(&self, roots: &[NodeId], binder: Binder) -> bool {
        let builds =
            |id: NodeId| self.ty(id) == Ty::Text && matches!(self[id].op, Op::Apply(Prim::Call(_)));
        self.reading(roots, binder).into_iter().any(builds)
    }

    fn close(&mut self, open: Binder, body: &[NodeId]) -> (Binder, Vec<NodeId>) {
        let height = |id: NodeId| match self[id].op.binder() {
            Some(Binder::Closed(inner)) => inner + 1,
            _ => 0,
        };
        let closed = Binder::Closed(
            self.reading(body, open)
                .into_iter()
                .map(height)
                .max()
                .unwrap_or(0),
        );
        (
            closed,
            self.substitute(body, open, |graph, index, ty| graph.var(closed, index, ty)),
        )
    }
}
