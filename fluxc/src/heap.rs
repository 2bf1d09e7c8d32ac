//! An allocator that can measure the most heap that some work takes.

#![expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

#[global_allocator]
pub static HEAP: Counting = Counting::new();

pub struct Counting {
    /// Counting makes threads share a cache line, so it is off unless someone asks.
    is_on: AtomicBool,
    bytes: AtomicIsize,
    peak: AtomicIsize,
}

impl Counting {
    pub const fn new() -> Counting {
        Counting {
            is_on: AtomicBool::new(false),
            bytes: AtomicIsize::new(0),
            peak: AtomicIsize::new(0),
        }
    }

    /// Also gives the most bytes that the whole process held during `work`, beyond what it held before.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, u64) {
        self.bytes.store(0, Relaxed);
        self.peak.store(0, Relaxed);
        self.is_on.store(true, Relaxed);
        let result = work();
        self.is_on.store(false, Relaxed);
        (result, self.peak.load(Relaxed) as u64)
    }

    fn count(&self, change: isize) {
        if self.is_on.load(Relaxed) {
            self.peak
                .fetch_max(self.bytes.fetch_add(change, Relaxed) + change, Relaxed);
        }
    }
}

// SAFETY: every call goes unchanged to mimalloc, which takes far fewer page faults than the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count(layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.count(layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.count(-(layout.size() as isize));
        // SAFETY: passed on from the caller.
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.count(size as isize - layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { MiMalloc.realloc(pointer, layout, size) }
    }
}
