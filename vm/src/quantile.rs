//! Order statistics of whole columns. The rows are held once, however many groups there are.

use crate::cells::{Cells, View};
use crate::parallel::{each, pieces, threads_for};
use flux_ir::{Fraction, Lane, StoredId, Ty, float_key, float_of_key};

pub struct Quantiles {
    /// The values, as integers that sort in the same order and compare faster than floats.
    keys: Cells,
    groups: Cells,
}

impl Quantiles {
    pub fn new(capacity: u64) -> Quantiles {
        Quantiles {
            keys: Cells::new(Ty::Int, capacity),
            groups: Cells::new(Ty::Int, capacity),
        }
    }

    /// `lanes` has the values, and then their group numbers if the rows are grouped.
    pub fn add(&mut self, lanes: &[View<'_>]) {
        self.keys
            .push_all(lanes[0].cells::<f64>().iter().copied().map(float_key));
        lanes
            .get(1)
            .into_iter()
            .for_each(|groups| self.groups.append(*groups));
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.groups.bytes()
    }

    pub fn finish(
        mut self,
        groups: usize,
        wanted: &[(Fraction, StoredId)],
        threads: usize,
    ) -> Vec<(StoredId, Lane)> {
        let mut ends = vec![0; groups];
        let mut by_group;
        let keys = if self.groups.len() == 0 {
            ends.fill(self.keys.len());
            self.keys.cells_mut()
        } else {
            // A counting sort, which puts each group's keys side by side.
            let ids = self.groups.view().cells::<u64>();
            ids.iter().for_each(|&group| ends[group as usize] += 1);
            ends.iter_mut()
                .fold(0, |start, count| start + std::mem::replace(count, start));
            by_group = vec![0; ids.len()];
            for (&group, &key) in ids.iter().zip(self.keys.view().cells::<i64>()) {
                by_group[ends[group as usize]] = key;
                ends[group as usize] += 1;
            }
            &mut by_group[..]
        };
        ends.iter_mut()
            .fold(0, |start, end| std::mem::replace(end, *end - start));
        let lengths = ends;
        let threads = threads_for(keys.len(), threads);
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
