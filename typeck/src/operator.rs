//! The arithmetic operators, which apply both to exact constants and to data.

use crate::error::Attempt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
}

impl Arithmetic {
    /// Whether both sides need one dimension.
    pub(crate) fn is_additive(self) -> bool {
        matches!(
            self,
            Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Remainder
        )
    }

    pub(crate) fn attempt(self) -> Attempt {
        match self {
            Arithmetic::Add => Attempt::Add,
            Arithmetic::Subtract => Attempt::Subtract,
            Arithmetic::Multiply => Attempt::Multiply,
            Arithmetic::Divide | Arithmetic::FloorDivide | Arithmetic::Remainder => Attempt::Divide,
        }
    }
}
