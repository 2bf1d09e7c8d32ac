//! The sizes of the VM's growing structures. The planner bounds memory with the same rules that the VM allocates by.

use crate::Keep;

/// A group's number has 32 bits, and so has the part of its hash that finds its slot.
pub const MAX_GROUPS: u64 = 1 << 31;
/// A group table starts with this many slots.
pub const FIRST_GROUP_SLOTS: u64 = 256;
/// Up to this many slots a table is kept nearly empty, because at that size collisions cost more than cache misses.
const SPARSE_GROUP_SLOTS: u64 = 16_384;
const SLOTS_PER_SPARSE_GROUP: u64 = 16;

/// The work that ends a pass takes a thread for each this many rows.
pub const ROWS_PER_THREAD: u64 = 1 << 18;
/// A thread sorts this many rows in a scratch space of its own. More are first partitioned into buckets.
pub const SORT_SCRATCH_ROWS: u64 = 1 << 15;
pub const MAX_SORT_BUCKETS: u64 = 4096;

/// A key filter sums its keys up in at most this many ranges, to test statistics against.
pub const KEY_RANGES: usize = 2048;

/// Those ranges, for that many keys.
pub fn key_ranges_bytes(keys: u64) -> u64 {
    32 * keys.min(KEY_RANGES as u64) + 256
}

/// A morsel is filled by sieving about this many rows at most, all of whose pages of text it may hold.
pub const SIEVED_ROWS: u64 = 1 << 17;

/// An index lists the rows that pass only if they are at most one in this many. More are quicker to find by a scan.
pub const ROWS_PER_LISTED: u64 = 16;

/// Whether a table of that many groups is still nearly empty.
#[inline]
pub fn is_sparse(groups: usize) -> bool {
    groups as u64 <= SPARSE_GROUP_SLOTS / SLOTS_PER_SPARSE_GROUP
}

/// The fewest slots that hold that many groups well: at most four in seven are taken.
pub fn needed_slots(groups: u64) -> u64 {
    let sparse = groups
        .saturating_mul(SLOTS_PER_SPARSE_GROUP)
        .clamp(FIRST_GROUP_SLOTS, SPARSE_GROUP_SLOTS);
    (groups.saturating_mul(7) / 4).max(sparse)
}

/// The 8-byte slots of a table of that many groups. It grows fourfold, through sizes that end at what `max_groups` need.
pub fn group_slots(groups: u64, max_groups: u64) -> u64 {
    let needed = needed_slots(groups);
    let most = needed_slots(max_groups);
    most >> ((most / needed).ilog2() & !1)
}

/// The most 4-byte places that a table of integers may index by their values, instead of slots.
pub fn direct_places(max_groups: u64) -> u64 {
    group_table_bytes(max_groups) / 4
}

/// The bytes of a table of that many groups while its slots grow, without its keys.
pub fn group_table_bytes(groups: u64) -> u64 {
    // While the table grows, it holds its new 8-byte slots and the old ones, which are a quarter as many.
    if groups > MAX_GROUPS {
        u64::MAX
    } else {
        10 * needed_slots(groups)
    }
}

/// What finding the order of that many rows takes, besides the rows and 8 bytes for each.
pub fn sort_bytes(rows: u64) -> u64 {
    // A thread has a 16-byte copy and two 4-byte counts for each row in its scratch space, and a cursor for each bucket.
    let for_each_thread =
        24 * rows.min(SORT_SCRATCH_ROWS) + (rows / 128).min(32 * MAX_SORT_BUCKETS);
    let threads = (rows / ROWS_PER_THREAD).max(1);
    // Each row has a 16-byte entry, and 2 bytes for its bucket.
    rows.saturating_mul(18)
        .saturating_add(for_each_thread.saturating_mul(threads))
}

/// What placing that many rows in the buckets of their groups takes: a word for each row and for each group.
pub fn bucket_bytes(rows: u64, groups: u64) -> u64 {
    rows.saturating_add(groups)
        .saturating_add(2)
        .saturating_mul(8)
}

/// The most rows that a sort holds at once, when at most `capacity` come in, `morsel_rows` at a time.
pub fn held_rows(keep: Keep, capacity: u64, morsel_rows: u64) -> u64 {
    match keep {
        Keep::All => capacity,
        Keep::First(rows) | Keep::Last(rows) => {
            capacity.min(trim_at(rows).saturating_add(morsel_rows))
        }
    }
}

/// A sort that keeps `rows` drops the rest once it holds this many, so that each row costs constant time.
pub fn trim_at(rows: u64) -> u64 {
    rows.saturating_mul(2).max(1024)
}

/// How far a feed's threads may read ahead of a morsel that is slow.
#[derive(Clone, Copy)]
pub struct Lookahead {
    pub chunks: u64,
    pub morsels_per_chunk: u64,
}

impl Lookahead {
    const MAX_ROWS_PER_CHUNK: u64 = 1 << 20;
    const MAX_MORSELS_PER_CHUNK: u64 = 64;
    const MORSELS_PER_THREAD: u64 = 4;

    /// How many of a chunk's morsels may be on their way at once.
    pub fn morsels_in(chunk_rows: u64, morsel_rows: u64) -> u64 {
        chunk_rows
            .min(Lookahead::MAX_ROWS_PER_CHUNK)
            .div_ceil(morsel_rows)
            .clamp(1, Lookahead::MAX_MORSELS_PER_CHUNK)
    }

    /// For a feed of that many `chunks`.
    pub fn new(threads: u64, chunks: u64, morsels_per_chunk: u64) -> Lookahead {
        if threads == 1 {
            return Lookahead {
                chunks: 1,
                morsels_per_chunk: 1,
            };
        }
        let for_each_thread = (Lookahead::MORSELS_PER_THREAD / morsels_per_chunk).max(1);
        Lookahead {
            chunks: threads
                .saturating_mul(for_each_thread)
                .saturating_add(1)
                .min(chunks),
            morsels_per_chunk,
        }
    }

    pub fn morsels(self) -> u64 {
        self.chunks.saturating_mul(self.morsels_per_chunk)
    }
}
