//! Sums up the keys that a test passes, to tell from statistics which chunks and pages have none of them.

use crate::cells::View;

use flux_ir::footprint::KEY_RANGES;
use flux_ir::{Limit, RowTest, Source, Ty};
use std::ops::Range;

/// Ranges that hold all the keys, in order. A key is placed by a number that never falls as the key grows.
pub struct KeyRanges<'a> {
    filter: &'a RowTest,
    ranges: Vec<(i128, i128)>,
}

/// A text's place follows from its first bytes.
fn place_of_text(text: &[u8]) -> i128 {
    let mut bytes = [0; 16];
    bytes[1..]
        .iter_mut()
        .zip(text)
        .for_each(|(place, byte)| *place = *byte);
    i128::from_be_bytes(bytes)
}

/// Each key is its own range if they are few. Otherwise their span is cut evenly, and each piece has one.
fn ranges(keys: impl ExactSizeIterator<Item = i128> + Clone) -> Vec<(i128, i128)> {
    if keys.len() <= KEY_RANGES {
        let mut ranges = Vec::from_iter(keys.map(|key| (key, key)));
        ranges.sort_unstable();
        return ranges;
    }
    let widen = |(low, high): (i128, i128), key: i128| (low.min(key), high.max(key));
    let empty = (i128::MAX, i128::MIN);
    let (low, high) = keys.clone().fold(empty, widen);
    let shift =
        (i128::BITS - high.abs_diff(low).leading_zeros()).saturating_sub(KEY_RANGES.ilog2());
    let mut ranges = vec![empty; KEY_RANGES];
    for key in keys {
        let range = &mut ranges[(key.abs_diff(low) >> shift) as usize];
        *range = widen(*range, key);
    }
    ranges.retain(|range| *range != empty);
    ranges
}

impl<'a> KeyRanges<'a> {
    /// `None` if the keys are so many beside the source's `rows` that going over them would cost more than it could save.
    pub fn of_keys(filter: &'a RowTest, keys: View<'_>, rows: u64) -> Option<KeyRanges<'a>> {
        let ranges = match keys.ty {
            _ if keys.len() > KEY_RANGES && keys.len() as u64 > rows / 8 => return None,
            Ty::Int => ranges(keys.cells::<i64>().iter().map(|&key| key.into())),
            Ty::Wide => ranges(keys.cells::<i128>().iter().copied()),
            Ty::Text => ranges((0..keys.len()).map(|row| place_of_text(keys.str(row).as_bytes()))),
            Ty::Bool | Ty::Float => return None,
        };
        Some(KeyRanges { filter, ranges })
    }

    pub fn between(filter: &'a RowTest, low: i64, high: i64) -> KeyRanges<'a> {
        KeyRanges {
            filter,
            ranges: vec![(low.into(), high.into())],
        }
    }

    fn may_match(&self, range: Option<&(Limit, Limit)>) -> bool {
        let (low, high) = match range {
            Some((Limit::Whole(low), Limit::Whole(high))) if low <= high => (*low, *high),
            Some((Limit::Text(low), Limit::Text(high))) if low <= high => {
                (place_of_text(low), place_of_text(high))
            }
            _ => (i128::MIN, i128::MAX),
        };
        let first = self.ranges.partition_point(|range| range.1 < low);
        self.ranges.get(first).is_some_and(|range| range.0 <= high)
    }

    pub fn keeps_chunk(&self, source: &dyn Source, chunk: usize) -> bool {
        let bounds = source.bounds(chunk, self.filter.column, self.filter.leaf);
        bounds.is_none_or(|bounds| bounds.may_be_there && self.may_match(bounds.range.as_ref()))
    }

    /// The rows of a chunk's pages that may have a key. `None` if that is all of them.
    pub fn kept_rows(
        &self,
        source: &dyn Source,
        chunk: usize,
        columns: &[usize],
    ) -> Option<Vec<Range<u64>>> {
        let mut kept = Vec::<Range<u64>>::new();
        let mut end = 0;
        let mut skips = false;
        for page in source.pages(chunk, columns, self.filter.column) {
            let rows = end..end + page.rows;
            end = rows.end;
            match kept.last_mut() {
                _ if !self.may_match(page.range.as_ref()) => skips = true,
                Some(last) if last.end == rows.start => last.end = rows.end,
                _ => kept.extend((!rows.is_empty()).then_some(rows)),
            }
        }
        skips.then_some(kept)
    }
}
