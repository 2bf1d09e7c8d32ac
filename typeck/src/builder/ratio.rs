//! A ratio of like quantities, such as `m / km` or `Hz * s`, is a plain number.
//!
//! Invariant: a value that was given such a unit on purpose, as in `.as(meas[mg/kg])`, keeps it
//! through scaling, powers and statistics. So units cancel once, in the result of what the user
//! wrote, and never in the steps of a library function, which labels its result by its arguments.

use super::arithmetic::{QUOTIENT_PLACES, decimal_repr};
use super::temporal::SECOND_PLACES;
use super::{Arithmetic, Builder, Checked, Constant};
use crate::error::KindError;
use crate::value::{Scalar, Value};
use flux_kinds::{Conversion, Dim, Kind, Repr};
use flux_stdlib::decimal::Rounding;
use num_bigint::BigInt;
use num_traits::One;

/// The factor that makes `result` plain, unless one of the `operands` was written in its units.
fn cancellation(result: &Dim, operands: &[Dim]) -> Option<Conversion> {
    let factor = flux_kinds::cancellation(result)?;
    let units = |dim| Dim::factors(dim).iter().map(|factor| &factor.base);
    let is_written = operands
        .iter()
        .any(|dim| units(dim).eq(units(result)) && flux_kinds::cancellation(dim).is_some());
    (!is_written).then_some(factor)
}

/// The dimensions of all the numbers in `values`.
fn dimensions(values: &[Value]) -> Vec<Dim> {
    let scalars = values.iter().flat_map(|value| match value {
        Value::Table(table) => table.fields.values().flat_map(Value::scalars).collect(),
        other => other.cell().scalars(),
    });
    let dimension = |scalar: &Scalar| match &scalar.kind {
        Kind::Number(_, dim) => Some(dim.clone()),
        _ => None,
    };
    scalars.filter_map(dimension).collect()
}

fn as_ratio(x: &Scalar) -> Scalar {
    match x.kind {
        Kind::Number(repr, _) => x.with(Kind::Number(repr, Dim::RATIO), x.value),
        _ => x.clone(),
    }
}

impl Builder {
    /// [`Builder::arithmetic`] for an operator that the user wrote, whose units cancel if they can.
    pub fn operator(&mut self, op: Arithmetic, a: &Value, b: &Value) -> Checked {
        if op.is_additive() {
            return self.arithmetic(op, a, b);
        }
        self.by_element(&[a.clone(), b.clone()], &mut |builder, cells| {
            let result = builder.combine(op, &cells[0], &cells[1])?;
            let (Value::Scalar(raw), [Value::Scalar(a), Value::Scalar(b)]) = (&result, cells)
            else {
                return Ok(result);
            };
            let Kind::Number(repr, dim) = &raw.kind else {
                return Ok(result);
            };
            let Some(factor) = cancellation(dim, &dimensions(cells)) else {
                return Ok(result);
            };
            let plain = match (op, repr) {
                _ if factor.is_one() => raw.clone(),
                (Arithmetic::FloorDivide, _) => {
                    let [a, b] = builder.in_one_unit(a, b, &factor)?;
                    return Ok(as_ratio(&builder.combine_numbers(op, &a, &b)?).into());
                }
                (Arithmetic::Divide, Repr::Decimal(places)) => {
                    builder.decimal_ratio(a, b, *places, &factor)?
                }
                _ => builder.times_factor(raw, &factor)?,
            };
            Ok(builder.cancelled(raw, &plain))
        })
    }

    /// The result of a function that multiplies or divides its `operands`, with their units cancelled.
    pub fn cancel_units(&mut self, result: &Value, operands: &[Value]) -> Checked {
        let operands = dimensions(operands);
        let cell = result.cell().try_map_scalars(&mut |raw| -> Checked {
            if let Kind::Number(_, dim) = &raw.kind
                && let Some(factor) = cancellation(dim, &operands)
            {
                let plain = self.times_factor(raw, &factor)?;
                return Ok(self.cancelled(raw, &plain));
            }
            Ok(raw.clone().into())
        })?;
        Ok(Value::at(result.level(), cell))
    }

    /// For a quotient that is rounded, where the factor must come first: two numbers with the
    /// same quotient as `a` and `b` and no units. `None` if their units do not cancel.
    pub fn cancelled_operands(&mut self, a: &Scalar, b: &Scalar) -> Checked<Option<[Scalar; 2]>> {
        let (Kind::Number(_, above), Kind::Number(_, below)) = (&a.kind, &b.kind) else {
            return Ok(None);
        };
        above
            .quotient(below)
            .and_then(|dim| cancellation(&dim, &[above.clone(), below.clone()]))
            .map(|factor| self.in_one_unit(a, b, &factor))
            .transpose()
    }

    /// `x` as it was before its units cancelled, if it is a ratio that is to be converted to `wanted`.
    pub(super) fn before_cancelling(&self, x: &Scalar, wanted: &Dim) -> Option<Scalar> {
        let is_ratio = matches!(&x.kind, Kind::Number(_, dim) if dim.is_ratio());
        let converts = || flux_kinds::conversion(&Dim::NONE, wanted).is_some();
        (is_ratio && !wanted.is_none() && converts()).then(|| self.uncancelled.get(x).cloned())?
    }

    fn cancelled(&mut self, raw: &Scalar, plain: &Scalar) -> Value {
        let plain = as_ratio(plain);
        self.uncancelled.insert(plain.clone(), raw.clone());
        plain.into()
    }

    /// An `int` stays one only if the factor is whole.
    fn times_factor(&mut self, x: &Scalar, factor: &Conversion) -> Checked<Scalar> {
        match x.kind.repr() {
            Some(Repr::Decimal(_)) => self.scaled_exactly(x, factor, None),
            Some(Repr::Int) if factor.ratio.is_integer() && factor.powers.is_empty() => {
                self.times_whole(x, factor.ratio.numer())
            }
            _ => Ok(self.scaled_as_float(x, factor)),
        }
    }

    /// Rounded once, to the places that converting a quotient of `places` places would give.
    fn decimal_ratio(
        &mut self,
        a: &Scalar,
        b: &Scalar,
        places: u8,
        factor: &Conversion,
    ) -> Checked<Scalar> {
        let gained = Constant::new(factor.ratio.clone(), true).places();
        let repr = decimal_repr(places + gained.unwrap_or(QUOTIENT_PLACES))?;
        let [a, b] = [a, b].map(|side| match side.kind {
            Kind::Duration => side.with(Kind::decimal(SECOND_PLACES), side.value),
            _ => side.clone(),
        });
        let [a, b] = self.in_one_unit(&a, &b, factor)?;
        Ok(self.divide_wholes(&a, &b, Kind::Number(repr, Dim::NONE), Rounding::HalfEven))
    }

    /// Plain numbers whose quotient is `a / b * factor`. Each is multiplied by a whole number, which is exact.
    fn in_one_unit(&mut self, a: &Scalar, b: &Scalar, factor: &Conversion) -> Checked<[Scalar; 2]> {
        if factor.powers.is_empty() {
            return Ok([
                self.times_whole(a, factor.ratio.numer())?,
                self.times_whole(b, factor.ratio.denom())?,
            ]);
        }
        let is_decimal = |side: &Scalar| matches!(side.kind.repr(), Some(Repr::Decimal(_)));
        if is_decimal(a) || is_decimal(b) {
            return Err(KindError::InexactFactor.into());
        }
        Ok([self.scaled_as_float(a, factor), self.widen(b, &Kind::NUM)])
    }

    fn times_whole(&mut self, x: &Scalar, whole: &BigInt) -> Checked<Scalar> {
        if whole.is_one() {
            return Ok(as_ratio(x));
        }
        let whole = Constant::new(whole.clone().into(), true);
        let product = self.combine(Arithmetic::Multiply, &as_ratio(x).into(), &whole.into())?;
        self.scalar(&product)
    }
}
