//! Spreads work over threads at the end of a pass, such as a sort.

pub use flux_pool::lock;
use std::sync::Mutex;

/// Calls `work` on every item, in any order. Each thread has a scratch space of its own.
pub fn each_with<T, S: Default>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut S, T) + Sync,
) {
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    flux_pool::run(threads, |_| {
        let mut scratch = S::default();
        std::iter::from_fn(next).for_each(|item| work(&mut scratch, item));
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
