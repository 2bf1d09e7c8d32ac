//! The shares of a query, for `fluxc.distributed`.

use crate::batches::Batches;
use crate::errors::rendered;
use crate::interrupt::interruptibly;
use crate::query::Query;
use pyo3::prelude::*;
use std::sync::Arc;

#[pyclass(frozen, module = "fluxc._native")]
pub struct Split(pub Arc<flux::host::Split>);

/// A worker's threads and budget, and whether the query is to run. If not it is only planned, which is enough for its memory bound.
#[derive(FromPyObject)]
struct Worker(usize, u64, bool);

impl Worker {
    fn adjust(self, compiler: flux::Compiler) -> flux::Compiler {
        let Worker(threads, budget, runs) = self;
        let compiler = compiler.threads(threads).budget(budget);
        if runs {
            compiler
        } else {
            compiler.engine(flux::Engine::Vm)
        }
    }
}

fn tables(tables: Vec<Batches>) -> flux::host::Tables {
    tables
        .into_iter()
        .map(|table| (table.schema, table.batches))
        .collect()
}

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

    fn most_dealers(&self, shares: u64) -> Option<u64> {
        self.0.most_dealers(shares)
    }

    fn share(
        &self,
        py: Python<'_>,
        which: (u64, u64),
        dealt: Vec<Batches>,
        worker: Worker,
    ) -> PyResult<Query> {
        let split = self.0.clone();
        let query = interruptibly(py, move |_| {
            split.share(which.0, which.1, tables(dealt), |compiler| {
                worker.adjust(compiler)
            })
        })?;
        Ok(Query::new(query, Default::default()))
    }

    fn dealer(
        &self,
        py: Python<'_>,
        which: (u64, u64),
        shares: u64,
        worker: Worker,
    ) -> PyResult<Query> {
        let split = self.0.clone();
        let query = interruptibly(py, move |_| {
            split.dealer(which, shares, |compiler| worker.adjust(compiler))
        })?;
        Ok(Query::new(query, Default::default()))
    }

    #[staticmethod]
    fn deal(py: Python<'_>, table: Batches, shares: u64) -> Vec<Batches> {
        let dealt = py.detach(|| flux::host::Split::deal((table.schema, table.batches), shares));
        dealt
            .into_iter()
            .map(|(schema, batches)| Batches { schema, batches })
            .collect()
    }

    fn merge(&self, py: Python<'_>, shares: Vec<Vec<Batches>>) -> PyResult<Query> {
        let split = self.0.clone();
        let shares = shares.into_iter().map(tables).collect();
        Ok(Query::new(
            interruptibly(py, move |_| split.merge(shares))?,
            Default::default(),
        ))
    }
}
