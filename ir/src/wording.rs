//! What the user wrote for a part of a plan, so that `explain` and `ErrBudget` can quote it.

use crate::diagnostic::Span;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wording {
    /// The source on one line, and cut short if it is long.
    pub text: String,
    pub span: Span,
    /// From 1.
    pub line: u32,
    /// The planner inferred this part from what was written, and it is not there itself.
    pub is_implied: bool,
}

impl Wording {
    pub fn implied(&self) -> Wording {
        Wording {
            is_implied: true,
            ..self.clone()
        }
    }
}

impl fmt::Display for Wording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on line {}", self.text, self.line)
    }
}
