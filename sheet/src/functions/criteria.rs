//! Functions of the cells that meet some criteria, such as `">5"` or `"a*"`.

use super::call::Call;
use super::function::{Function, routine};
use super::operand::{Outcome, require};
use super::tally::Tally;
use super::view::{Offset, View};
use super::wildcard::Pattern;
use crate::entry;
use crate::value::{ErrorValue, Value, compare_text};
use foldhash::HashSet;
use std::cmp::Ordering::{self, Equal, Greater, Less};

pub const ALL: &[Function] = &[
    routine("COUNTIF", "rv", count),
    routine("COUNTIFS", "*rv", count),
    routine("SUMIF", "rv|r", |call| {
        tally(call, if call.has(2) { 2 } else { 0 }, 0)?.sum()
    }),
    routine("AVERAGEIF", "rv|r", |call| {
        tally(call, if call.has(2) { 2 } else { 0 }, 0)?.mean()
    }),
    routine("SUMIFS", "r*rv", |call| tally(call, 0, 1)?.sum()),
    routine("AVERAGEIFS", "r*rv", |call| tally(call, 0, 1)?.mean()),
    routine("MINIFS", "r*rv", |call| tally(call, 0, 1)?.least()),
    routine("MAXIFS", "r*rv", |call| tally(call, 0, 1)?.most()),
];

const SIGNS: [(&str, &[Ordering]); 4] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

enum Criterion {
    /// A number is also met by the text that spells it.
    OneOf(Vec<Value>),
    Like(Pattern),
    Not(Box<Criterion>),
    Ordered(&'static [Ordering], Value),
}

impl Criterion {
    fn new(given: &Value) -> Criterion {
        let text = match given {
            Value::Text(text) if text.is_empty() => {
                return Criterion::OneOf(vec![Value::Blank, given.clone()]);
            }
            Value::Text(text) => text,
            Value::Blank => return Criterion::equal(Value::Number(0.0)),
            other => return Criterion::equal(other.clone()),
        };
        let operand = |text: &str| {
            if text.starts_with('\'') {
                text.into()
            } else {
                entry::constant(text).0
            }
        };
        if let Some(rest) = text.strip_prefix("<>") {
            // Text that spells the number is still not that number.
            let unwanted = operand(rest);
            return Criterion::Not(Box::new(if let Value::Number(_) = unwanted {
                Criterion::OneOf(vec![unwanted])
            } else {
                Criterion::equal(unwanted)
            }));
        }
        match SIGNS
            .iter()
            .find_map(|(sign, orders)| Some((*orders, text.strip_prefix(sign)?)))
        {
            Some((orders, rest)) => Criterion::Ordered(orders, operand(rest)),
            None => Criterion::equal(operand(text.strip_prefix('=').unwrap_or(text))),
        }
    }

    fn equal(wanted: Value) -> Criterion {
        match &wanted {
            Value::Text(text) if Pattern::is_needed(text) => Criterion::Like(Pattern::new(text)),
            Value::Number(_) => Criterion::OneOf(vec![wanted.to_string()[..].into(), wanted]),
            _ => Criterion::OneOf(vec![wanted]),
        }
    }

    /// Such a bound would compare as text, and so quietly meet no date.
    fn has_unread_date(&self) -> bool {
        let Criterion::Ordered(_, Value::Text(bound)) = self else {
            return false;
        };
        bound
            .split(['/', '.', '-'])
            .filter(|part| part.parse::<u16>().is_ok())
            .count()
            == 3
    }

    #[inline]
    fn is_met(&self, value: &Value) -> bool {
        match (self, value) {
            (Criterion::OneOf(wanted), Value::Text(text)) => {
                wanted.iter().any(|wanted| matches!(wanted, Value::Text(wanted) if compare_text(wanted, text).is_eq()))
            }
            (Criterion::OneOf(wanted), _) => wanted.contains(value),
            (Criterion::Like(pattern), _) => matches!(value, Value::Text(text) if pattern.matches(text)),
            (Criterion::Not(unwanted), _) => !unwanted.is_met(value),
            (Criterion::Ordered(orders, bound), _) => value.order(bound).is_some_and(|order| orders.contains(&order)),
        }
    }
}

struct Tests(Vec<(View, Criterion)>);

impl Tests {
    /// The pairs of a range and a criterion start at the argument `first`.
    fn new(call: &Call<'_>, first: usize) -> Result<Tests, ErrorValue> {
        let test = |at: usize| {
            Ok((
                call.view(at)?,
                Criterion::new(call.operands[at + 1].value()),
            ))
        };
        let tests = (first..call.operands.len() - 1)
            .step_by(2)
            .map(test)
            .collect::<Result<Vec<_>, _>>()?;
        require(
            !tests
                .iter()
                .any(|(_, criterion)| criterion.has_unread_date()),
            ErrorValue::Value,
        )?;
        require(
            tests
                .iter()
                .all(|(view, _)| view.size() == tests[0].0.size()),
            ErrorValue::Value,
        )
        .map(|()| Tests(tests))
    }

    fn are_met(&self, call: &Call<'_>, (row, column): Offset) -> bool {
        self.0
            .iter()
            .all(|(view, criterion)| criterion.is_met(view.at(call.grid, row, column)))
    }

    /// Where all are met, down each column. `None` if blank cells meet them all, since those are too many to visit.
    fn places(&self, call: &mut Call<'_>) -> Option<Vec<Offset>> {
        let strict = self
            .0
            .iter()
            .filter(|(_, criterion)| !criterion.is_met(&Value::Blank));
        let (view, criterion) =
            strict.min_by_key(|(_, criterion)| !matches!(criterion, Criterion::OneOf(_)))?;
        let mut places = Vec::new();
        let is_indexed = match criterion {
            Criterion::OneOf(wanted) => wanted.iter().all(|wanted| {
                call.memo
                    .places(call.grid, view, wanted)
                    .map(|found| places.extend(found))
                    .is_some()
            }),
            _ => false,
        };
        if is_indexed {
            places.sort_by_key(|(row, column): &Offset| (*column, *row));
        } else {
            view.fold(call.grid, (), |(), place, value| {
                places.extend(criterion.is_met(value).then_some(place))
            });
        }
        places.retain(|place| self.0.len() == 1 || self.are_met(call, *place));
        Some(places)
    }
}

fn count(call: &mut Call<'_>) -> Outcome {
    let tests = Tests::new(call, 0)?;
    let met = tests.places(call).map_or_else(
        || {
            let mut failing = HashSet::default();
            for (view, criterion) in &tests.0 {
                view.fold(call.grid, (), |(), place, value| {
                    failing.extend((!criterion.is_met(value)).then_some(place))
                });
            }
            tests.0[0].0.area.size() - failing.len() as u64
        },
        |places| places.len() as u64,
    );
    Ok((met as f64).into())
}

fn tally(call: &mut Call<'_>, values: usize, first_test: usize) -> Result<Tally, ErrorValue> {
    let values = call.view(values)?;
    let tests = Tests::new(call, first_test)?;
    require(values.size() == tests.0[0].0.size(), ErrorValue::Value)?;
    Ok(match tests.places(call) {
        Some(places) => places
            .into_iter()
            .fold(Tally::default(), |tally, (row, column)| {
                tally.with(values.at(call.grid, row, column))
            }),
        None => values.fold(call.grid, Tally::default(), |tally, place, value| {
            if tests.are_met(call, place) {
                tally.with(value)
            } else {
                tally
            }
        }),
    })
}
