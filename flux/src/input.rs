//! The rows that a run is given for the tables that were compiled as schemas.

use arrow_array::{RecordBatch, RecordBatchReader};
use flux_io::{Cursor, Declared};
use flux_ir::{Code, Diagnostic, Plan, Source};
use flux_vm::Supply;
use std::collections::HashMap;
use std::sync::Arc;

/// The rows of a table that was declared with [`crate::Compiler::schema`]. They are not copied.
#[non_exhaustive]
pub enum Input<'a> {
    /// All of them at once, which any query can take.
    Batches(&'a [RecordBatch]),
    /// One batch at a time, so that only one is in memory. The query must read the table just once.
    Reader(Box<dyn RecordBatchReader + 'a>),
}

/// A query's declared tables.
pub(crate) struct Declarations {
    /// Also those that the program does not use.
    pub names: Vec<String>,
    /// A table that is read both with `read` and with `series` is here twice.
    pub sources: Vec<Arc<Declared>>,
}

impl Declarations {
    /// Those that the plan reads, each with its place among the plan's sources.
    pub fn used<'a>(&'a self, plan: &Plan) -> impl Iterator<Item = (usize, &'a Arc<Declared>)> {
        let place = |declared: &Arc<Declared>| {
            plan.resources
                .sources
                .iter()
                .position(|source| std::ptr::addr_eq(&**source, &**declared))
        };
        self.sources
            .iter()
            .filter_map(move |declared| Some((place(declared)?, declared)))
            .filter(|(source, _)| uses(plan, *source) > 0)
    }

    /// An entry for each of the plan's sources.
    pub fn supplies<'a>(
        &'a self,
        plan: &Plan,
        inputs: impl IntoIterator<Item = (&'a str, Input<'a>)>,
    ) -> Result<Vec<Option<Supply<'a>>>, Diagnostic> {
        let mut given = HashMap::new();
        for (name, input) in inputs {
            if !self.names.iter().any(|own| own == name) {
                let message = format!("rows were given for `{name}`, which was not declared");
                return Err(Diagnostic::new(Code::ErrArg, message)
                    .help("declare it with `Compiler::schema`"));
            }
            if given.insert(name, Some(input)).is_some() {
                return Err(Diagnostic::new(
                    Code::ErrArg,
                    format!("rows were given twice for `{name}`"),
                )
                .help("put all its batches in one input"));
            }
        }
        let mut supplies: Vec<_> = plan.resources.sources.iter().map(|_| None).collect();
        for (source, declared) in self.used(plan) {
            let name = declared.name();
            let Some(input) = given.get_mut(name) else {
                let message =
                    format!("no rows were given for `{name}`, which was compiled as a schema");
                return Err(
                    Diagnostic::new(Code::ErrArg, message).help("give them to `Query::run_on`")
                );
            };
            supplies[source] = Some(match input.take() {
                Some(Input::Batches(batches)) => {
                    *input = Some(Input::Batches(batches));
                    Supply::Whole(Box::new(declared.supply(batches, &mut Cursor::default())?))
                }
                Some(Input::Reader(reader))
                    if uses(plan, source) == 1 && !needs_length(plan, source) =>
                {
                    pieces(declared, reader)
                }
                _ => {
                    let message = format!(
                        "this query goes over `{name}` more than once, which a reader cannot do"
                    );
                    return Err(Diagnostic::new(Code::ErrArg, message)
                        .help("collect its batches, and give `Input::Batches`"));
                }
            });
        }
        Ok(supplies)
    }
}

fn needs_length(plan: &Plan, source: usize) -> bool {
    plan.stored
        .iter()
        .any(|stored| stored.length_of == Some(source))
}

fn uses(plan: &Plan, source: usize) -> usize {
    let feeds = plan.passes.iter().flat_map(|pass| &pass.feeds);
    feeds
        .filter(|feed| feed.origin.source() == Some(source))
        .count()
        + usize::from(needs_length(plan, source))
}

fn pieces<'a>(declared: &'a Declared, reader: Box<dyn RecordBatchReader + 'a>) -> Supply<'a> {
    let mut cursor = Cursor::default();
    Supply::Pieces(Box::new(reader.map(move |batch| {
        let failed = |cause| {
            Diagnostic::new(
                Code::ErrSource,
                format!("cannot read `{}`: {cause}", declared.name()),
            )
        };
        Ok(Box::new(declared.supply([batch.map_err(failed)?], &mut cursor)?) as Box<dyn Source>)
    })))
}
