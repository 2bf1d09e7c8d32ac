//! A loaded table.

use crate::batches::Batches;
use pyo3::prelude::*;

#[pyclass(frozen, from_py_object, module = "fluxc._native")]
#[derive(Clone)]
pub struct Loaded(pub flux::Table);

#[pymethods]
impl Loaded {
    fn batches(&self) -> Batches {
        let batch = self.0.batch().clone();
        Batches {
            schema: batch.schema(),
            batches: vec![batch],
        }
    }
}
