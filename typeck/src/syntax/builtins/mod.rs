//! The functions that the library cannot write in Flux. Each is one entry: a name, a signature and a rule.

mod arguments;
mod charts;
mod columns;
mod joins;
mod numeric;
mod scalars;
mod signature;
mod sources;
mod table;
mod verbs;

pub use scalars::is_period;
pub use signature::Builtin;
pub use table::all;
