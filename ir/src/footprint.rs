//! The sizes of the VM's growing structures. The planner bounds memory with the same rules that the VM allocates by.

use crate::{Keep, Ty};

/// A group table starts with this many slots, and doubles before it is more than half full.
pub const FIRST_GROUP_SLOTS: u64 = 256;

/// The heap of one distinct long key beyond its bytes, while the set that holds it grows.
pub const BYTES_PER_LONG_KEY: u64 = 64;

/// What sorting takes for each row, besides the row: part of its key, and its index.
pub const SORT_BYTES_PER_ROW: u64 = 16;

/// A group key is packed into 64-bit words.
pub fn key_words(lanes: impl IntoIterator<Item = Ty>) -> usize {
    lanes.into_iter().map(|ty| ty.bytes().div_ceil(8)).sum()
}

/// The slots of a table of that many groups. Each is the key's words and one for the group's number.
pub fn group_slots(groups: u64) -> u64 {
    groups.saturating_mul(2).max(FIRST_GROUP_SLOTS).checked_next_power_of_two().unwrap_or(u64::MAX)
}

/// The most rows that a sort holds at once, when at most `capacity` come in, `morsel_rows` at a time.
pub fn held_rows(keep: Keep, capacity: u64, morsel_rows: u64) -> u64 {
    match keep {
        Keep::All => capacity,
        Keep::First(rows) | Keep::Last(rows) => capacity.min(trim_at(rows).saturating_add(morsel_rows)),
    }
}

/// A sort that keeps `rows` drops the rest once it holds this many, so that each row costs constant time.
pub fn trim_at(rows: u64) -> u64 {
    rows.saturating_mul(2).max(1024)
}
