//! The shares of a query, for `fluxc.distributed`.

use crate::batches::Batches;
use crate::errors::rendered;
use crate::interrupt::interruptibly;
use crate::query::Query;
use pyo3::prelude::*;
use std::sync::Arc;

#[pyclass(frozen, module = "fluxc._native")]
pub struct Split(pub Arc<flux::host::Split>);

#[pymethods]
impl Split {
    fn is_by_key(&self) -> bool {
        self.0.is_by_key()
    }

    fn table(&self) -> (&str, u64) {
        self.0.table()
    }

    fn most_shares(&self) -> u64 {
        self.0.most_shares()
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    fn warnings(&self) -> Vec<String> {
        rendered(&self.0.warnings)
    }

    /// Without `runs` it is only planned, which is enough for its memory bound.
    fn share(
        &self,
        py: Python<'_>,
        which: (u64, u64),
        threads: usize,
        budget: u64,
        runs: bool,
    ) -> PyResult<Query> {
        let split = self.0.clone();
        let (index, count) = which;
        let adjust = move |compiler: flux::Compiler| {
            let compiler = compiler.threads(threads).budget(budget);
            if runs {
                compiler
            } else {
                compiler.engine(flux::Engine::Vm)
            }
        };
        Ok(Query::new(
            interruptibly(py, move |_| split.share(index, count, adjust))?,
            Default::default(),
        ))
    }

    fn merge(&self, py: Python<'_>, shares: Vec<Vec<Batches>>) -> PyResult<Query> {
        let tables = |share: Vec<Batches>| {
            share
                .into_iter()
                .map(|table| (table.schema, table.batches))
                .collect()
        };
        let split = self.0.clone();
        let shares = shares.into_iter().map(tables).collect();
        Ok(Query::new(
            interruptibly(py, move |_| split.merge(shares))?,
            Default::default(),
        ))
    }
}
