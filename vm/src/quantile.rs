//! Order statistics of whole columns. The rows are held once, however many groups there are.

#![expect(unsafe_code, reason = "threads write to places of their own")]

use crate::cells::{Cells, View};
use crate::counting_sort::CountingSort;
use crate::golden_ratio::spread_sample;
use crate::parallel::{each, map_shares, pieces, shares, threads_for};
use crate::space::{Array, Space};
use flux_ir::{Fraction, Lane, StoredId, Ty, float_key, float_of_key};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each further thread that sorts rows into their groups takes a word for each group, so it needs this many rows for each.
const ROWS_PER_GROUP: usize = 8;
/// All threads share a group that has over one in this many of the rows.
const LARGE_GROUPS: usize = 8;
/// A sample of this size puts a rank between two of its values that are twice the margin apart, nearly always.
const SAMPLE_ROWS: usize = 16_384;
const SAMPLE_MARGIN: usize = 256;

pub struct Quantiles {
    /// The values, as integers that sort in the same order and compare faster than floats.
    keys: Array<i64>,
    groups: Option<Array<u32>>,
    /// A morsel claims its places in row order, and then fills them while later morsels claim theirs.
    len: AtomicUsize,
}

impl Quantiles {
    pub fn new(space: &Space, capacity: u64, is_grouped: bool) -> Quantiles {
        Quantiles {
            keys: Array::new(space, capacity),
            groups: is_grouped.then(|| Array::new(space, capacity)),
            len: 0.into(),
        }
    }

    pub fn has_room(&self, rows: usize) -> bool {
        let len = self.len.load(Relaxed) + rows;
        len <= self.keys.capacity()
            && self
                .groups
                .as_ref()
                .is_none_or(|groups| len <= groups.capacity())
    }

    pub fn make_room(&mut self, rows: usize) {
        let len = *self.len.get_mut() + rows;
        self.keys.reserve(len);
        self.groups
            .iter_mut()
            .for_each(|groups| groups.reserve(len));
    }

    /// `lanes` has the values, and then their group numbers if the rows are grouped. It calls `claimed` once they have their places.
    pub fn append(&self, lanes: &[View<'_>], claimed: impl FnOnce()) {
        assert!(self.has_room(lanes[0].len()));
        let start = self.len.fetch_add(lanes[0].len(), Relaxed);
        claimed();
        // SAFETY: the places are within the capacity, and no other morsel has them.
        unsafe {
            for (at, &value) in (start..).zip(lanes[0].cells::<f64>()) {
                self.keys.start().add(at).write(float_key(value));
            }
            for (own, groups) in self.groups.iter().zip(lanes.get(1)) {
                (start..)
                    .zip(groups.cells::<u64>())
                    .for_each(|(at, &group)| own.start().add(at).write(group as u32));
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.len.load(Relaxed) * if self.groups.is_some() { 12 } else { 8 }
    }

    /// The keys by group, and how many each group has.
    fn by_group(mut self, groups: usize, threads: usize) -> (Array<i64>, Array<usize>) {
        let rows = *self.len.get_mut();
        let space = self.keys.space().clone();
        // SAFETY: whoever claimed places has filled them, since it no longer borrows the rows.
        unsafe {
            self.keys.set_len(rows);
            self.groups
                .iter_mut()
                .for_each(|groups| groups.set_len(rows));
        }
        let Some(numbers) = self.groups.filter(|_| rows > 0) else {
            let mut lengths = Array::zeros(&space, groups);
            lengths.fill(rows);
            return (self.keys, lengths);
        };
        let mut sort = CountingSort::within(
            &space,
            &numbers,
            groups,
            threads.min(1 + rows / groups / ROWS_PER_GROUP),
        );
        let mut sorted = Array::zeros(&space, rows);
        let keys = &self.keys[..];
        sort.place(&mut sorted, |row| keys[row]);
        (sorted, sort.into_lengths())
    }

    pub fn finish(
        self,
        groups: usize,
        wanted: &[(Fraction, StoredId)],
        threads: usize,
    ) -> Vec<(StoredId, Lane)> {
        let threads = threads_for(self.len.load(Relaxed), threads);
        let (mut keys, lengths) = self.by_group(groups, threads);
        let space = keys.space().clone();

        let large = if threads > 1 {
            keys.len() / LARGE_GROUPS
        } else {
            usize::MAX
        };
        let runs = runs_of_groups(&lengths, keys.len() / (16 * threads));
        let lane = |&(fraction, id): &(Fraction, StoredId)| {
            let mut lane = Cells::zeros(&space, Ty::Float, groups);
            let results = lane.cells_mut::<f64>();
            let shares = pieces(&mut keys, runs.iter().map(|run| run.iter().sum()));
            let jobs = shares
                .zip(&runs)
                .zip(pieces(results, runs.iter().map(|run| run.len())));
            each(threads, jobs, |((keys, lengths), results)| {
                let groups = pieces(keys, lengths.iter().copied()).zip(results);
                groups
                    .filter(|(keys, _)| keys.len() <= large)
                    .for_each(|(keys, result)| {
                        *result = quantile(keys, fraction.get(), neighbours)
                    });
            });
            for (keys, result) in pieces(&mut keys, lengths.iter().copied())
                .zip(results)
                .filter(|(keys, _)| keys.len() > large)
            {
                let select = |keys: &mut [i64], rank| {
                    neighbours_by_sample(keys, rank, &space, threads)
                        .unwrap_or_else(|| neighbours(keys, rank))
                };
                *result = quantile(keys, fraction.get(), select);
            }
            (id, lane.into_stored())
        };
        wanted.iter().map(lane).collect()
    }
}

/// Cuts the groups' lengths into runs of about that many `rows`.
fn runs_of_groups(lengths: &[usize], rows: usize) -> Vec<&[usize]> {
    let mut taken = 0;
    let ends_run = |&len: &usize| {
        taken = if taken > rows { len } else { taken + len };
        taken > rows
    };
    lengths.split_inclusive(ends_run).collect()
}

fn quantile(
    keys: &mut [i64],
    fraction: f64,
    neighbours: impl Fn(&mut [i64], usize) -> [i64; 2],
) -> f64 {
    let Some(last) = keys.len().checked_sub(1) else {
        return f64::NAN;
    };
    let rank = fraction * last as f64;
    let [low, high] = neighbours(keys, rank as usize).map(float_of_key);
    flux_stdlib::math::interpolate(low, high, rank - rank.floor())
}

/// The key of that rank, and the next one if there is one.
fn neighbours(keys: &mut [i64], rank: usize) -> [i64; 2] {
    let (_, &mut low, above) = keys.select_nth_unstable(rank);
    [low, above.iter().copied().min().unwrap_or(low)]
}

/// The same on several threads: two values of a sample bracket the rank, and only the keys between them are copied and searched.
/// `None` if the sample misleads.
fn neighbours_by_sample(
    keys: &[i64],
    rank: usize,
    space: &Space,
    threads: usize,
) -> Option<[i64; 2]> {
    let count = SAMPLE_ROWS.min(keys.len() / 16);
    let mut sample = Array::zeros(space, count);
    sample
        .iter_mut()
        .zip(spread_sample(keys.len()))
        .for_each(|(place, row)| *place = keys[row]);
    sample.sort_unstable();
    let middle = (rank as u128 * count as u128 / keys.len() as u128) as usize;
    let low = middle
        .checked_sub(SAMPLE_MARGIN)
        .map_or(i64::MIN, |at| sample[at]);
    let high = *sample.get(middle + SAMPLE_MARGIN).unwrap_or(&i64::MAX);
    drop(sample);
    // For each share: the keys below `low`, up to it, below `high` and up to that.
    let counts = map_shares(keys.len(), threads, |rows| {
        let tally = |counts: [usize; 4], &key: &i64| {
            let tests = [key < low, key <= low, key < high, key <= high];
            std::array::from_fn(|at| counts[at] + usize::from(tests[at]))
        };
        flux_stdlib::vectorized(
            #[inline(always)]
            || keys[rows].iter().fold([0; 4], tally),
        )
    });
    let [below, to_low, below_high, to_high] =
        std::array::from_fn(|at| counts.iter().map(|counts| counts[at]).sum::<usize>());
    let next = (rank + 1).min(keys.len() - 1);
    let between = below_high.saturating_sub(to_low);
    (below <= rank && next < to_high && between <= keys.len() / 8).then_some(())?;
    let mut band = Array::zeros(space, between);
    let (threads, shares) = shares(keys.len(), threads);
    let places = pieces(
        &mut band,
        counts
            .iter()
            .map(|counts| counts[2].saturating_sub(counts[1])),
    );
    each(threads, shares.zip(places), |(rows, places)| {
        let within = keys[rows].iter().filter(|&&key| (low < key) & (key < high));
        places
            .iter_mut()
            .zip(within)
            .for_each(|(place, key)| *place = *key);
    });
    Some([rank, next].map(|rank| match rank.checked_sub(to_low) {
        None => low,
        Some(at) if at < between => *band.select_nth_unstable(at).1,
        Some(_) => high,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_finds_the_same_neighbours_among_distinct_and_repeated_keys() {
        for values in [1, 2, 7, 300, 1 << 40] {
            let keys =
                Vec::from_iter((0..600_000i64).map(|row| {
                    row.wrapping_mul(row).wrapping_mul(0x2545_f491_4f6c_dd1d) / 8 % values
                }));
            for rank in [0, 1, 299_999, 300_000, 594_000, 599_999] {
                let found = neighbours_by_sample(&keys, rank, &Space::UNLIMITED, 2);
                assert_eq!(
                    found,
                    Some(neighbours(&mut keys.clone(), rank)),
                    "rank {rank} among {values} values"
                );
            }
        }
    }
}
