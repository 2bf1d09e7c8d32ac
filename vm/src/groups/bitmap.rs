//! A finished index of integers: a bit for each value in their span, and the count of the bits before each word.
//!
//! It takes a thirtieth of the space of a direct index, so it stays in the cache, and most absent keys cost one load.

use super::hash_index::{BLOCK_ROWS, rows_where};
use crate::space::{Array, Space};

/// A larger span needs keys in proportion, or clearing the bits would cost more than it saves.
const FREE_SPAN: u64 = 1 << 24;
const MAX_SPAN_PER_KEY: u64 = 256;

pub struct Bitmap {
    low: u64,
    /// The last word stays 0, so that a key out of range can be clamped to it without a branch.
    words: Array<u64>,
    ranks: Array<u32>,
    /// The group of the key with each rank. Empty if the keys ascend, since their ranks are then their groups.
    groups: Array<u32>,
}

impl Bitmap {
    /// How many words keys from `low` to `high` take. `None` if they are too far apart, or need over `most_bytes`.
    pub fn size(len: usize, (low, high): (i64, i64), most_bytes: u64) -> Option<usize> {
        let span = high.abs_diff(low);
        let words = span / 64 + 2;
        (span < FREE_SPAN.max(MAX_SPAN_PER_KEY * len as u64)
            && 12 * words + 4 * len as u64 <= most_bytes)
            .then_some(words as usize)
    }

    /// `keys` are all different, and `words` is from [`Bitmap::size`].
    pub fn new(space: &Space, keys: &[i64], low: i64, words: usize) -> Bitmap {
        let mut bitmap = Bitmap {
            low: low as u64,
            words: Array::zeros(space, words),
            ranks: Array::zeros(space, words),
            groups: Array::default(),
        };
        let place = |key: i64| key.abs_diff(low);
        let words = &mut bitmap.words[..];
        keys.iter()
            .for_each(|&key| words[(place(key) / 64) as usize] |= 1 << (place(key) % 64));
        bitmap
            .ranks
            .iter_mut()
            .zip(&*words)
            .fold(0, |before, (rank, word)| {
                *rank = before;
                before + word.count_ones()
            });
        if !keys.is_sorted() {
            let mut groups = Array::zeros(space, keys.len());
            (0..)
                .zip(keys)
                .for_each(|(group, &key)| groups[bitmap.rank(place(key))] = group);
            bitmap.groups = groups;
        }
        bitmap
    }

    #[inline(always)]
    fn rank(&self, place: u64) -> usize {
        let word = (place / 64) as usize;
        (self.ranks[word] + (self.words[word] & !(u64::MAX << (place % 64))).count_ones()) as usize
    }

    pub fn flag(&self, keys: &[u64], flags: &mut [u8]) {
        let words = &self.words[..];
        let Some(last) = words.len().checked_sub(1) else {
            return;
        };
        flux_stdlib::vectorized(
            #[inline(always)]
            || {
                for (flag, key) in flags.iter_mut().zip(keys) {
                    let place = key.wrapping_sub(self.low);
                    *flag = (words[last.min((place / 64) as usize)] >> (place % 64)) as u8 & 1;
                }
            },
        );
    }

    /// Gives the keys of a block their groups, or -1, and counts those that it found. If `are_rare`, it expects hardly any.
    pub fn find(&self, keys: &[u64], ids: &mut [i64], are_rare: bool) -> usize {
        let words = &self.words[..];
        let last = words.len().saturating_sub(1);
        let keys = &keys[..ids.len()];
        let group = |key: u64| {
            let rank = self.rank(key.wrapping_sub(self.low));
            self.groups
                .get(rank)
                .map_or(rank as i64, |&group| group.into())
        };
        let has = |word: u64, place: u64| word >> (place % 64) & 1 == 1;
        let places = keys.iter().map(|key| key.wrapping_sub(self.low));
        ids.fill(-1);
        if are_rare {
            // A branch that is hardly ever taken costs less than listing the rows without one.
            let found = places.enumerate().filter(|&(_, place)| {
                words
                    .get((place / 64) as usize)
                    .is_some_and(|&word| has(word, place))
            });
            return found
                .map(|(row, _)| ids[row] = group(keys[row]))
                .fold(0, |count, ()| count + 1);
        }
        let mut list = [0; BLOCK_ROWS];
        let found = rows_where(
            &mut list,
            places.map(|place| has(words[last.min((place / 64) as usize)], place)),
        );
        found.iter().for_each(|&row| ids[row] = group(keys[row]));
        found.len()
    }
}
