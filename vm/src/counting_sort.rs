//! Puts rows side by side with the others of their bucket, in their order, on several threads.

#![expect(
    unsafe_code,
    reason = "threads write to interleaved pieces of one slice"
)]

use crate::parallel::each;
use crate::space::{Array, Space};

pub struct CountingSort<'a, Bucket> {
    /// Each row's.
    buckets: &'a [Bucket],
    /// The rows that one thread takes.
    share: usize,
    /// For each share and bucket, where its piece ends. The pieces lie in order of bucket, and then of share.
    ends: Vec<Array<usize>>,
}

impl<'a, Bucket: Copy + Into<u64> + Sync> CountingSort<'a, Bucket> {
    /// There are `count` buckets. It takes a word for each bucket and thread.
    pub fn new(buckets: &'a [Bucket], count: usize, threads: usize) -> Self {
        CountingSort::within(&Space::UNLIMITED, buckets, count, threads)
    }

    pub fn within(space: &Space, buckets: &'a [Bucket], count: usize, threads: usize) -> Self {
        let share = buckets.len().div_ceil(threads).max(1);
        let mut ends = Vec::from_iter((0..threads).map(|_| Array::zeros(space, count)));
        each(
            threads,
            buckets.chunks(share).zip(&mut ends),
            |(buckets, counts)| {
                let counts = &mut counts[..];
                buckets
                    .iter()
                    .for_each(|&bucket| counts[bucket.into() as usize] += 1)
            },
        );
        let mut sort = CountingSort {
            buckets,
            share,
            ends,
        };
        sort.fold_pieces(|end, count| {
            *count += end;
            *count
        });
        sort
    }

    fn fold_pieces(&mut self, step: impl Fn(usize, &mut usize) -> usize) {
        (0..self.ends[0].len()).fold(0, |held, bucket| {
            self.ends
                .iter_mut()
                .fold(held, |held, ends| step(held, &mut ends[bucket]))
        });
    }

    /// Fills `sorted` with each row's `cell`.
    pub fn place<T: Copy + Send>(&mut self, sorted: &mut [T], cell: impl Fn(usize) -> T + Sync) {
        assert!(sorted.len() == self.buckets.len());
        // Each end becomes its piece's start, and moves back to the end as the piece fills.
        self.fold_pieces(|start, end| std::mem::replace(end, start));
        let address = sorted.as_mut_ptr().expose_provenance();
        let threads = self.ends.len();
        let shares = self.buckets.chunks(self.share).zip(&mut self.ends);
        each(
            threads,
            (0..).step_by(self.share).zip(shares),
            |(first, (buckets, cursors))| {
                let cursors = &mut cursors[..];
                let sorted = std::ptr::with_exposed_provenance_mut::<T>(address);
                for (row, &bucket) in (first..).zip(buckets) {
                    let cursor = &mut cursors[bucket.into() as usize];
                    // SAFETY: these rows were counted, so the cursor stays in its own piece of `sorted`.
                    unsafe { sorted.add(*cursor).write(cell(row)) };
                    *cursor += 1;
                }
            },
        );
    }

    /// The rows in each bucket.
    pub fn into_lengths(mut self) -> Array<usize> {
        let mut ends = self.ends.pop().expect("there is a thread");
        ends.iter_mut()
            .fold(0, |start, end| std::mem::replace(end, *end - start));
        ends
    }
}

/// With few buckets, a row would often wait for the row before to move the same cursor. So this many runs of rows go in step.
const RUNS: usize = 4;
const FEW_BUCKETS: usize = 256;

/// On one thread: that many `rows` in the order of their buckets, of which there are `count`, and where each of those starts and the last ends.
pub fn by_bucket(
    rows: usize,
    count: usize,
    bucket: impl Fn(usize) -> usize,
) -> (Vec<u64>, Vec<usize>) {
    match count <= FEW_BUCKETS {
        true => in_runs::<RUNS>(rows, count, bucket),
        false => in_runs::<1>(rows, count, bucket),
    }
}

fn in_runs<const RUNS: usize>(
    rows: usize,
    count: usize,
    bucket: impl Fn(usize) -> usize,
) -> (Vec<u64>, Vec<usize>) {
    /// Visits each row with its run. The last run also has the rows that are left over.
    #[inline(always)]
    fn each_row<const RUNS: usize>(rows: usize, mut visit: impl FnMut(usize, usize)) {
        let len = rows / RUNS;
        (0..len).for_each(|at| (0..RUNS).for_each(|run| visit(run * len + at, run)));
        (RUNS * len..rows).for_each(|row| visit(row, RUNS - 1));
    }
    // The first is a bucket with no rows, which becomes the start of them all.
    let mut cursors = vec![[0; RUNS]; count + 1];
    each_row::<RUNS>(rows, |row, run| cursors[bucket(row) + 1][run] += 1);
    cursors
        .as_flattened_mut()
        .iter_mut()
        .fold(0, |start, own| start + std::mem::replace(own, start));
    let mut order = vec![0; rows];
    each_row::<RUNS>(rows, |row, run| {
        let cursor = &mut cursors[bucket(row) + 1][run];
        order[*cursor] = row as u64;
        *cursor += 1;
    });
    (
        order,
        cursors.into_iter().map(|ends| ends[RUNS - 1]).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_stable_sort_on_any_number_of_threads() {
        for (rows, threads) in [(0, 1), (1, 3), (5, 4), (1000, 1), (1000, 2), (1001, 7)] {
            let buckets = Vec::from_iter((0..rows).map(|row: u32| row * row % 11));
            let mut expected = Vec::from_iter(0..buckets.len());
            expected.sort_by_key(|&row| buckets[row]);
            let mut sort = CountingSort::new(&buckets, 12, threads);
            for _ in 0..2 {
                let mut sorted = vec![0; buckets.len()];
                sort.place(&mut sorted, |row| row);
                assert_eq!(sorted, expected);
            }
            let length = |bucket| buckets.iter().filter(|&&own| own == bucket).count();
            assert_eq!(sort.into_lengths()[..], Vec::from_iter((0..12).map(length)));
        }
    }
}
