//! A hash index from a key to the number of its group. It stores no keys: the caller keeps them in
//! group order, and passes them in as `held`.
//!
//! Keys are looked up a block at a time, in loops with no branch that depends on the data, so that
//! the processor can overlap their cache misses.

use super::bloom_filter::BloomFilter;
use super::keys::{self, Hasher, UNSURE, warm};
use crate::cells::{View, by_width};
use crate::parallel::{each, map_shares, shares};
use crate::space::{Array, Space};
use flux_ir::Ty;
use flux_ir::footprint::{FIRST_GROUP_SLOTS, direct_places, group_slots, is_sparse, needed_slots};
use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;

/// Keys are taken this many at a time, so that the hashes that one loop leaves for the next stay in
/// the L1 cache.
pub const BLOCK_ROWS: usize = 512;
/// Rows are scanned for unsure groups this many at a time, with one branch for them all.
const SCANNED_ROWS: usize = 16;
/// Integers are indexed directly only while they span at most this many values for each slot that hashing would take.
const MAX_SPAN_PER_SLOT: u64 = 32;

pub struct HashIndex {
    pub space: Space,
    pub hasher: Hasher,

    /// Open addressing with linear probing. A slot's high 32 bits are its *tag*, the top half of
    /// the key's hash. Its low 32 bits are the group's number plus one, so 0 is a free slot.
    slots: Array<u64>,
    /// Replaces `slots` when the keys are integers that lie close together. The entry at
    /// `key - direct_start` is the group's number plus one, or 0. The last entry stays 0, so that a
    /// key out of range can be clamped to it without a branch.
    direct: Array<u32>,
    direct_start: u64,
    /// The lowest and highest key, if keys are single integers.
    pub span: Option<(i64, i64)>,
    /// Some held key is text too long for its cell, so equal keys may have different bits.
    pub has_long_text: bool,
}

/// The slot for a new key with that hash. `groups` is the count with the new one, which is the
/// group's number plus one.
fn slot_for(hash: u64, groups: u64) -> u64 {
    hash >> 32 << 32 | groups
}

/// A slot's group, or -1 if it is free.
fn number_in(slot: u64) -> i64 {
    i64::from(slot as u32) - 1
}

fn has_tag(slot: u64, hash: u64) -> bool {
    (slot ^ hash) >> 32 == 0
}

/// The slot where probing starts. It depends only on the tag, so growing the table needs no keys,
/// and copies the slots nearly in order. It is never the last slot, so the slot after it can be
/// read without wrapping round.
#[inline(always)]
fn home_slot<Slot>(slots: &[Slot], hash: u64) -> usize {
    (((hash >> 32) * (slots.len() as u64 - 1)) >> 32) as usize
}

/// The slot of the group that `is_key`, or else the free one where it belongs.
#[inline]
fn linear_probe(slots: &[u64], hash: u64, is_key: impl Fn(usize) -> bool) -> usize {
    let mut at = home_slot(slots, hash);
    while slots[at] != 0 && !(has_tag(slots[at], hash) && is_key(number_in(slots[at]) as usize)) {
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
    at
}

/// Lists a block's rows whose flag is set, without a branch.
#[inline(always)]
pub fn rows_where(list: &mut [usize; BLOCK_ROWS], flags: impl Iterator<Item = bool>) -> &[usize] {
    let mut count = 0;
    for (row, flag) in flags.enumerate() {
        list[count % BLOCK_ROWS] = row;
        count += usize::from(flag);
    }
    &list[..count]
}

impl HashIndex {
    pub fn new(space: &Space) -> HashIndex {
        HashIndex {
            space: space.clone(),
            hasher: Hasher::default(),
            slots: Array::default(),
            direct: Array::default(),
            direct_start: 0,
            span: None,
            has_long_text: false,
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.direct[..])
    }

    /// Gives the rows of a block their groups, or -1.
    pub fn find(&self, held: &[View<'_>], keys: &[View<'_>], first_row: usize, ids: &mut [i64]) {
        let (direct, start) = (&self.direct[..], self.direct_start);
        if let Some(last) = direct.len().checked_sub(1) {
            for (id, key) in ids.iter_mut().zip(&keys[0].cells::<u64>()[first_row..]) {
                *id = i64::from(direct[key.wrapping_sub(start).min(last as u64) as usize]) - 1;
            }
            return;
        }
        if self.slots.is_empty() {
            return ids.fill(-1);
        }
        match (held, keys) {
            (&[held], &[lane]) if !self.has_long_text && is_sparse(held.len()) => {
                return by_width!(lane.ty, Cell => {
                    let held = held.cells::<Cell>();
                    let keys = &lane.cells::<Cell>()[first_row..];
                    self.find_in_sparse(keys.iter(), ids, |cell| self.hasher.of_cell(*cell), |group| held.get(group));
                });
            }
            (&[held, other_held], &[lane, other])
                if !self.has_long_text && !self.hasher.is_partitioned && is_sparse(held.len()) =>
            {
                return by_width!(lane.ty, Cell => by_width!(other.ty, Other => {
                    let keys = lane.cells::<Cell>()[first_row..].iter().zip(&other.cells::<Other>()[first_row..]);
                    let held = held.cells::<Cell>();
                    let other_held = other_held.cells::<Other>();
                    let hash = |(cell, other): (&Cell, &Other)| self.hasher.mix(self.hasher.of_cell(*cell), *other);
                    self.find_in_sparse(keys, ids, hash, |group| held.get(group).zip(other_held.get(group)));
                }));
            }
            _ => {
                self.match_tags(keys, first_row, ids);
                keys::confirm(held, self.has_long_text, keys, first_row, ids);
            }
        }
        for (first_row, ids) in (first_row..)
            .step_by(SCANNED_ROWS)
            .zip(ids.chunks_mut(SCANNED_ROWS))
        {
            // Skips the rows unless one is `UNSURE`. The only negative ids are -1 (absent) and -2
            // (`UNSURE`), and `id & !(id << 63)` clears the sign of the odd one.
            if ids.iter().fold(0, |any, id| any | (id & !(id << 63))) >= 0 {
                continue;
            }
            for (row, id) in (first_row..).zip(ids).filter(|(_, id)| **id == UNSURE) {
                let mut hash = [0];
                self.hasher.of_rows(keys, row, &mut hash);
                *id = self.find_one(held, keys, row, hash[0]);
            }
        }
    }

    fn find_one(&self, held: &[View<'_>], keys: &[View<'_>], row: usize, hash: u64) -> i64 {
        number_in(
            self.slots[linear_probe(&self.slots, hash, |group| {
                keys::are_equal(held, group, keys, row)
            })],
        )
    }

    /// A filter over the `len` keys of a table that will not grow again. `None` if the keys are
    /// indexed directly, or are so few that a probe costs no more than the filter would.
    pub fn bloom_filter(&self, len: usize, threads: usize) -> Option<BloomFilter> {
        (!self.slots.is_empty() && !is_sparse(len))
            .then(|| BloomFilter::of(&self.space, &self.slots, len, threads))
    }

    /// Like [`HashIndex::find`], but probes only for the keys that pass the filter. If over a
    /// quarter pass, filtering does not pay, so it leaves `ids` alone and gives false.
    pub fn find_filtered(
        &self,
        bloom_filter: &BloomFilter,
        held: &[View<'_>],
        keys: &[View<'_>],
        first_row: usize,
        ids: &mut [i64],
    ) -> bool {
        let mut hashes = [0; BLOCK_ROWS];
        let mut open = [0; BLOCK_ROWS];
        self.hasher
            .of_rows(keys, first_row, &mut hashes[..ids.len()]);
        let open = rows_where(
            &mut open,
            hashes[..ids.len()]
                .iter()
                .map(|hash| bloom_filter.may_contain(*hash)),
        );
        if open.len() > ids.len() / 4 {
            return false;
        }
        ids.fill(-1);
        open.iter()
            .for_each(|&row| ids[row] = self.find_one(held, keys, first_row + row, hashes[row]));
        true
    }

    /// For a nearly empty table, where a key is almost always in its home slot. The branch is then
    /// easy to predict, so this compares whole keys in one loop and ignores the tags.
    #[inline(never)]
    fn find_in_sparse<Key: Copy + Eq>(
        &self,
        keys: impl Iterator<Item = Key>,
        ids: &mut [i64],
        hash: impl Fn(Key) -> u64,
        held: impl Fn(usize) -> Option<Key>,
    ) {
        let slots = &self.slots[..];
        for (id, key) in ids.iter_mut().zip(keys) {
            let mut at = home_slot(slots, hash(key));
            *id = loop {
                let number = number_in(slots[at]);
                if held(number as usize).is_none_or(|own| own == key) {
                    break number;
                }
                at = if at + 1 == slots.len() { 0 } else { at + 1 };
            };
        }
    }

    /// Gives each row the first group whose tag matches, or -1, without comparing keys. The first
    /// two slots are checked without a branch, and only the few rows that match neither probe
    /// further.
    fn match_tags(&self, keys: &[View<'_>], first_row: usize, ids: &mut [i64]) {
        let slots = &self.slots[..];
        let mut hashes = [0; BLOCK_ROWS];
        let mut open = [0; BLOCK_ROWS];
        self.hasher
            .of_rows(keys, first_row, &mut hashes[..ids.len()]);
        warm(
            slots,
            hashes[..ids.len()]
                .iter()
                .map(|&hash| home_slot(slots, hash)),
        );
        let is_further = |(id, &hash): (&mut i64, &u64)| {
            let at = home_slot(slots, hash);
            let second = slots[at + 1];
            let first = slots[at];
            let slot = select_unpredictable(has_tag(first, hash) | (first == 0), first, second);
            *id = number_in(slot);
            !(has_tag(slot, hash) | (slot == 0))
        };
        for &row in rows_where(&mut open, ids.iter_mut().zip(&hashes).map(is_further)) {
            ids[row] = number_in(slots[linear_probe(slots, hashes[row], |_| true)]);
        }
    }

    /// Gives each of a block's `rows` its group. A key that is not held takes the next number, up to
    /// `max_len`, and its row is added to `firsts`. The caller then holds those keys too.
    pub fn insert(
        &mut self,
        (held, len, max_len): (&[View<'_>], usize, usize),
        keys: &[View<'_>],
        rows: &[usize],
        ids: &mut [i64],
        firsts: &mut Vec<usize>,
    ) {
        self.reserve(
            held,
            keys,
            rows,
            (len + rows.len()).min(max_len) as u64,
            max_len as u64,
        );
        if !self.direct.is_empty() {
            let cells = keys[0].cells::<u64>();
            let (direct, start) = (&mut self.direct[..], self.direct_start);
            for &row in rows {
                let place = &mut direct[cells[row].wrapping_sub(start) as usize];
                if *place == 0 && len + firsts.len() < max_len {
                    firsts.push(row);
                    *place = (len + firsts.len()) as u32;
                }
                ids[row] = i64::from(*place) - 1;
            }
            return;
        }
        let mut hashes = [0; BLOCK_ROWS];
        let first_row = rows[0];
        self.hasher.of_rows(
            keys,
            first_row,
            &mut hashes[..=rows[rows.len() - 1] - first_row],
        );
        let slots = &mut self.slots[..];
        for &row in rows {
            let hash = hashes[row - first_row];
            let at = linear_probe(slots, hash, |group| match group.checked_sub(len) {
                Some(new) => keys::are_equal(keys, firsts[new], keys, row),
                None => keys::are_equal(held, group, keys, row),
            });
            if slots[at] == 0 && len + firsts.len() < max_len {
                firsts.push(row);
                slots[at] = slot_for(hash, (len + firsts.len()) as u64);
            }
            ids[row] = number_in(slots[at]);
        }
    }

    /// Grows the index to hold `len` groups, which include the keys of `rows`. It switches between
    /// direct indexing and hashing as the span of the keys demands.
    fn reserve(
        &mut self,
        held: &[View<'_>],
        keys: &[View<'_>],
        rows: &[usize],
        len: u64,
        max_len: u64,
    ) {
        // Partitions fill their ranges one after the other, so each must have its whole size from the start.
        let slots = group_slots(
            if self.hasher.is_partitioned {
                max_len
            } else {
                len
            },
            max_len,
        );
        if let [lane @ View { ty: Ty::Int, .. }] = keys {
            let cells = rows.iter().map(|&row| lane.cells::<i64>()[row]);
            let start = self.span.unwrap_or((i64::MAX, i64::MIN));
            let (low, high) =
                cells.fold(start, |(low, high), cell| (low.min(cell), high.max(cell)));
            self.span = Some((low, high));
            let places = [low, high].map(|key| (key as u64).wrapping_sub(self.direct_start));
            if places[0] <= places[1] && places[1] < self.direct.len().saturating_sub(1) as u64 {
                return;
            }
            if let Some(span) =
                direct_span((low, high), len, max_len).filter(|_| slots as usize > self.slots.len())
            {
                return self.index_directly(held[0].cells(), low, span, 1);
            }
        }
        // Integers that were indexed directly have no slots to copy.
        if !std::mem::take(&mut self.direct).is_empty() {
            self.hash_all(held, slots, 1);
        } else if slots as usize > self.slots.len() {
            let mut larger = Array::zeros(&self.space, slots as usize);
            let places = &mut larger[..];
            for &slot in self.slots.iter().filter(|slot| **slot != 0) {
                places[linear_probe(places, slot, |_| false)] = slot;
            }
            self.slots = larger;
        }
    }

    /// Indexes keys that were numbered without an index.
    pub fn index_all(&mut self, held: &[View<'_>], max_len: u64, threads: usize) {
        let Some(len) = held
            .first()
            .map(|lane| lane.len() as u64)
            .filter(|&len| len > 0)
        else {
            return;
        };
        if let [lane @ View { ty: Ty::Int, .. }] = held {
            let widen =
                |(low, high): (i64, i64), own: (i64, i64)| (low.min(own.0), high.max(own.1));
            let span_of = |rows: std::ops::Range<usize>| {
                lane.cells::<i64>()[rows]
                    .iter()
                    .map(|&key| (key, key))
                    .reduce(widen)
            };
            self.span = map_shares(lane.len(), threads, span_of)
                .into_iter()
                .flatten()
                .reduce(widen);
            if let Some(ends) = self.span
                && let Some(span) = direct_span(ends, len, max_len)
            {
                return self.index_directly(lane.cells(), ends.0, span, threads);
            }
        }
        self.hash_all(held, group_slots(len, max_len), threads);
    }

    /// Puts keys that are all different in that many new `slots`.
    fn hash_all(&mut self, held: &[View<'_>], slots: u64, threads: usize) {
        self.slots = Array::zeros(&self.space, slots as usize);
        let slots = self.slots.atomics();
        let (threads, shares) = shares(held[0].len(), threads);
        let takes = |at: usize, slot: u64| match threads {
            _ if slots[at].load(Relaxed) != 0 => false,
            1 => {
                slots[at].store(slot, Relaxed);
                true
            }
            _ => slots[at]
                .compare_exchange(0, slot, Relaxed, Relaxed)
                .is_ok(),
        };
        each(threads, shares, |share| {
            let mut hashes = [0; BLOCK_ROWS];
            for first in share.clone().step_by(BLOCK_ROWS) {
                let hashes = &mut hashes[..BLOCK_ROWS.min(share.end - first)];
                self.hasher.of_rows(held, first, hashes);

                warm(slots, hashes.iter().map(|&hash| home_slot(slots, hash)));
                for (number, &hash) in (first as u64 + 1..).zip(&*hashes) {
                    let mut at = home_slot(slots, hash);
                    while !takes(at, slot_for(hash, number)) {
                        at = if at + 1 == slots.len() { 0 } else { at + 1 };
                    }
                }
            }
        });
    }

    /// Whether a look-up is one load from a table that is at least half full.
    pub fn is_dense(&self, len: usize) -> bool {
        !self.direct.is_empty()
            && self
                .span
                .is_some_and(|(low, high)| high.abs_diff(low) < 2 * len as u64)
    }

    fn index_directly(&mut self, held: &[u64], low: i64, span: u64, threads: usize) {
        (self.slots, self.direct) = Default::default();
        // Most of the spare room goes above, since keys more often rise than fall.
        let start = (low as u64).wrapping_sub(span / 8);
        (self.direct_start, self.direct) =
            (start, Array::zeros(&self.space, (span + span / 2) as usize));
        let direct = self.direct.atomics();
        let (threads, shares) = shares(held.len(), threads);
        each(threads, shares, |share| {
            for (number, key) in (share.start as u32 + 1..).zip(&held[share]) {
                direct[key.wrapping_sub(start) as usize].store(number, Relaxed);
            }
        });
    }
}

/// The span of a direct index for `len` integers from `low` to `high`, if they are close enough. The index is made half as large
/// again, so that growing it costs amortized constant time for each key.
fn direct_span((low, high): (i64, i64), len: u64, max_len: u64) -> Option<u64> {
    let span = high.abs_diff(low).saturating_add(FIRST_GROUP_SLOTS);
    (span <= MAX_SPAN_PER_SLOT * needed_slots(len) && span + span / 2 <= direct_places(max_len))
        .then_some(span)
}
