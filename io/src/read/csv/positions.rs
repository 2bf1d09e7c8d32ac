//! Turns bitmasks of marks into a list of byte positions.
//!
//! The loop is inlined into each caller, so it is compiled for that caller's instruction set.

use std::ops::Range;

#[inline(always)]
pub fn list_with(
    data: &[u8],
    bytes: Range<usize>,
    wanted: usize,
    places: &mut [usize],
    mark_bits: impl Fn(&[u8; 64]) -> u64,
) -> usize {
    let mut base = bytes.start;
    let mut count = 0;
    while count < wanted
        && base < bytes.end
        && let Some(chunk) = data.get(base..).and_then(<[u8]>::first_chunk)
    {
        let mut bits = mark_bits(chunk);
        let found = bits.count_ones() as usize;
        // Writes eight positions at a time, even past the last mark, so that the loop's branch is
        // easy to predict. The extra ones are overwritten or never read.
        for eight in places[count..][..found.next_multiple_of(8)]
            .as_chunks_mut::<8>()
            .0
        {
            for place in eight {
                *place = base + bits.trailing_zeros() as usize;
                bits &= bits.wrapping_sub(1);
            }
        }
        (base, count) = (base + 64, count + found);
    }
    count
}
