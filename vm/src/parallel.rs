//! Spreads work over threads at the end of a pass, such as a sort.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: a panic on any thread already ends the run.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `work` on every item, in any order. Each thread has a scratch space of its own.
pub fn each_with<T, S: Default>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut S, T) + Sync,
) {
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    let drain = || {
        let mut scratch = S::default();
        std::iter::from_fn(next).for_each(|item| work(&mut scratch, item));
    };
    if threads < 2 {
        return drain();
    }
    std::thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, drain));
        drain();
    });
}

pub fn each<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    each_with(threads, items, |(): &mut (), item| work(item));
}

/// As many of `threads` as that many rows can keep busy.
pub fn threads_for(rows: usize, threads: usize) -> usize {
    (rows / flux_ir::footprint::ROWS_PER_THREAD as usize).clamp(1, threads)
}

/// Cuts `whole` into consecutive pieces of these lengths.
pub fn pieces<T>(
    mut whole: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map_while(move |len| whole.split_off_mut(..len))
}
