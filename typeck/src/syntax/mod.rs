//! Checks Flux's syntax: resolves names, specializes calls, and drives the builder.

mod builtins;
mod call;
mod comments;
mod cycles;
mod entry;
mod eval;
mod kinds;
mod library;
mod mistakes;
mod modules;
mod names;
mod outline;
mod wording;

use crate::Catalog;
use crate::builder::{Builder, Checked, Host};
use crate::error::{Failure, LimitError};
use crate::value::{Fields, Table, Value};
use flux_ir::{Code, Diagnostic, SourceRequest, Span};
use flux_logical::Query;
use flux_parser::ast;
use foldhash::HashMap;
use std::rc::Rc;

pub use entry::{Names, check_entry};
pub use library::{library_words, similar_function};
pub use modules::syntax_diagnostic;

const MAX_STEPS: u64 = 10_000_000;
const MAX_VALUE_DEPTH: u32 = 256;
const MAX_DIAGNOSTICS: usize = 50;

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// For messages.
    pub name: String,
    pub identity: std::path::PathBuf,
    pub text: String,
}

pub struct Outcome {
    /// There is none if a diagnostic is an error, or for an entry that has no result.
    pub query: Option<Query>,
    pub diagnostics: Vec<Diagnostic>,
    /// What the diagnostics' spans index.
    pub files: Vec<SourceFile>,
}

/// Checks `files` as one plan. The result is that of `expression`, which sees their names, or
/// else theirs: a record of them, by file, if there are several. `settings` override `param`s.
pub fn check(
    files: Vec<SourceFile>,
    expression: Option<SourceFile>,
    settings: &[(String, String)],
    catalog: &mut dyn Catalog,
) -> Outcome {
    check_with(catalog, settings, |checker| {
        checker.program(files, expression).ok()
    })
}

type Outputs = (flux_ir::Shape, Vec<flux_logical::Output>);

fn check_with(
    catalog: &mut dyn Catalog,
    settings: &[(String, String)],
    work: impl FnOnce(&mut Checker<'_>) -> Option<Outputs>,
) -> Outcome {
    // Chains of bindings are dropped recursively. The stack is only reserved, not touched.
    stacker::grow(256 << 20, || {
        let mut checker = Checker::new(catalog, settings);
        let outputs = work(&mut checker);
        checker.warn_of_comments();
        let Checker {
            mut builder,
            mut diagnostics,
            modules,
            wordings,
            ..
        } = checker;
        for warning in std::mem::take(&mut builder.warnings) {
            if !diagnostics.iter().any(|known| {
                (known.code, known.labels.first()) == (warning.code, warning.labels.first())
            }) {
                diagnostics.extend((diagnostics.len() < MAX_DIAGNOSTICS).then_some(warning));
            }
        }
        let accepted = diagnostics
            .iter()
            .all(|diagnostic| diagnostic.code.is_warning());
        let query = outputs.filter(|_| accepted).map(|(shape, outputs)| Query {
            wordings: wordings
                .into_iter()
                .map(|(node, span)| (node, wording::quote(&modules, span)))
                .collect(),
            ..builder.finish(shape, outputs)
        });
        Outcome {
            query,
            diagnostics,
            files: modules.into_iter().map(|module| module.file).collect(),
        }
    })
}

struct Checker<'a> {
    builder: Builder,
    catalog: &'a mut dyn Catalog,
    settings: &'a [(String, String)],
    diagnostics: Vec<Diagnostic>,
    modules: Vec<modules::Module>,
    library: library::Library,
    bindings: HashMap<SourceRequest, crate::Binding>,
    /// What `Value::Function` indexes.
    functions: indexmap::IndexSet<call::Callable, foldhash::fast::RandomState>,
    calls: HashMap<call::CallKey, Option<Value>>,
    /// The defs whose recursion has been reported.
    recursive: foldhash::HashSet<modules::Global>,
    /// The fields so far of the records that are being checked.
    siblings: Vec<flux_kinds::Name>,
    wordings: Vec<(flux_logical::Id, Span)>,
    /// The receiver of the verb whose arguments are being checked.
    this: Option<Rc<Table>>,
    /// The innermost call written in the user's own source.
    call_site: Option<Span>,
    call_depth: u32,
    nesting: u32,
    steps: u64,
    /// A limit has been passed, so nothing more is checked.
    halted: bool,
}

impl Host for Checker<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    fn attempt<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T> {
        let reported = self.diagnostics.len();
        let outcome = check(self).ok();
        if outcome.is_none() && !self.halted {
            self.take_back(reported);
        }
        outcome
    }
}

impl<'a> Checker<'a> {
    fn new(catalog: &'a mut dyn Catalog, settings: &'a [(String, String)]) -> Checker<'a> {
        Checker {
            builder: Builder::new(Span {
                file: 0,
                start: 0,
                end: 0,
            }),
            catalog,
            settings,
            diagnostics: Vec::new(),
            modules: Vec::new(),
            library: library::Library::default(),
            bindings: HashMap::default(),
            functions: Default::default(),
            calls: HashMap::default(),
            recursive: Default::default(),
            siblings: Vec::new(),
            wordings: Vec::new(),
            this: None,
            call_site: None,
            call_depth: 0,
            nesting: 0,
            steps: 0,
            halted: false,
        }
    }

    fn program(
        &mut self,
        files: Vec<SourceFile>,
        expression: Option<SourceFile>,
    ) -> Checked<Outputs> {
        let mut entries: Vec<usize> = files
            .into_iter()
            .map(|file| self.load(file, None, &[]))
            .collect();
        if let Some(expression) = expression {
            entries = vec![self.load(expression, None, &entries)];
        }
        self.check_settings();
        if !self.diagnostics.is_empty() {
            return Err(Failure::REPORTED);
        }
        self.refuse_recursion();
        self.refuse_mistakes();
        let results = every(entries.iter().map(|&entry| self.module_result(entry)))?;
        let result = match &results[..] {
            [only] => Ok(only.clone()),
            _ => self.results_by_file(&entries, results),
        };
        self.outputs(result)
    }

    fn outputs(&mut self, result: Checked) -> Checked<Outputs> {
        let outputs = result.and_then(|result| self.builder.outputs(&result));
        outputs.map_err(|failure| self.report(failure, self.builder.at))
    }

    fn results_by_file(&mut self, entries: &[usize], results: Vec<Value>) -> Checked {
        let mut fields = Fields::default();
        for (&entry, result) in entries.iter().zip(results) {
            let stem = self.modules[entry]
                .file
                .identity
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            fields.add(
                &stem.into(),
                result,
                "results are named after their files, so rename one of the files",
            )?;
        }
        Ok(fields.into())
    }

    /// Records the failure, at `span` unless it has a place of its own.
    fn report(&mut self, failure: Failure, span: Span) -> Failure {
        let Some(diagnostic) = failure.0 else {
            return Failure::REPORTED;
        };
        let mut diagnostic = diagnostic.at(span);
        let is_repeat = |known: &Diagnostic| {
            known.message == diagnostic.message && known.labels.first() == diagnostic.labels.first()
        };
        if !self.halted && !self.diagnostics.iter().any(is_repeat) {
            let covers = |outer: Span| {
                outer.file == span.file && outer.start <= span.start && span.end <= outer.end
            };
            if let Some(call) = self.call_site.filter(|&call| !covers(call)) {
                diagnostic = diagnostic.label(call, "in this call");
            }
            self.halted =
                diagnostic.code == Code::ErrLimit || self.diagnostics.len() + 1 >= MAX_DIAGNOSTICS;
            self.diagnostics.push(diagnostic);
        }
        Failure::REPORTED
    }

    /// Forgets all but the first `reported` diagnostics, and the calls and bindings that failed, so that they can fail afresh.
    fn take_back(&mut self, reported: usize) {
        self.diagnostics.truncate(reported);
        self.modules
            .iter_mut()
            .for_each(modules::Module::forget_failures);
        self.calls.retain(|_, outcome| outcome.is_some());
    }

    fn spend(&mut self, steps: u64) -> Checked<()> {
        self.steps += steps;
        if self.halted {
            return Err(Failure::REPORTED);
        }
        if self.steps.max(self.builder.node_count() as u64) > MAX_STEPS {
            return Err(LimitError::Steps { limit: MAX_STEPS }.into());
        }
        Ok(())
    }

    /// Charges for a value's size, since a value can double with each binding that holds it twice.
    fn weigh(&mut self, value: &Value) -> Checked<()> {
        let mut size = 0;
        let fits = value.measure(&mut size, MAX_STEPS, MAX_VALUE_DEPTH);
        self.spend(size)?;
        fits.then_some(()).ok_or_else(|| {
            LimitError::ValueDepth {
                limit: MAX_VALUE_DEPTH,
            }
            .into()
        })
    }

    fn span(&self, env: &names::Env, span: ast::Span) -> Span {
        match env.module {
            Some(module) => Span {
                file: module as u32,
                start: span.start,
                end: span.end,
            },
            None => self.call_site.unwrap_or(self.builder.at),
        }
    }
}

/// Runs every check, so that independent errors are all reported, and then fails if any did.
fn every<T>(checks: impl Iterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    checks.collect::<Vec<_>>().into_iter().collect()
}
