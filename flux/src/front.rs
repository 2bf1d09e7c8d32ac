//! What the other front ends need, to run a graph that they built. Any release may change it.

use crate::error::Sources;
use crate::{Compiler, Error, Query};
use flux_ir::Diagnostic;
use flux_typeck::builder::{Builder, Checked};
use flux_typeck::value::Table;
use flux_typeck::{Outcome, SourceFile};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use flux_optimizer::MaskTest;

/// The compiler's options that bear on binding a source.
#[derive(Clone, Copy)]
pub struct Reading {
    pub threads: usize,
    pub prunes: bool,
}

/// Adds the table that `label` names to a graph.
pub type Labels = Arc<dyn Fn(&mut Builder, &str, Reading) -> Checked<Table> + Send + Sync>;

pub fn with_labels(mut compiler: Compiler, labels: Labels) -> Compiler {
    compiler.labels = Some(labels);
    compiler
}

pub fn reading(compiler: &Compiler) -> Reading {
    Reading { threads: compiler.threads, prunes: compiler.options.optimize }
}

pub fn settings(compiler: &Compiler) -> &[(String, String)] {
    &compiler.settings
}

/// Text that spans can point into.
pub fn source_file(name: &str, text: &str) -> SourceFile {
    SourceFile { name: name.to_owned(), identity: Default::default(), text: text.to_owned() }
}

pub fn error(files: &[SourceFile], fault: Diagnostic) -> Error {
    Sources::new(files.to_vec()).error([fault])
}

/// The same error with another fix.
pub fn helped(error: Error, fix: &str) -> Error {
    error.helped(fix)
}

/// Plans a graph with the compiler's options. The work began at `start`, and `bind_time` of it was binding.
pub fn compile(
    compiler: &Compiler,
    query: flux_ir::Query,
    files: &[SourceFile],
    (start, bind_time): (Instant, Duration),
) -> Result<Query, Error> {
    let mut catalog = compiler.catalog();
    catalog.bind_time = bind_time;
    let outcome = Outcome { query: Some(query), diagnostics: Vec::new(), files: files.to_vec() };
    let checked = compiler.accept(outcome, catalog)?.expect("the outcome has a query");
    compiler.build(compiler.optimized(checked), start)
}

/// The chunks of its one source that a query does not prune.
pub fn kept_chunks(query: &Query) -> BTreeSet<usize> {
    query.source_feeds().flat_map(|(.., chunks)| chunks).copied().collect()
}
