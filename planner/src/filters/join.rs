//! Moves conditions through a join: to either side, along its keys, or into them.

use super::Pushdown;
use crate::conditions::{Condition, Test, across_keys, conditions};
use crate::rebase::{back_to, is_row_wise, rebase};
use flux_ir::{Prim, Routine, Scalars, Ty};
use flux_logical::{Cap, Expr, ExprId, Id, Join, JoinKey, JoinKind, Key, Plan, Rel, RelId, Side};
use foldhash::HashSet;

const SIDES: [Side; 2] = [Side::Left, Side::Right];

/// The condition in the join's rows that have, or else lack, a row of that side.
fn given_match(
    plan: &mut Plan,
    condition: &Condition,
    join: RelId,
    side: Side,
    is_matched: bool,
) -> Condition {
    let matched = plan
        .find(Expr::Matched { join, side }, Ty::Bool)
        .map(Id::from);
    let truth = if is_matched {
        ExprId::TRUE
    } else {
        ExprId::FALSE
    };
    let given = |plan: &Plan, id: Id| match matched == Some(id) {
        true => Some(truth.into()),
        false => (!is_row_wise(plan, id)).then_some(id),
    };
    condition
        .rebased(plan, &given)
        .expect("every input is given")
}

fn never_holds(test: &Test) -> bool {
    match test {
        Test::Holds(part) => *part == ExprId::FALSE,
        Test::Matches { keys, is_anti, .. } => {
            !is_anti && keys.iter().any(|key| key.left.valid == ExprId::FALSE)
        }
    }
}

/// The two values that a conjunct says are equal.
fn equated(plan: &Plan, part: ExprId) -> Option<[ExprId; 2]> {
    match plan.as_applied(part)? {
        (Prim::Eq, &[order, ExprId::ZERO])
            if let Some((Prim::Call(routine), &[a, b])) = plan.as_applied(order)
                && routine.name() == Routine::COMPARE_TEXT =>
        {
            Some([a, b])
        }
        (Prim::Eq | Prim::FEq, &[a, b]) => Some([a, b]),
        _ => None,
    }
}

/// The condition as a further key of the join, if it equates a value of each side.
fn as_key(plan: &mut Plan, join: RelId, test: &Test) -> Option<JoinKey> {
    let Test::Holds(part) = *test else {
        return None;
    };
    let [a, b] = equated(plan, part)?;
    [[a, b], [b, a]].into_iter().find_map(|values| {
        let [left, right] = SIDES.map(|side| {
            let [value] = rebase(plan, [values[side as usize]], &back_to(join, side))?;
            Some(Key {
                value,
                valid: ExprId::TRUE,
            })
        });
        Some(JoinKey {
            left: left?,
            right: right?,
        })
    })
}

impl Pushdown<'_> {
    /// Gives the tests that it moved whole.
    pub(super) fn through_join(&mut self, id: RelId, written: &[Condition]) -> HashSet<Test> {
        let (written_kind, mut keys, fanout) = match self.plan[id].clone() {
            Rel::Join(join) => (join.kind, join.keys, Some(join.fanout)),
            _ => (JoinKind::Inner, Vec::new(), None),
        };
        let written_keys = keys.len();
        let mut shared = written.to_vec();
        let kind = self.tightened(id, written_kind, &mut shared);
        let mut moved = HashSet::default();
        let mut below = [Vec::new(), Vec::new()];
        for (condition, written) in shared.iter().zip(written) {
            let is_moved = match kind {
                JoinKind::Inner => {
                    SIDES
                        .iter()
                        .any(|&side| self.move_to(id, side, condition, &mut below[side as usize]))
                        || as_key(self.plan, id, &condition.test)
                            .filter(|_| !self.is_stream)
                            .map(|key| keys.push(key))
                            .is_some()
                }
                JoinKind::Left => self.move_to(id, Side::Left, condition, &mut below[0]),
                JoinKind::Full => self.move_to_both(id, &keys, condition, &mut below),
            };
            moved.extend(is_moved.then(|| written.test.clone()));
        }
        let receivers = match kind {
            JoinKind::Inner => &SIDES[..],
            JoinKind::Left => &[Side::Right],
            JoinKind::Full => &[],
        };
        for &to in receivers {
            let from = SIDES[1 - to as usize];
            let known = [
                conditions(self.plan, self.plan.input(id, from)),
                below[from as usize].clone(),
            ]
            .concat();
            below[to as usize].extend(across_keys(self.plan, &known, &keys, to));
        }
        let [left, right] = SIDES.map(|side| self.narrow_input(id, side, &below[side as usize]));
        if kind != written_kind || keys.len() > written_keys {
            let fanout = fanout.unwrap_or_else(|| Cap {
                limit: self.plan.capacity(right).rows().max(1),
                site: self.plan.resources.unreachable_site(Vec::new()),
            });
            let join = self.plan.rel(Rel::Join(Join {
                left,
                right,
                kind,
                keys,
                fanout,
            }));
            self.substitutes.insert(id.into(), join.into());
        }
        moved
    }

    /// An outer join whose rows without a match all fail a condition is an inner one. The conditions are simplified to suit.
    fn tightened(&mut self, join: RelId, mut kind: JoinKind, shared: &mut [Condition]) -> JoinKind {
        for (outer, side, tighter) in [
            (JoinKind::Full, Side::Left, JoinKind::Left),
            (JoinKind::Left, Side::Right, JoinKind::Inner),
        ] {
            let rejects =
                |own: &Condition| never_holds(&given_match(self.plan, own, join, side, false).test);
            if kind == outer && !self.is_stream && shared.iter().any(rejects) {
                kind = tighter;
                shared
                    .iter_mut()
                    .for_each(|own| *own = given_match(self.plan, own, join, side, true));
                let matched = self.plan.expr(Expr::Matched { join, side }, Ty::Bool);
                self.substitutes.insert(matched.into(), ExprId::TRUE.into());
            }
        }
        kind
    }

    /// Adds what the condition asks of one side to `below`, and gives whether that is all of it.
    fn move_to(
        &mut self,
        join: RelId,
        side: Side,
        condition: &Condition,
        below: &mut Vec<Condition>,
    ) -> bool {
        let given = back_to(join, side);
        let exact = condition.rebased(self.plan, &given);
        if exact.is_none() {
            below.extend(condition.weakened(self.plan, &given));
        }
        exact.map(|exact| below.push(exact)).is_some()
    }

    /// A full join's key is the left one or else the right. A condition on it alone drops the same keys from both sides.
    fn move_to_both(
        &mut self,
        join: RelId,
        keys: &[JoinKey],
        condition: &Condition,
        below: &mut [Vec<Condition>; 2],
    ) -> bool {
        let of_side = |side| {
            given_match(self.plan, condition, join, Side::Left, side == Side::Left)
                .rebased(self.plan, &back_to(join, side))
        };
        let [Some(left), Some(right)] = SIDES.map(of_side) else {
            return false;
        };
        let mirrored = across_keys(self.plan, std::slice::from_ref(&left), keys, Side::Right);
        let is_same = mirrored
            .first()
            .is_some_and(|mirrored| mirrored.test == right.test);
        if is_same {
            below[0].push(left);
            below[1].push(right);
        }
        is_same
    }
}
