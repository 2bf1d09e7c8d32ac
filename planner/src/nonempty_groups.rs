//! Drops the test that a group has a value to reduce, where every row counts. No group is empty.
//!
//! Without the test, a sum of such a column needs no count beside it in each group's slot.

use flux_ir::{Prim, Scalars};
use flux_logical::{Expr, ExprId, Id, Over, Plan, Query, Reduction, Side, Tuple};
use foldhash::HashSet;

/// Whether it changed the query.
pub fn drop_tests(query: &mut Query) -> bool {
    // A value that turns out never to be `na` needs less state, and what a stream saves must not depend on the planner.
    if !query.stateful.is_empty() {
        return false;
    }
    let nodes = query.nodes().into_iter();
    let tests: HashSet<Id> = nodes
        .filter(|&id| asks_if_a_group_has_rows(&query.plan, id))
        .collect();
    if tests.is_empty() {
        return false;
    }
    query.rewrite(|_, id, _| tests.contains(&id).then_some(ExprId::TRUE.into()));
    true
}

fn asks_if_a_group_has_rows(plan: &Plan, id: Id) -> bool {
    if let Some(&[ExprId::ZERO, count]) = plan
        .as_expr(id)
        .and_then(|test| plan.operands_of(test, &Prim::Lt))
        && let Expr::Part { tuple, .. } = plan[count]
        && let Tuple::Reduce {
            over: Over {
                rows,
                groups: Some(groups),
            },
            filter: ExprId::TRUE,
            function: Reduction::Count,
        } = plan[tuple]
    {
        return rows == plan.input(groups, Side::Left);
    }
    false
}
