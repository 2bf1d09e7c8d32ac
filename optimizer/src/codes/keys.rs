//! Groups and joins by codes. A key's codes and flags become the digits of one integer, which needs no hashing if it is small.

use super::Coder;
use super::tables::translation;
use flux_ir::{Bits, Graph, KeyLane, Keyed, Node, NodeId, Op, Prim, Scalars, Ty, View};
use std::sync::Arc;

/// The digits together have at most this many values.
const MAX_VALUES: i64 = 1 << 40;

/// Stands for the whole digit of a text that no group has. It leaves any sum of digits below zero.
const ABSENT: i64 = -(1 << 50);

/// `code`, as the digit with that place value, added to the digits so far.
fn add_digit(graph: &mut Graph, digits: Option<NodeId>, code: NodeId, stride: i64) -> NodeId {
    let digit = if stride == 1 {
        code
    } else {
        graph.apply_with(Prim::Mul, code, stride)
    };
    digits.map_or(digit, |digits| graph.op2(Prim::Add, digits, digit))
}

impl Coder {
    pub(super) fn group(&mut self, graph: &mut Graph, old: NodeId, node: &Node) -> Option<NodeId> {
        let Keyed { rows, mask, keys } = node.keyed();
        let texts = Vec::from_iter(keys.iter().enumerate().map(|(lane, &key)| {
            self.coded_text(graph, key)
                .filter(|_| !self.plain_keys.contains(&(old, lane)))
        }));
        texts.iter().flatten().next()?;
        let mut digits = None;
        let mut stride = 1;
        let mut others = Vec::new();
        let mut written = Vec::new();
        for (&key, text) in keys.iter().zip(texts) {
            let flag = (graph.ty(key) == Ty::Bool).then(|| {
                (
                    graph.op1(Prim::BoolToInt, key),
                    Arc::from([false.into(), true.into()]),
                )
            });
            match text
                .map(|text| (text.code, text.entries))
                .or(flag)
                .filter(|(_, entries)| entries.len() as i64 <= MAX_VALUES / stride)
            {
                Some((code, entries)) => {
                    digits = Some(add_digit(graph, digits, code, stride));
                    let next = stride * entries.len() as i64;
                    written.push(KeyLane::Digit {
                        stride: std::mem::replace(&mut stride, next),
                        entries,
                    });
                }
                None => {
                    others.push(key);
                    written.push(KeyLane::Whole(others.len()));
                }
            }
        }
        let groups = graph.add(
            node.op.clone(),
            node.ty,
            &[&[rows, mask, digits?], &others[..]].concat(),
        );
        self.keys.insert(old, (groups, written));
        Some(groups)
    }

    pub(super) fn key(
        &mut self,
        graph: &mut Graph,
        old_groups: NodeId,
        groups: NodeId,
        lane: usize,
        ty: Ty,
    ) -> Option<NodeId> {
        let (_, written) = self.keys.get(&old_groups)?;
        let (stride, entries) = match written[lane].clone() {
            KeyLane::Whole(lane) => return Some(graph.add(Op::Key(lane as u32), ty, &[groups])),
            KeyLane::Digit { stride, entries } => (stride, entries),
        };
        let mut code = graph.add(Op::Key(0), Ty::Int, &[groups]);
        if stride > 1 {
            code = graph.apply_with(Prim::Div, code, stride);
        }
        if written[lane + 1..]
            .iter()
            .any(|later| matches!(later, KeyLane::Digit { .. }))
        {
            code = graph.apply_with(Prim::Mod, code, entries.len() as i64);
        }
        let literal = graph.add(Op::Literal(entries), ty, &[]);
        Some(self.decode(graph, literal, code))
    }

    pub(super) fn look_up(
        &mut self,
        graph: &mut Graph,
        old: NodeId,
        groups: NodeId,
        probe: Keyed<'_>,
    ) -> Option<NodeId> {
        let View::Lookup {
            groups: old_groups, ..
        } = graph[old].view()
        else {
            return None;
        };
        let mut digits = None;
        let mut others = Vec::new();
        for (lane, (written, &key)) in self
            .keys
            .get(&old_groups)?
            .1
            .clone()
            .into_iter()
            .zip(probe.keys)
            .enumerate()
        {
            let KeyLane::Digit { stride, entries } = written else {
                others.push(key);
                continue;
            };
            digits = Some(match self.table(graph, key) {
                _ if graph.ty(key) == Ty::Bool => {
                    let code = graph.op1(Prim::BoolToInt, key);
                    add_digit(graph, digits, code, stride)
                }
                Some(own) if own.entries == entries => add_digit(graph, digits, own.code, stride),
                Some(own) => {
                    let digit = |code: &Bits| {
                        Bits::from(if code.int() < 0 {
                            ABSENT
                        } else {
                            code.int() * stride
                        })
                    };
                    let literal = graph.add(
                        Op::Literal(
                            translation(&own.entries, &entries, -1)
                                .iter()
                                .map(digit)
                                .collect(),
                        ),
                        Ty::Int,
                        &[],
                    );
                    let digit = graph.gather(literal, own.code);
                    add_digit(graph, digits, digit, 1)
                }
                None => {
                    self.plain_keys.insert((old_groups, lane));
                    // This try is given up, so anything will do.
                    NodeId::ZERO
                }
            });
        }
        Some(graph.add(
            Op::Lookup,
            Ty::Int,
            &[&[groups, probe.rows, probe.mask, digits?], &others[..]].concat(),
        ))
    }
}
