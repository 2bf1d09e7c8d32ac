//! Bounds whole numbers by their sources' types and capacities, to drop the overflow checks that
//! cannot fail, and to compute in 64 bits the decimals that fit them.
//!
//! Invariant: a bound holds in every row, also a blanked one, and for the cell under an `na`.

use crate::limits::recursing;
use crate::rewrite::rewrite;
use flux_ir::Interval::{self, Whole};
use flux_ir::{Graph, Node, NodeId, Op, Prim, Query, Scalars, Ty};
use foldhash::HashMap;

#[derive(Default)]
struct Magnitudes(HashMap<NodeId, Interval>);

pub fn use_magnitudes(query: &mut Query) {
    let mut known = Magnitudes::default();
    rewrite(query, |graph, _, node| match &node.op {
        Op::Apply(prim) => known.cheaper(graph, prim, node),

        _ => None,
    });
}

/// The `Int` that a `Wide` node equals.
fn narrow(graph: &mut Graph, id: NodeId) -> Option<NodeId> {
    match graph.as_const(id) {
        Some(bits) => i64::try_from(bits.wide()).ok().map(|int| graph.int(int)),
        None => graph
            .operands_of(id, &Prim::Widen)
            .map(|operands| operands[0]),
    }
}

impl Magnitudes {
    fn of(&mut self, graph: &Graph, id: NodeId) -> Interval {
        if let Some(known) = self.0.get(&id) {
            return known.clone();
        }
        let node = &graph[id];
        let interval = recursing(|| match (&node.op, &node.operands[..]) {
            _ if !matches!(node.ty, Ty::Int | Ty::Wide) => Interval::anything(node.ty),
            (Op::Const(_), _) => Interval::of_const(graph, id),
            (Op::Apply(prim), operands) => self.of_result(graph, prim, operands, node.ty),
            (Op::Check, &[value, ..]) => self.of(graph, value),
            // An index that is out of range reads a zero.
            (Op::Carry, &[_, value]) | (Op::Gather, &[value, _]) => match self.of(graph, value) {
                Whole(low, high) => Whole(low.min(0), high.max(0)),
                other => other,
            },
            // A row that is in no group has -1 for its group's position.
            (Op::Position, &[rows]) => Whole(
                -1,
                i128::from(graph.capacity(rows).rows()).min(i64::MAX.into()),
            ),
            (Op::Input { column, .. }, &[rows])
                if let Op::Source { index, .. } = graph[rows].op =>
            {
                match graph.resources.sources[index as usize].fields()[*column as usize]
                    .narrow_digits
                {
                    Some(digits) => Whole(-(10i128.pow(digits.into())), 10i128.pow(digits.into())),
                    None => Interval::anything(node.ty),
                }
            }
            _ => Interval::anything(node.ty),
        });
        self.0.insert(id, interval.clone());
        interval
    }

    fn of_result(&mut self, graph: &Graph, prim: &Prim, operands: &[NodeId], ty: Ty) -> Interval {
        let operands: Vec<Interval> = operands
            .iter()
            .map(|&operand| self.of(graph, operand))
            .collect();
        Interval::apply(prim, &Vec::from_iter(&operands), ty)
    }

    fn cheaper(&mut self, graph: &mut Graph, prim: &Prim, node: &Node) -> Option<NodeId> {
        use Prim::*;
        let is_wide = graph.ty(node.operands[0]) == Ty::Wide;
        let is_test = matches!(
            prim,
            DecimalOverflows | AddOverflows | SubOverflows | MulOverflows
        );
        if !(is_test || (is_wide && matches!(prim, Eq | Lt | Le | Add | Sub | DecimalMul))) {
            return None;
        }
        let result = self.of_result(graph, prim, &node.operands, node.ty);
        if node.ty == Ty::Bool && result.is_false() {
            return Some(NodeId::FALSE);
        }
        let (&[a, b], true) = (&node.operands[..], is_wide) else {
            return None;
        };
        let prim = if *prim == DecimalMul && result != Interval::anything(Ty::Wide) {
            Mul
        } else {
            prim.clone()
        };
        let fits = matches!(result, Whole(low, high) if i64::try_from(low).and(i64::try_from(high)).is_ok());
        Some(match narrow(graph, a).zip(narrow(graph, b)) {
            Some((a, b)) if fits => {
                let value = graph.apply(prim, &[a, b]);
                if node.ty == Ty::Wide {
                    graph.apply(Widen, &[value])
                } else {
                    value
                }
            }
            _ => graph.apply(prim, &[a, b]),
        })
    }
}
