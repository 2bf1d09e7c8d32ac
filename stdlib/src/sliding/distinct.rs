//! The number of distinct keys in a window, in expected O(1) a row.
//!
//! A ring holds the keys in order of arrival. A hash table, at most half full, points from each
//! distinct key to its newest copy, so a key is gone exactly when that copy leaves.

use super::advance;

const HEADER_WORDS: usize = 3;

pub fn words(capacity: u64) -> u64 {
    capacity
        .saturating_mul(4)
        .saturating_add(HEADER_WORDS as u64)
}

/// Adds a key to a window that is not full.
pub fn push(state: &mut [u64], capacity: u64, key: u128) {
    let Some(window) = Window::new(state, capacity).filter(|window| *window.len < capacity) else {
        return;
    };
    let key = [key as u64, (key >> 64) as u64];
    let hash = hash(key);
    let mut at = window.home(hash);
    while let Some(slot) = slot_of(window.buckets[at])
        && (window.buckets[at] >> 32 != hash || window.keys[slot] != key)
    {
        at = window.next(at);
    }
    let slot = advance(*window.oldest, *window.len, capacity);
    *window.distinct += u64::from(window.buckets[at] == 0);
    *window.len += 1;
    window.buckets[at] = bucket(hash, slot);
    window.keys[slot as usize] = key;
}

/// Removes the oldest key.
pub fn pop(state: &mut [u64], capacity: u64) {
    let Some(mut window) = Window::new(state, capacity).filter(|window| *window.len > 0) else {
        return;
    };
    let slot = *window.oldest;
    *window.oldest = advance(slot, 1, capacity);
    *window.len -= 1;
    let hash = hash(window.keys[slot as usize]);
    let mut at = window.home(hash);
    while window.buckets[at] != 0 {
        if window.buckets[at] == bucket(hash, slot) {
            *window.distinct -= 1;
            return window.clear(at);
        }
        at = window.next(at);
    }
}

/// The keys, oldest first.
pub fn held(state: &mut [u64], capacity: u64) -> Vec<u128> {
    let Some(window) = Window::new(state, capacity) else {
        return Vec::new();
    };
    let keys =
        (0..*window.len).map(|nth| window.keys[advance(*window.oldest, nth, capacity) as usize]);
    keys.map(|[low, high]| u128::from(high) << 64 | u128::from(low))
        .collect()
}

pub fn count(state: &[u64]) -> i64 {
    state.first().map_or(0, |&distinct| distinct as i64)
}

/// 32 bits.
#[inline]
fn hash([low, high]: [u64; 2]) -> u64 {
    let mix = |word: u64| {
        let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    mix(mix(low ^ mix(high))) >> 32
}

/// A key's hash, above one more than its ring slot. An empty bucket is 0.
#[inline]
fn bucket(hash: u64, slot: u64) -> u64 {
    hash << 32 | (slot + 1)
}

#[inline]
fn slot_of(bucket: u64) -> Option<usize> {
    (bucket as u32 as usize).checked_sub(1)
}

struct Window<'a> {
    distinct: &'a mut u64,
    len: &'a mut u64,
    oldest: &'a mut u64,
    keys: &'a mut [[u64; 2]],
    /// Twice as many as `keys`, probed linearly.
    buckets: &'a mut [u64],
}

impl<'a> Window<'a> {
    #[inline]
    fn new(state: &'a mut [u64], capacity: u64) -> Option<Self> {
        let ([distinct, len, oldest], rest) = state.split_first_chunk_mut::<HEADER_WORDS>()?;
        let (keys, rest) = rest.split_at_mut_checked(capacity.checked_mul(2)? as usize)?;
        let buckets = rest.get_mut(..keys.len())?;
        Some(Window {
            distinct,
            len,
            oldest,
            keys: keys.as_chunks_mut().0,
            buckets,
        })
    }

    fn home(&self, hash: u64) -> usize {
        ((hash * self.keys.len() as u64) >> 31) as usize
    }

    fn next(&self, at: usize) -> usize {
        if at + 1 == self.buckets.len() {
            0
        } else {
            at + 1
        }
    }

    /// Empties a bucket, and moves back the later ones that a probe would no longer reach.
    fn clear(&mut self, mut gap: usize) {
        let mut at = self.next(gap);
        while self.buckets[at] != 0 {
            // Wrapping keeps the order of distances around the table's end.
            if at.wrapping_sub(self.home(self.buckets[at] >> 32)) >= at.wrapping_sub(gap) {
                self.buckets[gap] = self.buckets[at];
                gap = at;
            }
            at = self.next(at);
        }
        self.buckets[gap] = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, VecDeque};

    use super::*;
    use crate::test_random::Random;

    #[test]
    fn any_order_of_calls_agrees_with_a_set() {
        let mut random = Random(6);
        for capacity in [1, 2, 3, 7, 50] {
            for variety in [2, 9, 1_000] {
                let mut state = vec![0; words(capacity) as usize];
                let mut model = VecDeque::new();
                for _ in 0..5_000 {
                    if model.len() as u64 == capacity || random.below(5) < 2 {
                        pop(&mut state, capacity);
                        model.pop_front();
                    } else {
                        let key = u128::from(random.below(variety)) << (64 * random.below(2));
                        push(&mut state, capacity, key);
                        model.push_back(key);
                    }
                    assert_eq!(
                        count(&state),
                        model.iter().collect::<BTreeSet<_>>().len() as i64
                    );
                }
            }
        }
    }
}
