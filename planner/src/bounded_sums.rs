//! Drops the carry and the overflow check of a decimal sum that cannot overflow, even if every row
//! holds its largest value.

use flux_ir::{Interval, Prim};
use flux_logical::{Bounds, Expr, ExprId, Id, Node, Plan, Query, Reduction, Tuple};
use foldhash::HashSet;

/// Whether it changed the query.
pub fn drop_carries(query: &mut Query) -> bool {
    let plan = &query.plan;
    let as_sum = |id: Id| match plan[plan.as_tuple(id)?] {
        Tuple::Reduce {
            over,
            function: Reduction::WideSum { value },
            ..
        } => Some((id, value, plan.capacity(over.rows).rows())),
        _ => None,
    };
    let sums = Vec::from_iter(query.nodes().into_iter().filter_map(as_sum));
    let bounds = Bounds::new(plan, sums.iter().map(|&(_, value, _)| value));
    let fitting = sums
        .into_iter()
        .filter(|&(_, value, rows)| always_fits(&bounds.of(plan, value), rows));
    let bounded: HashSet<Id> = fitting.map(|(id, ..)| id).collect();
    if bounded.is_empty() {
        return false;
    }
    let lane_of = |plan: &Plan, id: ExprId| match plan[id] {
        Expr::Part { tuple, lane } if bounded.contains(&tuple.into()) => Some(lane),
        _ => None,
    };
    query.rewrite(|plan, id, node| {
        if let Node::Tuple(tuple) = node
            && let Tuple::Reduce {
                over,
                filter,
                function: Reduction::WideSum { value },
            } = **tuple
            && bounded.contains(&id)
        {
            return Some(
                plan.tuple(Tuple::Reduce {
                    over,
                    filter,
                    function: Reduction::Sum { value },
                })
                .into(),
            );
        }
        let old = plan.as_expr(id)?;
        match &plan[old] {
            Expr::Part { .. } if lane_of(plan, old) == Some(1) => Some(ExprId::ZERO.into()),
            Expr::Apply {
                prim: Prim::DecimalOverflows,
                operands,
            } if lane_of(plan, operands[0]) == Some(0) => Some(ExprId::FALSE.into()),
            _ => None,
        }
    });
    true
}

fn always_fits(values: &Interval, rows: u64) -> bool {
    let Interval::Whole(low, high) = values else {
        return false;
    };
    let largest = low.unsigned_abs().max(high.unsigned_abs());
    largest
        .checked_mul(rows.into())
        .is_some_and(|total| total < flux_stdlib::decimal::LIMIT as u128)
}
