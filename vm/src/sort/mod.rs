//! Collects rows and sorts them stably, keeping all of them, the first few or the last few.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

mod buckets;
mod collected;
mod entries;
mod external;
mod file;
mod narrow;
mod order;

pub use file::FileLane;

use crate::cells::{Cells, Gathered, View};
use crate::counting_sort::CountingSort;
use crate::finish::Finishing;
use crate::parallel::threads_for;
use crate::space::{Lease, Space};
use crate::store::StoredLane;
use collected::{Collected, Place};
use entries::row_of;
use external::ExternalSort;
use file::LaneFile;
use flux_ir::footprint::{
    DISK_SORT_ROWS, FEW_THREADS, bucket_bytes, held_rows, sort_bytes, trim_at,
};
use flux_ir::{Keep, SortStep, StoredId, Ty};
use order::{Key, order};
use std::ops::Range;
use std::sync::Arc;

pub struct Sorter {
    /// The keys come first.
    pub rows: Collected,
    /// For a top-k sort: the first word of the key of the last row kept so far. A row with a larger
    /// one cannot be in the result, so it is never copied.
    threshold: u64,
    morsel_rows: usize,
}

fn keys<'a>(lanes: &'a [Cells], step: &SortStep) -> Vec<Key<'a>> {
    let key = |(lane, &descending): (&'a Cells, _)| Key {
        cells: lane.view(),
        descending,
    };
    lanes.iter().zip(&*step.descending).map(key).collect()
}

/// The places that are kept, of that many sorted rows.
fn kept_places(keep: Keep, len: usize) -> Range<usize> {
    match keep {
        Keep::All => 0..len,
        Keep::First(rows) => 0..rows.min(len as u64) as usize,
        Keep::Last(rows) => len - rows.min(len as u64) as usize..len,
    }
}

impl Sorter {
    pub fn new(space: &Space, step: &SortStep, types: &[Ty], morsel_rows: usize) -> Sorter {
        let held = held_rows(step.keep, step.capacity, morsel_rows as u64);
        let space = if step.may_spill {
            space.clone()
        } else {
            Space::UNLIMITED
        };
        Sorter {
            rows: Collected::new(space, types, held, step.capacity),
            threshold: u64::MAX,
            morsel_rows,
        }
    }

    /// The rows that a top-k sort may yet keep, by their first key. `None` if that is all of them.
    pub fn candidates(&self, step: &SortStep, first: View<'_>) -> Option<Vec<usize>> {
        let threshold = Some(self.threshold).filter(|&word| word < u64::MAX)?;
        let first = Key {
            cells: first,
            descending: step.descending[0],
        };
        let mut candidates = Vec::with_capacity(first.cells.len());
        match first.as_integers() {
            Some((cells, flip)) => candidates.extend(
                (0..)
                    .zip(cells)
                    .filter(|(_, cell)| *cell ^ flip <= threshold)
                    .map(|(row, _)| row),
            ),
            None => candidates
                .extend((0..first.cells.len()).filter(|&row| first.word(row, 0) <= threshold)),
        }
        Some(candidates)
    }

    /// Adds rows to a sort that keeps only some, and drops those that can no longer be kept.
    pub fn add_and_trim(
        &mut self,
        step: &SortStep,
        lanes: &[View<'_>],
        rows: usize,
        candidates: Option<Vec<usize>>,
    ) {
        let count = candidates.as_ref().map_or(rows, Vec::len);
        self.rows.make_room(count);
        match (candidates, self.rows.lanes()) {
            (Some(candidates), Some(own)) => {
                own.iter_mut()
                    .zip(lanes)
                    .for_each(|(own, new)| own.append_rows(*new, candidates.iter().copied()));
                let len = own[0].len();
                self.rows.recount(len);
            }
            _ => self.rows.append(lanes, rows, || {}),
        }
        let len = self.rows.len();
        if !matches!(step.keep, Keep::First(kept) | Keep::Last(kept) if len as u64 >= trim_at(kept))
        {
            return;
        }
        let (_lease, Some(own)) = (self.lease_or_spill(step), self.rows.lanes()) else {
            return;
        };
        let entries = order(narrow::deciding(&keys(own, step)), len, 1);
        let entries = &entries[kept_places(step.keep, len)];
        own.iter_mut()
            .for_each(|lane| lane.keep(entries, row_of, 1));
        if let (Keep::First(1..), Some(key)) = (step.keep, keys(own, step).first()) {
            self.threshold = key.word(entries.len() - 1, 0);
        }
        self.rows.recount(entries.len());
    }

    /// The heap for finding the rows' order. Without room for that and for a copy of a lane, the rows move to disk.
    fn lease_or_spill(&mut self, step: &SortStep) -> Option<Lease> {
        let len = self.rows.len() as u64;
        let space = self.rows.space.clone();
        let lanes = self.rows.lanes()?;
        let bytes = match step.buckets {
            _ if !space.is_limited() || (step.descending.is_empty() && step.keep == Keep::All) => {
                return None;
            }
            Some(buckets) if !buckets.are_sorted => {
                bucket_bytes(len, group_count(&lanes[0]) as u64)
            }
            _ => sort_bytes(len) + 8 * len,
        };
        let copy = lanes
            .iter()
            .map(|lane| lane.view().bytes().len())
            .max()
            .unwrap_or(0);
        let lease = space
            .lease(bytes)
            .filter(|_| space.lease(copy as u64).is_some());
        if lease.is_none() && len > 0 {
            self.rows.move_to_disk();
        }
        lease
    }

    pub fn finish(
        mut self,
        step: &SortStep,
        finishing: &Finishing<'_>,
    ) -> Vec<(StoredId, StoredLane)> {
        let _lease = self.lease_or_spill(step);
        let len = self.rows.len();
        let mut wanted = Vec::from_iter(step.kept.iter().map(|&(lane, _)| lane));
        // A hash table's buckets are described from its sorted key.
        wanted.extend((step.buckets.is_some() && !wanted.contains(&0)).then_some(0));
        let threads = threads_for(len, finishing.threads);
        let lanes = match self.rows.into_place() {
            Place::Heap(mut lanes) => {
                sort_on_heap(&mut lanes, step, &wanted, len, threads);
                let keep = |(number, lane): (usize, Cells)| {
                    wanted.contains(&number).then(|| lane.into_stored().into())
                };
                Vec::from_iter(lanes.into_iter().enumerate().map(keep))
            }
            Place::Disk(file) => {
                let sort = ExternalSort {
                    space: finishing.space,
                    control: finishing.control,
                    descending: &step.descending,
                    kept: &wanted,
                    wanted: kept_places(step.keep, len),
                    least_rows: self.morsel_rows.min(DISK_SORT_ROWS as usize),
                    threads,
                };
                let file = Arc::new(if step.descending.is_empty() {
                    file
                } else {
                    sort.sort(file, len)
                });
                Vec::from_iter(
                    (0..file.types.len())
                        .map(|lane| Some(stored_on_disk(&file, lane, sort.wanted.clone()))),
                )
            }
        };
        stored(step, lanes, kept_places(step.keep, len).len(), finishing)
    }
}

fn group_count(groups: &Cells) -> usize {
    groups
        .view()
        .cells::<u64>()
        .iter()
        .max()
        .map_or(0, |&last| last as usize + 1)
}

fn stored_on_disk(file: &Arc<LaneFile>, lane: usize, rows: Range<usize>) -> StoredLane {
    // SAFETY: a cell of zeros has no long text.
    unsafe { file.write(lane, rows.end, Gathered::zeros(file.types[lane], 1).view()) };
    StoredLane::OnDisk(FileLane::new(file, lane, rows))
}

/// Leaves the kept rows of the `wanted` lanes, in order.
fn sort_on_heap(
    lanes: &mut [Cells],
    step: &SortStep,
    wanted: &[usize],
    len: usize,
    threads: usize,
) {
    let each_lane = |lanes: &mut [Cells], arrange: &mut dyn FnMut(&mut Cells)| {
        wanted.iter().for_each(|&lane| arrange(&mut lanes[lane]))
    };
    if let Some(buckets) = step.buckets {
        let groups = lanes[0].view().cells();
        if buckets::are_in_order(groups, threads) {
            return;
        }
        if !buckets.are_sorted {
            let order = buckets::order(groups, group_count(&lanes[0]));
            return each_lane(lanes, &mut |lane| {
                lane.keep(&order, |&row| row as usize, threads)
            });
        }
    }
    let keys = keys(lanes, step);
    let keys = narrow::deciding(&keys);
    if step.keep == Keep::All {
        if keys.is_empty() {
            return;
        }
        if let Some((buckets, count)) = narrow::buckets(keys, len, threads) {
            let mut sort = CountingSort::new(&buckets, count, threads);
            return each_lane(lanes, &mut |lane| lane.arrange(&mut sort));
        }
        if threads <= FEW_THREADS && !wanted.contains(&0) && narrow::is_permutation(keys) {
            let (key, rest) = lanes.split_at_mut(1);
            return wanted
                .iter()
                .for_each(|&lane| rest[lane - 1].scatter(key[0].view().cells()));
        }
    }
    let entries = order(keys, len, threads);
    let entries = &entries[kept_places(step.keep, len)];
    each_lane(lanes, &mut |lane| {
        lane.keep(entries, row_of, threads_for(entries.len(), threads))
    });
}

/// What later passes need of the sorted lanes, which have `len` rows.
fn stored(
    step: &SortStep,
    mut lanes: Vec<Option<StoredLane>>,
    len: usize,
    finishing: &Finishing<'_>,
) -> Vec<(StoredId, StoredLane)> {
    let mut stored = Vec::from_iter(step.length.map(|id| (id, Cells::count(len).into())));
    if let (Some(wanted), Some(Some(groups))) = (step.buckets, lanes.first())
        && finishing.is_going()
    {
        let described = buckets::describe(
            &groups.whole().cells()[..len],
            wanted,
            finishing.space,
            finishing.threads,
        );
        stored.extend(described.map(|(id, lane)| (id, lane.into())));
    }
    stored.extend(
        step.kept
            .iter()
            .map(|&(lane, id)| (id, lanes[lane].take().expect("a lane is kept once"))),
    );
    stored
}
