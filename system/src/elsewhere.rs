//! The answers on systems without Unix's limits.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub fn address_room() -> Option<u64> {
    None
}

pub fn data_room() -> Option<u64> {
    None
}

pub fn free_disk(_folder: &Path) -> Option<u64> {
    None
}

/// Windows takes the disk for a file's whole length.
pub fn extend_file(file: &File, len: u64, _is_mapped: bool) -> std::io::Result<()> {
    file.set_len(len)
}

/// The time on the wall, which also counts the time for which the thread had no core.
pub fn thread_time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// A file has one position for all threads.
static POSITION: Mutex<()> = Mutex::new(());

pub fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> std::io::Result<()> {
    let _held = POSITION.lock();
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

pub fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> std::io::Result<()> {
    let _held = POSITION.lock();
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}
