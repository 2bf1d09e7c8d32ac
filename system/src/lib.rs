//! Asks the operating system how much memory, address space and disk the process may take, and how much time a thread took.

#![forbid(unsafe_code)]

mod cgroup;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "elsewhere.rs")]
mod platform;

pub use platform::{
    address_room, data_room, extend_file, free_disk, read_at, thread_time, write_at,
};
use std::path::Path;
use std::sync::LazyLock;

/// A control group also counts the program's code, its stacks and what compiling took.
const PROCESS_BYTES: u64 = 64 << 20;

/// A stack takes at most one part in this many of a limited address space.
const STACKS_IN_ROOM: u64 = 64;
const LEAST_STACK_BYTES: usize = 2 << 20;

/// What the allocators keep for each thread, and what glibc's also reserves for it.
const THREAD_HEAP_BYTES: u64 = 8 << 20;
const THREAD_ARENA_BYTES: u64 = 64 << 20;

/// The physical memory that the process may fill: the machine's, or that of its tightest control group.
pub fn physical_memory() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let ram = sysinfo::MemoryRefreshKind::nothing().with_ram();
        let system =
            sysinfo::System::new_with_specifics(sysinfo::RefreshKind::nothing().with_memory(ram));
        let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0);
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let group = cgroup::memory_limit(&groups, Path::new("/sys/fs/cgroup"))
            .map(|limit| limit - PROCESS_BYTES.min(limit / 2));
        machine.into_iter().chain(group).min().unwrap_or(u64::MAX)
    });
    *BYTES
}

/// The less of [`address_room`] and [`data_room`].
fn room() -> Option<u64> {
    address_room().into_iter().chain(data_room()).min()
}

/// The most heap that the process can count on. `ulimit` also counts stacks, mapped files and what the allocator has reserved or
/// freed, so the heap gets a third of what it leaves.
pub fn memory() -> u64 {
    physical_memory().min(room().map_or(u64::MAX, |room| room / 3))
}

/// The size for a new stack. Only the part that is used takes memory, but `ulimit` counts all of it.
pub fn stack_bytes(wanted: usize) -> usize {
    let share = room().and_then(|room| usize::try_from(room / STACKS_IN_ROOM).ok());
    share.map_or(wanted, |share| share.max(LEAST_STACK_BYTES).min(wanted))
}

/// How many threads with such stacks fit in a quarter of what `ulimit` leaves. One is always allowed.
pub fn most_threads(stack_bytes: usize) -> usize {
    let data = stack_bytes as u64 + THREAD_HEAP_BYTES;
    let by_data = data_room().map(|room| room / 4 / data);
    let by_address = address_room().map(|room| room / 4 / (data + THREAD_ARENA_BYTES));
    let most = by_data.into_iter().chain(by_address).min();
    most.and_then(|most| usize::try_from(most).ok())
        .map_or(usize::MAX, |most| most.max(1))
}

/// Whether `ulimit` is what limits [`memory`].
pub fn is_under_ulimit() -> bool {
    memory() < physical_memory()
}
