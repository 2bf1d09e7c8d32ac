//! Checks a graph's invariants, so that a faulty pass is named before its output can run.

use crate::{Flow, Graph, NodeId, Op, Prim, Query, Scalars, Ty};

impl Query {
    /// # Panics
    /// If the graph is malformed, which is a bug in `pass`.
    pub fn verify(&self, pass: &str) {
        let roots = self.roots();
        assert!(
            roots.iter().all(|&root| self.graph.is_closed(root)),
            "{pass} left a variable unbound"
        );
        for id in self.graph.reachable(&roots, |_| true) {
            assert!(
                self.graph.is_well_formed(id),
                "{pass} left a malformed node: {:?}",
                self.graph[id]
            );
        }
    }
}

impl Graph {
    fn is_well_formed(&self, id: NodeId) -> bool {
        let node = &self[id];
        let types: smallvec::SmallVec<[Ty; 8]> = node
            .operands
            .iter()
            .map(|&operand| self.ty(operand))
            .collect();
        let seen_from = |rows: NodeId, operands: &[NodeId]| {
            operands
                .iter()
                .all(|&operand| self.finer(rows, self.rows(operand)) == Some(rows))
        };
        let lanes_keep_types = node.body().is_none_or(|body| {
            body.inits
                .iter()
                .zip(body.nexts)
                .all(|(&init, &next)| self.ty(init) == self.ty(next))
        });
        lanes_keep_types
            && match &node.op {
                Op::Apply(prim) => takes(prim, &types) && seen_from(self.rows(id), &node.operands),
                Op::Check => {
                    types[1..4] == [Ty::Bool, Ty::Int, Ty::Int]
                        && seen_from(self.rows(id), &node.operands)
                }
                Op::Loop { .. } | Op::Dense(_) => seen_from(self.rows(id), &node.operands),
                Op::Gather => self.is_stored(node.operands[0]) && types[1] == Ty::Int,
                Op::Position | Op::Length => self.has_positions(node.operands[0]),
                Op::Groups { .. } | Op::Sorted { .. } | Op::Expand(_) => {
                    self.is_closed(id) && seen_from(node.operands[0], &node.operands[1..])
                }
                op if op.is_stateful() || matches!(op, Op::Quantile { .. } | Op::Collect(_)) => {
                    self.is_closed(id)
                        && seen_from(Flow::of(&node.operands).rows, &node.operands[2..])
                }
                Op::Carry if !matches!(self[node.operands[0]].op, Op::Concat(_)) => {
                    self.is_closed(id)
                        && seen_from(self[node.operands[0]].operands[0], &node.operands[1..])
                }
                Op::Carry => {
                    let parents = self[node.operands[0]].operands.iter().step_by(2);
                    self.is_closed(id)
                        && parents
                            .zip(&node.operands[1..])
                            .all(|(&rows, &value)| seen_from(rows, &[value]))
                }
                Op::Concat(_) => {
                    self.is_closed(id)
                        && node
                            .operands
                            .chunks(2)
                            .all(|part| seen_from(part[0], &part[1..]))
                }
                Op::Lookup | Op::Search { .. } => {
                    self.is_closed(id) && seen_from(node.operands[1], &node.operands[2..])
                }
                _ => true,
            }
    }
}

fn takes(prim: &Prim, types: &[Ty]) -> bool {
    use {Prim::*, Ty::*};
    match prim {
        And | Or => types == [Bool, Bool],
        Not | While | BoolToInt => types == [Bool],
        Select | Blend => matches!(types, [Bool, a, b] if a == b),
        Eq => matches!(types, [a, b] if a == b && *a != Float),
        Lt | Le => matches!(types, [Bool, Bool] | [Int, Int] | [Wide, Wide]),
        Add | Sub | Mul => matches!(types, [Int, Int] | [Wide, Wide]),
        WideAddOverflows => types == [Wide, Wide],
        AddOverflows | SubOverflows | MulOverflows | Div | Mod | Clip => types == [Int, Int],
        DecimalMul => types == [Wide, Wide],
        DecimalOverflows | DecimalToFloat(_) | Narrow => types == [Wide],
        FAdd | FSub | FMul | FDiv | Lesser | Greater | FEq | FLt | FLe => types == [Float, Float],
        FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Nearest | IsNan | FloatToInt | FloatKey => {
            types == [Float]
        }
        IntToFloat | Widen => types == [Int],
        TextLen => types == [Text],
        Measured { .. } => types.len() == 1,
        Call(routine) => types == routine.operands(),
    }
}
