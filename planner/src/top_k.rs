//! Makes a sort keep only its first rows, when nothing looks past them.

use flux_ir::Scalars;
use flux_logical::{Expr, Id, Node, Over, Plan, Query, Rel, RelId, Side, Tuple};
use foldhash::HashMap;

/// Whether it changed the query.
pub fn limit_sorts(query: &mut Query) -> bool {
    let plan = &query.plan;
    let nodes = query.nodes();
    // For each relation, how far into its domain its rows can lie.
    let mut prefixes = HashMap::<RelId, u64>::default();
    let mut read = Vec::from_iter(query.outputs.iter().map(|output| output.rows));
    for &id in &nodes {
        prefixes.extend(
            plan.as_rel(id)
                .map(|rows| (rows, prefix(plan, rows, &prefixes))),
        );
        read.extend(read_to_the_end(plan, id));
    }
    let mut limits = HashMap::<Id, u64>::default();
    for rows in read {
        if let Rel::Sort { .. } = plan[plan.origin(rows)] {
            let limit = limits.entry(plan.origin(rows).into()).or_default();
            *limit = prefixes[&rows].max(*limit);
        }
    }
    limits.retain(|_, limit| *limit < u64::MAX);
    if limits.is_empty() {
        return false;
    }
    query.rewrite(|plan, id, node| {
        let (Node::Rel(rel), Some(&rows)) = (node, limits.get(&id)) else {
            return None;
        };
        let Rel::Sort {
            input,
            keys,
            is_restoring,
            ..
        } = (**rel).clone()
        else {
            return None;
        };
        Some(
            plan.rel(Rel::Sort {
                input,
                keys,
                limit: Some(rows),
                is_restoring,
            })
            .into(),
        )
    });
    true
}

fn prefix(plan: &Plan, rows: RelId, prefixes: &HashMap<RelId, u64>) -> u64 {
    let Some(input) = plan.kept_input(rows) else {
        return u64::MAX;
    };
    let own = match plan[rows] {
        // After a filter, the first rows that pass can lie anywhere.
        Rel::Head {
            over: Over { groups: None, .. },
            rows,
        } if plan.is_subset(plan.origin(input), input) => rows,
        Rel::Filter { predicate, .. } => {
            let among = |conjunct| {
                if let Expr::Live { rows } = plan[conjunct] {
                    Some(prefixes[&rows])
                } else {
                    None
                }
            };
            plan.conjuncts(predicate)
                .into_iter()
                .filter_map(among)
                .min()
                .unwrap_or(u64::MAX)
        }
        _ => u64::MAX,
    };
    own.min(prefixes[&input])
}

/// The relations whose every row the node needs. One that only looks back needs no more than its own readers do.
fn read_to_the_end(plan: &Plan, id: Id) -> Vec<RelId> {
    if let Some(tuple) = plan.as_tuple(id) {
        let looks_back =
            matches!(&plan[tuple], Tuple::Window { function, .. } if !function.looks_ahead());
        return Vec::from_iter(
            plan[tuple]
                .over()
                .filter(|_| !looks_back)
                .map(|over| over.rows),
        );
    }
    let Some(rows) = plan.as_rel(id) else {
        return Vec::new();
    };
    let sides: &[Side] = match plan[rows] {
        Rel::Scan { .. }
        | Rel::Range { .. }
        | Rel::Filter { .. }
        | Rel::Compact { .. }
        | Rel::Head { .. }
        | Rel::Distinct { .. } => &[],
        Rel::SemiJoin { .. } | Rel::AsOfJoin(_) => &[Side::Right],
        Rel::Tail { .. }
        | Rel::Assert { .. }
        | Rel::GroupBy { .. }
        | Rel::Sort { .. }
        | Rel::Repeat { .. } => &[Side::Left],
        Rel::Join(_) | Rel::CrossJoin { .. } | Rel::Concat { .. } => &[Side::Left, Side::Right],
    };
    sides.iter().map(|&side| plan.input(rows, side)).collect()
}
