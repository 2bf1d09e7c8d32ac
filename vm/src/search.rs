//! For each of some ascending keys, counts the stored keys that come before it, by merging the two
//! sorted lists.

/// Each step of a merge depends on the load before it, so this many parts of the keys are merged in
/// one loop to overlap those loads.
const CURSORS: usize = 4;
/// With more stored keys than this for each row, a binary search for each row is faster than a
/// merge.
const MAX_STEPS_PER_ROW: usize = 12;

/// Where rows far outnumber the stored keys, a step looks at this many rows.
const LEAP_ROWS: usize = 16;

pub fn count_before(
    sorted: &[i64],
    passes_equal: bool,
    keys: &[i64],
    mask: Option<&[u8]>,
    counts: &mut [i64],
) {
    // A masked row repeats the key before it, so that all of them ascend.
    let filled: Option<Vec<i64>> = mask.map(|mask| {
        let mut last = i64::MIN;
        let fill = |(&key, &counts): (&i64, &u8)| {
            last = std::hint::select_unpredictable(counts != 0, key, last);
            last
        };
        keys.iter().zip(mask).map(fill).collect()
    });
    let keys = filled.as_deref().unwrap_or(keys);
    match passes_equal {
        true => merge(sorted, keys, counts, |stored, key| stored <= key),
        false => merge(sorted, keys, counts, |stored, key| stored < key),
    }
}

fn merge(sorted: &[i64], keys: &[i64], counts: &mut [i64], passes: impl Fn(i64, i64) -> bool) {
    let search = |among: &[i64], key: i64| among.partition_point(|&stored| passes(stored, key));
    // Keys past the last stored one are answered first. Every other key stops at some stored key,
    // so no cursor can run off the end.
    let inside = sorted
        .last()
        .map_or(0, |&last| keys.partition_point(|&key| !passes(last, key)));
    counts[inside..].fill(sorted.len() as i64);
    let keys = &keys[..inside];
    let counts = &mut counts[..inside];
    let (Some(&first), Some(&last)) = (keys.first(), keys.last()) else {
        return;
    };
    let low = search(sorted, first);
    let high = search(sorted, last);
    if high - low > MAX_STEPS_PER_ROW * inside {
        let found = keys
            .iter()
            .map(|&key| low + search(&sorted[low..high], key));
        return counts
            .iter_mut()
            .zip(found)
            .for_each(|(count, found)| *count = found as i64);
    }
    let ends: [usize; CURSORS] = std::array::from_fn(|cursor| inside * (cursor + 1) / CURSORS);
    let mut cursors: [(usize, usize); CURSORS] = std::array::from_fn(|cursor| {
        let row = inside * cursor / CURSORS;
        (row, low + search(&sorted[low..high], keys[row]))
    });
    while inside > 4 * (high - low)
        && cursors
            .iter()
            .zip(ends)
            .all(|(cursor, end)| cursor.0 + LEAP_ROWS <= end)
    {
        for (row, passed) in &mut cursors {
            let stored = sorted[*passed];
            let ahead = &keys[*row..][..LEAP_ROWS];
            let before = [8, 4, 2, 1, 1].into_iter().fold(0, |before, half| {
                std::hint::select_unpredictable(
                    passes(stored, ahead[before + half - 1]),
                    before,
                    before + half,
                )
            });
            // Filling a fixed length needs no branch. Only the first `before` counts are right, and
            // later steps overwrite the rest.
            counts[*row..][..LEAP_ROWS].fill(*passed as i64);
            (*row, *passed) = (*row + before, *passed + usize::from(before < LEAP_ROWS));
        }
    }
    let mut step = |(row, passed): &mut (usize, usize)| {
        let goes_on = passes(sorted[*passed], keys[*row]);
        counts[*row] = *passed as i64;
        (*row, *passed) = (*row + usize::from(!goes_on), *passed + usize::from(goes_on));
    };
    while let Some(steps @ 1..) = cursors
        .iter()
        .zip(ends)
        .map(|(cursor, end)| end - cursor.0)
        .min()
    {
        (0..steps).for_each(|_| cursors.iter_mut().for_each(&mut step));
    }
    for (mut cursor, end) in cursors.into_iter().zip(ends) {
        while cursor.0 < end {
            step(&mut cursor);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn merging_agrees_with_searching_at_any_density() {
        let ascending =
            |len: i64, span: i64| Vec::from_iter((0..len).map(|at| at * at / len * span / len));
        for (stored, rows) in [(0, 9), (3, 1000), (90, 1000), (1000, 1000), (5000, 70)] {
            for (span, passes_equal) in [(50, true), (50, false), (100_000, true), (100_000, false)]
            {
                let sorted = ascending(stored, span);
                let keys = ascending(rows, span + 9);
                let mut counts = vec![0; rows as usize];
                super::count_before(&sorted, passes_equal, &keys, None, &mut counts);
                let search = |key: &i64| {
                    sorted.partition_point(|own| own < key || (passes_equal && own == key)) as i64
                };
                assert_eq!(counts, Vec::from_iter(keys.iter().map(search)));
            }
        }
    }
}
