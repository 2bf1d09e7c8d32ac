//! Order statistics of whole columns. The rows are held once, however many groups there are.

use crate::cells::{Cells, View};
use flux_ir::{Fraction, Lane, StoredId, Ty};

pub struct Quantiles {
    values: Cells,
    groups: Cells,
}

impl Quantiles {
    pub fn new(capacity: u64) -> Quantiles {
        Quantiles { values: Cells::new(Ty::Float, capacity), groups: Cells::new(Ty::Int, capacity) }
    }

    /// The values, and their groups if there are any.
    pub fn add(&mut self, lanes: &[View<'_>]) {
        // Adding zero makes `-0.0` the same as `0.0`.
        self.values.push_all(lanes[0].cells::<f64>().iter().map(|value| value + 0.0));
        lanes.get(1).into_iter().for_each(|groups| self.groups.append(*groups));
    }

    pub fn finish(mut self, groups: usize, wanted: &[(Fraction, StoredId)]) -> Vec<(StoredId, Lane)> {
        let mut ends = vec![0; groups];
        let mut by_group = Vec::new();
        let values = if self.groups.len() == 0 {
            ends.fill(self.values.len());
            self.values.cells_mut()
        } else {
            let ids = self.groups.view().cells::<u64>();
            ids.iter().for_each(|&group| ends[group as usize] += 1);
            ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            by_group.resize(ids.len(), 0.0);
            for (&group, &value) in ids.iter().zip(self.values.view().cells::<f64>()) {
                by_group[ends[group as usize]] = value;
                ends[group as usize] += 1;
            }
            &mut by_group[..]
        };
        let lane = |&(fraction, id): &(Fraction, StoredId)| {
            let (mut lane, mut start) = (Cells::sized(Ty::Float, groups), 0);
            lane.push_all(
                ends.iter().map(|&end| quantile(&mut values[std::mem::replace(&mut start, end)..end], fraction.get())),
            );
            (id, lane.into_stored())
        };
        wanted.iter().map(lane).collect()
    }
}

fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let rank = fraction * last as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    flux_stdlib::math::interpolate(low, high, rank - rank.floor())
}
