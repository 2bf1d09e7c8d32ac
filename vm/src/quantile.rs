//! Order statistics of whole columns. The rows are held once, however many groups there are.

use crate::cells::{Cells, View, grow};
use crate::counting_sort::CountingSort;
use crate::parallel::{each, pieces, threads_for};
use flux_ir::{Fraction, Lane, StoredId, Ty, float_key, float_of_key};

/// Each further thread that sorts rows into their groups takes a word for each group, so it needs this many rows for each.
const ROWS_PER_GROUP: usize = 8;

pub struct Quantiles {
    /// The values, as integers that sort in the same order and compare faster than floats.
    keys: Cells,
    groups: Vec<u32>,
    capacity: usize,
}

impl Quantiles {
    pub fn new(capacity: u64) -> Quantiles {
        Quantiles {
            keys: Cells::new(Ty::Int, capacity),
            groups: Vec::new(),
            capacity: capacity.try_into().unwrap_or(usize::MAX),
        }
    }

    /// `lanes` has the values, and then their group numbers if the rows are grouped.
    pub fn add(&mut self, lanes: &[View<'_>]) {
        self.keys
            .push_all(lanes[0].cells::<f64>().iter().copied().map(float_key));
        if let Some(groups) = lanes.get(1) {
            let start = self.groups.len();
            grow(&mut self.groups, self.keys.len(), self.capacity);
            let added = self.groups[start..].iter_mut().zip(groups.cells::<u64>());
            added.for_each(|(own, &group)| *own = group as u32);
        }
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + size_of_val(&self.groups[..])
    }

    pub fn finish(
        mut self,
        groups: usize,
        wanted: &[(Fraction, StoredId)],
        threads: usize,
    ) -> Vec<(StoredId, Lane)> {
        let rows = self.keys.len();
        let threads = threads_for(rows, threads);
        let mut by_group;
        let (keys, lengths) = if self.groups.is_empty() {
            (self.keys.cells_mut(), vec![rows; groups])
        } else {
            let mut sort = CountingSort::new(
                &self.groups,
                groups,
                threads.min(1 + rows / groups / ROWS_PER_GROUP),
            );
            let keys = self.keys.view().cells::<i64>();
            by_group = vec![0; rows];
            sort.place(&mut by_group, |row| keys[row]);
            (&mut by_group[..], sort.into_lengths())
        };
        let share = groups.div_ceil(16 * threads).max(1);
        let lane = |&(fraction, id): &(Fraction, StoredId)| {
            let mut lane = Cells::sized(Ty::Float, groups);
            lane.push_all(std::iter::repeat_n(f64::NAN, groups));
            let shares = pieces(
                keys,
                lengths.chunks(share).map(|lengths| lengths.iter().sum()),
            );
            let jobs = shares
                .zip(lengths.chunks(share))
                .zip(lane.cells_mut::<f64>().chunks_mut(share));
            each(threads, jobs, |((keys, lengths), results)| {
                for (keys, result) in pieces(keys, lengths.iter().copied()).zip(results) {
                    *result = quantile(keys, fraction.get());
                }
            });
            (id, lane.into_stored())
        };
        wanted.iter().map(lane).collect()
    }
}

fn quantile(keys: &mut [i64], fraction: f64) -> f64 {
    let Some(last) = keys.len().checked_sub(1) else {
        return f64::NAN;
    };
    let rank = fraction * last as f64;
    let (_, &mut low, above) = keys.select_nth_unstable(rank as usize);
    let high = above.iter().copied().min().unwrap_or(low);
    flux_stdlib::math::interpolate(float_of_key(low), float_of_key(high), rank - rank.floor())
}
