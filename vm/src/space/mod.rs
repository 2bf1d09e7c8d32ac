//! Where a run keeps its tables: on the heap while their allowance lasts, and then in temporary files.
//!
//! Invariant: the heap that is leased never passes the allowance. The files have no name, so they vanish with the process.
//!
//! A file can fail wherever a table grows, as an allocation can. So that failure unwinds, up to [`catch`].

mod arena;
mod array;
mod file;
mod state_heap;

pub use arena::Arena;
pub use array::Array;
pub use file::TempFile;
pub use state_heap::SlotHeap;

use flux_ir::{Code, Diagnostic};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Default)]
pub struct Space(Option<Arc<Limits>>);

struct Limits {
    heap_left: AtomicU64,
    /// The address space that mapped files may still take.
    addresses_left: AtomicU64,
    disk: AtomicU64,
    most_disk: AtomicU64,
}

/// Some of the heap's allowance, which goes back when it is dropped.
#[derive(Default)]
pub struct Lease {
    space: Space,
    bytes: u64,
}

impl Space {
    /// Everything stays on the heap.
    pub const UNLIMITED: Space = Space(None);

    pub fn limited(heap_bytes: u64, address_bytes: u64) -> Space {
        Space(Some(Arc::new(Limits {
            heap_left: heap_bytes.into(),
            addresses_left: address_bytes.into(),
            disk: 0.into(),
            most_disk: 0.into(),
        })))
    }

    /// The most that its files have taken at once.
    pub fn most_disk_bytes(&self) -> u64 {
        self.0
            .as_ref()
            .map_or(0, |limits| limits.most_disk.load(Relaxed))
    }

    pub(crate) fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn no_lease(&self) -> Lease {
        Lease {
            space: self.clone(),
            bytes: 0,
        }
    }

    pub(crate) fn lease(&self, bytes: u64) -> Option<Lease> {
        let mut lease = self.no_lease();
        lease.extend(bytes).then_some(lease)
    }
}

impl Lease {
    /// Gives whether there was room. One request may take only most of what is left, so that small tables stay on the heap.
    pub fn extend(&mut self, bytes: u64) -> bool {
        let Some(limits) = &self.space.0 else {
            return true;
        };
        let take = |left: u64| (bytes <= left - left / 8).then(|| left - bytes);
        let is_granted = limits
            .heap_left
            .fetch_update(Relaxed, Relaxed, take)
            .is_ok();
        self.bytes += if is_granted { bytes } else { 0 };
        is_granted
    }

    pub fn shorten(&mut self, bytes: u64) {
        if let Some(limits) = &self.space.0 {
            self.bytes -= bytes;
            limits.heap_left.fetch_add(bytes, Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shorten(self.bytes);
    }
}

fn fail(cause: impl std::fmt::Display, help: &str) -> ! {
    let folder = std::env::temp_dir();
    let message = format!(
        "this query's rows do not fit its budget, nor a temporary file in `{}`: {cause}",
        folder.display()
    );
    resume_unwind(Box::new(
        Diagnostic::new(Code::ErrSource, message).help(help),
    ))
}

/// Turns the failure of a temporary file into an error.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|cause| {
        *cause
            .downcast()
            .unwrap_or_else(|panic| resume_unwind(panic))
    })
}
