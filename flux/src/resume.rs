//! Resumable queries, and their streams.

use crate::error::{Diagnostic, Error, Sources};
use crate::saved::{self, Envelope, Identity, Refusal, Version1};
use crate::{Control, Query};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use flux_io::{Cursor, Declared, Encoder};
use flux_ir::{Batch, Code, Commit, Shape, Sink, Source, StateKey};
use flux_optimizer::Effort;
use flux_vm::Snapshot;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// A query that takes its rows as they arrive. Cloning it is cheap, and its streams are independent.
///
/// ```
/// use flux::arrow_array::{RecordBatch, record_batch};
/// use flux::{Compiler, Control, arrow_schema};
///
/// let first = record_batch!(("x", Int64, [1, 2]))?;
/// let compiler = Compiler::new().schema("t", first.schema(), 1_000).expression(r#"read("t").select(y: cumSum(x))"#);
/// let query = compiler.compile_resumable()?;
///
/// let mut stream = query.start();
/// stream.push(&first, &Control::new())?;
/// let saved = stream.save()?;
///
/// let rows = query.restore(&saved)?.push(&record_batch!(("x", Int64, [10]))?, &Control::new())?;
/// assert_eq!(rows[0].columns(), record_batch!(("y", Int64, [13]))?.columns());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Resumable(Arc<Shared>);

struct Shared {
    engine: flux_vm::Resumable,
    pushed: Arc<Declared>,
    encoder: Encoder,
    sources: Sources,
    warnings: Vec<Diagnostic>,
    memory_bound: u64,
    effort: Effort,
    hash: blake3::Hash,
    version_1: Version1,
}

/// One run of a [`Resumable`], with the state of its windows, scans and groups.
pub struct Stream {
    query: Resumable,
    engine: flux_vm::Stream,
    cursor: Cursor,
}

impl fmt::Debug for Resumable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resumable")
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("rows_pushed", &self.rows_pushed())
            .finish_non_exhaustive()
    }
}

struct NewRows<'a>(&'a Encoder, Mutex<Vec<RecordBatch>>);

impl Sink for NewRows<'_> {
    fn prepare(&self, _output: usize, batch: Batch) -> Result<Commit<'_>, flux_ir::Diagnostic> {
        let batch = self.0.encode(batch)?;
        Ok(Box::new(move || {
            self.1
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(batch);
            Ok(())
        }))
    }
}

impl Resumable {
    pub(crate) fn new(
        query: Query,
        logical: flux_logical::Query,
        settings: &[(String, String)],
    ) -> Result<Resumable, Error> {
        let (threads, memory_bound) = query.engine_fit()?;
        let sources = query.sources.clone();
        let fail = |fault| sources.error([fault]);
        let (source, pushed) = match Vec::from_iter(query.declarations.used(&query.executable.plan))
            [..]
        {
            [(source, pushed)] => (source, pushed.clone()),
            ref used => {
                let message = format!(
                    "this query cannot be resumed: it reads {} declared tables, not one",
                    used.len()
                );
                let help = "declare the table to push with `Compiler::schema`, and bind the others to files or batches";
                return Err(fail(
                    flux_ir::Diagnostic::new(Code::ErrArg, message).help(help),
                ));
            }
        };
        let identity = Identity::new(&sources, settings, &pushed);
        let hash = identity.hash(&logical).map_err(fail)?;
        let engine = flux_vm::Resumable::new(query.executable, source, threads).map_err(fail)?;
        if query.deny_warnings && !engine.warnings.is_empty() {
            return Err(sources.error(engine.warnings));
        }

        let encoder = Encoder::new(&engine.executable.plan.shape).map_err(fail)?;
        let warnings = [query.warnings, sources.diagnostics(engine.warnings.clone())].concat();
        Ok(Resumable(Arc::new(Shared {
            engine,
            pushed,
            encoder,
            sources,
            warnings,
            memory_bound,
            effort: query.effort,
            hash,
            version_1: Version1::new(logical, identity, source),
        })))
    }

    pub(crate) fn pushed_name(&self) -> &str {
        self.0.pushed.name()
    }

    pub(crate) fn effort(&self) -> Effort {
        self.0.effort
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.0.engine.executable.plan.shape
    }

    /// The kind of all the rows that a stream gives, as a program would write it.
    pub fn kind(&self) -> String {
        self.shape().to_string()
    }

    /// The schema of the batches that [`Stream::push`] gives.
    pub fn schema(&self) -> SchemaRef {
        self.0.encoder.schema.clone()
    }

    /// Those that compiling gave.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// The most bytes of heap that it takes with one stream, besides the batches that go in and come out.
    pub fn memory_bound(&self) -> u64 {
        self.0.memory_bound
    }

    /// A stream that has seen no rows.
    pub fn start(&self) -> Stream {
        Stream {
            query: self.clone(),
            engine: self.0.engine.start(),
            cursor: Cursor::default(),
        }
    }

    /// The stream that [`Stream::save`] gave these bytes for. It is `ErrSource` if they are damaged, or are from another program.
    pub fn restore(&self, saved: &[u8]) -> Result<Stream, Error> {
        let query = &*self.0;
        let restored = Envelope::open(saved).and_then(|envelope| {
            let pieces = match envelope.version {
                1 => query.version_1.pieces(&envelope)?,
                _ => envelope.pieces(query.hash)?,
            };
            self.resume(
                &Snapshot {
                    progress: envelope.progress,
                    pieces,
                },
                envelope.cursor,
            )
            .ok_or(Refusal::Damaged)
        });
        restored.map_err(|refusal| query.sources.error([refusal.into()]))
    }

    pub(crate) fn resume(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Stream> {
        Some(Stream {
            query: self.clone(),
            engine: self.0.engine.restore(snapshot)?,
            cursor,
        })
    }

    pub(crate) fn state_keys(&self) -> impl Iterator<Item = StateKey> {
        self.0
            .engine
            .executable
            .plan
            .saved
            .iter()
            .map(|state| state.key)
    }
}

impl Stream {
    /// Takes the next rows, and gives the rows of the result that they lead to.
    ///
    /// A batch that is refused for its schema, its order or the table's capacity changes nothing. After any
    /// other error the stream refuses to go on, and must be restored from its last save.
    pub fn push(
        &mut self,
        batch: &RecordBatch,
        control: &Control,
    ) -> Result<Vec<RecordBatch>, Error> {
        self.push_on(std::slice::from_ref(batch), 1, control)
    }

    /// The memory bound allows for one thread.
    pub(crate) fn push_on(
        &mut self,
        batches: &[RecordBatch],
        threads: usize,
        control: &Control,
    ) -> Result<Vec<RecordBatch>, Error> {
        let query = &*self.query.0;
        let mut cursor = self.cursor;
        let fail = |fault| query.sources.error([fault]);
        let new_rows = NewRows(&query.encoder, Mutex::default());
        let piece = query.pushed.supply(batches, &mut cursor).map_err(fail)?;
        query
            .engine
            .push(
                &mut self.engine,
                &piece,
                self.cursor.rows,
                &new_rows,
                threads,
                &control.0,
            )
            .map_err(fail)?;
        self.cursor = cursor;
        Ok(new_rows
            .1
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner))
    }

    /// The rows that have been pushed, before a restore too. The next push goes on from there.
    pub fn rows_pushed(&self) -> u64 {
        self.cursor.rows
    }

    /// Those that the pushed rows have caused since the stream was started or restored.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.query.0.sources.diagnostics(self.engine.warnings())
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot, Error> {
        let query = &*self.query.0;
        query
            .engine
            .save(&self.engine)
            .map_err(|fault| query.sources.error([fault]))
    }

    /// The state as bytes, for [`Resumable::restore`] in any process.
    pub fn save(&self) -> Result<Vec<u8>, Error> {
        Ok(saved::seal(
            self.query.0.hash,
            self.cursor,
            &self.snapshot()?,
        ))
    }
}
