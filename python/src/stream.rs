//! Resumable queries and their streams.

use crate::batches::Batches;
use crate::errors::{raised, rendered};
use crate::held::Held;
use crate::interrupt;
use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[pyclass(frozen, module = "fluxc._native")]
#[derive(Clone)]
pub struct Resumable {
    pub query: flux::Resumable,
    pub pushed: SchemaRef,
}

/// Its lock is taken only without the GIL, which a push may need in order to free its batches.
#[pyclass(frozen, module = "fluxc._native")]
pub struct Stream {
    of: Resumable,
    stream: Arc<Mutex<flux::Stream>>,
}

fn lock(stream: &Mutex<flux::Stream>) -> MutexGuard<'_, flux::Stream> {
    stream.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymethods]
impl Resumable {
    fn kind(&self) -> String {
        self.query.kind()
    }

    fn warnings(&self) -> Vec<String> {
        rendered(self.query.warnings())
    }

    fn memory_bound(&self) -> u64 {
        self.query.memory_bound()
    }

    fn start(&self, py: Python<'_>, saved: Option<&[u8]>) -> PyResult<Stream> {
        let stream = py.detach(|| {
            saved.map_or_else(|| Ok(self.query.start()), |saved| self.query.restore(saved))
        });
        Ok(Stream {
            of: self.clone(),
            stream: Arc::new(Mutex::new(stream.map_err(raised)?)),
        })
    }
}

#[pymethods]
impl Stream {
    /// Gives the new rows, and every warning so far.
    fn push(&self, py: Python<'_>, table: &Batches) -> PyResult<(Held, Vec<String>)> {
        let batches = table.with_text_as_in(&self.of.pushed, "rows")?;
        let stream = self.stream.clone();
        let is_brief = flux::host::is_brief_push(&self.of.query, table.row_count());
        let (rows, warnings) = interrupt::run(py, is_brief, move |control| {
            let mut stream = lock(&stream);
            Ok((
                flux::host::push_all(&mut stream, &batches, control)?,
                rendered(&stream.warnings()),
            ))
        })?;
        Ok((
            Held(flux::host::Held::pushed(&self.of.query, rows)),
            warnings,
        ))
    }

    fn rows_pushed(&self, py: Python<'_>) -> u64 {
        py.detach(|| lock(&self.stream).rows_pushed())
    }

    fn save(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.detach(|| lock(&self.stream).save()).map_err(raised)
    }
}
