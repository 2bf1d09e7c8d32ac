//! Matches stored keys with the rows that stream past, when both ascend. It holds one of those rows for each group.

#![expect(unsafe_code, reason = "threads write the matches of different rows")]

use crate::cells::{Cells, View};
use crate::held::Held;
use crate::parallel::lock;
use crate::space::{Array, Space};
use crate::store::Store;
use flux_ir::{Lane, MergeSide, MergeStep, Pipeline, StoredId, Ty};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Merger {
    side: MergeSide,
    progress: Mutex<Progress>,
    /// How many stored rows the [`Block`]s so far have taken on.
    claimed: AtomicUsize,
    /// The length of each list by group.
    places: usize,
    answers: Answers,
}

/// For each stored row. Each is answered once, by the one thread that passes it.
struct Answers {
    results: Vec<Cells>,
    found: Cells,
}

/// A morsel that has answered what it could from its own rows, while the morsels before it did the same.
pub struct Block {
    /// The stored rows that it passes.
    passed: Range<usize>,
    /// Those whose match lies before the morsel. `None` if it has answered none yet.
    unmatched: Option<Vec<usize>>,
    /// Each of its groups' place, and last row.
    lasts: Vec<(usize, usize)>,
}

struct Progress {
    /// How many stored rows, and how many streamed ones, have been passed.
    cursor: usize,
    streamed: u64,
    /// For each group, after one place for the rows that have none. Backward, it is one more than the number of its latest
    /// streamed row. Forward, it is one more than its last stored row that waits for a match. 0 is none.
    latest: Array<u64>,
    /// Forward: for each stored row, one more than the row of its group that waited before it.
    waiting: Array<u64>,
    /// Backward: for each value, its cell in each group's latest row before this morsel.
    held: Vec<Held>,
}

/// The stored side.
#[derive(Clone, Copy)]
struct Stored<'a> {
    keys: &'a [i64],
    groups: Option<&'a [i64]>,
}

impl<'a> Stored<'a> {
    fn of(step: &MergeStep, store: &'a Store) -> Stored<'a> {
        let cells = |id: StoredId| {
            store
                .lane(id)
                .cells::<i64>()
                .split_last()
                .map_or(&[][..], |(_, cells)| cells)
        };
        Stored {
            keys: cells(step.stored_keys),
            groups: step.stored_groups.map(cells),
        }
    }

    #[inline(always)]
    fn place(self, row: usize) -> usize {
        self.groups.map_or(1, |groups| groups[row] as usize + 1)
    }
}

impl Merger {
    pub fn new(step: &MergeStep, pipeline: &Pipeline, store: &Store, space: &Space) -> Merger {
        let types = Vec::from_iter(
            step.rows.buffers[2..]
                .iter()
                .map(|buffer| pipeline.buffers[buffer.0]),
        );
        let stored = Stored::of(step, store);
        let rows = stored.keys.len();
        let places = 2 + stored
            .groups
            .and_then(|groups| groups.iter().max())
            .map_or(0, |&last| last as usize);
        let MergeSide { is_backward, .. } = step.side;
        let progress = Progress {
            cursor: 0,
            streamed: 0,
            latest: Array::zeros(space, places),
            waiting: Array::zeros(space, if is_backward { 0 } else { rows }),
            held: types
                .iter()
                .filter(|_| is_backward)
                .map(|&ty| Held::new(space, ty, places))
                .collect(),
        };
        Merger {
            side: step.side,
            progress: Mutex::new(progress),
            claimed: 0.into(),
            places,
            answers: Answers {
                results: types
                    .iter()
                    .map(|&ty| Cells::zeros(space, ty, rows))
                    .collect(),
                found: Cells::zeros(space, Ty::Bool, rows),
            },
        }
    }

    pub fn bytes(&self) -> usize {
        self.answers.results.iter().map(Cells::bytes).sum::<usize>()
            + 8 * (self.places + lock(&self.progress).waiting.len())
    }

    /// `lanes` has the keys, the groups and then the values.
    pub fn add(&self, step: &MergeStep, store: &Store, lanes: &[View<'_>]) {
        let stored = Stored::of(step, store);
        let [keys, groups] = [lanes[0], lanes[1]].map(View::cells::<i64>);
        let progress = &mut *lock(&self.progress);
        let (answers, values) = (&self.answers, &lanes[2..]);
        // A stored key is passed by the first row that it lies before. An equal row does that unless it is one to look back on.
        match (self.side.is_backward, self.side.is_strict) {
            (true, false) => {
                progress.look_back(answers, stored, keys, groups, values, |stored, key| {
                    stored < key
                })
            }
            (true, true) => {
                progress.look_back(answers, stored, keys, groups, values, |stored, key| {
                    stored <= key
                })
            }
            (false, false) => {
                progress.look_ahead(answers, stored, keys, groups, values, |stored, key| {
                    stored <= key
                })
            }
            (false, true) => {
                progress.look_ahead(answers, stored, keys, groups, values, |stored, key| {
                    stored < key
                })
            }
        }
        progress.streamed += keys.len() as u64;
        self.claimed.fetch_max(progress.cursor, Relaxed);
    }

    /// Looking back, does the work of [`Merger::add`] that needs no earlier morsel. It calls `claimed` once it knows its stored rows.
    pub fn begin_block(
        &self,
        step: &MergeStep,
        store: &Store,
        lanes: &[View<'_>],
        claimed: impl FnOnce(),
    ) -> Block {
        let stored = Stored::of(step, store);
        let [keys, groups] = [lanes[0], lanes[1]].map(View::cells::<i64>);
        let is_passed = |own: i64, key: i64| own < key || (self.side.is_strict && own == key);
        let start = self.claimed.load(Relaxed);
        let passed = start
            ..start
                + keys.last().map_or(0, |&last| {
                    stored.keys[start..].partition_point(|&own| is_passed(own, last))
                });
        self.claimed.store(passed.end, Relaxed);
        claimed();
        if self.places.max(passed.len()) > keys.len() || start == stored.keys.len() {
            return Block {
                passed,
                unmatched: None,
                lasts: Vec::new(),
            };
        }
        let mut latest = vec![0u64; self.places];
        let mut unmatched = Vec::with_capacity(passed.len());
        let mut matches = [0; MergeStep::BLOCK_ROWS];
        let mut row = 0;
        for first in passed.clone().step_by(MergeStep::BLOCK_ROWS) {
            let matches = &mut matches[..MergeStep::BLOCK_ROWS.min(passed.end - first)];
            for (at, matched) in (first..).zip(&mut *matches) {
                while !is_passed(stored.keys[at], keys[row]) {
                    let place = Progress::place(&latest, groups[row]);
                    row += 1;
                    latest[place] = row as u64;
                }
                *matched = latest[stored.place(at)];
            }
            unmatched.extend(
                (first..)
                    .zip(&*matches)
                    .filter(|(_, own)| **own == 0)
                    .map(|(at, _)| at),
            );
            // An unmatched row gets zero bits for now.
            let blanks = Vec::from_iter(
                lanes[2..]
                    .iter()
                    .map(|lane| Held::new(&Space::UNLIMITED, lane.ty, 1)),
            );
            self.answers
                .write(first, matches, 1, &lanes[2..], &blanks, |_| 0);
        }
        for (row, &group) in (row + 1..).zip(&groups[row..]) {
            let place = Progress::place(&latest, group);
            latest[place] = row as u64;
        }
        let mut lasts = Vec::with_capacity(self.places);
        lasts.extend(
            (0..)
                .zip(latest)
                .filter_map(|(place, latest)| Some((place, latest.checked_sub(1)? as usize))),
        );
        Block {
            passed,
            unmatched: Some(unmatched),
            lasts,
        }
    }

    /// Does the rest, once the morsels before have.
    pub fn end_block(&self, step: &MergeStep, store: &Store, lanes: &[View<'_>], block: Block) {
        let Some(unmatched) = block.unmatched else {
            return self.add(step, store, lanes);
        };
        let stored = Stored::of(step, store);
        let progress = &mut *lock(&self.progress);
        let earlier = || unmatched.iter().map(|&at| (at, stored.place(at)));
        // SAFETY: this block alone answers those rows.
        unsafe {
            earlier().for_each(|(at, place)| {
                self.answers
                    .found
                    .write_at(at, std::iter::once(u8::from(progress.latest[place] > 0)))
            });
            self.answers
                .results
                .iter()
                .zip(&progress.held)
                .for_each(|(results, held)| results.put(held.view(), earlier()));
        }
        for (held, &values) in progress.held.iter_mut().zip(&lanes[2..]) {
            held.put(values, block.lasts.iter().copied());
        }
        block
            .lasts
            .iter()
            .for_each(|&(place, row)| progress.latest[place] = progress.streamed + 1 + row as u64);
        progress.streamed += lanes[0].len() as u64;
        progress.cursor = block.passed.end;
    }

    pub fn finish(self, step: &MergeStep, store: &Store) -> Vec<(StoredId, Lane)> {
        let stored = Stored::of(step, store);
        let progress = &mut *lock(&self.progress);
        let none = Vec::from_iter(
            self.answers
                .results
                .iter()
                .map(|results| results.view().slice(0, 0)),
        );
        while self.side.is_backward && progress.cursor < stored.keys.len() {
            let rows = progress.cursor
                ..stored
                    .keys
                    .len()
                    .min(progress.cursor + MergeStep::BLOCK_ROWS);
            let matches = Vec::from_iter(rows.map(|at| progress.latest[stored.place(at)]));
            progress.answer(&self.answers, stored, &matches, &none);
        }
        let Answers { results, found } = self.answers;
        let lanes = step
            .results
            .iter()
            .copied()
            .zip(results)
            .chain(step.found.zip(Some(found)));
        lanes.map(|(id, cells)| (id, cells.into_stored())).collect()
    }
}

impl Answers {
    /// Answers the stored rows from `first` on. A match is 0 if there is none, `first_match` for the first of `values`, and less for one that is `held`.
    fn write(
        &self,
        first: usize,
        matches: &[u64],
        first_match: u64,
        values: &[View<'_>],
        held: &[Held],
        place: impl Fn(usize) -> usize,
    ) {
        // SAFETY: the caller alone answers those rows.
        unsafe {
            self.found
                .write_at(first, matches.iter().map(|&own| u8::from(own > 0)));
            for ((results, held), &values) in self.results.iter().zip(held).zip(values) {
                let choices = (first..first + matches.len())
                    .zip(matches)
                    .map(|(at, own)| (own.wrapping_sub(first_match) as usize, place(at)));
                results.put_either(first, [values, held.view()], choices);
            }
        }
    }
}

impl Progress {
    /// Where a streamed row's group is. One that no stored row has shares the place of those with none.
    #[inline(always)]
    fn place(latest: &[u64], group: i64) -> usize {
        let place = (group + 1) as usize;
        if place < latest.len() { place } else { 0 }
    }

    fn look_back(
        &mut self,
        answers: &Answers,
        stored: Stored<'_>,
        keys: &[i64],
        groups: &[i64],
        values: &[View<'_>],
        is_passed: impl Fn(i64, i64) -> bool,
    ) {
        // Once every stored row has its answer, no later row matters.
        let Some(&last) = keys.last().filter(|_| self.cursor < stored.keys.len()) else {
            return;
        };
        let end =
            self.cursor + stored.keys[self.cursor..].partition_point(|&own| is_passed(own, last));
        let mut matches = [0; MergeStep::BLOCK_ROWS];
        let mut row = 0;
        let first = self.streamed + 1;
        while self.cursor < end {
            let block = &stored.keys[self.cursor..end.min(self.cursor + matches.len())];
            let latest = &mut self.latest[..];
            for ((at, &own), matched) in (self.cursor..).zip(block).zip(&mut matches) {
                while !is_passed(own, keys[row]) {
                    latest[Progress::place(latest, groups[row])] = first + row as u64;
                    row += 1;
                }
                *matched = latest[stored.place(at)];
            }
            self.answer(answers, stored, &matches[..block.len()], values);
        }
        for (row, &group) in (row..).zip(&groups[row..]) {
            let place = Progress::place(&self.latest, group);
            self.latest[place] = first + row as u64;
        }
        for (held, &values) in self.held.iter_mut().zip(values) {
            match self.latest.len() <= keys.len() {
                true => held.put(
                    values,
                    self.latest
                        .iter()
                        .enumerate()
                        .filter_map(|(place, latest)| {
                            Some((place, latest.checked_sub(first)? as usize))
                        }),
                ),
                false => held.put(
                    values,
                    groups
                        .iter()
                        .map(|&group| Progress::place(&self.latest, group))
                        .zip(0..),
                ),
            }
        }
    }

    /// Gives the next stored rows their matches, which are in this morsel's `values` or held from before it.
    fn answer(
        &mut self,
        answers: &Answers,
        stored: Stored<'_>,
        matches: &[u64],
        values: &[View<'_>],
    ) {
        answers.write(
            self.cursor,
            matches,
            self.streamed + 1,
            values,
            &self.held,
            |at| stored.place(at),
        );
        self.cursor += matches.len();
    }

    fn look_ahead(
        &mut self,
        answers: &Answers,
        stored: Stored<'_>,
        keys: &[i64],
        groups: &[i64],
        values: &[View<'_>],
        is_passed: impl Fn(i64, i64) -> bool,
    ) {
        let mut matches = Vec::with_capacity(MergeStep::BLOCK_ROWS);
        // SAFETY: looking ahead, one thread at a time answers rows.
        let flush = |matches: &mut Vec<(usize, usize)>| unsafe {
            answers
                .results
                .iter()
                .zip(values)
                .for_each(|(results, &values)| results.put(values, matches.iter().copied()));
            matches
                .drain(..)
                .for_each(|(at, _)| answers.found.write_at(at, std::iter::once(1u8)));
        };
        for (row, (&key, &group)) in keys.iter().zip(groups).enumerate() {
            while stored
                .keys
                .get(self.cursor)
                .is_some_and(|&own| is_passed(own, key))
            {
                self.waiting[self.cursor] = std::mem::replace(
                    &mut self.latest[stored.place(self.cursor)],
                    self.cursor as u64 + 1,
                );
                self.cursor += 1;
            }
            let place = Progress::place(&self.latest, group);
            let mut next = std::mem::take(&mut self.latest[place]);
            while let Some(at) = (next as usize).checked_sub(1) {
                matches.push((at, row));
                next = self.waiting[at];
                if matches.len() == MergeStep::BLOCK_ROWS {
                    flush(&mut matches);
                }
            }
        }
        flush(&mut matches);
    }
}
