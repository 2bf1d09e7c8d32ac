//! Spreads the work of binding over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// `work(0)` to `work(count - 1)`, in order. The calling thread is one of the `threads`.
pub fn map<T: Send>(count: usize, threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if count.min(threads) <= 1 {
        return (0..count).map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|job| *job < count);
        std::iter::from_fn(claim)
            .map(|job| (job, work(job)))
            .collect::<Vec<_>>()
    };
    let mut done = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, take_jobs).ok();
        let workers: Vec<_> = (1..count.min(threads)).filter_map(start).collect();
        let mut done = take_jobs();
        for worker in workers {
            done.extend(
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        done
    });
    done.sort_unstable_by_key(|(job, _)| *job);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}
