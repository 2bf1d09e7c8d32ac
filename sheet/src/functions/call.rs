//! A routine's view of its arguments.

use super::view::{Array, View};
use crate::grid::Grid;
use crate::memo::Memo;
use crate::value::{ErrorValue, Value, is_too_long};
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone)]
pub enum Operand {
    Omitted,
    Value(Value),
    Range(View),
}

pub type Outcome = Result<Operand, ErrorValue>;

macro_rules! operand_from {
    ($($from:ty: |$x:ident| $value:expr;)*) => {$(
        impl From<$from> for Operand {
            fn from($x: $from) -> Operand {
                Operand::Value($value)
            }
        }
    )*};
}

operand_from! {
    f64: |number| number.into();
    i64: |whole| (whole as f64).into();
    bool: |truth| truth.into();
    ErrorValue: |error| Value::Error(error);
    &Value: |value| value.clone();
    String: |text| if is_too_long(&text) { Value::Error(ErrorValue::Value) } else { Value::Text(text.into()) };
}

impl Operand {
    /// Only a parameter that takes a range is ever given one.
    pub fn value(&self) -> &Value {
        match self {
            Operand::Value(value) => value,
            Operand::Omitted => &Value::Blank,
            Operand::Range(_) => &Value::Error(ErrorValue::Value),
        }
    }

    /// One value is an array of that.
    pub fn view(self) -> View {
        match self {
            Operand::Range(view) => view,
            other => View::of_array(Arc::new(Array {
                rows: 1,
                columns: 1,
                values: vec![other.value().clone()],
            })),
        }
    }
}

pub struct Call<'a> {
    pub grid: &'a Grid,
    pub memo: &'a mut Memo,
    pub operands: &'a [Operand],
}

impl<'a> Call<'a> {
    /// Whether the argument is there, and not just a place between commas.
    pub fn has(&self, at: usize) -> bool {
        !matches!(self.operands.get(at), None | Some(Operand::Omitted))
    }

    /// It is not an error.
    pub fn value(&self, at: usize) -> Result<&'a Value, ErrorValue> {
        match self.operands.get(at).map_or(&Value::Blank, Operand::value) {
            Value::Error(error) => Err(*error),
            value => Ok(value),
        }
    }

    pub fn number(&self, at: usize) -> Result<f64, ErrorValue> {
        self.value(at)?.number()
    }

    /// A place between commas is 0, as in Excel. Only an argument that is not there at all takes the default.
    pub fn number_or(&self, at: usize, default: f64) -> Result<f64, ErrorValue> {
        if at < self.operands.len() {
            self.number(at)
        } else {
            Ok(default)
        }
    }

    /// Cut toward zero, and small enough for arithmetic not to overflow.
    pub fn whole(&self, at: usize) -> Result<i64, ErrorValue> {
        self.whole_or(at, 0)
    }

    pub fn whole_or(&self, at: usize, default: i64) -> Result<i64, ErrorValue> {
        let number = self.number_or(at, default as f64)?;
        Ok(
            crate::digits::round(number, 0, crate::digits::Rounding::Toward).clamp(-1e12, 1e12)
                as i64,
        )
    }

    pub fn text(&self, at: usize) -> Result<Cow<'a, str>, ErrorValue> {
        self.value(at)?.text()
    }

    pub fn truth_or(&self, at: usize, default: bool) -> Result<bool, ErrorValue> {
        if at < self.operands.len() {
            self.value(at)?.truth()
        } else {
            Ok(default)
        }
    }

    pub fn view(&self, at: usize) -> Result<View, ErrorValue> {
        match &self.operands[at] {
            Operand::Value(Value::Error(error)) => Err(*error),
            operand => Ok(operand.clone().view()),
        }
    }

    /// Those of a range are passed over unless they are numbers. A value that is given by itself is converted.
    pub fn numbers(&self) -> Result<Vec<f64>, ErrorValue> {
        let numbers = |operand: &Operand| match operand {
            Operand::Range(view) => view.numbers(self.grid),
            other => other.value().number().map(|number| vec![number]),
        };
        Ok(self
            .operands
            .iter()
            .map(numbers)
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

/// Goes on only if the condition holds.
pub fn require(holds: bool, error: ErrorValue) -> Result<(), ErrorValue> {
    if holds { Ok(()) } else { Err(error) }
}
