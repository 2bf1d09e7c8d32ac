//! A Bloom filter over the keys of a large hash table. It is small enough to stay in the cache, so
//! it rejects most absent keys without the cache miss of a probe. A key's two bits lie in one word.

use crate::parallel::{each, shares};
use crate::space::{Array, Space};
use std::sync::atomic::Ordering::Relaxed;

/// That is two bytes for each key. The memory bound need not count them: it already allows for the
/// old slots that the table held while it grew, and those are freed by now.
const KEYS_PER_WORD: usize = 4;

pub struct BloomFilter(Array<u64>);

impl BloomFilter {
    /// Of the `len` keys in a table's `slots`. It uses only the top 32 bits of each hash, since they keep no more.
    pub fn of(space: &Space, slots: &[u64], len: usize, threads: usize) -> BloomFilter {
        let mut filter = Array::<u64>::zeros(space, len / KEYS_PER_WORD + 1);
        let (threads, shares) = shares(slots.len(), threads);
        if threads == 1 {
            let words = &mut filter[..];
            for (word, bits) in slots
                .iter()
                .filter(|slot| **slot != 0)
                .map(|&slot| word_and_bits(slot, len / KEYS_PER_WORD + 1))
            {
                words[word] |= bits;
            }
            return BloomFilter(filter);
        }
        let words = filter.atomics();
        each(threads, shares, |share| {
            // The slots are nearly in the order of their words, so most keys share a write with the one before.
            let all = slots[share]
                .iter()
                .filter(|slot| **slot != 0)
                .map(|&slot| word_and_bits(slot, words.len()));
            let write = |(word, bits): (usize, u64)| words[word].fetch_or(bits, Relaxed);
            write(all.fold((0, 0), |held, (word, bits)| match held {
                (own, earlier) if own == word => (word, earlier | bits),
                _ => {
                    write(held);
                    (word, bits)
                }
            }));
        });
        BloomFilter(filter)
    }

    #[inline(always)]
    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = word_and_bits(hash, self.0.len());
        self.0[word] & bits == bits
    }
}

#[inline(always)]
fn word_and_bits(hash: u64, words: usize) -> (usize, u64) {
    let tag = hash >> 32;
    (
        ((tag * words as u64) >> 32) as usize,
        1 << (tag & 63) | 1 << (tag >> 6 & 63),
    )
}
