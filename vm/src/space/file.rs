//! Temporary files, which are read and written at any offset, or mapped.

#![expect(unsafe_code, reason = "maps files")]

use super::{Space, fail};
use memmap2::{MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct TempFile {
    file: File,
    disk: Arc<Disk>,
}

/// The disk that a file takes, until it is neither open nor mapped.
struct Disk {
    space: Space,
    bytes: AtomicU64,
}

pub struct Mapping {
    pub bytes: MmapMut,
    disk: Arc<Disk>,
}

fn or_fail<T>(outcome: io::Result<T>) -> T {
    outcome.unwrap_or_else(|cause| {
        fail(
            cause,
            "set `TMPDIR` to a folder with room, or raise the budget with `--budget`",
        )
    })
}

impl Disk {
    fn add(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        if let Some(limits) = &self.space.0 {
            limits
                .most_disk
                .fetch_max(limits.disk.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
    }

    /// Takes address space for a mapping. What the heap may need is never given away, since it could not fail cleanly.
    fn take_addresses(&self, bytes: usize) {
        let take = |left: u64| left.checked_sub(bytes as u64);
        let limits = self.space.0.iter();
        if limits.into_iter().any(|limits| {
            limits
                .addresses_left
                .fetch_update(Relaxed, Relaxed, take)
                .is_err()
        }) {
            fail(
                "the process has no address space left to map it",
                "raise `ulimit -v`, or limit memory with `--budget` instead",
            );
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let bytes = *self.bytes.get_mut();
        self.space
            .0
            .iter()
            .for_each(|limits| _ = limits.disk.fetch_sub(bytes, Relaxed));
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let bytes = self.bytes.len() as u64;
        self.disk
            .space
            .0
            .iter()
            .for_each(|limits| _ = limits.addresses_left.fetch_add(bytes, Relaxed));
    }
}

impl TempFile {
    pub fn new(space: &Space) -> TempFile {
        let file = or_fail(tempfile::tempfile());
        #[cfg(unix)]
        or_fail(file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)));
        let disk = Arc::new(Disk {
            space: space.clone(),
            bytes: 0.into(),
        });
        TempFile { file, disk }
    }

    /// Lengthens it without taking any disk, for [`TempFile::write`].
    pub fn set_len(&self, len: u64) {
        or_fail(flux_system::extend_file(&self.file, len, false));
    }

    /// Notes that `bytes` are about to be written where nothing has been.
    pub fn will_fill(&self, bytes: u64) {
        self.disk.add(bytes);
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        or_fail(flux_system::write_at(&self.file, offset, bytes));
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        or_fail(flux_system::read_at(&self.file, offset, bytes));
    }

    /// Maps what has been written there, to be read.
    pub fn map(&self, offset: u64, len: usize) -> Mapping {
        self.disk.take_addresses(len);
        // SAFETY: the file has no name, so only this run can change it.
        let bytes = or_fail(unsafe {
            MmapOptions::new()
                .offset(offset)
                .len(len)
                .map_mut(&self.file)
        });
        Mapping {
            bytes,
            disk: self.disk.clone(),
        }
    }

    /// Lengthens it with zeros to `len`, and maps all of it. `old` is the mapping so far.
    pub fn map_whole(&self, len: usize, old: Option<Mapping>) -> Mapping {
        or_fail(flux_system::extend_file(&self.file, len as u64, true));
        self.disk
            .add((len - old.map_or(0, |old| old.bytes.len())) as u64);
        self.map(0, len)
    }
}
