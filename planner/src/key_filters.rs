//! Narrows the right side of an outer, semi, anti or as-of join to the keys that the left side has.
//!
//! These joins must store their right side, whatever its size. Inner joins get their key filters from `joins`.

use crate::conditions::{across_keys, conditions, key_filter, narrowed};
use crate::joins::{MAX_PASSING_SHARE, costs};
use crate::options::{Extra, Options};
use crate::readers::{keyed_sides, with_input};
use crate::wordings::Wordings;
use flux_logical::{Estimates, Id, JoinKey, JoinKind, Plan, Query, Rel, RelId, Side, Tuple};
use foldhash::HashMap;

/// A side this many times smaller is worth a key filter even if statistics promise nothing, since a try costs little.
const FAR_SMALLER: f64 = 100.0;

/// With more rows than this for each key, a set of the keys is as cheap to build as a filter is to apply.
const MANY_REPEATS: f64 = 8.0;

/// Whether it changed the query.
pub fn narrow_right_sides(query: &mut Query, options: Options) -> bool {
    let may_filter = options.may_hold(query, Extra::Tables);
    let estimates = options.estimates();
    let mut wordings = Wordings::of(query);
    let mut substitutes = HashMap::default();
    for id in query.nodes() {
        let plan = &mut query.plan;
        let Some(([left, right], keys)) =
            keyed_sides(plan, id).filter(|(_, keys)| !keys.is_empty() && can_narrow(plan, id))
        else {
            continue;
        };
        let keys = keys.to_vec();
        let on_left = conditions(plan, left);
        let mut more = across_keys(plan, &on_left, &keys, Side::Right);
        let left = before_searches(plan, left);
        let mirrored = Vec::from_iter(keys.iter().map(|key| JoinKey {
            left: key.right,
            right: key.left,
        }));
        if may_filter && options.is_worth(saving(plan, &estimates, id, [left, right], &mirrored)) {
            more.push(key_filter(left, mirrored, id));
        }
        let rows = narrowed(plan, &mut wordings, right, &more);
        if rows != right {
            substitutes.insert(id, with_input(plan, id, Side::Right, rows));
        }
    }
    if substitutes.is_empty() {
        return false;
    }
    wordings.save(query);
    query.substitute(&substitutes);
    true
}

/// The rows before any conditional semi-joins at their end. Several of those then share one set of keys, and their
/// right sides can be read in one pass.
fn before_searches(plan: &Plan, mut rows: RelId) -> RelId {
    let is_search = |&id: &Id| {
        plan.as_tuple(id)
            .is_some_and(|tuple| matches!(plan[tuple], Tuple::FirstMatch(_)))
    };
    while let Rel::Filter { input, predicate } = plan[rows]
        && plan
            .reachable([predicate], |id| plan.as_expr(id).is_some())
            .iter()
            .any(is_search)
    {
        rows = input;
    }
    rows
}

fn can_narrow(plan: &Plan, id: Id) -> bool {
    let site = |site| plan.resources.site(site);
    plan.is_closed(id)
        && match plan.as_rel(id).map(|rows| &plan[rows]) {
            Some(Rel::Join(join)) => {
                join.kind == JoinKind::Left
                    || (join.kind == JoinKind::Inner && !site(join.fanout.site).is_fatal())
            }
            Some(Rel::AsOfJoin(join)) => !site(join.right_order).is_silent,
            _ => true,
        }
}

/// The nanoseconds that a key filter saves. In `keys`, the right side is the left one.
fn saving(
    plan: &Plan,
    estimates: &Estimates,
    id: Id,
    [left, right]: [RelId; 2],
    keys: &[JoinKey],
) -> f64 {
    let [ours, theirs] = [left, right].map(|rows| estimates.rows(plan, rows));
    let again = estimates.unfiltered_rows(plan, left) * costs::READ + ours * costs::STORE;
    if ours * FAR_SMALLER <= theirs {
        return theirs * costs::STORE - again;
    }
    let share = estimates.matched_share(plan, right, left, keys);
    let is_a_set = plan
        .as_rel(id)
        .is_some_and(|rows| matches!(plan[rows], Rel::SemiJoin { .. }));
    let is_cheap = is_a_set
        && matches!(plan[plan.origin(right)], Rel::Scan { .. })
        && estimates.shared_values(plan, right, left, keys) * MANY_REPEATS < theirs;
    if share > MAX_PASSING_SHARE || is_cheap {
        return 0.0;
    }
    theirs * ((1.0 - share) * costs::STORE - costs::LOOK_UP) - again
}
