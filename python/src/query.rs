//! A compiled query.

use crate::batches::Batches;
use crate::errors::{raised, rendered};
use crate::held::Held;
use crate::interrupt;
use arrow_schema::SchemaRef;
use flux::{Input, Output};
use pyo3::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen, module = "fluxc._native")]
pub struct Query {
    query: Arc<flux::Query>,
    declared: HashMap<String, SchemaRef>,
}

impl Query {
    pub fn new(query: flux::Query, declared: HashMap<String, SchemaRef>) -> Query {
        Query {
            query: Arc::new(query),
            declared,
        }
    }
}

#[pymethods]
impl Query {
    fn kind(&self) -> String {
        self.query.kind()
    }

    fn warnings(&self) -> Vec<String> {
        rendered(self.query.warnings())
    }

    fn memory_bound(&self) -> PyResult<u64> {
        self.query.memory_bound(&Output::Memory).map_err(raised)
    }

    fn working_bytes(&self) -> PyResult<u64> {
        flux::host::working_bytes(&self.query).map_err(raised)
    }

    fn explain(&self) -> PyResult<String> {
        self.query.explain(&Output::Memory).map_err(raised)
    }

    fn explain_analyze(&self, py: Python<'_>) -> PyResult<String> {
        let query = self.query.clone();
        interrupt::run(py, false, move |control| query.explain_analyze(control))
    }

    /// Gives the result and its warnings. With a `path`, the result goes there and the one given has no tables.
    fn run(
        &self,
        py: Python<'_>,
        tables: Vec<(String, Batches)>,
        path: Option<PathBuf>,
    ) -> PyResult<(Held, Vec<String>)> {
        let rows = tables.iter().map(|(_, table)| table.row_count()).sum();
        let fitted = |(name, table): (String, Batches)| match self.declared.get(&name) {
            Some(schema) => table
                .with_text_as_in(schema, &name)
                .map(|batches| (name, batches)),
            None => Ok((name, table.batches)),
        };
        let tables = tables
            .into_iter()
            .map(fitted)
            .collect::<PyResult<Vec<_>>>()?;
        let query = self.query.clone();
        let report = interrupt::run(py, flux::host::is_brief(&query, rows), move |control| {
            let inputs = tables
                .iter()
                .map(|(name, batches)| (name.as_str(), Input::Batches(batches)));
            query.run_on(inputs, path.map_or(Output::Memory, Output::Path), control)
        })?;
        Ok((
            Held(flux::host::Held::new(&self.query, report.tables)),
            rendered(&report.warnings),
        ))
    }
}
