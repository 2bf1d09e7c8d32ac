//! Puts rows in the buckets of a hash table. Their key is the number of a group, so a counting sort does it.

use crate::cells::Cells;
use crate::counting_sort::by_bucket;
use crate::parallel::{each, map_shares, pieces, shares};
use crate::space::Space;
use flux_ir::{Buckets, Lane, StoredId, Ty};

pub fn are_in_order(groups: &[u64], threads: usize) -> bool {
    let sorted = map_shares(groups.len(), threads, |rows| {
        groups[rows.start.saturating_sub(1)..rows.end].is_sorted()
    });
    !sorted.contains(&false)
}

/// The rows in the order of their `groups`, of which there are `count`.
pub fn order(groups: &[u64], count: usize) -> Vec<u64> {
    by_bucket(groups.len(), count, |row| groups[row] as usize).0
}

/// What is `wanted` of the buckets, for rows that are in the order of their `groups`.
pub fn describe(
    groups: &[u64],
    wanted: Buckets,
    space: &Space,
    threads: usize,
) -> impl Iterator<Item = (StoredId, Lane)> + use<> {
    let groups_before = |row: usize| {
        row.checked_sub(1)
            .map_or(0, |last| groups[last] as usize + 1)
    };
    let count = groups_before(groups.len());
    let mut lane = Cells::zeros(space, Ty::Int, count + 1);
    let starts = lane.cells_mut::<u64>();
    starts[count] = groups.len() as u64;
    let (busy, shares) = shares(groups.len(), threads);
    let lengths = shares
        .clone()
        .map(|rows| groups_before(rows.end) - groups_before(rows.start));
    each(
        busy,
        shares.zip(pieces(starts, lengths)),
        |(rows, starts)| {
            let first = groups_before(rows.start);
            // Going back leaves each group's first row, with no branch on where a group ends. A group with no rows starts where the next does.
            starts.fill(u64::MAX);
            for row in rows.rev() {
                if let Some(start) = starts.get_mut((groups[row] as usize).wrapping_sub(first)) {
                    *start = row as u64;
                }
            }
            starts.iter_mut().rfold(u64::MAX, |next, start| {
                *start = next.min(*start);
                *start
            });
        },
    );
    let longest = wanted.longest.map(|id| {
        let longest = |groups: std::ops::Range<usize>| {
            groups.map(|group| starts[group + 1] - starts[group]).max()
        };
        let longest = map_shares(count, threads, longest)
            .into_iter()
            .max()
            .flatten();
        (id, Cells::count(longest.unwrap_or(0) as usize))
    });
    longest
        .into_iter()
        .chain(wanted.starts.map(|id| (id, lane.into_stored())))
}
