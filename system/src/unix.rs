//! The answers on Unix.

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

/// What is left under a limit, whose use so far is that field of Linux's `statm`.
fn left(resource: Resource, field: usize) -> Option<u64> {
    let limit = getrlimit(resource).current?;
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes
        .split(' ')
        .nth(field)
        .and_then(|pages| pages.parse().ok());
    Some(limit.saturating_sub(pages.unwrap_or(0u64) * rustix::param::page_size() as u64))
}

/// What `ulimit -v` leaves. Mapped files count.
pub fn address_room() -> Option<u64> {
    left(Resource::As, 0)
}

/// What `ulimit -d` leaves. Mapped files do not count.
pub fn data_room() -> Option<u64> {
    left(Resource::Data, 5)
}

/// The bytes that files in the folder can take.
pub fn free_disk(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Makes the file `len` bytes long. With `is_mapped` it takes the disk now, since a write through a mapping cannot report that it is full.
pub fn extend_file(file: &File, len: u64, is_mapped: bool) -> io::Result<()> {
    // Past `ulimit -f`, a signal would end the process.
    if getrlimit(Resource::Fsize)
        .current
        .is_some_and(|limit| len > limit)
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    match is_mapped {
        true => Ok(rustix::fs::fallocate(
            file,
            rustix::fs::FallocateFlags::empty(),
            0,
            len,
        )?),
        false => file.set_len(len),
    }
}

/// The processor time that this thread has taken.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}
