//! A group table in shards, so that threads can insert at once. A hash of each key chooses its shard.
//!
//! Invariant: groups are still numbered by their first rows. A morsel first finds which of its keys are new, shard by shard. It
//! then takes the next numbers for them, in row order, and last tells each shard the numbers of its keys.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use super::hash_index::{BLOCK_ROWS, HashIndex};
use super::keys::Hasher;
use super::{GroupTable, Probe};
use crate::cells::{Cells, Gathered, View, by_width};
use crate::counting_sort::by_bucket;
use crate::parallel::{each, lock, shares};
use crate::space::{Array, Space};
use flux_ir::Ty;
use flux_ir::footprint::shard_groups;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many times a morsel visits each shard.
pub const SHARD_STAGES: usize = 2;

/// The number of a key past the cap.
const REFUSED: u32 = u32::MAX;
/// The keys of all shards are put in order this many at a time, so that the writes stay in the cache.
const MERGED_GROUPS: usize = 1 << 15;

pub struct Shards {
    hasher: Hasher,
    shards: Vec<Mutex<Shard>>,
    types: Vec<Ty>,
    len: AtomicUsize,
    max_len: usize,
    space: Space,
}

struct Shard {
    table: GroupTable,
    /// For each of the table's groups, its number among all. They ascend.
    numbers: Array<u32>,
}

/// A morsel's rows that are not masked, in the order of their shards.
pub struct Routed {
    pub morsel_rows: usize,
    rows: Vec<u64>,
    starts: Vec<usize>,
    keys: Vec<Gathered>,
    /// Each one's group in its shard.
    groups: Vec<i64>,
    /// For each row of the morsel, whether it brought a new key. `new` counts those.
    is_first: Vec<u8>,
    new: usize,
    /// The first row that a full shard turned away.
    refused: Option<usize>,
}

impl Routed {
    fn piece(&self, shard: usize) -> Range<usize> {
        self.starts[shard]..self.starts[shard + 1]
    }
}

impl Shards {
    /// `count` is a power of two.
    pub fn new(mut table: GroupTable, count: usize) -> Shards {
        let space = table.hash_index.space.clone();
        (table.hash_index, table.runs) = (HashIndex::new(&space), None);
        let types = Vec::from_iter(table.keys().iter().map(|lane| lane.ty));
        let most = shard_groups(table.max_len as u64, count);
        let shard = |_| {
            Mutex::new(Shard {
                table: GroupTable::new(&space, &types, most),
                numbers: Array::new(&space, most),
            })
        };
        let shards = Shards {
            hasher: Hasher::default(),
            shards: (0..count).map(shard).collect(),
            types: types.clone(),
            len: 0.into(),
            max_len: table.max_len,
            space: space.clone(),
        };
        let mut ids = [0; BLOCK_ROWS];
        for first in (0..table.len).step_by(BLOCK_ROWS) {
            let ids = &mut ids[..BLOCK_ROWS.min(table.len - first)];
            let keys = Vec::from_iter(table.keys().iter().map(|lane| lane.slice(first, ids.len())));
            let mut routed = shards.route(
                Probe {
                    keys: &keys,
                    mask: None,
                },
                ids,
            );
            // SAFETY: the table keeps the text of its keys.
            (0..count).for_each(|shard| unsafe { shards.insert(shard, &mut routed) });
            shards.number_new(&routed, shards.claim(&routed), ids);
            (0..count).for_each(|shard| shards.number_rest(shard, &routed, ids));
        }
        shards
    }

    pub fn count(&self) -> usize {
        self.shards.len()
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed).min(self.max_len)
    }

    pub fn bytes(&self) -> usize {
        self.shards
            .iter()
            .map(|shard| lock(shard).table.bytes())
            .sum::<usize>()
            + 4 * self.len()
    }

    /// A single integer is held without its low bits, which its shard tells. So integers that lie close together still do in each shard.
    fn low_bits(&self) -> Option<u32> {
        (self.types == [Ty::Int]).then(|| self.count().ilog2())
    }

    /// What is added to the low bits of an integer, so that integers a power of two apart are spread too.
    #[inline(always)]
    fn offset(&self, high: i64) -> u64 {
        self.hasher.of_cell(high as u64) >> 32
    }

    /// Needs no turn. `ids` is left with -1 in the masked rows.
    pub fn route(&self, probe: Probe<'_>, ids: &mut [i64]) -> Routed {
        let count = self.count();
        let last = count as u64 - 1;
        let shards: &mut [u64] = bytemuck::cast_slice_mut(ids);
        match self.low_bits() {
            Some(bits) => {
                let keys = shards.iter_mut().zip(probe.keys[0].cells::<i64>());
                keys.for_each(|(shard, &key)| {
                    *shard = (key as u64).wrapping_add(self.offset(key >> bits)) & last
                });
            }
            None => {
                self.hasher.of_rows(probe.keys, 0, shards);
                shards
                    .iter_mut()
                    .for_each(|shard| *shard = *shard >> 32 & last);
            }
        }
        if probe.mask.is_some() {
            probe.apply_mask(0, ids);
        }
        // The masked rows come last, as if in one more shard.
        let (mut rows, starts) =
            by_bucket(ids.len(), count + 1, |row| (ids[row] as usize).min(count));
        rows.truncate(starts[self.count()]);
        let mut keys = Vec::from_iter(
            probe
                .keys
                .iter()
                .map(|lane| lane.gather(rows.iter().map(|&row| row as usize))),
        );
        if let Some(bits) = self.low_bits() {
            bytemuck::cast_slice_mut::<u8, i64>(keys[0].bytes_mut())
                .iter_mut()
                .for_each(|key| *key >>= bits);
        }
        Routed {
            morsel_rows: ids.len(),
            groups: vec![0; rows.len()],
            is_first: vec![0; ids.len()],
            new: 0,
            refused: None,
            rows,
            starts,
            keys,
        }
    }

    /// # Safety
    /// The text of the routed keys is still there.
    pub unsafe fn insert(&self, shard: usize, routed: &mut Routed) {
        let piece = routed.piece(shard);
        if piece.is_empty() {
            return;
        }
        // SAFETY: passed on from the caller.
        let keys = Vec::from_iter(
            routed
                .keys
                .iter()
                .map(|lane| unsafe { lane.view() }.slice(piece.start, piece.len())),
        );
        let (rows, groups) = (&routed.rows[piece.clone()], &mut routed.groups[piece]);
        let table = &mut lock(&self.shards[shard]).table;
        let before = table.len();
        let refused = table.insert(
            Probe {
                keys: &keys,
                mask: None,
            },
            false,
            groups,
        );
        routed.refused = routed
            .refused
            .into_iter()
            .chain(refused.map(|at| rows[at] as usize))
            .min();
        routed.new += table.len() - before;
        let mut next = before as i64;
        for (&row, &group) in rows
            .iter()
            .zip(&*groups)
            .take_while(|_| table.len() > before)
        {
            routed.is_first[row as usize] = u8::from(group == next);
            next += i64::from(group == next);
        }
    }

    /// Gives the number of the morsel's first new group.
    pub fn claim(&self, routed: &Routed) -> usize {
        self.len.fetch_add(routed.new, Relaxed)
    }

    /// Whether all the groups that have been claimed are within the cap.
    pub fn has_room_for(&self, routed: &Routed) -> bool {
        self.len.load(Relaxed) <= self.max_len && routed.refused.is_none()
    }

    pub fn len_after(&self, routed: &Routed, first: usize) -> usize {
        (first + routed.new).min(self.max_len)
    }

    /// Numbers the rows that brought new keys, from `first` on. Gives the first row that is past the cap.
    pub fn number_new(&self, routed: &Routed, first: usize, ids: &mut [i64]) -> Option<usize> {
        let mut next = first as i64;
        for (id, &is_first) in ids
            .iter_mut()
            .zip(&routed.is_first)
            .take_while(|_| routed.new > 0)
        {
            *id = std::hint::select_unpredictable(is_first != 0, next, *id);
            next += i64::from(is_first);
        }
        let mut firsts = (0..ids.len()).filter(|&row| routed.is_first[row] != 0);
        let past_the_cap = (first + routed.new > self.max_len)
            .then(|| firsts.nth(self.max_len - first))
            .flatten();
        past_the_cap.into_iter().chain(routed.refused).min()
    }

    /// Tells the shard the numbers of its new keys, and gives its other rows theirs.
    pub fn number_rest(&self, shard: usize, routed: &Routed, ids: &mut [i64]) {
        let piece = routed.piece(shard);
        let rows = || {
            routed.rows[piece.clone()]
                .iter()
                .map(|&row| row as usize)
                .zip(&routed.groups[piece.clone()])
        };
        let numbers = &mut lock(&self.shards[shard]).numbers;
        let known = numbers.len();
        let groups = &routed.groups[piece.clone()];
        // While a table fills, often every key is new.
        if groups.last() == Some(&((known + groups.len()) as i64 - 1)) {
            numbers.grow_to(known + groups.len());
            return numbers[known..]
                .iter_mut()
                .zip(rows())
                .for_each(|(number, (row, _))| *number = ids[row] as u32);
        }
        numbers.grow_to(groups.iter().max().map_or(0, |&last| (last + 1) as usize));
        let numbers = &mut numbers[..];
        if numbers.len() > known {
            let mut unused = 0;
            for (row, &group) in rows() {
                let place = numbers
                    .get_mut(group as usize)
                    .filter(|_| routed.is_first[row] != 0);
                *place.unwrap_or(&mut unused) = ids[row] as u32;
            }
        }
        rows().for_each(|(row, &group)| {
            ids[row] = numbers
                .get(group as usize)
                .map_or(REFUSED, |&number| number)
                .into()
        });
    }

    /// One table with the keys in group order, and as yet no index.
    pub fn into_table(self, threads: usize) -> GroupTable {
        let mut table = GroupTable::new(&self.space, &self.types, self.max_len as u64);
        (table.len, table.ascends, table.is_indexed) = (self.len(), false, false);
        let take = |shard: &Mutex<Shard>| {
            let Shard { table, numbers } = &mut *lock(shard);
            table.hash_index = HashIndex::new(&self.space);
            (std::mem::take(&mut table.keys), std::mem::take(numbers))
        };
        let mut shards = Vec::from_iter(self.shards.iter().map(take));
        for (lane, keys) in table.keys.iter_mut().enumerate() {
            *keys = Cells::zeros(&self.space, self.types[lane], table.len);
            let width = self.types[lane].bytes();
            // SAFETY: the lane takes over the shards' text below.
            let blocks = unsafe { keys.bytes_mut() }.chunks_mut(MERGED_GROUPS * width);
            each(
                shares(table.len, threads).0,
                (0..).step_by(MERGED_GROUPS).zip(blocks),
                |(first, places)| {
                    for (shard, (keys, numbers)) in shards.iter().enumerate() {
                        self.put_in_order(shard, keys[lane].view(), numbers, first, places);
                    }
                },
            );
            for (own, _) in &mut shards {
                let own = std::mem::replace(&mut own[lane], Cells::new(&self.space, Ty::Bool, 0));
                keys.arena.absorb(own.arena);
            }
        }
        table
    }

    /// Writes those of a shard's keys that belong among `places`, which are for the groups from `first` on.
    fn put_in_order(
        &self,
        shard: usize,
        keys: View<'_>,
        numbers: &[u32],
        first: usize,
        places: &mut [u8],
    ) {
        let end = first + places.len() / keys.ty.bytes();
        let [start, end] =
            [first, end].map(|group| numbers.partition_point(|&number| (number as usize) < group));
        let ranks = numbers[start..end]
            .iter()
            .map(|&number| number as usize - first);
        if let Some(bits) = self.low_bits() {
            let places: &mut [i64] = bytemuck::cast_slice_mut(places);
            let low = |high: i64| {
                (shard as u64).wrapping_sub(self.offset(high)) & (self.count() as u64 - 1)
            };
            return ranks
                .zip(&keys.cells::<i64>()[start..])
                .for_each(|(rank, &high)| places[rank] = high << bits | low(high) as i64);
        }
        by_width!(keys.ty, Cell => {
            let places: &mut [Cell] = bytemuck::cast_slice_mut(places);
            ranks.zip(&keys.cells::<Cell>()[start..]).for_each(|(rank, &key)| places[rank] = key);
        });
    }
}
