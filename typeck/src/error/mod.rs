//! The checker's errors, warnings and run-time faults, as data.
//!
//! A variant holds the facts, and its enum's `From` impl holds the code, the message and the help.
//! Nothing here knows values, plans or syntax, so every other module can use it.

mod advice;
mod argument;
mod call;
mod failure;
mod fault;
mod kind;
mod level;
mod limit;
mod name;
mod shape;
mod source;
mod spelling;
mod syntax;
mod warning;

pub(crate) use advice::Advice;
pub(crate) use argument::ArgumentError;
pub(crate) use call::{CallError, Slot};
pub(crate) use failure::Context;
pub use failure::Failure;
pub use fault::Fault;
pub(crate) use kind::{Attempt, KindError};
pub(crate) use level::LevelError;
pub(crate) use limit::LimitError;
pub(crate) use name::{LISTED_DEFS, NameError};
pub(crate) use shape::{ShapeError, describe_shape};
pub(crate) use source::SourceError;
pub use spelling::nearest;
pub(crate) use syntax::SyntaxError;
pub(crate) use warning::Warning;
