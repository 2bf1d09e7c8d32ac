//! Guesses which way a condition goes. A wrong guess costs time, and nothing else.

use flux_ir::{Graph, NodeId, Op, Prim, Scalars, View};

const MAX_DEPTH: usize = 6;

/// The condition's truth in nearly every row, if it only tests for `na` or for the end of a warm-up.
pub fn usual_truth(graph: &Graph, condition: NodeId) -> Option<bool> {
    guess(graph, condition, 0)
}

fn guess(graph: &Graph, condition: NodeId, depth: usize) -> Option<bool> {
    let inner = |operand: NodeId| {
        (depth < MAX_DEPTH)
            .then(|| guess(graph, operand, depth + 1))
            .flatten()
    };
    let is_state = |id: NodeId| matches!(graph[id].op, Op::Var(..));
    match (&graph[condition].op, &graph[condition].operands[..]) {
        (Op::Const(bits), _) => Some(bits.bool()),
        (
            Op::Apply(
                Prim::IsNan
                | Prim::AddOverflows
                | Prim::WideAddOverflows
                | Prim::SubOverflows
                | Prim::MulOverflows,
            ),
            _,
        ) => Some(false),
        (Op::Input { valid: true, .. } | Op::Var(..), _) => Some(true),
        (Op::Apply(Prim::Not), &[operand]) => inner(operand).map(|usually| !usually),
        _ if let View::Check(check) = graph[condition].view() => inner(check.value),
        (Op::Apply(Prim::And), &[a, b]) => inner(a).zip(inner(b)).map(|(a, b)| a && b),
        (Op::Apply(Prim::Or), &[a, b]) => inner(a).zip(inner(b)).map(|(a, b)| a || b),
        (Op::Apply(Prim::Lt | Prim::Le), &[a, b]) if is_state(a) && graph.as_const(b).is_some() => {
            Some(false)
        }
        (Op::Apply(Prim::Lt | Prim::Le), &[a, b]) if is_state(b) && graph.as_const(a).is_some() => {
            Some(true)
        }
        _ => None,
    }
}

/// Whether a mask hardly ever blanks a row, so that it is not worth filtering by.
pub fn nearly_always_holds(graph: &Graph, condition: NodeId) -> bool {
    usual_truth(graph, condition) == Some(true)
}
