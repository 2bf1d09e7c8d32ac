//! Checks one entry of an interactive session. Each entry is a file that sees the names of the one before.

use super::checker::Checker;
use super::program::{Outcome, Outputs, check_with};
use crate::Catalog;
use crate::catalog::SourceFile;
use crate::value::Value;
use flux_kinds::Name;

/// What a shell shows and completes after an entry.
#[derive(Clone, Default)]
pub struct Names {
    /// Whether later entries can use anything in it.
    pub has_items: bool,
    /// Its bindings, each with its kind.
    pub bound: Vec<(Name, String)>,
    /// Every def and binding in scope after it.
    pub in_scope: Vec<Name>,
    /// The columns or fields of its result, or else of its last binding.
    pub columns: Vec<Name>,
}

/// An earlier binding is checked only if the entry uses it.
pub fn check_entry(
    earlier: &[SourceFile],
    entry: SourceFile,
    settings: &[(String, String)],
    catalog: &mut dyn Catalog,
) -> (Outcome, Names) {
    let mut names = Names::default();
    let mut first_own = 0;
    let mut outcome = check_with(catalog, settings, |checker| {
        let before = earlier.iter().fold(None, |before: Option<usize>, file| {
            Some(checker.load(file.clone(), before, &[]))
        });
        first_own = checker.load(entry, before, &[]);
        checker.entry(first_own, &mut names)
    });
    // An earlier entry's warnings were shown when it was made.
    let is_own = |(span, _): &(flux_ir::Span, String)| span.file as usize >= first_own;
    outcome
        .diagnostics
        .retain(|found| !found.code.is_warning() || found.labels.iter().any(is_own));
    (outcome, names)
}

fn columns(value: &Value) -> Vec<Name> {
    match value {
        Value::Table(table) => table.fields.keys().cloned().collect(),
        Value::Grouped(grouped) => grouped.table.fields.keys().cloned().collect(),
        Value::Record(fields) => fields.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

impl Checker<'_> {
    fn entry(&mut self, module: usize, names: &mut Names) -> Option<Outputs> {
        if !self.diagnostics.is_empty() {
            return None;
        }
        self.refuse_recursion();
        self.refuse_mistakes();
        let own = &self.modules[module];
        let has_result = own.ast.result.is_some();
        (names.has_items, names.in_scope) = (
            !own.ast.items.is_empty(),
            own.defs.keys().chain(own.lets.keys()).cloned().collect(),
        );
        for (name, value) in self.module_bindings(module).unwrap_or_default() {
            let kind = match self.builder.outputs(&value) {
                Ok((shape, _)) => shape.to_string(),
                Err(_) => self.builder.describe(&value),
            };
            names.columns = columns(&value);
            names.bound.push((name, kind));
        }
        if !has_result {
            return None;
        }
        let result = self.module_result(module);
        names.columns = result.as_ref().map(columns).unwrap_or_default();
        self.outputs(result).ok()
    }
}
