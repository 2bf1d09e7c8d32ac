//! Looks a value up among many constants, in time that grows with the logarithm of their number.

use super::{Builder, Comparison};
use crate::value::{Scalar, Value};
use flux_ir::{Routine, Scalars, Text, Ty};
use flux_kinds::{Kind, Repr};
use flux_logical::ExprId;
use num_traits::ToPrimitive;

/// Fewer are compared one by one, which runs as fast. Integers also prune better that way.
const MANY_INTS: usize = 48;
const MANY_TEXTS: usize = 8;

impl Builder {
    /// Whether `x` is one of `options`. `None` unless they are many, and all constant `int`s or text like `x`.
    pub fn is_among_many(&mut self, x: &Value, options: &[Value]) -> Option<Value> {
        let Value::Scalar(own) = x.cell() else {
            return None;
        };
        let found = match &own.kind {
            Kind::Number(Repr::Int, dim) if dim.is_none() && options.len() >= MANY_INTS => {
                let whole = |option: &Value| {
                    self.exact(option)
                        .filter(|exact| exact.plain)?
                        .whole()?
                        .to_i64()
                };
                let sorted = sorted(options.iter().map(whole))?;
                let name = format!("among({sorted:?})");
                let ends = [0, sorted.len() - 1].map(|at| self.int(sorted[at]));
                let members = foldhash::HashSet::from_iter(sorted);
                let routine = Routine::new(name, &[Ty::Int], Ty::Bool, move |x| {
                    members.contains(&x.int(0))
                });
                // The two ends are redundant, but interval arithmetic can see them.
                let tests: [ExprId; 3] = [
                    self.ordered(Comparison::LessOrEqual, ends[0], own.value),
                    self.ordered(Comparison::LessOrEqual, own.value, ends[1]),
                    self.call(routine, &[own.value]),
                ];
                self.all(tests)
            }
            Kind::Str if options.len() >= MANY_TEXTS => {
                let sorted = sorted(
                    options
                        .iter()
                        .map(|option| self.as_text(self.known_const(option)?.0.value)),
                )?;
                self.call(among_texts(sorted), &[own.value])
            }
            _ => return None,
        };
        let found: Scalar = self.derived(own, Kind::Signal, found);
        Some(Value::at(x.level(), found.into()))
    }
}

/// A short text is all in its cell, so it is found by its bits.
fn among_texts(sorted: Vec<String>) -> Routine {
    let (short, long): (Vec<&String>, Vec<&String>) = sorted
        .iter()
        .partition(|text| text.len() <= Text::INLINE_BYTES);
    let short = foldhash::HashSet::from_iter(short.into_iter().map(|text| Text::borrowing(text).0));
    let long = foldhash::HashSet::from_iter(long.into_iter().cloned());
    let mut routine = Routine::new(
        format!("among({sorted:?})"),
        &[Ty::Text],
        Ty::Bool,
        move |x| match x.bits(0).text() {
            cell if cell.is_inline() => short.contains(&cell.0),
            _ => long.contains(x.str(0)),
        },
    );
    routine.members = Some(sorted);
    routine
}

fn sorted<T: Ord>(options: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let mut all: Vec<T> = options.collect::<Option<_>>()?;
    all.sort_unstable();
    Some(all)
}
