//! The plainest reading of a logical plan, as a judge of the planner, lowering and both engines.
//!
//! It shares only the scalar primitives with them. Each node is computed in full, in every row, before the next.

mod evaluator;
mod expr;
mod join;
mod moments;
mod reduce;
mod rel;
mod tuple;
mod verdict;
mod window;

pub use evaluator::Evaluator;
pub use verdict::{Verdict, judge};
