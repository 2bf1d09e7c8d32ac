//! A Bloom filter that stays in the cache, and tells most keys that a large table lacks them.

/// Two bytes for each key, which fit in the room that the table's slots needed while they grew.
const KEYS_PER_WORD: usize = 4;

pub struct Sieve(Vec<u64>);

impl Sieve {
    /// Only the top half of a hash counts, since slots keep no more.
    pub fn of(hashes: impl Iterator<Item = u64>, len: usize) -> Sieve {
        let mut sieve = Sieve(vec![0; len / KEYS_PER_WORD + 1]);
        for hash in hashes {
            let (word, bits) = sieve.place(hash);
            sieve.0[word] |= bits;
        }
        sieve
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        let tag = hash >> 32;
        (
            ((tag * self.0.len() as u64) >> 32) as usize,
            1 << (tag & 63) | 1 << (tag >> 6 & 63),
        )
    }

    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }
}
