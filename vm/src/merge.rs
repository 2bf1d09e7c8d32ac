//! Matches stored keys with the rows that stream past, when both ascend. It holds one of those rows for each group.

use crate::cells::{Cells, View};
use crate::held::Held;
use crate::store::Store;
use flux_ir::{Lane, MergeSide, MergeStep, Pipeline, StoredId, Ty};

pub struct Merger {
    side: MergeSide,
    /// How many stored rows, and how many streamed ones, have been passed.
    cursor: usize,
    streamed: u64,
    /// For each group, after one place for the rows that have none. Backward, it is one more than the number of its latest
    /// streamed row. Forward, it is one more than its last stored row that waits for a match. 0 is none.
    latest: Vec<u64>,
    /// Forward: for each stored row, one more than the row of its group that waited before it.
    waiting: Vec<u64>,
    /// Backward: for each value, its cell in each group's latest row before this morsel.
    held: Vec<Held>,
    results: Vec<Cells>,
    found: Cells,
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
    pub fn new(step: &MergeStep, pipeline: &Pipeline, store: &Store) -> Merger {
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
        Merger {
            side: step.side,
            cursor: 0,
            streamed: 0,
            latest: vec![0; places],
            waiting: vec![0; if is_backward { 0 } else { rows }],
            held: types
                .iter()
                .filter(|_| is_backward)
                .map(|&ty| Held::new(ty, places))
                .collect(),
            results: types.iter().map(|&ty| Cells::zeros(ty, rows)).collect(),
            found: Cells::zeros(Ty::Bool, rows),
        }
    }

    pub fn bytes(&self) -> usize {
        self.results.iter().map(Cells::bytes).sum::<usize>()
            + 8 * (self.latest.len() + self.waiting.len())
    }

    /// `lanes` has the keys, the groups and then the values.
    pub fn add(&mut self, step: &MergeStep, store: &Store, lanes: &[View<'_>]) {
        let stored = Stored::of(step, store);
        let [keys, groups] = [lanes[0], lanes[1]].map(View::cells::<i64>);
        // A stored key is passed by the first row that it lies before. An equal row does that unless it is one to look back on.
        match (self.side.is_backward, self.side.is_strict) {
            (true, false) => self.look_back(stored, keys, groups, &lanes[2..], |stored, key| {
                stored < key
            }),
            (true, true) => self.look_back(stored, keys, groups, &lanes[2..], |stored, key| {
                stored <= key
            }),
            (false, false) => self.look_ahead(stored, keys, groups, &lanes[2..], |stored, key| {
                stored <= key
            }),
            (false, true) => self.look_ahead(stored, keys, groups, &lanes[2..], |stored, key| {
                stored < key
            }),
        }
        self.streamed += keys.len() as u64;
    }

    /// Where a streamed row's group is. One that no stored row has shares the place of those with none.
    #[inline(always)]
    fn place(latest: &[u64], group: i64) -> usize {
        let place = (group + 1) as usize;
        if place < latest.len() { place } else { 0 }
    }

    fn look_back(
        &mut self,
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
                    latest[Merger::place(latest, groups[row])] = first + row as u64;
                    row += 1;
                }
                *matched = latest[stored.place(at)];
            }
            self.answer(stored, &matches[..block.len()], values);
        }
        for (row, &group) in (row..).zip(&groups[row..]) {
            let place = Merger::place(&self.latest, group);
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
                        .map(|&group| Merger::place(&self.latest, group))
                        .zip(0..),
                ),
            }
        }
    }

    /// Gives the next stored rows their matches, which are in this morsel's `values` or held from before it.
    fn answer(&mut self, stored: Stored<'_>, matches: &[u64], values: &[View<'_>]) {
        let rows = self.cursor..self.cursor + matches.len();
        self.found.cells_mut::<u8>()[rows.clone()]
            .iter_mut()
            .zip(matches)
            .for_each(|(found, &own)| *found = u8::from(own > 0));
        for ((results, held), &values) in self.results.iter_mut().zip(&self.held).zip(values) {
            let choices = rows.clone().zip(matches).map(|(at, own)| {
                (
                    own.wrapping_sub(self.streamed + 1) as usize,
                    stored.place(at),
                )
            });
            results.put_either(rows.start, [values, held.view()], choices);
        }
        self.cursor = rows.end;
    }

    fn look_ahead(
        &mut self,
        stored: Stored<'_>,
        keys: &[i64],
        groups: &[i64],
        values: &[View<'_>],
        is_passed: impl Fn(i64, i64) -> bool,
    ) {
        let mut matches = Vec::with_capacity(MergeStep::BLOCK_ROWS);
        let mut flush = |matches: &mut Vec<(usize, usize)>| {
            self.results
                .iter_mut()
                .zip(values)
                .for_each(|(results, &values)| results.put(values, matches.iter().copied()));
            let found = self.found.cells_mut::<u8>();
            matches.drain(..).for_each(|(at, _)| found[at] = 1);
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
            let place = Merger::place(&self.latest, group);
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

    pub fn finish(mut self, step: &MergeStep, store: &Store) -> Vec<(StoredId, Lane)> {
        let stored = Stored::of(step, store);
        let none = Vec::from_iter(
            self.results
                .iter()
                .map(|results| Cells::zeros(results.view().ty, 0)),
        );
        let none = Vec::from_iter(none.iter().map(Cells::view));
        while self.side.is_backward && self.cursor < stored.keys.len() {
            let rows = self.cursor..stored.keys.len().min(self.cursor + MergeStep::BLOCK_ROWS);
            self.answer(
                stored,
                &Vec::from_iter(rows.map(|at| self.latest[stored.place(at)])),
                &none,
            );
        }
        let lanes = step
            .results
            .iter()
            .copied()
            .zip(self.results)
            .chain(step.found.zip(Some(self.found)));
        lanes.map(|(id, cells)| (id, cells.into_stored())).collect()
    }
}
