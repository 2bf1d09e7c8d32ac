//! Rebuilds an expression that takes each row alone, over other inputs.

use flux_ir::Prim;
use flux_logical::{Expr, ExprId, Id, Node, Plan, RelId, Side, Tuple};
use foldhash::HashMap;

/// Whether the node's value in a row follows from its inputs in that row.
pub fn is_row_wise(plan: &Plan, id: Id) -> bool {
    match &plan[id] {
        // A measured value belongs to its own source's rows.
        Node::Expr(Expr::Apply { prim, .. }, _) => !matches!(prim, Prim::Measured { .. }),
        Node::Expr(Expr::Part { tuple, .. }, _) => is_row_wise(plan, (*tuple).into()),
        Node::Expr(expr, _) => matches!(
            expr,
            Expr::Pick { .. } | Expr::Check { .. } | Expr::SinceVersion2 { .. }
        ),
        Node::Tuple(tuple) => matches!(
            **tuple,
            Tuple::Dense { .. } | Tuple::Loop { .. } | Tuple::Let { .. }
        ),
        Node::Rel(_) => false,
    }
}

/// What stands for a node in the other rows, if the caller knows.
pub trait Given: Fn(&Plan, Id) -> Option<Id> {}

impl<F: Fn(&Plan, Id) -> Option<Id>> Given for F {}

/// The new form of each node under `roots` that needs only single values and what is `given`.
pub fn rebase_all(plan: &mut Plan, roots: &[ExprId], given: &impl Given) -> HashMap<Id, Id> {
    let enters = |plan: &Plan, id: Id| plan.domain(id).is_some() && is_row_wise(plan, id);
    let mut new = HashMap::<Id, Id>::default();
    for id in plan.reachable(roots.iter().copied(), |id| {
        enters(plan, id) && given(plan, id).is_none()
    }) {
        if let Some(other) = plan.domain(id).map_or(Some(id), |_| given(plan, id)) {
            new.insert(id, other);
        } else if enters(plan, id) && plan.inputs(id).iter().all(|input| new.contains_key(input)) {
            let rebuilt = plan.with_inputs(id, |input| new[&input]);
            new.insert(id, rebuilt);
        }
    }
    new
}

pub fn rebase<const N: usize>(
    plan: &mut Plan,
    roots: [ExprId; N],
    given: &impl Given,
) -> Option<[ExprId; N]> {
    let new = rebase_all(plan, &roots, given);
    let rebased: Option<Vec<ExprId>> = roots
        .iter()
        .map(|&root| plan.as_expr(*new.get(&root.into())?))
        .collect();
    rebased?.try_into().ok()
}

/// Takes what `rows` carry from one of their inputs back to that input.
pub fn back_to(rows: RelId, side: Side) -> impl Given {
    move |plan: &Plan, id: Id| match plan[plan.as_expr(id)?] {
        Expr::Carry {
            rows: own,
            side: from,
            value,
        } if (own, from) == (rows, side) => Some(value.into()),
        Expr::Either {
            concat,
            first,
            second,
        } if concat == rows => Some([first, second][side as usize].into()),
        _ => None,
    }
}
