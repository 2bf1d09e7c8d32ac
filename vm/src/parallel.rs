//! Spreads work over threads at the end of a pass, such as a sort.

pub use flux_pool::lock;
use flux_pool::span;
use std::ops::Range;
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
        let start = span::now();
        for item in std::iter::from_fn(next) {
            // With more threads, no item would wait for another.
            if threads > 1 {
                span::resume(start);
            }
            work(&mut scratch, item);
            span::now();
        }
    });
}

pub fn each<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    each_with(threads, items, |(): &mut (), item| work(item));
}

/// As many of `threads` as that many rows can keep busy.
pub fn threads_for(rows: usize, threads: usize) -> usize {
    (rows / flux_ir::footprint::ROWS_PER_THREAD as usize).clamp(1, threads)
}

/// Those threads, and a range of the rows for each.
pub fn shares(
    rows: usize,
    threads: usize,
) -> (usize, impl Iterator<Item = Range<usize>> + Clone + Send) {
    let threads = threads_for(rows, threads);
    let share = rows.div_ceil(threads).max(1);
    (
        threads,
        (0..rows)
            .step_by(share)
            .map(move |start| start..rows.min(start + share)),
    )
}

/// What `work` gives for each of the [`shares`], in order.
pub fn map_shares<T: Send>(
    rows: usize,
    threads: usize,
    work: impl Fn(Range<usize>) -> T + Sync,
) -> Vec<T> {
    let (threads, shares) = shares(rows, threads);
    let mut results = Vec::from_iter(shares.clone().map(|_| None));
    each(threads, shares.zip(&mut results), |(rows, result)| {
        *result = Some(work(rows))
    });
    results.into_iter().flatten().collect()
}

/// Cuts `whole` into consecutive pieces of these lengths.
pub fn pieces<T>(
    mut whole: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map_while(move |len| whole.split_off_mut(..len))
}
