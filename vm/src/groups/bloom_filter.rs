//! A Bloom filter over the keys of a large hash table. It is small enough to stay in the cache, so
//! it rejects most absent keys without the cache miss of a probe. A key's two bits lie in one word.

/// That is two bytes for each key. The memory bound need not count them: it already allows for the
/// old slots that the table held while it grew, and those are freed by now.
const KEYS_PER_WORD: usize = 4;

pub struct BloomFilter(Vec<u64>);

impl BloomFilter {
    /// Uses only the top 32 bits of each hash, since the table's slots keep no more.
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
