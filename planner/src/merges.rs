//! Makes an as-of join a merge where its keys are known to ascend, so that its right side is neither stored nor sorted.

use crate::options::{Extra, Options};
use flux_ir::{Scalars, Ty};
use flux_logical::{AsOfJoin, Expr, ExprId, Id, JoinKind, Node, Plan, Query, Rel, RelId, Side};

/// A merge holds a match for each left row, so it pays up to this many of those for each right row. Without `by` keys the
/// right side needs no sort anyway, and is cheaper to store.
const LEFT_ROWS_WITH_KEYS: f64 = 4.0;
const LEFT_ROWS_WITHOUT: f64 = 0.5;

/// Whether it changed the query.
pub fn merge_ascending(query: &mut Query, options: Options) -> bool {
    let is_as_of = |plan: &Plan, id: Id| {
        plan.as_rel(id)
            .is_some_and(|rows| matches!(plan[rows], Rel::AsOfJoin(_)))
    };
    if !options.may_hold(query, Extra::Tables)
        || !query.plan.ids().any(|id| is_as_of(&query.plan, id))
    {
        return false;
    }
    let estimates = options.estimates();
    let mut has_changed = false;
    query.rewrite(|plan, id, node| {
        let Node::Rel(rel) = node else { return None };
        let Rel::AsOfJoin(join) = &**rel else {
            return None;
        };
        let most = estimates.rows(plan, join.right)
            * if join.by.is_empty() {
                LEFT_ROWS_WITHOUT
            } else {
                LEFT_ROWS_WITH_KEYS
            };
        let sides = [(join.left, join.on.left), (join.right, join.on.right)];
        let suits = plan.is_closed(id)
            && estimates.rows(plan, join.left) <= most
            && sides.iter().all(|&(rows, key)| {
                plan.ty(key.value) == Ty::Int && ascends(plan, rows, key.value)
            });
        has_changed |= suits;
        suits.then(|| {
            plan.rel(Rel::AsOfJoin(AsOfJoin {
                is_merge: true,
                ..join.clone()
            }))
            .into()
        })
    });
    has_changed
}

/// Whether a value never falls in the rows that have one. For a column of a source, finding that out may take reading it.
pub fn ascends(plan: &Plan, rows: RelId, value: ExprId) -> bool {
    let origin = plan.origin(rows);
    match (&plan[value], &plan[origin]) {
        (
            &Expr::Column {
                scan,
                column,
                leaf: 0,
                ..
            },
            &Rel::Scan { source, .. },
        ) => scan == origin && plan.resources.sources[source as usize].ascends(column as usize),
        (Expr::Position { range }, _) => *range == origin,
        (
            &Expr::Carry {
                rows,
                side: Side::Left,
                value,
            },
            rel,
        ) if rows == origin => match rel {
            Rel::Sort { keys, .. } if let [first, ..] = keys[..] => {
                first.key.value == value && !first.is_descending
            }
            Rel::Join(join) if join.kind == JoinKind::Full => false,
            Rel::Sort { .. } | Rel::Compact { .. } | Rel::Join(_) | Rel::Repeat { .. } => {
                ascends(plan, plan.input(origin, Side::Left), value)
            }
            _ => false,
        },
        _ => false,
    }
}
