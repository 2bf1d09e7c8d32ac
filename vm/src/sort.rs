//! Collects rows and sorts them stably, keeping all of them, the first few or the last few.
//!
//! Keys are compared a word at a time: rows are sorted by their first word, then each run of ties by the next.

use crate::cells::{Cells, View};
use flux_ir::footprint::{held_rows, trim_at};
use flux_ir::{Keep, Lane, SortStep, StoredId, Ty};
use std::sync::Arc;

/// Fewer rows than this are not worth another thread.
const PARALLEL_ROWS: usize = 1 << 16;
/// A word of text holds this many bytes, and then how many were left.
const TEXT_BYTES_PER_WORD: usize = 7;

/// A word of a row's key above the row's index, so that ties keep their order.
type Entry = u128;

fn row_of(entry: &Entry) -> usize {
    *entry as u64 as usize
}

#[derive(Clone, Copy)]
struct Key<'a> {
    cells: View<'a>,
    descending: bool,
}

impl Key<'_> {
    /// Orders as the key does, among rows whose earlier words are equal.
    #[inline]
    fn word(self, row: usize, depth: usize) -> u64 {
        let word = match self.cells.ty {
            Ty::Bool => self.cells.cells::<u8>()[row].into(),
            Ty::Int | Ty::Float => self.cells.cells::<u64>()[row] ^ 1 << 63,
            Ty::Wide => ((self.cells.cells::<u128>()[row] ^ 1 << 127) >> (64 * (1 - depth))) as u64,
            Ty::Text => {
                let rest = &self.cells.str(row).as_bytes()[TEXT_BYTES_PER_WORD * depth..];
                let mut bytes = [0; 8];
                bytes.iter_mut().zip(rest).for_each(|(place, byte)| *place = *byte);
                bytes[TEXT_BYTES_PER_WORD] = rest.len().min(TEXT_BYTES_PER_WORD + 1) as u8;
                u64::from_be_bytes(bytes)
            }
        };
        if self.descending { !word } else { word }
    }

    /// Calls `each` with every row's word. Integers, which floats become too, get a loop of their own.
    #[inline]
    fn each_word(self, rows: impl Iterator<Item = usize>, depth: usize, mut each: impl FnMut(usize, u64)) {
        if self.cells.ty != Ty::Int {
            return rows.for_each(|row| each(row, self.word(row, depth)));
        }
        let (cells, flip) = (self.cells.cells::<u64>(), if self.descending { u64::MAX >> 1 } else { 1 << 63 });
        rows.for_each(|row| each(row, cells[row] ^ flip));
    }

    fn has_word_after(self, row: usize, depth: usize) -> bool {
        match self.cells.ty {
            Ty::Wide => depth == 0,
            Ty::Text => self.cells.str(row).len() > TEXT_BYTES_PER_WORD * (depth + 1),
            _ => false,
        }
    }
}

fn sort_entries(entries: &mut [Entry], threads: usize) {
    if threads < 2 || entries.len() < PARALLEL_ROWS || entries.is_sorted() {
        return entries.sort_unstable();
    }
    let (lower, _, upper) = entries.select_nth_unstable(entries.len() / threads * (threads / 2));
    std::thread::scope(|scope| {
        scope.spawn(|| sort_entries(lower, threads / 2));
        sort_entries(upper, threads - threads / 2);
    });
}

/// The rows in sorted order.
fn order(keys: &[Key<'_>], rows: usize, threads: usize) -> Vec<Entry> {
    let Some(first) = keys.first().filter(|_| rows > 1) else { return (0..rows as Entry).collect() };
    let mut entries: Vec<Entry> = Vec::with_capacity(rows);
    first.each_word(0..rows, 0, |row, word| entries.push(Entry::from(word) << 64 | row as Entry));
    // Ranges that are sorted by one word, and whose ties are still to be broken.
    let mut tied: Vec<(std::ops::Range<usize>, usize, usize)> = Vec::new();
    let mut next = Some((0..rows, 0, 0));
    loop {
        if let Some((range, key, depth)) = next.take() {
            let run = &mut entries[range.clone()];
            if (key, depth) != (0, 0) {
                run.iter_mut().for_each(|entry| {
                    *entry = Entry::from(keys[key].word(row_of(entry), depth)) << 64 | row_of(entry) as Entry
                });
            }
            sort_entries(run, threads);
            if key + 1 < keys.len() || matches!(keys[key].cells.ty, Ty::Wide | Ty::Text) {
                tied.push((range, key, depth));
            }
        }
        let Some((range, key, depth)) = tied.last_mut() else { return entries };
        let (start, first) = (range.start, entries[range.start]);
        range.start += entries[range.clone()].iter().take_while(|entry| *entry >> 64 == first >> 64).count();
        let (key, depth) =
            if keys[*key].has_word_after(row_of(&first), *depth) { (*key, *depth + 1) } else { (*key + 1, 0) };
        next = (range.start - start > 1 && key < keys.len()).then_some((start..range.start, key, depth));
        if range.start == range.end {
            tied.pop();
        }
    }
}

pub struct Sorter {
    /// The keys come first.
    lanes: Vec<Cells>,
    len: usize,
    descending: Arc<[bool]>,
    keep: Keep,
    /// A row whose first word is past this cannot be among the first rows.
    threshold: u64,
}

impl Sorter {
    pub fn new(step: &SortStep, types: &[Ty], morsel_rows: usize) -> Sorter {
        let held = held_rows(step.keep, step.capacity, morsel_rows as u64);
        let lanes = types.iter().map(|&ty| Cells::new(ty, held)).collect();
        Sorter { lanes, len: 0, descending: step.descending.clone(), keep: step.keep, threshold: u64::MAX }
    }

    pub fn add(&mut self, lanes: &[View<'_>], rows: usize) {
        if self.threshold < u64::MAX {
            let first = Key { cells: lanes[0], descending: self.descending[0] };
            let mut candidates = Vec::with_capacity(rows);
            first.each_word(0..rows, 0, |row, word| {
                if word <= self.threshold {
                    candidates.push(row)
                }
            });
            self.lanes.iter_mut().zip(lanes).for_each(|(own, new)| own.append_rows(*new, candidates.iter().copied()));
            self.len += candidates.len();
        } else {
            self.lanes.iter_mut().zip(lanes).for_each(|(own, new)| own.append(*new));
            self.len += rows;
        }
        if let Keep::First(kept) | Keep::Last(kept) = self.keep
            && self.len as u64 >= trim_at(kept)
        {
            let entries = self.kept_order(1);
            self.lanes.iter_mut().for_each(|lane| lane.keep(&entries, row_of, 1));
            if let (Keep::First(1..), Some(key)) = (self.keep, self.keys().first()) {
                self.threshold = key.word(self.len - 1, 0);
            }
        }
    }

    fn keys(&self) -> Vec<Key<'_>> {
        self.lanes
            .iter()
            .zip(&*self.descending)
            .map(|(lane, &descending)| Key { cells: lane.view(), descending })
            .collect()
    }

    /// The rows that stay, in order.
    fn kept_order(&mut self, threads: usize) -> Vec<Entry> {
        let mut entries = order(&self.keys(), self.len, threads);
        match self.keep {
            Keep::All => {}
            Keep::First(rows) => entries.truncate(rows.min(self.len as u64) as usize),
            Keep::Last(rows) => drop(entries.drain(..self.len - rows.min(self.len as u64) as usize)),
        }
        self.len = entries.len();
        entries
    }

    pub fn finish(mut self, step: &SortStep, threads: usize) -> Vec<(StoredId, Lane)> {
        let entries = (!self.descending.is_empty() || self.keep != Keep::All).then(|| self.kept_order(threads));
        let mut stored: Vec<(StoredId, Lane)> =
            step.length.map(|id| (id, Cells::count(self.len))).into_iter().collect();
        let mut lanes: Vec<Option<Cells>> = self.lanes.into_iter().map(Some).collect();
        for &(lane, id) in &step.kept {
            let mut cells = lanes[lane].take().expect("a lane is kept once");
            entries.iter().for_each(|entries| {
                cells.keep(entries, row_of, if entries.len() < PARALLEL_ROWS { 1 } else { threads })
            });
            stored.push((id, cells.into_stored()));
        }
        if let (Some(id), Some(entries)) = (step.destinations, entries) {
            let mut destinations = Cells::sized(Ty::Int, self.len);
            // SAFETY: the cells are not text.
            unsafe { destinations.scatter_in(self.len, entries.iter().map(row_of).zip(0u64..)) };
            stored.push((id, destinations.into_stored()));
        }
        stored
    }
}
