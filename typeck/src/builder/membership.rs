//! Looks a value up among many constants, in time that grows with the logarithm of their number.

use super::{Builder, Comparison};
use crate::value::{Scalar, Value};
use flux_ir::{Routine, Scalars, Ty};
use flux_kinds::{Kind, Repr};
use flux_logical::ExprId;
use num_traits::ToPrimitive;

/// Fewer are compared one by one, which prunes better and runs as fast.
const MANY: usize = 48;

impl Builder {
    /// Whether `x` is one of `options`. `None` unless they are many, and all constant `int`s or text like `x`.
    pub fn is_among_many(&mut self, x: &Value, options: &[Value]) -> Option<Value> {
        let (Value::Scalar(own), MANY..) = (x.cell(), options.len()) else {
            return None;
        };
        let (routine, ends) = match &own.kind {
            Kind::Number(Repr::Int, dim) if dim.is_none() => {
                let whole = |option: &Value| {
                    self.exact(option)
                        .filter(|exact| exact.plain)?
                        .whole()?
                        .to_i64()
                };
                let sorted = sorted(options.iter().map(whole))?;
                let name = format!("among({sorted:?})");
                let ends = [0, sorted.len() - 1].map(|at| self.int(sorted[at]));
                (
                    Routine::new(name, &[Ty::Int], Ty::Bool, move |x| {
                        sorted.binary_search(&x.int(0)).is_ok()
                    }),
                    ends,
                )
            }
            Kind::Str => {
                let sorted = sorted(
                    options
                        .iter()
                        .map(|option| self.as_text(self.known_const(option)?.0.value)),
                )?;
                let name = format!("among({sorted:?})");
                let ends = [0, sorted.len() - 1].map(|at| self.text(&sorted[at]));
                let find = move |text: &str| {
                    sorted
                        .binary_search_by(|option| option.as_str().cmp(text))
                        .is_ok()
                };
                (
                    Routine::new(name, &[Ty::Text], Ty::Bool, move |x| find(x.str(0))),
                    ends,
                )
            }
            _ => return None,
        };
        // The two ends are redundant, but interval arithmetic can see them.
        let tests: [ExprId; 3] = [
            self.ordered(Comparison::LessOrEqual, ends[0], own.value),
            self.ordered(Comparison::LessOrEqual, own.value, ends[1]),
            self.call(routine, &[own.value]),
        ];
        let found = self.all(tests);
        let found: Scalar = self.derived(own, Kind::Signal, found);
        Some(Value::at(x.level(), found.into()))
    }
}

fn sorted<T: Ord>(options: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let mut all: Vec<T> = options.collect::<Option<_>>()?;
    all.sort_unstable();
    Some(all)
}
