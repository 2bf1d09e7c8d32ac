//! How a host supplies the tables that a program names by label.

use flux_typeck::builder::{Builder, Checked};
use flux_typeck::value::Table;
use std::sync::Arc;

/// The compiler's options that bear on binding a source.
#[derive(Clone, Copy)]
pub struct Reading {
    /// How many threads may read at once.
    pub threads: usize,
    /// Whether data that a filter rules out may be skipped.
    pub prunes: bool,
}

/// Adds the table that `label` names to a plan.
pub type Labels = Arc<dyn Fn(&mut Builder, &str, Reading) -> Checked<Table> + Send + Sync>;
