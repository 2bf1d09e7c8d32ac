//! The multiplier of Fibonacci hashing, which the hash table and the sort's sampling both use.

/// 2^64 divided by the golden ratio. Its wrapping multiples spread evenly over all 64-bit values,
/// even when the numbers that it multiplies follow a regular pattern.
pub const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Rows to sample, of that many. A fixed stride could match a period in the data, and see only some of its values.
pub fn spread_sample(rows: usize) -> impl Iterator<Item = usize> {
    (0u64..).map(move |nth| {
        ((u128::from(nth.wrapping_mul(GOLDEN_RATIO)) * rows as u128) >> 64) as usize
    })
}
