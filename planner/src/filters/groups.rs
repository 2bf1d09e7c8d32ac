//! Moves conditions on a grouping's keys before it. They drop whole groups, and leave the others as they were.

use super::Pushdown;
use crate::conditions::{Condition, common, keep_among};
use crate::readers::Reader;
use crate::rebase::Given;
use flux_ir::{Scalars, Ty};
use flux_logical::{Expr, Id, Key, Plan, Rel, RelId, Tuple};

/// A grouping's keys, with `None` for a float: a group may have both -0.0 and 0.0, which a condition can tell apart.
fn exact_keys(plan: &Plan, groups: RelId) -> Vec<Option<Key>> {
    let Rel::GroupBy { keys, .. } = &plan[groups] else {
        unreachable!("they are groups")
    };
    keys.iter()
        .map(|&key| (plan.ty(key.value) != Ty::Float).then_some(key))
        .collect()
}

impl Pushdown<'_> {
    /// Notes what the readers of the groups ask of their keys, for when the grouping's input is taken.
    pub(super) fn note_keys(&mut self, groups: RelId, shared: &[Condition]) {
        let keys = exact_keys(self.plan, groups);
        let of_input = |plan: &Plan, id: Id| match plan[plan.as_expr(id)?] {
            Expr::GroupKey {
                key, is_validity, ..
            } => {
                keys[key as usize].map(|key| if is_validity { key.valid } else { key.value }.into())
            }
            _ => None,
        };
        let on_keys = self.needing_only(shared, &of_input);
        self.on_keys.insert(groups, on_keys);
    }

    fn needing_only(&mut self, conditions: &[Condition], given: &impl Given) -> Vec<Condition> {
        let rebased = |own: &Condition| {
            own.rebased(self.plan, given)
                .map_or_else(|| own.weakened(self.plan, given), |exact| vec![exact])
        };
        conditions.iter().flat_map(rebased).collect()
    }

    /// Narrows the grouping `at` that place among the `readers` of its input, and all that work within its groups.
    pub(super) fn through_groups(&mut self, at: usize, readers: &mut [Reader]) {
        let plan = &*self.plan;
        let (Some(groups), Some(Rel::GroupBy { cap, .. })) =
            (readers[at].groups(plan), readers[at].rel(plan))
        else {
            unreachable!("it is a grouping")
        };
        let on_keys = self.on_keys.remove(&groups);
        // With `overflow: Drop`, fewer groups would let others in.
        if !plan.resources.site(cap.site).is_fatal() || on_keys.as_ref().is_some_and(Vec::is_empty)
        {
            return;
        }
        let is_within = |reader: &Reader| reader.groups(plan) == Some(groups);
        let within = Vec::from_iter((at..readers.len()).filter(|&at| is_within(&readers[at])));
        if within.iter().any(|&at| !plan.is_closed(readers[at].rows)) {
            return;
        }
        let only_reduces = |&at: &usize| {
            matches!(
                readers[at].tuple(plan),
                Some(Tuple::Reduce { .. } | Tuple::Fold { .. })
            )
        };
        let reaches_rows =
            self.spreading.contains(&groups) || !within[1..].iter().all(only_reduces);
        let others = self
            .may_follow(at, readers)
            .filter(|reader| reaches_rows && !is_within(reader));
        let keys = exact_keys(plan, groups);
        let itself = |_: &Plan, id: Id| {
            keys.iter()
                .flatten()
                .any(|key| id == key.value.into() || id == key.valid.into())
                .then_some(id)
        };
        let on_rows = common(plan, others.map(|reader| reader.rows))
            .map(|shared| self.needing_only(&shared, &itself));
        let movable = match (on_keys, on_rows) {
            (Some(mut on_keys), Some(on_rows)) => {
                keep_among(&mut on_keys, &on_rows);
                on_keys
            }
            (on_keys, on_rows) => on_keys.or(on_rows).unwrap_or_default(),
        };
        for at in within {
            readers[at].rows = self.narrow(readers[at], &movable);
        }
        if reaches_rows {
            self.narrow_checks(readers[at], &movable);
        }
    }
}
