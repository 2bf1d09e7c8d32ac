//! A routine's view of its arguments.

use super::operand::{Operand, Outcome};
use super::view::View;
use crate::grid::Grid;
use crate::memo::Memo;
use crate::value::{ErrorValue, Value};
use std::borrow::Cow;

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

/// The first value of a range that a function gave.
pub fn fetch(call: &mut Call<'_>) -> Outcome {
    Ok(match &call.operands[0] {
        Operand::Range(view) => view.at(call.grid, 0, 0).into(),
        other => other.clone(),
    })
}
