//! Chooses the keys by which rows are dealt to the shares.

use super::reach::{Reach, Reaches};
use flux_logical::{Expr, ExprId, Id, Key, Plan, Rel, RelId, Side};

/// The key as the earliest rows that have it do. It is the same in every row that was made of one of those.
fn traced(plan: &Plan, mut key: Key) -> Key {
    let before = |lane: ExprId| match plan[lane] {
        Expr::Carry {
            rows,
            side: Side::Left,
            value,
        } if plan.origin(rows) == rows => Some(value),
        _ => plan.is_single(lane).then_some(lane),
    };
    while let Some((value, valid)) = before(key.value).zip(before(key.valid))
        && (Key { value, valid }) != key
    {
        key = Key { value, valid };
    }
    key
}

/// The keys within which an operator works, if it has any.
pub fn keys_of(plan: &Plan, rows: RelId) -> Option<Vec<Key>> {
    match &plan[rows] {
        Rel::GroupBy { keys, .. } => Some(keys.iter().map(|&key| traced(plan, key)).collect()),
        Rel::AsOfJoin(join) => Some(join.by.iter().map(|key| traced(plan, key.left)).collect()),
        _ => None,
    }
}

/// The rows to deal out, and keys of theirs that all the work by key has. `None` if there is such work, and no such key.
pub fn common_keys(reaches: &Reaches<'_>, nodes: &[Id]) -> Option<(RelId, Vec<Key>)> {
    let plan = reaches.plan;
    let by_key = nodes.iter().filter(|&&id| reaches.of(id) == Reach::Key);
    let mut lists = by_key
        .filter_map(|&id| keys_of(plan, plan.as_rel(id).filter(|&rows| !reaches.is_cut(rows))?));
    let Some(mut keys) = lists.next() else {
        return Some((reaches.source, Vec::new()));
    };
    lists.for_each(|own| keys.retain(|key| own.contains(key)));
    keys.retain(|key| reaches.of(key.value).max(reaches.of(key.valid)) == Reach::Row);
    let domain = |key: &Key| plan.domain(key.value).or(plan.domain(key.valid));
    // Later rows have all the keys of earlier ones, but only earlier ones can spare a share some reading.
    let dealt = keys.iter().filter_map(domain).min()?;
    keys.retain(|key| domain(key) == Some(dealt));
    Some((dealt, keys))
}
