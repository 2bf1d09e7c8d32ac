//! Counts the whole process's heap, so tests that use it take turns.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

fn count(change: isize) {
    PEAK.fetch_max(LIVE.fetch_add(change, Relaxed) + change, Relaxed);
}

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { System.realloc(block, layout, size) }
    }
}

pub struct Heap(#[expect(dead_code, reason = "it is held for its lock")] MutexGuard<'static, ()>);

impl Heap {
    /// A test calls this first, and has the heap to itself until it ends.
    pub fn alone() -> Heap {
        static TURN: Mutex<()> = Mutex::new(());
        Heap(TURN.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn live(&self) -> isize {
        LIVE.load(Relaxed)
    }

    /// Also gives the most that `work` added to the heap.
    pub fn peak<T>(&self, work: impl FnOnce() -> T) -> (T, u64) {
        let before = self.live();
        PEAK.store(before, Relaxed);
        (work(), (PEAK.load(Relaxed) - before) as u64)
    }
}
