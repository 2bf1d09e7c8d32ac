//! Binds a request for a table to its files or batches.

mod arrow;
mod csv;
mod discover;
mod input;
mod json;
mod leaves;
mod parallel;
mod parquet;
mod part;
mod series;
mod table;
mod text;
mod unify;

use crate::Format;
use crate::fault::{Result, cannot_read};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use discover::Found;
use flux_ir::{Diagnostic, ReadOptions, Source, SourceRequest};
use input::Input;
use part::Part;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use table::Table;
use text::TextOptions;

/// Past this many files, each is mapped only while it is read, since a process has few mappings.
const MAX_KEPT_MAPPINGS: usize = 1024;

/// A table that the host gives a name to.
#[derive(Clone, Debug)]
pub enum BoundTable {
    /// A file, a folder or a glob. A relative path starts at the current folder.
    Path(PathBuf),
    Stdin,
    Batches(SchemaRef, Vec<RecordBatch>),
}

#[derive(Clone)]
pub struct Binder {
    /// Where a program's relative paths and series are looked for.
    pub data_dir: PathBuf,
    pub tables: HashMap<String, BoundTable>,
    pub threads: usize,
    /// Asked about every file that a program names. Bound tables need no permission.
    pub may_read: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
}

pub struct Bound {
    pub source: Arc<dyn Source>,
    /// The source is a series whose times descend.
    pub newest_first: bool,
    /// Its cells are parsed, so declared kinds change how it is read.
    pub is_text: bool,
}

impl Binder {
    /// Finds the table's columns, their kinds and its rows.
    pub fn bind(&self, request: &SourceRequest) -> Result<Bound, Diagnostic> {
        match request {
            SourceRequest::Read { path, options } => {
                let find = || discover::files(&self.data_dir, Path::new(path), &*self.may_read);
                let table = self.open(path, &TextOptions::new(options)?, find)?;
                Ok(Bound { is_text: table.is_text(), source: Arc::new(table), newest_first: false })
            }
            SourceRequest::Series { symbol } => {
                let find = || discover::series(&self.data_dir, symbol, &*self.may_read);
                let table = self.open(symbol, &TextOptions::new(&ReadOptions::default())?, find)?;
                series::bind(table, self.threads)
            }
        }
    }

    fn open(&self, name: &str, options: &TextOptions, find: impl FnOnce() -> Result<Found>) -> Result<Table> {
        let lone = |part| Table::new(name, vec![part], &[], options, self.threads);
        let found = match self.tables.get(name) {
            Some(BoundTable::Batches(schema, batches)) => {
                return lone(Box::new(arrow::MemoryPart::open(name, schema, batches)?));
            }
            Some(BoundTable::Stdin) => return lone(open_part(Input::stdin()?, options, self.threads)?),
            Some(BoundTable::Path(path)) => discover::files(Path::new(""), path, &|_| true)?,
            None => find()?,
        };
        let files = &found.files;
        let threads_per_file = if files.len() >= 4 * self.threads { 1 } else { self.threads };
        let parts = parallel::map(files.len(), self.threads / threads_per_file.max(1), |index| {
            let file = &files[index];
            let mut part = open_part(Input::open(&file.path, &file.name)?, options, threads_per_file)?;
            if files.len() > MAX_KEPT_MAPPINGS {
                part.release();
            }
            Ok(part)
        });
        Table::new(&found.name, parts.into_iter().collect::<Result<_>>()?, files, options, self.threads)
    }
}

fn open_part(input: Input, options: &TextOptions, threads: usize) -> Result<Box<dyn Part>> {
    let input = input.decompressed()?;
    let bytes = input.bytes()?;
    if [&b"PK\x03\x04"[..], b"\xd0\xcf\x11\xe0"].iter().any(|magic| bytes.starts_with(magic)) {
        let refusal = cannot_read(input.name(), "it is a workbook or a zip archive");
        return Err(refusal.help("unpack it, or save it as CSV"));
    }
    let format = match input.named_format() {
        _ if parquet::is_parquet(&bytes) => Some(Format::Parquet),
        _ if arrow::is_ipc(&bytes) => Some(Format::Arrow),
        None if json::starts_like_json(&bytes) => Some(Format::Json),
        named => named,
    };
    Ok(match format {
        Some(Format::Parquet) => Box::new(parquet::ParquetPart::open(input)?),
        Some(Format::Arrow) => Box::new(arrow::IpcPart::open(input)?),
        Some(Format::Json | Format::JsonLines) => {
            Box::new(json::JsonPart::open(input.in_utf8(options.encoding)?, options, threads)?)
        }
        _ => Box::new(csv::CsvPart::open(input.in_utf8(options.encoding)?, options, threads)?),
    })
}
