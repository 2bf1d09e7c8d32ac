//! Finds CSV's marks, which are separators, line ends and quotes, 64 bytes at a time.

#![allow(unsafe_code, reason = "calls SSE2 and AVX2 code, on x86-64 only")]

use super::positions::list_with;
use std::ops::Range;

/// A bit for each mark in the 64 bytes from `base`. Past its end, the text counts as line ends.
#[inline]
pub fn find_marks(data: &[u8], base: usize, separator: u8) -> u64 {
    let rest = data.get(base..).unwrap_or_default();
    match rest.first_chunk() {
        Some(bytes) => mark_bits(bytes, separator),
        None => {
            let mut bytes = [b'\n'; 64];
            bytes[..rest.len()].copy_from_slice(rest);
            mark_bits(&bytes, separator)
        }
    }
}

/// Lists the places of the first marks in `bytes`, and gives their count. It stops within 64 bytes of having
/// `wanted` or of the end, so `places` needs room for 64 more.
pub fn list_marks(
    data: &[u8],
    bytes: Range<usize>,
    separator: u8,
    wanted: usize,
    places: &mut [usize],
) -> usize {
    #[cfg(target_arch = "x86_64")]
    if super::avx2::is_available() {
        // SAFETY: the processor has what `avx2` needs.
        return unsafe { super::avx2::list_marks(data, bytes, separator, wanted, places) };
    }
    list_with(data, bytes, wanted, places, |bytes| {
        mark_bits(bytes, separator)
    })
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn mark_bits(bytes: &[u8; 64], separator: u8) -> u64 {
    use std::arch::x86_64::{
        __m128i, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_or_si128, _mm_set1_epi8,
    };
    let vectors: [__m128i; 4] = bytemuck::cast(*bytes);
    vectors
        .into_iter()
        .enumerate()
        .fold(0, |bits, (index, vector)| {
            // SAFETY: every x86-64 processor has SSE2.
            let found = unsafe {
                let [a, b, c, d] = [separator, b'\n', b'\r', b'"']
                    .map(|mark| _mm_cmpeq_epi8(vector, _mm_set1_epi8(mark as i8)));
                _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(a, b), _mm_or_si128(c, d)))
            };
            bits | (found as u64) << (16 * index)
        })
}

/// Kept apart so that the compiler turns the comparisons into vector instructions.
#[cfg(not(target_arch = "x86_64"))]
#[inline(never)]
fn mark_bits(bytes: &[u8; 64], separator: u8) -> u64 {
    let flags = bytes.map(|byte| {
        u8::from((byte == separator) | (byte == b'\n') | (byte == b'\r') | (byte == b'"'))
    });
    // The product gathers the low bit of each of eight bytes in its top byte.
    let gather =
        |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .fold(0, |bits, (index, word)| bits | gather(word) << (8 * index))
}
