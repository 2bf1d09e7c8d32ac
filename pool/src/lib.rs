//! The threads that binding, compiling and running share.
//!
//! A new thread may wait milliseconds for a core of its own, and a sleeping one wakes in microseconds, so
//! threads are kept for a while. Work is only *offered* to them: the caller does whatever no helper has
//! begun. So a query never waits behind another, and still runs in a forked process, which has no helpers.
//! A general pool gives neither.

#![expect(unsafe_code, reason = "lends borrowed work to threads that outlive it")]

pub mod span;

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::Duration;

/// Nested blocks recurse. Only the part of a stack that is used takes memory.
const STACK_BYTES: usize = 64 << 20;

const IDLE_TIME: Duration = Duration::from_secs(10);

/// A helper that is about to finish is waited for this many times without sleeping.
const YIELDS: usize = 200;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Job {
    work: &'static Work<'static>,
    running: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

enum Offer {
    /// With the number of the thread that would take it.
    Share(Arc<Job>, usize),
    Whole(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
struct Queue {
    offers: VecDeque<Offer>,
    idle: usize,
    helpers: usize,
}

struct Pool {
    process: u32,
    stack_bytes: usize,
    most_helpers: usize,

    queue: Mutex<Queue>,
    offered: Condvar,
}

/// Ignores poison: a panic on any thread already ends the work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// A forked process gets a new one, since its parent's lock may be held for ever.
    fn get() -> &'static Pool {
        static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        // SAFETY: it is null, or a pool that was leaked below.
        match unsafe { CURRENT.load(Ordering::Acquire).as_ref() } {
            Some(pool) if pool.process == process => pool,
            _ => {
                let stack_bytes = flux_system::stack_bytes(STACK_BYTES);
                let pool: &Pool = Box::leak(Box::new(Pool {
                    process,
                    stack_bytes,
                    most_helpers: flux_system::most_threads(stack_bytes),
                    queue: Mutex::default(),
                    offered: Condvar::new(),
                }));
                CURRENT.store(std::ptr::from_ref(pool).cast_mut(), Ordering::Release);
                pool
            }
        }
    }

    /// If a thread cannot be started, or would crowd the heap out under `ulimit`, the others do its share.
    fn start_helpers(&'static self, queue: &mut Queue, wanted: usize) {
        let start = || {
            std::thread::Builder::new()
                .name("flux".to_owned())
                .stack_size(self.stack_bytes)
                .spawn(|| self.help())
        };
        while queue.idle < wanted && queue.helpers < self.most_helpers && start().is_ok() {
            queue.idle += 1;
            queue.helpers += 1;
        }
    }

    fn help(&self) {
        let mut queue = lock(&self.queue);
        loop {
            queue = self
                .offered
                .wait_timeout_while(queue, IDLE_TIME, |queue| queue.offers.is_empty())
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            queue.idle -= 1;
            match queue.offers.pop_front() {
                None => {
                    queue.helpers -= 1;
                    return;
                }
                Some(Offer::Whole(work)) => {
                    drop(queue);
                    _ = catch_unwind(AssertUnwindSafe(work));
                    queue = lock(&self.queue);
                }
                Some(Offer::Share(job, thread)) => {
                    job.running.fetch_add(1, Ordering::Relaxed);
                    drop(queue);
                    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.work)(thread))) {
                        *lock(&job.panic) = Some(panic);
                    }
                    queue = lock(&self.queue);
                    job.running.fetch_sub(1, Ordering::Release);
                    job.caller.unpark();
                }
            }
            queue.idle += 1;
        }
    }
}

/// Has a helper do `work`, and does not wait for it. If no helper can be started, the caller does it.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    let pool = Pool::get();
    let mut queue = lock(&pool.queue);
    let wanted = queue.offers.len() + 1;
    pool.start_helpers(&mut queue, wanted);
    if queue.idle < wanted {
        drop(queue);
        return work();
    }
    queue.offers.push_back(Offer::Whole(Box::new(work)));
    drop(queue);
    pool.offered.notify_one();
}

/// Starts the helpers that a later [`run`] will want, so that they are ready by then.
pub fn prepare(threads: usize) {
    let pool = Pool::get();
    pool.start_helpers(&mut lock(&pool.queue), threads.saturating_sub(1));
}

/// Calls `work(0)`, and `work(n)` on each helper that comes before that returns. So `work(0)` must be able to do it all.
pub fn run(threads: usize, work: impl Fn(usize) + Sync) {
    if threads < 2 {
        return work(0);
    }
    let fork = span::Fork::new();
    offer(threads, |thread| fork.branch(|| work(thread)));
    fork.join();
}

fn offer(threads: usize, work: impl Fn(usize) + Sync) {
    let pool = Pool::get();
    let job = Arc::new(Job {
        // SAFETY: this function does not end, even by a panic, while a helper has the work or could take it.
        work: unsafe { std::mem::transmute::<&Work<'_>, &'static Work<'static>>(&work) },
        running: AtomicUsize::new(0),
        caller: std::thread::current(),
        panic: Mutex::default(),
    });
    let own = catch_unwind(AssertUnwindSafe(|| {
        let mut queue = lock(&pool.queue);
        queue
            .offers
            .extend((1..threads).map(|thread| Offer::Share(job.clone(), thread)));
        let wanted = queue.offers.len();
        pool.start_helpers(&mut queue, wanted);
        drop(queue);
        (1..threads).for_each(|_| pool.offered.notify_one());
        work(0);
    }));
    lock(&pool.queue)
        .offers
        .retain(|offer| !matches!(offer, Offer::Share(offered, _) if Arc::ptr_eq(offered, &job)));
    for tries in (0..).take_while(|_| job.running.load(Ordering::Acquire) > 0) {
        if tries < YIELDS {
            std::thread::yield_now()
        } else {
            std::thread::park()
        }
    }
    if let Some(panic) = own.err().or_else(|| lock(&job.panic).take()) {
        resume_unwind(panic);
    }
}

/// `work(0)` to `work(count - 1)`, in order.
pub fn map<T: Send>(count: usize, threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if count.min(threads) < 2 {
        return (0..count).map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let done = Mutex::new(Vec::with_capacity(count));
    run(count.min(threads), |_| {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&job| job < count);
        let own = Vec::from_iter(std::iter::from_fn(claim).map(|job| (job, work(job))));
        lock(&done).extend(own);
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_unstable_by_key(|(job, _)| *job);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn nested_work_from_many_callers_is_all_done() {
        let sums = map(40, 6, |outer| {
            map(50, 4, |inner| outer * inner).into_iter().sum::<usize>()
        });
        assert!(sums.into_iter().eq((0..40).map(|outer| outer * 1225)));
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller() {
        let both = Barrier::new(2);
        let outcome = catch_unwind(|| {
            run(2, |thread| {
                both.wait();
                assert_eq!(thread, 0);
            })
        });
        assert!(outcome.is_err());
    }
}
