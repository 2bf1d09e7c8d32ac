//! Moves a filter before the semi-joins that it follows, so that they look fewer rows up, and can pass fewer keys to their right sides.

use crate::readers::with_input;
use crate::rebase::is_row_wise;
use flux_logical::{Expr, ExprId, Id, Node, Plan, Query, Rel, RelId, Side};

/// Whether it changed the query.
pub fn put_last(query: &mut Query) -> bool {
    let plan = &query.plan;
    let is_semi_join = |plan: &Plan, rows: RelId| matches!(plan[rows], Rel::SemiJoin { .. });
    // A semi-join has a number in a saved state, which must stay its own.
    if !query.stateful.is_empty()
        || !plan
            .ids()
            .filter_map(|id| plan.as_rel(id))
            .any(|rows| is_semi_join(plan, rows))
    {
        return false;
    }
    query.rewrite(|plan, _, node| {
        let Node::Rel(rel) = node else { return None };
        let Rel::Filter {
            mut input,
            predicate,
        } = **rel
        else {
            return None;
        };
        let mut passed = Vec::new();
        while is_semi_join(plan, input) && reads_only_columns(plan, predicate) {
            passed.push(input);
            input = plan.input(input, Side::Left);
        }
        let filtered = plan.filter(input, predicate);
        passed
            .into_iter()
            .try_rfold(filtered, |rows, semi_join| {
                let moved = with_input(plan, semi_join.into(), Side::Left, rows);
                plan.as_rel(moved)
            })
            .map(Id::from)
    });
    true
}

/// Whether it needs no operator over its own rows, which could be one that it is moved before.
fn reads_only_columns(plan: &Plan, predicate: ExprId) -> bool {
    let has_rows = |id: Id| plan.domain(id).is_some();
    let nodes = plan.reachable([predicate], |id| has_rows(id) && is_row_wise(plan, id));
    plan.is_closed(predicate)
        && nodes
            .into_iter()
            .all(|id| !has_rows(id) || is_row_wise(plan, id) || is_column(plan, id))
}

/// Whether the value comes with its rows, from the relation that made them.
pub fn is_column(plan: &Plan, id: Id) -> bool {
    plan.as_expr(id).is_some_and(|value| match plan[value] {
        Expr::Carry { rows, .. } | Expr::Matched { join: rows, .. } => plan.origin(rows) == rows,
        Expr::Part { tuple, .. } => plan[tuple]
            .over()
            .is_some_and(|over| over.groups == plan.domain(id)),
        ref own => matches!(
            own,
            Expr::Column { .. }
                | Expr::Position { .. }
                | Expr::Either { .. }
                | Expr::CopyNumber { .. }
                | Expr::GroupKey { .. }
        ),
    })
}
