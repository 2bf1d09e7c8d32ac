//! Sorts rows that are on disk.
//!
//! This is a sample sort too. Rows are divided stably by one word of their key, into a second file, until each bucket fits the
//! heap and can be sorted there. Every read and write is of many rows side by side.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use super::entries::{classify, row_of, splitters};
use super::file::LaneFile;
use super::order::{Key, Level, order};
use crate::cells::Gathered;
use crate::control::Control;
use crate::counting_sort::by_bucket;
use crate::parallel::{each, lock};
use crate::space::{Arena, Space};
use flux_ir::footprint::{MAX_DISK_BUCKETS, disk_sort_bytes};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// More rows at a time would only leave the cache.
const MAX_PIECE_ROWS: usize = 1 << 17;
/// A write should have about this many rows, or more.
const ROWS_PER_WRITE: usize = 256;
/// With fewer, a word that most rows have might not get a bucket to itself.
const FEWEST_BUCKETS: usize = 4;

pub struct ExternalSort<'a> {
    pub space: &'a Space,
    pub control: &'a Control,
    pub descending: &'a [bool],
    /// The lanes that are wanted.
    pub kept: &'a [usize],
    /// Only these places of the sorted rows are.
    pub wanted: Range<usize>,
    /// The rows that each thread may take at a time without a lease.
    pub least_rows: usize,
    pub threads: usize,
}

/// Rows that belong side by side, and are still in their first order.
struct Bucket {
    rows: Range<usize>,
    /// The file that has them.
    side: usize,
    /// The first word in which they may differ. `None` if they are all equal.
    level: Option<Level>,
}

impl ExternalSort<'_> {
    /// Gives a file with the wanted rows in their sorted places. After a cancellation it holds anything.
    pub fn sort(&self, mut unsorted: LaneFile, rows: usize) -> LaneFile {
        let sizes = std::iter::successors(Some(MAX_PIECE_ROWS), |rows| Some(rows / 2));
        let lease = |rows: usize| {
            let bytes = disk_sort_bytes(rows as u64, unsorted.row_bytes()) * self.threads as u64;
            Some((rows, self.space.lease(bytes)?))
        };
        let leased = sizes
            .take_while(|&rows| rows > self.least_rows)
            .find_map(lease);
        let piece_rows = leased.as_ref().map_or(self.least_rows, |(rows, _)| *rows);
        let texts = unsorted
            .texts
            .iter()
            .map(|_| Arc::new(Arena::new(self.space)))
            .collect();
        let sorted = LaneFile::new(self.space, unsorted.types.clone(), rows as u64, texts);
        sorted.will_fill(rows);
        let whole = Bucket {
            rows: 0..rows,
            side: 0,
            level: Some(Level::default()),
        };
        // The first division also lays each bucket's text side by side.
        let mut buckets = self.divide([&unsorted, &sorted], &whole, piece_rows, true);
        unsorted.texts = sorted.texts.clone();
        let files = [&unsorted, &sorted];
        while !buckets.is_empty() && !self.control.cancelled.load(Relaxed) {
            let is_large =
                |bucket: &Bucket| bucket.rows.len() > piece_rows && bucket.level.is_some();
            let small = buckets.extract_if(.., |bucket| !is_large(bucket));
            each(self.threads, small, |bucket| {
                self.finish(files, &bucket, piece_rows)
            });
            if let Some(large) = buckets.pop() {
                buckets.extend(self.divide(files, &large, piece_rows, false));
            }
        }
        sorted
    }

    fn pieces(&self, rows: Range<usize>, piece_rows: usize) -> impl Iterator<Item = Range<usize>> {
        let starts = rows
            .clone()
            .step_by(piece_rows)
            .take_while(|_| !self.control.cancelled.load(Relaxed));
        starts.map(move |start| start..rows.end.min(start + piece_rows))
    }

    /// Calls `visit` with the key of `level` in those rows.
    fn with_key<T>(
        &self,
        file: &LaneFile,
        level: Level,
        rows: Range<usize>,
        visit: impl FnOnce(Key<'_>) -> T,
    ) -> T {
        let cells = file.read(level.key, rows);
        visit(Key {
            // SAFETY: the file holds its cells' text.
            cells: unsafe { cells.view() },
            descending: self.descending[level.key],
        })
    }

    /// Moves the bucket's rows to the other file, in smaller buckets.
    fn divide(
        &self,
        files: [&LaneFile; 2],
        bucket: &Bucket,
        piece_rows: usize,
        copies_text: bool,
    ) -> Vec<Bucket> {
        let Bucket { rows, side, level } = bucket;
        let (from, to) = (files[*side], files[1 - side]);
        let level = level.expect("equal rows are not divided");
        let most = (piece_rows / ROWS_PER_WRITE).clamp(FEWEST_BUCKETS, MAX_DISK_BUCKETS);
        let count = (2 * rows.len() / piece_rows)
            .clamp(FEWEST_BUCKETS, most)
            .next_power_of_two();
        let word = |at: usize| {
            self.with_key(from, level, rows.start + at..rows.start + at + 1, |key| {
                key.word(0, level.depth)
            })
        };
        let tree = splitters(rows.len(), count, word);
        // Gives each row's bucket, and notes the words that each bucket has.
        let classified = |rows: Range<usize>, spans: &mut [(u64, u64)]| {
            self.with_key(from, level, rows.clone(), |key| {
                let words = Vec::from_iter((0..rows.len()).map(|row| key.word(row, level.depth)));
                let mut buckets = vec![0; rows.len()];
                classify(&tree, |row| words[row], &mut buckets);
                for (&bucket, &word) in buckets.iter().zip(&words) {
                    if let Some((low, high)) = spans.get_mut(usize::from(bucket)) {
                        (*low, *high) = (word.min(*low), word.max(*high));
                    }
                }
                buckets
            })
        };
        let share = rows.len().div_ceil(self.threads).max(piece_rows);
        let shares = || {
            rows.clone()
                .step_by(share)
                .map(|start| start..rows.end.min(start + share))
        };
        let mut cursors = Vec::from_iter(shares().map(|_| vec![0; count]));
        let spans = Mutex::new(vec![(u64::MAX, 0); count]);
        each(
            self.threads,
            shares().zip(&mut cursors),
            |(rows, counts)| {
                let mut own = vec![(u64::MAX, 0); count];
                for rows in self.pieces(rows, piece_rows) {
                    classified(rows, &mut own)
                        .into_iter()
                        .for_each(|bucket| counts[usize::from(bucket)] += 1);
                }
                lock(&spans)
                    .iter_mut()
                    .zip(own)
                    .for_each(|(all, own)| *all = (own.0.min(all.0), own.1.max(all.1)));
            },
        );
        let mut ends = vec![rows.start];
        for bucket in 0..count {
            let turn_into_start = |start: usize, counts: &mut Vec<usize>| {
                start + std::mem::replace(&mut counts[bucket], start)
            };
            ends.push(cursors.iter_mut().fold(ends[bucket], turn_into_start));
        }
        each(
            self.threads,
            shares().zip(&mut cursors),
            |(rows, cursors)| {
                for rows in self.pieces(rows, piece_rows) {
                    let buckets = classified(rows.clone(), &mut []);
                    scatter([from, to], rows, &buckets, cursors, copies_text);
                }
            },
        );
        let spans = std::mem::take(&mut *lock(&spans));
        let made = ends
            .windows(2)
            .zip(spans)
            .filter(|(ends, _)| ends[0].max(self.wanted.start) < ends[1].min(self.wanted.end));
        let made = made
            .take_while(|_| !self.control.cancelled.load(Relaxed))
            .map(|(ends, (low, high))| Bucket {
                rows: ends[0]..ends[1],
                side: 1 - side,
                level: match low == high {
                    true => self.with_key(to, level, ends[0]..ends[0] + 1, |key| {
                        level.after(key, 0, self.descending.len())
                    }),
                    false => Some(level),
                },
            });
        made.collect()
    }

    /// Writes a bucket that is small, or whose rows are equal, to its place in the second file.
    fn finish(&self, files: [&LaneFile; 2], bucket: &Bucket, piece_rows: usize) {
        let keys = bucket
            .level
            .map_or(0..0, |level| level.key..self.descending.len());
        if keys.is_empty() && bucket.side == 1 {
            return;
        }
        let from = files[bucket.side];
        for rows in self.pieces(bucket.rows.clone(), piece_rows) {
            let cells = Vec::from_iter(keys.clone().map(|lane| from.read(lane, rows.clone())));
            let key = |(cells, lane): (_, usize)| Key {
                // SAFETY: both files hold the same text.
                cells: unsafe { Gathered::view(cells) },
                descending: self.descending[lane],
            };
            let entries = order(
                &Vec::from_iter(cells.iter().zip(keys.clone()).map(key)),
                rows.len(),
                1,
            );
            for &lane in self.kept {
                let read = (!keys.contains(&lane)).then(|| from.read(lane, rows.clone()));
                let cells = read.as_ref().unwrap_or_else(|| &cells[lane - keys.start]);
                // SAFETY: the same.
                unsafe {
                    files[1].write(
                        lane,
                        rows.start,
                        cells.view().gather(entries.iter().map(row_of)).view(),
                    )
                };
            }
        }
    }
}

/// Appends each of the rows to its bucket, which goes on at its cursor.
fn scatter(
    [from, to]: [&LaneFile; 2],
    rows: Range<usize>,
    buckets: &[u16],
    cursors: &mut [usize],
    copies_text: bool,
) {
    let (order, ends) = by_bucket(buckets.len(), cursors.len(), |row| buckets[row].into());
    let lengths = || ends.windows(2).map(|ends| (ends[0], ends[1] - ends[0]));
    for lane in 0..from.types.len() {
        // SAFETY: the first file holds its cells' text. The second has the same, unless it is copied there.
        unsafe {
            let mut cells = from
                .read(lane, rows.clone())
                .view()
                .gather(order.iter().map(|&row| row as usize));
            if copies_text {
                to.own_text(lane, &mut cells);
            }
            for ((start, len), &cursor) in lengths().zip(&*cursors).filter(|((_, len), _)| *len > 0)
            {
                to.write(lane, cursor, cells.view().slice(start, len));
            }
        }
    }
    cursors
        .iter_mut()
        .zip(lengths())
        .for_each(|(cursor, (_, len))| *cursor += len);
}
