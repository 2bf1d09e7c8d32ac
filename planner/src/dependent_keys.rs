//! Stops a grouping from hashing a key that its other keys determine. Any row of the group gives that key.

use crate::rebase::is_row_wise;
use flux_ir::{Scalars, Site, Ty};
use flux_logical::{
    Cap, Expr, ExprId, Id, Key, Node, Over, Plan, Query, Reduction, Rel, RelId, Side, Tuple,
};
use foldhash::{HashMap, HashSet};

/// A grouping with more keys is left alone, since each key is tried against all the others.
const MAX_KEYS: usize = 32;

/// A key is traced through at most this many joins and sorts.
const MAX_DEPTH: usize = 16;

/// Whether it changed the query.
pub fn drop_from_groupings(query: &mut Query) -> bool {
    let nodes = query.nodes();
    let plan = &mut query.plan;
    let mut substitutes = HashMap::default();
    // For each changed grouping, the new numbers of its keys.
    let mut numbers = HashMap::<RelId, (RelId, Vec<Option<u32>>)>::default();
    for id in nodes {
        if let Some(groups) = plan.as_rel(id)
            && let Some((fewer, own)) = with_fewer_keys(plan, groups)
        {
            substitutes.insert(id, fewer.into());
            numbers.insert(groups, (fewer, own));
        } else if let Node::Expr(
            Expr::GroupKey {
                groups,
                key,
                is_validity,
            },
            ty,
        ) = plan[id]
            && let Some((fewer, own)) = numbers.get(&groups)
            && let Rel::GroupBy {
                input, ref keys, ..
            } = plan[groups]
        {
            let written = keys[key as usize];
            let new = match own[key as usize] {
                Some(key) => plan.expr(
                    Expr::GroupKey {
                        groups: *fewer,
                        key,
                        is_validity,
                    },
                    ty,
                ),
                None => {
                    let function = Reduction::AnyValue {
                        value: if is_validity {
                            written.valid
                        } else {
                            written.value
                        },
                    };
                    plan.parts::<1>(Tuple::Reduce {
                        over: Over {
                            rows: input,
                            groups: Some(*fewer),
                        },
                        filter: ExprId::TRUE,
                        function,
                    })[0]
                }
            };
            substitutes.insert(id, new.into());
        }
    }
    if !substitutes.is_empty() {
        query.substitute(&substitutes);
    }
    !substitutes.is_empty()
}

/// The grouping without its dependent keys, and the number that each key has there.
fn with_fewer_keys(plan: &mut Plan, groups: RelId) -> Option<(RelId, Vec<Option<u32>>)> {
    let Rel::GroupBy {
        input,
        ref keys,
        cap,
    } = plan[groups]
    else {
        return None;
    };
    let site = plan.resources.site(cap.site);
    if !(2..=MAX_KEYS).contains(&keys.len()) || !site.is_fatal() || !plan.is_closed(groups) {
        return None;
    }
    let mut kept = Vec::from_iter(0..keys.len());
    for at in (0..keys.len()).rev() {
        // A float key stands for both -0.0 and 0.0, so it determines nothing.
        let others = kept
            .iter()
            .filter(|&&other| other != at && plan.ty(keys[other].value) != Ty::Float);
        let known: HashSet<ExprId> = others
            .flat_map(|&other| [keys[other].value, keys[other].valid])
            .collect();
        if !known.is_empty() && are_determined(plan, &[keys[at].value, keys[at].valid], &known, 0) {
            kept.retain(|&other| other != at);
        }
    }
    if kept.len() == keys.len() {
        return None;
    }
    let numbers = (0..keys.len())
        .map(|at| kept.binary_search(&at).ok().map(|number| number as u32))
        .collect();
    let keys: Vec<Key> = kept.iter().map(|&at| keys[at]).collect();
    let site = Site {
        details: kept.iter().map(|&at| site.details[at].clone()).collect(),
        ..site.clone()
    };
    let cap = Cap {
        site: plan.resources.add_site(site),
        ..cap
    };
    Some((plan.rel(Rel::GroupBy { input, keys, cap }), numbers))
}

/// Whether rows that agree in the `known` values agree in `values` too.
fn are_determined(plan: &Plan, values: &[ExprId], known: &HashSet<ExprId>, depth: usize) -> bool {
    let is_settled = |id: Id| {
        plan.domain(id).is_none() || plan.as_expr(id).is_some_and(|value| known.contains(&value))
    };
    // A check depends on its rows only for its fault.
    let is_passed = |id: Id| is_settled(id) || is_row_wise(plan, id) || plan.as_rel(id).is_some();
    let nodes = plan.reachable(values.iter().copied(), |id| {
        !is_settled(id) && is_row_wise(plan, id)
    });
    let mut inputs = nodes.into_iter().filter(|&id| !is_passed(id));
    inputs.all(|id| {
        depth < MAX_DEPTH
            && plan
                .as_expr(id)
                .is_some_and(|value| is_determined(plan, value, known, depth + 1))
    })
}

fn is_determined(plan: &Plan, value: ExprId, known: &HashSet<ExprId>, depth: usize) -> bool {
    let known_in = |rows: RelId, side: Side| -> HashSet<ExprId> {
        let carried = known.iter().filter_map(|&own| match plan[own] {
            Expr::Carry {
                rows: to,
                side: from,
                value,
            } if (to, from) == (rows, side) => Some(value),
            _ => None,
        });
        carried.collect()
    };
    // With at most one match for each key, the left keys determine the whole right row.
    let has_one_match = |rows: RelId| match &plan[rows] {
        Rel::Join(join) if join.fanout.limit == 1 && join.kind != flux_logical::JoinKind::Full => {
            let keys = Vec::from_iter(
                join.keys
                    .iter()
                    .flat_map(|key| [key.left.value, key.left.valid]),
            );
            are_determined(plan, &keys, &known_in(rows, Side::Left), depth)
        }
        _ => false,
    };
    let is_always_there = |rows: RelId, side: Side| match &plan[rows] {
        Rel::Join(join) => {
            join.kind == flux_logical::JoinKind::Inner
                || (join.kind == flux_logical::JoinKind::Left && side == Side::Left)
        }
        own => !matches!(own, Rel::AsOfJoin(_)),
    };
    match plan[value] {
        Expr::Carry { rows, side, value } => {
            (side == Side::Right && has_one_match(rows))
                || (is_always_there(rows, side)
                    && are_determined(plan, &[value], &known_in(rows, side), depth))
        }
        Expr::Matched { join, .. } => has_one_match(join),
        _ => plan.domain(value).is_some_and(|rows| {
            let Rel::GroupBy { keys, .. } = &plan[rows] else {
                return false;
            };
            let has = |key, is_validity| {
                known.iter().any(|&own| {
                    plan[own]
                        == Expr::GroupKey {
                            groups: rows,
                            key,
                            is_validity,
                        }
                })
            };
            (0..)
                .zip(keys)
                .all(|(key, own)| has(key, false) && (own.valid == ExprId::TRUE || has(key, true)))
        }),
    }
}
