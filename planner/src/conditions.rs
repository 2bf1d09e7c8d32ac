//! The parts that filters and semi-joins split into, each of which can move alone.

use crate::rebase::{Given, rebase, rebase_all};
use crate::wordings::Wordings;
use flux_ir::{Prim, Scalars, Ty};
use flux_logical::{Expr, ExprId, Id, JoinKey, Key, Plan, Rel, RelId, Side};
use foldhash::{HashMap, HashSet};

/// Logic that nests deeper implies nothing.
const MAX_DEPTH: usize = 100;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Test {
    Holds(ExprId),
    /// The row has a match in `right`, or if it `is_anti` none.
    Matches {
        right: RelId,
        keys: Vec<JoinKey>,
        is_anti: bool,
    },
}

#[derive(Clone)]
pub struct Condition {
    pub test: Test,
    /// The conjunct or the semi-join that it came from, which has its wording.
    pub source: Id,
    /// It only follows from its source.
    pub is_implied: bool,
}

/// What every one of `rows` has passed, in the order of the verbs. Conditions that read a variable, or no row, are left out.
pub fn conditions(plan: &Plan, rows: RelId) -> Vec<Condition> {
    let mut found = Vec::new();
    let mut seen = HashSet::default();
    let mut pending = vec![rows];
    while let Some(rows) = pending.pop() {
        let Some(input) = plan.kept_input(rows).filter(|_| seen.insert(rows)) else {
            continue;
        };
        pending.push(input);
        match &plan[rows] {
            Rel::Filter { predicate, .. } => {
                for part in plan.conjuncts(*predicate).into_iter().rev() {
                    match plan[part] {
                        Expr::Live { rows } => pending.push(rows),
                        _ if plan.is_closed(part) && !plan.is_single(part) => {
                            found.push(Condition::written(Test::Holds(part), part))
                        }
                        _ => {}
                    }
                }
            }
            Rel::SemiJoin {
                right,
                keys,
                is_anti,
                ..
            } if plan.is_closed(rows) => {
                found.push(Condition::written(
                    Test::Matches {
                        right: *right,
                        keys: keys.clone(),
                        is_anti: *is_anti,
                    },
                    rows,
                ));
            }
            _ => {}
        }
    }
    found.reverse();
    found
}

/// The conditions that all of these have passed. `None` if there are none of them.
pub fn common(plan: &Plan, all: impl IntoIterator<Item = RelId>) -> Option<Vec<Condition>> {
    let mut seen = HashSet::default();
    let mut all = all.into_iter().filter(|&rows| seen.insert(rows));
    let mut shared = conditions(plan, all.next()?);
    while let Some(rows) = all.next().filter(|_| !shared.is_empty()) {
        keep_among(&mut shared, &conditions(plan, rows));
    }
    Some(shared)
}

pub fn keep_among(conditions: &mut Vec<Condition>, others: &[Condition]) {
    let tests: HashSet<&Test> = others.iter().map(|other| &other.test).collect();
    conditions.retain(|own| tests.contains(&own.test));
}

/// Those of `rows` that pass `more` too. Semi-joins go last, since a look-up costs more than most tests.
pub fn narrowed(
    plan: &mut Plan,
    wordings: &mut Wordings,
    rows: RelId,
    more: &[Condition],
) -> RelId {
    if more.is_empty() {
        return rows;
    }
    let mut known: HashSet<Test> = conditions(plan, rows)
        .into_iter()
        .map(|own| own.test)
        .collect();
    let more = Vec::from_iter(more.iter().filter(|own| known.insert(own.test.clone())));
    let mut word = |condition: &Condition, new: Id| match condition.is_implied {
        true => wordings.imply(condition.source, new),
        false => wordings.pass(condition.source, new),
    };
    let mut predicate = ExprId::TRUE;
    for condition in &more {
        if let Test::Holds(part) = condition.test {
            word(condition, part.into());
            predicate = plan.and(predicate, part);
        }
    }
    let mut rows = plan.filter(rows, predicate);
    for condition in more {
        if let Test::Matches {
            right,
            ref keys,
            is_anti,
        } = condition.test
        {
            rows = plan.rel(Rel::SemiJoin {
                left: rows,
                right,
                keys: keys.clone(),
                is_anti,
            });
            word(condition, rows.into());
        }
    }
    rows
}

/// The condition that a row has a match in `right`, which follows from the join `source`.
pub fn key_filter(right: RelId, keys: Vec<JoinKey>, source: impl Into<Id>) -> Condition {
    Condition {
        test: Test::Matches {
            right,
            keys,
            is_anti: false,
        },
        source: source.into(),
        is_implied: true,
    }
}

/// What the conditions on one side's keys say about the keys of the other side, `to`, where the two are equal.
pub fn across_keys(
    plan: &mut Plan,
    conditions: &[Condition],
    keys: &[JoinKey],
    to: Side,
) -> Vec<Condition> {
    let from = [Side::Right, Side::Left][to as usize];
    let given = |plan: &Plan, id: Id| {
        // The floats -0.0 and 0.0 are equal keys, yet a condition can tell them apart.
        let mut keys = keys
            .iter()
            .filter(|key| plan.ty(key.left.value) != Ty::Float);
        keys.find_map(|key| match plan.as_expr(id)? {
            own if own == key.of(from).value => Some(key.of(to).value.into()),
            own if own == key.of(from).valid => Some(ExprId::TRUE.into()),
            _ => None,
        })
    };
    // Look-ups are passed along keys at run time, where that pays.
    let tests = conditions
        .iter()
        .filter(|own| matches!(own.test, Test::Holds(_)));
    let derived = tests.filter_map(|own| own.rebased(plan, &given));
    derived
        .map(|own| Condition {
            is_implied: true,
            ..own
        })
        .collect()
}

impl Condition {
    fn written(test: Test, source: impl Into<Id>) -> Condition {
        Condition {
            test,
            source: source.into(),
            is_implied: false,
        }
    }

    /// The same condition over other inputs, if it needs only what is `given`.
    pub fn rebased(&self, plan: &mut Plan, given: &impl Given) -> Option<Condition> {
        let test = match &self.test {
            Test::Holds(part) => Test::Holds(rebase(plan, [*part], given)?[0]),
            Test::Matches {
                right,
                keys,
                is_anti,
            } => {
                let rebased = |key: &JoinKey| {
                    let [value, valid] = rebase(plan, [key.left.value, key.left.valid], given)?;
                    Some(JoinKey {
                        left: Key { value, valid },
                        ..*key
                    })
                };
                Test::Matches {
                    right: *right,
                    keys: keys.iter().map(rebased).collect::<Option<_>>()?,
                    is_anti: *is_anti,
                }
            }
        };
        Some(Condition { test, ..*self })
    }

    /// Weaker conditions that need only what is `given`. From `a and x or b and y`, that may be `a or b`.
    pub fn weakened(&self, plan: &mut Plan, given: &impl Given) -> Vec<Condition> {
        let Test::Holds(whole) = self.test else {
            return Vec::new();
        };
        let mut weakening = Weakening {
            exact: rebase_all(plan, &[whole], given),
            known: HashMap::default(),
        };
        let weaker = weakening.implied(plan, whole, true, 0);
        let parts = plan
            .conjuncts(weaker)
            .into_iter()
            .filter(|&part| !plan.is_single(part));
        parts
            .map(|part| Condition {
                test: Test::Holds(part),
                source: self.source,
                is_implied: true,
            })
            .collect()
    }
}

struct Weakening {
    exact: HashMap<Id, Id>,
    known: HashMap<(ExprId, bool), ExprId>,
}

impl Weakening {
    /// A condition that holds wherever `signal` is `truth`, or faults.
    fn implied(&mut self, plan: &mut Plan, signal: ExprId, truth: bool, depth: usize) -> ExprId {
        if let Some(exact) = self
            .exact
            .get(&signal.into())
            .and_then(|&id| plan.as_expr(id))
        {
            return if truth { exact } else { plan.not(exact) };
        }
        if let Some(&known) = self.known.get(&(signal, truth)) {
            return known;
        }
        let mut inner = |plan: &mut Plan, part, truth| self.implied(plan, part, truth, depth + 1);
        let implied = match plan[signal].clone() {
            _ if depth == MAX_DEPTH => ExprId::TRUE,
            Expr::Apply {
                prim: Prim::Not,
                operands,
            } => inner(plan, operands[0], !truth),
            Expr::Apply {
                prim: prim @ (Prim::And | Prim::Or),
                operands,
            } => {
                let [a, b] = [0, 1].map(|at| inner(plan, operands[at], truth));
                if (prim == Prim::And) == truth {
                    plan.and(a, b)
                } else {
                    plan.or(a, b)
                }
            }
            // A faulty row must go on to the check, since its value cannot be trusted to drop it.
            Expr::Check { value, failed, .. } => {
                let [value, failed] = [inner(plan, value, truth), inner(plan, failed, true)];
                plan.or(value, failed)
            }
            _ => ExprId::TRUE,
        };
        self.known.insert((signal, truth), implied);
        implied
    }
}
