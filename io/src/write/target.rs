//! Where an output's bytes go: a stream, a file, or a spool that waits for its turn.

use crate::budget::KIB;
use crate::fault::{Result, source_error};
use flux_ir::{Code, Diagnostic};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use tempfile::SpooledTempFile;

const BUFFER_BYTES: u64 = 16 * KIB;
const SPOOL_BYTES: u64 = 16 * KIB;
/// The most heap that a spool takes: while its vector doubles, the old and the new buffer are both
/// alive.
pub const SPOOL_HEAP: u64 = 3 * SPOOL_BYTES;
pub const TARGET_HEAP: u64 = BUFFER_BYTES + SPOOL_HEAP;

pub type Out<'a> = dyn Write + Send + 'a;

/// Bytes in memory while they are few, and then in a temporary file that has no name.
pub struct Spool(SpooledTempFile);

impl Default for Spool {
    fn default() -> Spool {
        Spool(SpooledTempFile::new(SPOOL_BYTES as usize))
    }
}

impl Spool {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn copy_to(mut self, out: &mut Out) -> io::Result<u64> {
        self.0.rewind()?;
        io::copy(&mut self.0, out)
    }
}

enum Backing {
    Stream(BufWriter<Box<Out<'static>>>),
    Spool(Spool),
}

pub struct Target {
    /// For messages.
    name: String,
    backing: Backing,
}

/// Keeps the first error, which the Arrow and Parquet writers would wrap beyond recognition.
struct ErrorCapture<'a> {
    out: &'a mut Out<'a>,
    failure: Option<io::Error>,
}

impl Write for ErrorCapture<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out
            .write_all(bytes)
            .map(|()| bytes.len())
            .map_err(|failure| self.failure.get_or_insert(failure).kind().into())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out
            .flush()
            .map_err(|failure| self.failure.get_or_insert(failure).kind().into())
    }
}

impl Target {
    pub fn stream(name: &str, stream: Box<Out<'static>>) -> Target {
        Target {
            name: name.to_owned(),
            backing: Backing::Stream(BufWriter::with_capacity(BUFFER_BYTES as usize, stream)),
        }
    }

    pub fn spool() -> Target {
        Target {
            name: format!("a temporary file in `{}`", std::env::temp_dir().display()),
            backing: Backing::Spool(Spool::default()),
        }
    }

    pub fn attempt(&mut self, write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
        let out: &mut Out = match &mut self.backing {
            Backing::Stream(stream) => stream,
            Backing::Spool(spool) => &mut spool.0,
        };
        let mut watched = ErrorCapture { out, failure: None };
        write(&mut watched)
            .map_err(|cause| write_error(&self.name, watched.failure.unwrap_or(cause)))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.attempt(|out| out.write_all(bytes))
    }

    /// Takes what `later` has spooled, or else flushes it.
    pub fn absorb(&mut self, mut later: Target) -> Result<()> {
        match later.backing {
            Backing::Spool(spool) => self.attempt(|out| spool.copy_to(out).map(drop)),
            Backing::Stream(_) => later.attempt(|out| out.flush()),
        }
    }
}

pub fn write_error(name: &str, cause: io::Error) -> Diagnostic {
    match cause.kind() {
        ErrorKind::BrokenPipe => Diagnostic::new(
            Code::ErrCancelled,
            format!("the reader of {name} closed it"),
        ),
        _ => source_error(format!("cannot write {name}: {cause}")),
    }
}
