//! The sizes of the VM's growing structures. The planner bounds memory with the same rules that the VM allocates by.

use crate::{Keep, Ty};

/// A group table starts with this many slots.
pub const FIRST_GROUP_SLOTS: u64 = 256;
/// Up to this many slots it stays nearly empty, because a collision costs more than the cache does.
const SPARSE_GROUP_SLOTS: u64 = 16_384;
/// For each slot, a table of integers has this many places in an array that their values index.
pub const DIRECT_PLACES_PER_SLOT: u64 = 4;

const MAX_DIRECT_SLOTS: u64 = 1 << 22;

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
    let sparse = groups.saturating_mul(16).clamp(FIRST_GROUP_SLOTS, SPARSE_GROUP_SLOTS);
    groups.saturating_mul(2).max(sparse).checked_next_power_of_two().unwrap_or(u64::MAX)
}

/// Whether a table of that many slots may also index its keys directly. Group numbers there have 32 bits.
pub fn may_index_directly(key_words: usize, slots: u64) -> bool {
    key_words == 1 && slots <= MAX_DIRECT_SLOTS
}

/// The bytes of a table of that many groups, without its text.
pub fn group_table_bytes(groups: u64, key_words: usize) -> u64 {
    let slots = group_slots(groups);
    let direct = if key_words == 1 { 4 * DIRECT_PLACES_PER_SLOT * slots.min(MAX_DIRECT_SLOTS) } else { 0 };
    slots.saturating_mul(8 * (key_words as u64 + 1)).saturating_add(direct)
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
