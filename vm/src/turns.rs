//! Lets chunks through each ordered step one at a time, in order.
//!
//! A thread keeps its chunk for the whole pipeline, so the rows stay in its cache, and two threads
//! can be in different ordered steps at once.

use crate::morsel::Ending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A turn usually comes within the time of one morsel, which is less than a sleep and a wake would take.
const SPINS: u32 = 200;
const YIELDS: u32 = 400;

/// The chunk whose turn it is. It has a cache line to itself, because threads spin on it.
#[derive(Default)]
#[repr(align(64))]
pub struct Turn(AtomicUsize);

pub struct Turns {
    /// The first chunk that ended the feed.
    ended_at: AtomicUsize,
    ending: Mutex<Option<Ending>>,
    sleepers: AtomicUsize,
    changed: Condvar,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Turns {
    fn default() -> Turns {
        Turns {
            ended_at: AtomicUsize::new(usize::MAX),
            ending: Mutex::new(None),
            sleepers: AtomicUsize::new(0),
            changed: Condvar::new(),
        }
    }
}

impl Turn {
    pub fn is_at(&self, chunk: usize) -> bool {
        self.0.load(SeqCst) == chunk
    }

    pub fn is_past(&self, chunk: usize) -> bool {
        self.0.load(SeqCst) > chunk
    }
}

impl Turns {
    /// Whether an earlier chunk has ended the feed.
    pub fn is_abandoned(&self, chunk: usize) -> bool {
        self.ended_at.load(SeqCst) < chunk
    }

    /// Gives false if the turn will never come.
    pub fn wait(&self, turn: &Turn, chunk: usize) -> bool {
        let is_decided = || turn.is_at(chunk) || self.is_abandoned(chunk);
        for attempt in 0..SPINS + YIELDS {
            if is_decided() {
                return !self.is_abandoned(chunk);
            }
            if attempt < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        self.sleepers.fetch_add(1, SeqCst);
        drop(self.changed.wait_while(lock(&self.ending), |_| !is_decided()));
        self.sleepers.fetch_sub(1, SeqCst);
        !self.is_abandoned(chunk)
    }

    pub fn pass_on(&self, turn: &Turn, chunk: usize) {
        turn.0.store(chunk + 1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            drop(lock(&self.ending));
            self.changed.notify_all();
        }
    }

    /// The earliest chunk's ending counts, so that it does not matter which thread gets here first.
    pub fn end(&self, chunk: usize, ending: Ending) {
        let mut first = lock(&self.ending);
        if chunk < self.ended_at.fetch_min(chunk, SeqCst) {
            *first = Some(ending);
        }
        self.changed.notify_all();
    }

    pub fn into_ending(self) -> Option<Ending> {
        self.ending.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
