//! The checker. Checking a program specializes it, and what comes out is its logical plan.
//!
//! `builder` holds the rules and knows no syntax, so other front ends can drive it. `syntax`
//! resolves Flux's names and calls on top of it. Neither opens a file: they ask the [`Catalog`].

#![forbid(unsafe_code)]

pub mod builder;
pub mod error;
pub mod level;
mod spec;
mod syntax;
pub mod value;

use builder::{Builder, Checked};
use flux_ir::{Diagnostic, Source, SourceRequest};
use std::sync::Arc;

pub use syntax::{
    Names, Outcome, SourceFile, check, check_entry, library_words, similar_function,
    syntax_diagnostic,
};

/// The host's side of checking.
pub trait Catalog {
    fn bind(&mut self, request: &SourceRequest) -> Result<Binding, Diagnostic>;

    /// The table that a lake's catalog has under `name`, with its computed columns.
    fn label(&mut self, builder: &mut Builder, name: &str) -> Checked<value::Table>;

    /// The path or symbol to bind, for one that `reader` names.
    fn locate(&self, _reader: &SourceFile, name: String) -> String {
        name
    }

    /// The file that `importer` means by `path`. The same file always has the same `identity`.
    fn import(&mut self, importer: &SourceFile, path: &str) -> Result<SourceFile, Diagnostic>;
}

#[derive(Clone)]
pub struct Binding {
    pub source: Arc<dyn Source>,
    /// A series that is saved with its latest row first.
    pub newest_first: bool,
}
