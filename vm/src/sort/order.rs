//! Finds the order of some rows. Keys are compared a word at a time: rows are sorted by their first
//! word, and then each run of ties by the next.

use super::entries::{Entry, Scratch, entry, partition, row_of, word_of};
use crate::cells::View;
use crate::parallel::{each_with, lock, threads_for};
use flux_ir::Ty;
use flux_ir::footprint::SORT_SCRATCH_ROWS;
use std::sync::Mutex;

/// A word of a text key holds this many bytes of the text. Its last byte is the length that
/// remains, up to 8, so that a string sorts before any longer one that starts with it.
const TEXT_BYTES_PER_WORD: usize = 7;

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub cells: View<'a>,
    pub descending: bool,
}

impl Key<'_> {
    /// Word number `depth` of the row's key. Among rows whose earlier words are equal, these words
    /// sort as the keys do.
    #[inline]
    pub fn word(self, row: usize, depth: usize) -> u64 {
        let word = match self.cells.ty {
            Ty::Bool => self.cells.cells::<u8>()[row].into(),
            Ty::Int | Ty::Float => self.cells.cells::<u64>()[row] ^ 1 << 63,
            Ty::Wide => ((self.cells.cells::<u128>()[row] ^ 1 << 127) >> (64 * (1 - depth))) as u64,
            Ty::Text => {
                let rest = &self.cells.str(row).as_bytes()[TEXT_BYTES_PER_WORD * depth..];
                let mut bytes = [0; 8];
                bytes
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(place, byte)| *place = *byte);
                bytes[TEXT_BYTES_PER_WORD] = rest.len().min(TEXT_BYTES_PER_WORD + 1) as u8;
                u64::from_be_bytes(bytes)
            }
        };
        if self.descending { !word } else { word }
    }

    /// For an integer key: its cells, and the mask that turns a cell into its word by XOR. Floats
    /// take this fast path too, since the plan turns them into integer keys.
    pub fn as_integers(&self) -> Option<(&[u64], u64)> {
        (self.cells.ty == Ty::Int).then(|| {
            (
                self.cells.cells(),
                if self.descending {
                    u64::MAX >> 1
                } else {
                    1 << 63
                },
            )
        })
    }
}

/// One word of one key.
#[derive(Clone, Copy, Default)]
pub struct Level {
    pub key: usize,
    pub depth: usize,
}

impl Level {
    fn may_have_next(self, keys: &[Key<'_>]) -> bool {
        self.key + 1 < keys.len() || matches!(keys[self.key].cells.ty, Ty::Wide | Ty::Text)
    }

    /// The word that can break the tie between the rows of a run. `None` if nothing can.
    fn next(self, keys: &[Key<'_>], run: &[Entry]) -> Option<Level> {
        (run.len() > 1).then(|| self.after(keys[self.key], row_of(&run[0]), keys.len()))?
    }

    /// For the rows that tie with `row` in this word: the key's next one, or else the next of that many `keys`' first.
    pub fn after(self, key: Key<'_>, row: usize, keys: usize) -> Option<Level> {
        let goes_deeper = match key.cells.ty {
            Ty::Wide => self.depth == 0,
            Ty::Text => key.cells.str(row).len() > TEXT_BYTES_PER_WORD * (self.depth + 1),
            _ => false,
        };
        let next = match goes_deeper {
            true => Level {
                depth: self.depth + 1,
                ..self
            },
            false => Level {
                key: self.key + 1,
                depth: 0,
            },
        };
        (next.key < keys).then_some(next)
    }
}

/// Rows that are equal in every word before the level, and so are still in their original order.
type Tie<'e> = (&'e mut [Entry], Level);

fn is_large(run: &[Entry]) -> bool {
    run.len() as u64 > SORT_SCRATCH_ROWS
}

/// The rows in sorted order.
pub fn order(keys: &[Key<'_>], rows: usize, threads: usize) -> Vec<Entry> {
    let mut entries = vec![0; rows];
    if keys.is_empty() || !is_large(&entries) {
        entries
            .iter_mut()
            .zip(0..)
            .for_each(|(entry, row)| *entry = row);
        if !keys.is_empty() {
            fill_words(keys, &mut entries, Level::default());
            sort_from(
                keys,
                (&mut entries, Level::default()),
                &mut Scratch::default(),
                &Mutex::default(),
            );
        }
        return entries;
    }
    let mut ties = sort_large(keys, (&mut entries, Level::default()), |nth| nth, threads);
    while let Some(tie) = ties.pop() {
        let rows: Vec<usize> = tie.0.iter().map(row_of).collect();
        ties.extend(sort_large(keys, tie, |nth| rows[nth], threads));
    }
    entries
}

/// Sorts a tie that is too large for the scratch space, on several threads. Gives the ties within
/// it that are still too large.
fn sort_large<'e>(
    keys: &[Key<'_>],
    (entries, level): Tie<'e>,
    nth_row: impl Fn(usize) -> usize + Sync,
    threads: usize,
) -> Vec<Tie<'e>> {
    let key = keys[level.key];
    let threads = threads_for(entries.len(), threads);
    let large = Mutex::default();
    let buckets = match key.as_integers() {
        Some((cells, flip)) => partition(
            entries,
            |nth| entry(cells[nth_row(nth)] ^ flip, nth_row(nth)),
            threads,
        ),
        None => partition(
            entries,
            |nth| entry(key.word(nth_row(nth), level.depth), nth_row(nth)),
            threads,
        ),
    };
    each_with(threads, buckets.into_iter(), |scratch, bucket| {
        sort_from(keys, (bucket, level), scratch, &large)
    });
    std::mem::take(&mut lock(&large))
}

fn fill_words(keys: &[Key<'_>], entries: &mut [Entry], Level { key, depth }: Level) {
    entries
        .iter_mut()
        .for_each(|held| *held = entry(keys[key].word(row_of(held), depth), row_of(held)));
}

/// Sorts entries that hold their level's words, and breaks all ties but the `large` ones.
fn sort_from<'e>(
    keys: &[Key<'_>],
    (entries, level): Tie<'e>,
    scratch: &mut Scratch,
    large: &Mutex<Vec<Tie<'e>>>,
) {
    scratch.sort(entries);
    // A stack of slices that are sorted by their level's word, and whose runs of equal words have
    // yet to be sorted by the next.
    let mut sorted: Vec<Tie<'e>> = level
        .may_have_next(keys)
        .then_some((entries, level))
        .into_iter()
        .collect();
    while let Some((entries, level)) = sorted.pop() {
        let len = entries
            .iter()
            .take_while(|held| word_of(held) == word_of(&entries[0]))
            .count();
        let (run, rest) = entries.split_at_mut(len);
        sorted.extend((!rest.is_empty()).then_some((rest, level)));
        match level.next(keys, run) {
            Some(next) if is_large(run) => lock(large).push((run, next)),
            Some(next) => {
                fill_words(keys, run, next);
                scratch.sort(run);
                sorted.extend(next.may_have_next(keys).then_some((run, next)));
            }
            None => {}
        }
    }
}
