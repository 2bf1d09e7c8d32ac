//! A table that is loaded once, for many queries.

use crate::error::Sources;
use crate::{Compiler, Error};
use arrow_array::RecordBatch;
use flux_io::Loaded;
use flux_ir::{ReadOptions, SourceRequest};
use std::sync::Arc;

/// A copy of a table in memory, in the form that queries read fastest. [`Compiler::load`] makes one, and
/// [`Compiler::loaded`] gives it to a program. Clones share the rows.
#[derive(Clone, Debug)]
pub struct Table(pub(crate) Arc<Loaded>);

impl Table {
    /// Its rows. Text that repeats is in dictionaries, and a missing float is NaN.
    pub fn batch(&self) -> &RecordBatch {
        self.0.batch()
    }
}

impl Compiler {
    /// Loads what `read(name)` would give, and indexes the columns that `index` names.
    ///
    /// Loading encodes text that repeats, notes which columns ascend, and keeps the bounds of each block of rows.
    pub fn load(&self, name: &str, index: &[&str]) -> Result<Table, Error> {
        let request = SourceRequest::Read {
            path: name.to_owned(),
            options: ReadOptions::default(),
        };
        let load = || {
            let bound = self.catalog().binder.bind(&request)?;
            if bound.declared.is_some() {
                let message = format!("`{name}` is only a schema, so it has no rows to load");
                return Err(flux_ir::Diagnostic::new(crate::Code::ErrArg, message)
                    .help("bind its rows with `Compiler::table`"));
            }
            Loaded::new(&*bound.source, index, self.threads)
        };
        load()
            .map(|loaded| Table(Arc::new(loaded)))
            .map_err(|fault| Sources::default().error([fault]))
    }
}
