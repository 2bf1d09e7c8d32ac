//! Keys that need no comparison sort: those whose rows are in order already, and those with few values.

use super::order::Key;
use flux_ir::Ty;

/// With more buckets, the places that rows are written to no longer fit the cache.
const MAX_BUCKETS: u64 = 1 << 14;
const ROWS_PER_BUCKET: u64 = 16;
/// A key with too many values usually shows it in its first rows.
const BLOCK_ROWS: usize = 4096;

/// The keys, without any last ones that break no tie which the order of the rows does not.
pub fn deciding<'k, 'a>(mut keys: &'k [Key<'a>]) -> &'k [Key<'a>] {
    let is_in_order = |key: &Key<'_>| match (key.as_integers(), key.cells.ty) {
        (Some((cells, flip)), _) => cells.iter().map(|cell| cell ^ flip).is_sorted(),
        (None, Ty::Bool) => (0..key.cells.len()).map(|row| key.word(row, 0)).is_sorted(),
        _ => false,
    };
    while let [rest @ .., last] = keys
        && is_in_order(last)
    {
        keys = rest;
    }
    keys
}

/// A key's lowest word, and how many words lie from there to its highest, if that is at most `most`.
fn span(key: &Key<'_>, most: u64) -> Option<(u64, u64)> {
    if key.cells.ty == Ty::Bool {
        return (most >= 2).then_some((if key.descending { !1 } else { 0 }, 2));
    }
    let (cells, flip) = key.as_integers()?;
    let (low, high) = cells
        .chunks(BLOCK_ROWS)
        .try_fold((u64::MAX, 0), |ends, block| {
            let words = block.iter().map(|cell| cell ^ flip);
            let (low, high) = words.fold(ends, |(low, high), word| (low.min(word), high.max(word)));
            (high - low < most).then_some((low, high))
        })?;
    Some((low, high.checked_sub(low)? + 1))
}

/// For each row, a bucket that sorts as its keys do, and the number of buckets. `None` if there would be too many.
pub fn buckets(keys: &[Key<'_>], rows: usize, threads: usize) -> Option<(Vec<u16>, usize)> {
    let most = MAX_BUCKETS.min((rows / threads) as u64 / ROWS_PER_BUCKET);
    let mut count = 1;
    let mut spans = Vec::new();
    for key in keys {
        let (low, values) = span(key, most / count)?;
        count *= values;
        spans.push((low, values as u16));
    }
    let mut buckets = vec![0u16; rows];
    for (key, (low, values)) in keys.iter().zip(spans) {
        let add_digit =
            |(bucket, word): (&mut u16, u64)| *bucket = *bucket * values + (word - low) as u16;
        match key.as_integers() {
            Some((cells, flip)) => buckets
                .iter_mut()
                .zip(cells.iter().map(|cell| cell ^ flip))
                .for_each(add_digit),
            None => buckets
                .iter_mut()
                .zip((0..rows).map(|row| key.word(row, 0)))
                .for_each(add_digit),
        }
    }
    Some((buckets, count as usize))
}

/// Whether the one key has each number from 0 on once, so that it is its row's place.
pub fn is_permutation(keys: &[Key<'_>]) -> bool {
    let [
        key @ Key {
            descending: false, ..
        },
    ] = keys
    else {
        return false;
    };
    let Some((places, _)) = key.as_integers() else {
        return false;
    };
    let mut seen = vec![0u64; places.len().div_ceil(64)];
    places.iter().all(|&place| {
        place < places.len() as u64 && {
            let word = &mut seen[place as usize / 64];
            *word ^= 1 << (place % 64);
            *word >> (place % 64) & 1 == 1
        }
    })
}
