//! The multiplier of Fibonacci hashing, which the hash table and the sort's sampling both use.

/// 2^64 divided by the golden ratio. Its wrapping multiples spread evenly over all 64-bit values,
/// even when the numbers that it multiplies follow a regular pattern.
pub const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
