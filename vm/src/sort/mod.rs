//! Collects rows and sorts them stably, keeping all of them, the first few or the last few.

mod buckets;
mod entries;
mod narrow;
mod order;

use crate::cells::{Cells, View};
use crate::counting_sort::CountingSort;
use crate::parallel::threads_for;
use entries::{Entry, row_of};
use flux_ir::footprint::{held_rows, trim_at};
use flux_ir::{Keep, Lane, SortStep, StoredId, Ty};
use order::{Key, order};
use std::sync::Arc;

pub struct Sorter {
    /// The keys come first.
    lanes: Vec<Cells>,
    len: usize,
    descending: Arc<[bool]>,
    keep: Keep,
    /// For a top-k sort: the first word of the key of the last row kept so far. A row with a larger
    /// one cannot be in the result, so it is never copied.
    threshold: u64,
}

impl Sorter {
    pub fn new(step: &SortStep, types: &[Ty], morsel_rows: usize) -> Sorter {
        let held = held_rows(step.keep, step.capacity, morsel_rows as u64);
        let lanes = types.iter().map(|&ty| Cells::new(ty, held)).collect();
        Sorter {
            lanes,
            len: 0,
            descending: step.descending.clone(),
            keep: step.keep,
            threshold: u64::MAX,
        }
    }

    pub fn add(&mut self, lanes: &[View<'_>], rows: usize) {
        if self.threshold < u64::MAX {
            let first = Key {
                cells: lanes[0],
                descending: self.descending[0],
            };
            let mut candidates = Vec::with_capacity(rows);
            let threshold = self.threshold;
            match first.as_integers() {
                Some((cells, flip)) => candidates.extend(
                    (0..)
                        .zip(cells)
                        .filter(|(_, cell)| *cell ^ flip <= threshold)
                        .map(|(row, _)| row),
                ),
                None => candidates.extend((0..rows).filter(|&row| first.word(row, 0) <= threshold)),
            }
            self.lanes
                .iter_mut()
                .zip(lanes)
                .for_each(|(own, new)| own.append_rows(*new, candidates.iter().copied()));
            self.len += candidates.len();
        } else {
            self.lanes
                .iter_mut()
                .zip(lanes)
                .for_each(|(own, new)| own.append(*new));
            self.len += rows;
        }
        if let Keep::First(kept) | Keep::Last(kept) = self.keep
            && self.len as u64 >= trim_at(kept)
        {
            let entries = self.kept_order(1);
            self.lanes
                .iter_mut()
                .for_each(|lane| lane.keep(&entries, row_of, 1));
            if let (Keep::First(1..), Some(key)) = (self.keep, self.keys().first()) {
                self.threshold = key.word(self.len - 1, 0);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.lanes.iter().map(Cells::bytes).sum()
    }

    fn keys(&self) -> Vec<Key<'_>> {
        self.lanes
            .iter()
            .zip(&*self.descending)
            .map(|(lane, &descending)| Key {
                cells: lane.view(),
                descending,
            })
            .collect()
    }

    /// The rows that stay, in order.
    fn kept_order(&mut self, threads: usize) -> Vec<Entry> {
        let mut entries = order(narrow::deciding(&self.keys()), self.len, threads);
        match self.keep {
            Keep::All => {}
            Keep::First(rows) => entries.truncate(rows.min(self.len as u64) as usize),
            Keep::Last(rows) => {
                drop(entries.drain(..self.len - rows.min(self.len as u64) as usize))
            }
        }
        self.len = entries.len();
        entries
    }

    /// Puts the lanes that are kept in order without comparing rows, and gives whether the keys allowed that.
    fn sort_by_counting(&mut self, step: &SortStep, threads: usize) -> bool {
        let keys = self.keys();
        let keys = narrow::deciding(&keys);
        if keys.is_empty() || step.destinations.is_some() {
            return keys.is_empty();
        }
        let threads = threads_for(self.len, threads);
        let Some((buckets, count)) = narrow::buckets(keys, self.len, threads) else {
            return false;
        };
        let mut sort = CountingSort::new(&buckets, count, threads);
        for &(lane, _) in &step.kept {
            self.lanes[lane].arrange(&mut sort);
        }
        true
    }

    pub fn finish(mut self, step: &SortStep, threads: usize) -> Vec<(StoredId, Lane)> {
        let mut stored = Vec::new();
        if let Some(wanted) = step.buckets {
            let order = buckets::place(self.lanes[0].view().cells(), wanted, &mut stored);
            self.store(step, order.as_deref(), |&row| row, threads, &mut stored);
        } else {
            let is_sorted = self.keep == Keep::All && self.sort_by_counting(step, threads);
            let entries = (!is_sorted).then(|| self.kept_order(threads));
            self.store(step, entries.as_deref(), row_of, threads, &mut stored);
        }
        stored
    }

    /// Adds the lanes that later passes need to `stored`, with their rows in the order of `entries`, if there is one.
    fn store<E: Sync>(
        self,
        step: &SortStep,
        entries: Option<&[E]>,
        row_of: impl Fn(&E) -> usize + Sync,
        threads: usize,
        stored: &mut Vec<(StoredId, Lane)>,
    ) {
        stored.extend(step.length.map(|id| (id, Cells::count(self.len))));
        let mut lanes: Vec<Option<Cells>> = self.lanes.into_iter().map(Some).collect();
        for &(lane, id) in &step.kept {
            let mut cells = lanes[lane].take().expect("a lane is kept once");
            if let Some(entries) = entries {
                cells.keep(entries, &row_of, threads_for(entries.len(), threads));
            }
            stored.push((id, cells.into_stored()));
        }
        if let Some(id) = step.destinations {
            let mut destinations = Cells::sized(Ty::Int, self.len);
            let row = |place: usize| entries.map_or(place, |entries| row_of(&entries[place]));
            destinations.scatter(self.len, (0..self.len).map(row).zip(0u64..));
            stored.push((id, destinations.into_stored()));
        }
    }
}
