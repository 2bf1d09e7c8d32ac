//! A Bloom filter that stays in the cache, and tells most keys that a large table lacks them.

/// Two bytes for each key, which fit in the room that the table's slots needed while they grew.
const KEYS_PER_WORD: usize = 4;

pub struct BloomFilter(Vec<u64>);

impl BloomFilter {
    /// Only the top half of a hash counts, since slots keep no more.
    pub fn of(hashes: impl Iterator<Item = u64>, len: usize) -> BloomFilter {
        let mut filter = BloomFilter(vec![0; len / KEYS_PER_WORD + 1]);
        for hash in hashes {
            let (word, bits) = filter.word_and_bits(hash);
            filter.0[word] |= bits;
        }
        filter
    }

    #[inline(always)]
    fn word_and_bits(&self, hash: u64) -> (usize, u64) {
        let tag = hash >> 32;
        (
            ((tag * self.0.len() as u64) >> 32) as usize,
            1 << (tag & 63) | 1 << (tag >> 6 & 63),
        )
    }

    #[inline(always)]
    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.word_and_bits(hash);
        self.0[word] & bits == bits
    }
}
