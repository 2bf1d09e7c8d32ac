//! Measures a run's *work*, which is the processor time of all its threads, and its *span*, the longest chain of that work that
//! had to run in sequence. Work over span is the most that threads could gain, whatever cores the machine has.
//!
//! Each thread has a clock that reads the length of the chain which ends at its present work. Whoever hands work on hands a
//! [`Mark`] of that clock with it. Outside [`measure`], all of this does nothing.

use flux_system::thread_time;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The length of a chain, in nanoseconds.
pub type Mark = u64;

#[derive(Default)]
struct Totals {
    work: AtomicU64,
    span: AtomicU64,
}

struct Clock {
    /// Of the innermost fork.
    totals: Arc<Totals>,
    mark: Mark,
    /// The thread's processor time at that mark.
    since: Duration,
}

thread_local! {
    static CLOCK: RefCell<Option<Clock>> = const { RefCell::new(None) };
}

/// Counts the thread's time since the last mark as work, and gives the length of its chain.
pub fn now() -> Mark {
    CLOCK.with_borrow_mut(|clock| {
        let Some(clock) = clock else { return 0 };
        let before = std::mem::replace(&mut clock.since, thread_time());
        let taken = clock.since.saturating_sub(before).as_nanos() as u64;
        clock.mark += taken;
        clock.totals.work.fetch_add(taken, Relaxed);
        clock.totals.span.fetch_max(clock.mark, Relaxed);
        clock.mark
    })
}

/// Starts work that depends only on the chain that ends at `mark`. The time since the last mark was waiting, and is dropped.
pub fn resume(mark: Mark) {
    CLOCK.with_borrow_mut(|clock| {
        if let Some(clock) = clock {
            (clock.mark, clock.since) = (mark, thread_time());
        }
    });
}

/// Work that divides into branches, which start from the same mark and are all waited for.
pub(crate) struct Fork(Option<(Arc<Totals>, Mark)>);

impl Fork {
    pub fn new() -> Fork {
        Fork(
            CLOCK
                .with_borrow(Option::is_some)
                .then(|| (Arc::default(), now())),
        )
    }

    pub fn branch<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Puts the thread's own clock back, even after a panic.
        struct Outer(Option<Clock>);
        impl Drop for Outer {
            fn drop(&mut self) {
                now();
                CLOCK.set(self.0.take());
            }
        }
        let _outer = self.0.as_ref().map(|(totals, start)| {
            Outer(CLOCK.replace(Some(Clock {
                totals: totals.clone(),
                mark: *start,
                since: thread_time(),
            })))
        });
        work()
    }

    pub fn join(self) {
        let Some((totals, _)) = self.0 else { return };
        resume(totals.span.load(Relaxed));
        CLOCK.with_borrow(|clock| {
            let work = totals.work.load(Relaxed);
            clock
                .iter()
                .for_each(|clock| _ = clock.totals.work.fetch_add(work, Relaxed));
        });
    }
}

/// Also gives the work and the span of `run`, which are 0 unless it `is_wanted`.
pub fn measure<T>(is_wanted: bool, run: impl FnOnce() -> T) -> (T, [Duration; 2]) {
    let totals = Arc::<Totals>::default();
    let result = Fork(is_wanted.then(|| (totals.clone(), 0))).branch(run);
    let times = [&totals.work, &totals.span].map(|total| Duration::from_nanos(total.load(Relaxed)));
    (result, times)
}
