//! Tells whether rows that agree in some values must agree in another.

use crate::rebase::is_row_wise;
use flux_logical::{Expr, ExprId, Id, JoinKind, Key, Plan, Rel, RelId, Side};
use foldhash::HashSet;

/// A question takes at most this many steps, since each join can double them.
const MAX_STEPS: usize = 200;

pub struct Dependence<'a> {
    plan: &'a Plan,
    /// The joins whose right keys have been taken to be unique.
    assumed: Vec<RelId>,
    steps: usize,
}

impl Dependence<'_> {
    /// The joins whose right keys must be unique for the `known` values to determine `key`. `None` if they do not, even so.
    pub fn of(plan: &Plan, key: Key, known: &HashSet<ExprId>) -> Option<Vec<RelId>> {
        let mut dependence = Dependence {
            plan,
            assumed: Vec::new(),
            steps: 0,
        };
        dependence
            .are_determined(&[key.value, key.valid], known)
            .then_some(dependence.assumed)
    }

    /// If they are not, nothing more has been assumed.
    fn are_determined(&mut self, values: &[ExprId], known: &HashSet<ExprId>) -> bool {
        let plan = self.plan;
        let is_settled = |id: Id| {
            plan.domain(id).is_none()
                || plan.as_expr(id).is_some_and(|value| known.contains(&value))
        };
        // A check depends on its rows only for its fault.
        let is_passed =
            |id: Id| is_settled(id) || is_row_wise(plan, id) || plan.as_rel(id).is_some();
        let nodes = plan.reachable(values.iter().copied(), |id| {
            !is_settled(id) && is_row_wise(plan, id)
        });
        let assumed = self.assumed.len();
        let mut inputs = nodes.into_iter().filter(|&id| !is_passed(id));
        let are_determined = inputs.all(|id| {
            plan.as_expr(id)
                .is_some_and(|value| self.is_determined(value, known))
        });
        if !are_determined {
            self.assumed.truncate(assumed);
        }
        are_determined
    }

    fn is_determined(&mut self, value: ExprId, known: &HashSet<ExprId>) -> bool {
        let plan = self.plan;
        self.steps += 1;
        match plan[value] {
            _ if self.steps > MAX_STEPS => false,
            Expr::Carry { rows, side, value } => {
                (is_always_there(plan, rows, side)
                    && self.are_determined(&[value], &known_in(plan, rows, side, known)))
                    || (side == Side::Right && self.has_one_match(rows, known))
            }
            Expr::Matched { join, .. } => self.has_one_match(join, known),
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
                (0..).zip(keys).all(|(key, own)| {
                    has(key, false) && (own.valid == ExprId::TRUE || has(key, true))
                })
            }),
        }
    }

    /// With at most one match for each key, the keys of either side determine the whole right row.
    fn has_one_match(&mut self, rows: RelId, known: &HashSet<ExprId>) -> bool {
        let plan = self.plan;
        let Rel::Join(join) = &plan[rows] else {
            return false;
        };
        let has_keys = join.kind != JoinKind::Full
            && [Side::Left, Side::Right].into_iter().any(|side| {
                let keys = Vec::from_iter(
                    join.keys
                        .iter()
                        .flat_map(|key| [key.of(side).value, key.of(side).valid]),
                );
                is_always_there(plan, rows, side)
                    && self.are_determined(&keys, &known_in(plan, rows, side, known))
            });
        self.assumed
            .extend((has_keys && join.fanout.limit > 1).then_some(rows));
        has_keys
    }
}

/// Whether each of the rows was made from a row of that side.
fn is_always_there(plan: &Plan, rows: RelId, side: Side) -> bool {
    match &plan[rows] {
        Rel::Join(join) => {
            join.kind == JoinKind::Inner || (join.kind == JoinKind::Left && side == Side::Left)
        }
        own => !matches!(own, Rel::AsOfJoin(_)),
    }
}

/// The `known` values that `rows` carry from one side, as that side has them.
fn known_in(plan: &Plan, rows: RelId, side: Side, known: &HashSet<ExprId>) -> HashSet<ExprId> {
    let carried = known.iter().filter_map(|&own| match plan[own] {
        Expr::Carry {
            rows: to,
            side: from,
            value,
        } if (to, from) == (rows, side) => Some(value),
        _ => None,
    });
    carried.collect()
}
