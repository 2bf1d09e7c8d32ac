//! Lua's syntax, and its rules for turning numbers into text and back.

pub mod ast;
mod literal;
pub mod number;
mod parse;
pub mod printf;
pub mod unsupported;

pub use parse::parse;
