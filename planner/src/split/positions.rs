//! Restates the operators that only count a source's rows, which any share can do from their positions.

use flux_ir::{Prim, Scalars};
use flux_logical::{
    Expr, ExprId, Id, Node, Over, Plan, Query, Reduction, Rel, RelId, Tuple, Window,
};

/// A row's number among `rows`.
pub fn row_index(plan: &mut Plan, rows: RelId) -> ExprId {
    let [index] = plan.parts(Tuple::Window {
        over: Over::ungrouped(rows),
        function: Window::RowIndex,
    });
    index
}

/// Whether a row's `position` is at least `start`, and below `end`.
pub fn is_between(plan: &mut Plan, position: ExprId, start: u64, end: u64) -> ExprId {
    let [is_early, is_not_late] =
        [start, end].map(|bound| plan.apply_with(Prim::Lt, position, bound));
    plan.and_not(is_not_late, is_early)
}

/// `source` has `count` rows. Afterwards, all that counts them is one `RowIndex` over `source` itself.
pub fn use_positions(query: &mut Query, source: RelId, count: u64) {
    let is_all = |plan: &mut Plan, over: Over| {
        over.groups.is_none()
            && plan.origin(over.rows) == source
            && plan.live(over.rows) == ExprId::TRUE
    };
    let slice = |plan: &mut Plan, rows: RelId, start: u64, end: u64| {
        let position = row_index(plan, source);
        let is_kept = is_between(plan, position, start, end.min(count));
        Id::from(plan.filter(rows, is_kept))
    };
    query.rewrite(|plan, id, node| match node {
        Node::Rel(rel) => match **rel {
            Rel::Head { over, rows } if is_all(plan, over) => Some(slice(plan, over.rows, 0, rows)),
            Rel::Tail { over, rows } if is_all(plan, over) => {
                Some(slice(plan, over.rows, count.saturating_sub(rows), count))
            }
            Rel::Compact {
                input, capacity, ..
            } if plan.origin(input) == source && count <= capacity.rows() => Some(input.into()),
            _ => None,
        },
        Node::Tuple(tuple) => match **tuple {
            Tuple::Window {
                over,
                function: Window::RowIndex,
            } if is_all(plan, over) => Some(
                plan.tuple(Tuple::Window {
                    over: Over::ungrouped(source),
                    function: Window::RowIndex,
                })
                .into(),
            ),
            _ => None,
        },
        Node::Expr(Expr::Part { tuple, .. }, _) => match plan[*tuple].clone() {
            Tuple::Reduce {
                over,
                filter: ExprId::TRUE,
                function: Reduction::Count,
            } if is_all(plan, over) => Some(plan.int(count as i64).into()),
            _ => None,
        },
        // A tail that has become a filter leaves its values where they are.
        Node::Expr(Expr::Carry { rows, value, .. }, _) => {
            let was_tail = plan
                .inputs(id)
                .iter()
                .filter_map(|&input| plan.as_rel(input))
                .any(|old| matches!(plan[old], Rel::Tail { .. }));
            (was_tail && plan.origin(*rows) == source).then_some((*value).into())
        }
        Node::Expr(..) => None,
    });
}
