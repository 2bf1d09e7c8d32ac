//! Flux is a bounded dataframe language. This crate compiles its programs and runs them.
//!
//! ```
//! use flux::{Compiler, Control, Output};
//!
//! let query = Compiler::new().expression("table({ x: [1, 2, 3] }).select(y: cumSum(x))").compile()?;
//! assert_eq!(query.kind(), "Table<{ y: int }>[3]");
//!
//! let report = query.run(Output::Memory, &Control::new())?;
//! assert_eq!(report.tables[0].1[0].num_rows(), 3);
//! # Ok::<(), flux::Error>(())
//! ```

#![deny(missing_docs)]

mod catalog;
mod compiler;
mod error;
mod output;
mod query;
mod render;

pub use compiler::{Compiler, Engine, Stage};
pub use error::{Diagnostic, Error};
pub use flux_ir::Code;
pub use output::{Format, Output};
pub use query::{Control, Query, Report, Stats};
