//! Hashes and compares keys. A key is one cell from each of several lanes, and the loops go a lane at a time.

use crate::cells::{View, by_width};
use crate::golden_ratio::GOLDEN_RATIO;
use flux_ir::footprint::PARTITIONS;
use flux_ir::{Text, Ty};
use std::hash::BuildHasher;
use std::hint::select_unpredictable;

/// The id of a row whose tag matched a group with another key, so that it needs a full probe.
pub const UNSURE: i64 = -2;

/// Seeded at random, so that no file can be made to collide. No result depends on a hash.
pub struct Hasher {
    seed: u64,
    factor: u64,
    of_text: foldhash::fast::RandomState,
    /// A key's last lane is its partition, which gives the hash its first bits, and so the key its range of slots.
    pub is_partitioned: bool,
}

impl Default for Hasher {
    fn default() -> Hasher {
        let of_text = foldhash::fast::RandomState::default();
        Hasher {
            seed: of_text.hash_one(0),
            factor: of_text.hash_one(1),
            of_text,
            is_partitioned: false,
        }
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl Hasher {
    /// Adds a cell to a hash. Both halves of a 128-bit cell go through one multiplication.
    #[inline(always)]
    pub fn mix(&self, hash: u64, cell: impl Into<u128>) -> u64 {
        let bits: u128 = cell.into();
        fold(hash ^ bits as u64, self.factor ^ (bits >> 64) as u64).wrapping_mul(GOLDEN_RATIO)
    }

    /// The hash of a key that is one cell. It hashes the cell's bits, so it is wrong for long text,
    /// whose cell is a pointer.
    #[inline(always)]
    pub fn of_cell(&self, cell: impl Into<u128>) -> u64 {
        self.mix(self.seed, cell)
    }

    pub fn of_rows(&self, keys: &[View<'_>], first_row: usize, hashes: &mut [u64]) {
        let (Some((partitions, keys)), true) = (keys.split_last(), self.is_partitioned) else {
            return self.of_lanes(keys, first_row, hashes);
        };
        self.of_lanes(keys, first_row, hashes);
        for (hash, partition) in hashes
            .iter_mut()
            .zip(&partitions.cells::<u64>()[first_row..])
        {
            *hash = *hash >> PARTITIONS.ilog2() | partition << (u64::BITS - PARTITIONS.ilog2());
        }
    }

    fn of_lanes(&self, keys: &[View<'_>], first_row: usize, hashes: &mut [u64]) {
        hashes.fill(self.seed);
        for lane in keys {
            if lane.ty == Ty::Text {
                for (hash, (row, cell)) in hashes
                    .iter_mut()
                    .zip((first_row..).zip(&lane.cells::<Text>()[first_row..]))
                {
                    *hash = match cell.is_inline() {
                        true => self.mix(*hash, cell.0),
                        false => self.mix(*hash, self.of_text.hash_one(lane.str(row))),
                    };
                }
                continue;
            }
            by_width!(lane.ty, Cell => for (hash, &cell) in hashes.iter_mut().zip(&lane.cells::<Cell>()[first_row..]) {
                *hash = self.mix(*hash, cell);
            });
        }
    }
}

/// Starts to fetch those places of a table that is too large for the cache. The loop that reads them would overlap fewer misses.
#[inline(always)]
pub fn warm<T>(table: &[T], places: impl Iterator<Item = usize>) {
    const CACHED_BYTES: usize = 16 << 20;
    if size_of_val(table) > CACHED_BYTES {
        places.for_each(|place| flux_stdlib::prefetch(table.as_ptr().wrapping_add(place)));
    }
}

#[inline]
pub fn are_equal(a: &[View<'_>], row_of_a: usize, b: &[View<'_>], row_of_b: usize) -> bool {
    a.iter().zip(b).all(|(a, b)| {
        let first = a.bits(row_of_a);
        let second = b.bits(row_of_b);
        first == second
            || (a.ty == Ty::Text && !first.text().is_inline() && a.str(row_of_a) == b.str(row_of_b))
    })
}

/// Checks the groups that were matched by tag alone: an id becomes [`UNSURE`] if that group's
/// `held` key differs from the row's. `held` is not empty.
pub fn confirm(
    held: &[View<'_>],
    has_long_text: bool,
    keys: &[View<'_>],
    first_row: usize,
    ids: &mut [i64],
) {
    for (held, lane) in held.iter().zip(keys) {
        if lane.ty == Ty::Text && has_long_text {
            for (row, id) in (first_row..).zip(ids.iter_mut()) {
                if *id >= 0 && held.str(*id as usize) != lane.str(row) {
                    *id = UNSURE;
                }
            }
            continue;
        }
        by_width!(lane.ty, Cell => {
            let held = held.cells::<Cell>();
            let Some(last) = held.len().checked_sub(1) else { continue };
            warm(held, ids.iter().map(|&id| last.min(id as usize)));
            for (id, &cell) in ids.iter_mut().zip(&lane.cells::<Cell>()[first_row..]) {
                *id = select_unpredictable((held[last.min(*id as usize)] == cell) | (*id < 0), *id, UNSURE);
            }
        });
    }
}
