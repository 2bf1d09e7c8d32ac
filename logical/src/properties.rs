//! What is known of a relation's rows, and of an expression's values, before the run.
//!
//! Invariant: all but the estimate hold for any data. An estimate may choose among plans, but no
//! result and no memory bound rests on it.

use crate::estimates::Estimates;
use crate::expr::{Expr, Key, Side};
use crate::ids::{ExprId, Id, RelId};
use crate::plan::Plan;
use crate::query::Query;
use crate::rel::{Join, JoinKind, Over, Rel, SortKey};
use flux_ir::{Interval, Scalars, Ty};
use flux_kinds::Capacity;
use foldhash::HashMap;

#[derive(Clone, Debug)]
pub struct Properties {
    pub capacity: Capacity,
    pub estimated_rows: f64,
    /// The rows are sorted by these, the first before the second.
    pub order: Vec<SortKey>,
    /// No two rows are equal in all the keys of any one of these.
    pub unique_keys: Vec<Vec<Key>>,
}

impl Query {
    /// Those of each relation that the query needs.
    pub fn properties(&self) -> HashMap<RelId, Properties> {
        let mut known = HashMap::default();
        let estimates = Estimates::default();
        for rows in self
            .nodes()
            .into_iter()
            .filter_map(|id| self.plan.as_rel(id))
        {
            let properties = self
                .plan
                .properties(rows, &known, estimates.rows(&self.plan, rows));
            known.insert(rows, properties);
        }
        known
    }
}

impl Plan {
    fn properties(
        &self,
        rows: RelId,
        known: &HashMap<RelId, Properties>,
        estimated_rows: f64,
    ) -> Properties {
        let capacity = self.capacity(rows);
        let input = |side| &known[&self.input(rows, side)];

        let carried = |keys: &[SortKey]| -> Vec<SortKey> {
            let carry = |own: &SortKey| {
                Some(SortKey {
                    key: self.carried(rows, own.key)?,
                    ..*own
                })
            };
            keys.iter().map_while(carry).collect()
        };
        let carried_unique = || -> Vec<Vec<Key>> {
            let carry = |keys: &Vec<Key>| keys.iter().map(|&key| self.carried(rows, key)).collect();
            input(Side::Left)
                .unique_keys
                .iter()
                .filter_map(carry)
                .collect()
        };
        let (order, unique_keys) = match &self[rows] {
            Rel::Scan { .. }
            | Rel::Concat { .. }
            | Rel::Join(Join {
                kind: JoinKind::Full,
                ..
            }) => Default::default(),
            Rel::Range { .. } => {
                let position = self.find(Expr::Position { range: rows }, Ty::Int);
                let key = position.map(|value| Key {
                    value,
                    valid: ExprId::TRUE,
                });
                let order = key.map(|key| SortKey {
                    key,
                    is_descending: false,
                });
                (
                    Vec::from_iter(order),
                    Vec::from_iter(key.map(|key| vec![key])),
                )
            }
            Rel::GroupBy { keys, .. } => (Vec::new(), Vec::from_iter(self.group_keys(rows, keys))),
            Rel::Distinct { groups } => {
                let Rel::GroupBy { keys, .. } = &self[*groups] else {
                    unreachable!("they are groups")
                };
                let Properties {
                    order, unique_keys, ..
                } = input(Side::Left);
                (
                    order.clone(),
                    [&unique_keys[..], std::slice::from_ref(keys)].concat(),
                )
            }
            Rel::Sort { keys, .. } if keys.is_empty() => {
                (carried(&input(Side::Left).order), carried_unique())
            }
            Rel::Sort { keys, .. } => (carried(keys), carried_unique()),
            Rel::Join(Join { fanout, .. }) if fanout.limit == 1 => {
                (carried(&input(Side::Left).order), carried_unique())
            }
            Rel::Tail {
                over: Over { groups: None, .. },
                ..
            } => (carried(&input(Side::Left).order), carried_unique()),
            Rel::Join(_) | Rel::CrossJoin { .. } | Rel::Repeat { .. } => {
                (carried(&input(Side::Left).order), Vec::new())
            }
            Rel::Filter { .. }
            | Rel::Compact { .. }
            | Rel::Head { .. }
            | Rel::Tail { .. }
            | Rel::SemiJoin { .. }
            | Rel::AsOfJoin(_)
            | Rel::Assert { .. } => (
                input(Side::Left).order.clone(),
                input(Side::Left).unique_keys.clone(),
            ),
        };
        Properties {
            capacity,
            estimated_rows,
            order,
            unique_keys,
        }
    }

    /// An input's key as the new `rows` have it, if anything asked for it there.
    fn carried(&self, rows: RelId, key: Key) -> Option<Key> {
        let carried = |value: ExprId| match self.is_single(value) {
            true => Some(value),
            false => self.find(
                Expr::Carry {
                    rows,
                    side: Side::Left,
                    value,
                },
                self.ty(value),
            ),
        };
        Some(Key {
            value: carried(key.value)?,
            valid: carried(key.valid)?,
        })
    }

    fn group_keys(&self, groups: RelId, keys: &[Key]) -> Option<Vec<Key>> {
        let of_group = |(key, own): (u32, &Key)| {
            let lane = |is_validity, like| {
                self.find(
                    Expr::GroupKey {
                        groups,
                        key,
                        is_validity,
                    },
                    self.ty(like),
                )
            };
            let valid = if own.valid == ExprId::TRUE {
                own.valid
            } else {
                lane(true, own.valid)?
            };
            Some(Key {
                value: lane(false, own.value)?,
                valid,
            })
        };
        (0..).zip(keys).map(of_group).collect()
    }
}

/// Bounds on whole numbers, from their sources' types. They hold in every row, and under `na` too.
pub struct Bounds(HashMap<Id, Interval>);

impl Bounds {
    /// Works out those of `values`.
    pub fn new(plan: &Plan, values: impl IntoIterator<Item = ExprId>) -> Bounds {
        let is_whole = |id: Id| {
            plan.as_expr(id)
                .is_some_and(|id| matches!(plan.ty(id), Ty::Int | Ty::Wide))
        };
        let mut bounds = Bounds(HashMap::default());
        for id in plan.reachable(values, is_whole) {
            if let Some(value) = plan.as_expr(id).filter(|_| is_whole(id)) {
                bounds.0.insert(id, bounds.infer(plan, value));
            }
        }
        bounds
    }

    pub fn of(&self, plan: &Plan, value: ExprId) -> Interval {
        let known = self.0.get(&value.into()).cloned();
        known.unwrap_or_else(|| Interval::anything(plan.ty(value)))
    }

    fn infer(&self, plan: &Plan, id: ExprId) -> Interval {
        let ty = plan.ty(id);
        match plan[id] {
            Expr::Const(_) => Interval::of_const(plan, id),
            Expr::Apply {
                ref prim,
                ref operands,
            } => {
                let operands =
                    Vec::from_iter(operands.iter().map(|&operand| self.of(plan, operand)));
                Interval::apply(prim, &Vec::from_iter(&operands), ty)
            }
            Expr::Check { value, .. } => self.of(plan, value),
            // A row with nothing to take the value from has zero.
            Expr::Carry { value, .. } | Expr::Spread { value, .. } => match self.of(plan, value) {
                Interval::Whole(low, high) => Interval::Whole(low.min(0), high.max(0)),
                other => other,
            },
            Expr::Position { range } => {
                Interval::Whole(0, plan.capacity(range).rows().min(i64::MAX as u64).into())
            }
            Expr::Column { scan, column, .. } if let Rel::Scan { source, .. } = plan[scan] => {
                let field = &plan.resources.sources[source as usize].fields()[column as usize];
                let largest = field.narrow_digits.map(|digits| 10i128.pow(digits.into()));
                largest.map_or(Interval::anything(ty), |largest| {
                    Interval::Whole(-largest, largest)
                })
            }
            _ => Interval::anything(ty),
        }
    }
}
