//! Sorts 64 bytes at a time into classes with AVX2, as one bit for each byte.

use super::positions::list_with;
use super::tallies::{Classes, Tallies};
use std::arch::x86_64::*;
use std::ops::Range;

/// How far ahead to prefetch. The processor's own prefetcher stops at the end of a page, and a
/// mapped file has small pages.
const PREFETCH_BYTES: usize = 2048;

/// The functions here may be called only if this holds.
#[inline]
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

/// A bit for each of the bytes, which `$test` sees 32 at a time as `$vector`.
macro_rules! bits {
    ($bytes:expr, |$vector:ident| $test:expr) => {{
        let [low, high]: [__m256i; 2] = bytemuck::cast(*$bytes);
        let half = |$vector: __m256i| u64::from(_mm256_movemask_epi8($test) as u32);
        half(low) | half(high) << 32
    }};
}

#[target_feature(enable = "avx2")]
#[inline]
fn is(vector: __m256i, byte: u8) -> __m256i {
    _mm256_cmpeq_epi8(vector, _mm256_set1_epi8(byte as i8))
}

#[target_feature(enable = "avx2")]
#[inline]
fn is_within(vector: __m256i, lowest: u8, highest: u8) -> __m256i {
    let above = _mm256_sub_epi8(vector, _mm256_set1_epi8(lowest as i8));
    _mm256_cmpeq_epi8(
        above,
        _mm256_min_epu8(above, _mm256_set1_epi8((highest - lowest) as i8)),
    )
}

#[target_feature(enable = "avx2")]
#[inline]
fn marks(bytes: &[u8; 64], separator: u8) -> u64 {
    bits!(bytes, |own| _mm256_or_si256(
        _mm256_or_si256(is(own, separator), is(own, b'"')),
        _mm256_or_si256(is(own, b'\n'), is(own, b'\r'))
    ))
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn list_marks(
    data: &[u8],
    bytes: Range<usize>,
    separator: u8,
    wanted: usize,
    places: &mut [usize],
) -> usize {
    list_with(data, bytes, wanted, places, |bytes| {
        _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
        marks(bytes, separator)
    })
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn tally(
    tallies: &mut Tallies,
    data: &[u8],
    edges: &[usize],
    [separator, decimal_mark]: [u8; 2],
) -> Option<()> {
    let classes = |bytes: &[u8; 64]| Classes {
        marks: marks(bytes, separator),
        padding: bits!(bytes, |own| is_within(own, 0, b'"')),
        digits: bits!(bytes, |own| is_within(own, b'0', b'9')),
        zeros: bits!(bytes, |own| is(own, b'0')),
        points: bits!(bytes, |own| is(own, decimal_mark)),
        minuses: bits!(bytes, |own| is(own, b'-')),
    };
    tallies.count(data, edges, classes, |bits, places| _pext_u64(bits, places))
}
