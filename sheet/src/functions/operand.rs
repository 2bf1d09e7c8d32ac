//! What a routine takes and gives: a value, a range, or an omitted argument.

use super::view::View;
use crate::array::Array;
use crate::value::{ErrorValue, Value, is_too_long};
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

/// Goes on only if the condition holds.
pub fn require(holds: bool, error: ErrorValue) -> Result<(), ErrorValue> {
    if holds { Ok(()) } else { Err(error) }
}
