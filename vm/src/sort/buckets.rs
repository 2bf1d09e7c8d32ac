//! Puts rows in the buckets of a hash table. Their key is the number of a group, so a counting sort does it.

use crate::cells::Cells;
use flux_ir::{Buckets, Lane, StoredId, Ty};

/// The rows in the order of their `groups`, or `None` if they are in it already. What `wanted` asks for is added to `stored`.
pub fn place(
    groups: &[u64],
    wanted: Buckets,
    stored: &mut Vec<(StoredId, Lane)>,
) -> Option<Vec<usize>> {
    let count = groups.iter().max().map_or(0, |&last| last as usize + 1);
    // Each group's count is two places on, so that the sums leave its cursor one place on, where its end belongs.
    let mut starts = vec![0u64; count + 2];
    groups
        .iter()
        .for_each(|&group| starts[group as usize + 2] += 1);
    let longest = starts.iter().max().copied().unwrap_or(0);
    stored.extend(
        wanted
            .longest
            .map(|id| (id, Cells::count(longest as usize))),
    );
    for at in 1..starts.len() {
        starts[at] += starts[at - 1];
    }
    let order = (!groups.is_sorted()).then(|| {
        let mut order = vec![0; groups.len()];
        for (row, &group) in groups.iter().enumerate() {
            let cursor = &mut starts[group as usize + 1];
            order[*cursor as usize] = row;
            *cursor += 1;
        }
        order
    });
    if order.is_none() {
        starts.rotate_left(1);
    }
    // A stored lane ends with a zero, for an index that is out of range.
    starts[count + 1] = 0;
    stored.extend(
        wanted
            .starts
            .map(|id| (id, Lane::from_vec(Ty::Int, starts))),
    );
    order
}
