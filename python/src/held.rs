//! A result, and the forms that it can be given in.

use crate::batches::Batches;
use crate::errors::raised;
use crate::values;
use arrow_array::RecordBatch;
use flux::{Format, Output};
use pyo3::prelude::*;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

#[pyclass(frozen, module = "fluxc._native")]
pub struct Held(pub flux::host::Held);

#[derive(Clone, Default)]
struct Page(Arc<Mutex<Vec<u8>>>);

impl Write for Page {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Held {
    fn write(&self, py: Python<'_>, output: Output) -> PyResult<Option<String>> {
        py.detach(|| self.0.write(output)).map_err(raised)
    }

    fn text(&self, py: Python<'_>, format: Format) -> PyResult<String> {
        let page = Page::default();
        self.write(py, Output::Stream(Box::new(page.clone()), format))?;
        Ok(String::from_utf8_lossy(&page.0.lock().unwrap_or_else(PoisonError::into_inner)).into_owned())
    }

    fn slices(&self, start: usize, stop: usize) -> impl Iterator<Item = RecordBatch> {
        self.0.tables[0]
            .1
            .iter()
            .scan(0, move |first, batch| {
                let [from, to] = [start, stop.max(start)].map(|row| row.saturating_sub(*first).min(batch.num_rows()));
                *first += batch.num_rows();
                Some((from < to).then(|| batch.slice(from, to - from)))
            })
            .flatten()
    }
}

#[pymethods]
impl Held {
    fn kind(&self) -> String {
        self.0.kind()
    }

    fn form(&self) -> String {
        format!("{:?}", self.0.form())
    }

    fn column_kinds(&self) -> Vec<String> {
        self.0.column_kinds()
    }

    fn parts(&self) -> Vec<(String, Held)> {
        self.0.parts().into_iter().map(|(name, part)| (name, Held(part))).collect()
    }

    fn tables(&self) -> Vec<Batches> {
        self.0.tables.iter().cloned().map(|(schema, batches)| Batches { schema, batches }).collect()
    }

    fn rows<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let rows =
            |batch: RecordBatch| values::records(py, batch.schema_ref().fields(), batch.columns(), batch.num_rows());
        Ok(self.slices(start, stop).map(rows).collect::<PyResult<Vec<_>>>()?.concat())
    }

    fn column<'py>(&self, py: Python<'py>, place: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let cells = |batch: &RecordBatch| py.check_signals().and_then(|()| values::cells(py, batch.column(place)));
        Ok(self.0.tables[0].1.iter().map(cells).collect::<PyResult<Vec<_>>>()?.concat())
    }

    /// Those rows as Flux spells them, as a JSON array.
    fn json(&self, py: Python<'_>, start: usize, stop: usize) -> PyResult<String> {
        let mut some = self.0.clone();
        some.tables[0].1 = self.slices(start, stop).collect();
        Held(some).text(py, Format::Json)
    }

    fn drawn(&self, py: Python<'_>, width: u16) -> PyResult<String> {
        self.text(py, Format::TableWithin(width))
    }

    fn svg(&self, py: Python<'_>) -> PyResult<String> {
        self.text(py, Format::Svg)
    }

    fn digest(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.write(py, Output::Digest)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.write(py, Output::Path(path)).map(drop)
    }
}
