//! Numbers distinct keys in order of first appearance.
//!
//! A key is packed into words. Long text is interned first, so that equal keys have equal words.

use crate::cells::{Cells, View, by_width};
use flux_ir::footprint::{DIRECT_PLACES_PER_SLOT, FIRST_GROUP_SLOTS, group_slots, key_words, may_index_directly};
use flux_ir::{Lane, Text, TextArena, Ty};
use hashbrown::HashTable;
use std::borrow::Cow;
use std::hash::BuildHasher;

/// A long cell that equals no interned one.
const UNKNOWN_TEXT: Text = Text(u32::MAX as u128);

#[derive(Default)]
struct Interner {
    cells: HashTable<Text>,
    arena: TextArena,
    hasher: foldhash::fast::RandomState,
}

impl Interner {
    fn str(cell: &Text) -> &str {
        // SAFETY: the table's cells all point into the interner's arena.
        unsafe { cell.as_str() }
    }

    fn find(&self, text: &str) -> Text {
        self.cells.find(self.hasher.hash_one(text), |cell| Interner::str(cell) == text).copied().unwrap_or(UNKNOWN_TEXT)
    }

    fn intern(&mut self, text: &str) -> Text {
        let entry = self.cells.entry(
            self.hasher.hash_one(text),
            |cell| Interner::str(cell) == text,
            |cell| self.hasher.hash_one(Interner::str(cell)),
        );
        *entry.or_insert_with(|| self.arena.copy(text)).get()
    }
}

pub struct GroupTable {
    lanes: Vec<Ty>,
    width: usize,
    /// Open addressing. A slot is its group's number plus one, or 0 if it is free, and then the key.
    slots: Vec<u64>,
    /// Where one-word keys lie close together: the same numbers, by the key's distance from `direct_start`.
    direct: Vec<u32>,
    direct_start: u64,
    len: usize,
    max_len: u64,
    texts: Interner,
    has_refused: bool,
}

/// Calls a method with the key's width as a constant where that is small, so that its loops unroll. 0 is any width.
macro_rules! with_width {
    ($table:ident.$method:ident($($argument:expr),*)) => {
        match $table.width {
            1 => $table.$method::<1>($($argument),*),
            2 => $table.$method::<2>($($argument),*),
            3 => $table.$method::<3>($($argument),*),
            4 => $table.$method::<4>($($argument),*),
            _ => $table.$method::<0>($($argument),*),
        }
    };
}

#[inline]
fn hash(key: &[u64]) -> u64 {
    key.iter().fold(0x243f_6a88_85a3_08d3, |hash, &word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// The keys row by row. `long_text` gives the cell that stands for a long string in a row that counts.
fn pack<'a>(
    keys: &[View<'a>],
    width: usize,
    mask: Option<&[u8]>,
    mut long_text: impl FnMut(&str) -> Text,
) -> Cow<'a, [u64]> {
    let has_long_text = |lane: &View<'_>| lane.ty == Ty::Text && !Text::are_all_inline(lane.cells());
    if let [lane] = keys
        && lane.ty != Ty::Bool
        && !has_long_text(lane)
    {
        return Cow::Borrowed(lane.cells());
    }
    let (mut packed, mut at) = (vec![0; width * keys.first().map_or(0, |lane| lane.len())], 0);
    for lane in keys {
        let rows = packed.chunks_exact_mut(width);
        match lane.ty {
            Ty::Bool => rows.zip(lane.cells::<u8>()).for_each(|(key, &cell)| key[at] = cell.into()),
            Ty::Int | Ty::Float => rows.zip(lane.cells::<u64>()).for_each(|(key, &cell)| key[at] = cell),
            Ty::Wide | Ty::Text => {
                for (row, (key, mut cell)) in rows.zip(lane.cells::<Text>().iter().copied()).enumerate() {
                    if lane.ty == Ty::Text && !cell.is_inline() && mask.is_none_or(|mask| mask[row] != 0) {
                        cell = long_text(lane.str(row));
                    }
                    key[at..at + 2].copy_from_slice(&[cell.0 as u64, (cell.0 >> 64) as u64]);
                }
            }
        }
        at += key_words([lane.ty]);
    }
    Cow::Owned(packed)
}

impl GroupTable {
    pub fn new(lanes: Vec<Ty>, max_len: u64) -> GroupTable {
        let width = key_words(lanes.iter().copied());
        let slots = vec![0; FIRST_GROUP_SLOTS as usize * (width + 1)];
        GroupTable {
            lanes,
            width,
            slots,
            direct: Vec::new(),
            direct_start: 0,
            len: 0,
            max_len,
            texts: Interner::default(),
            has_refused: false,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether this is the first time that a key was turned away.
    pub fn note_refusal(&mut self) -> bool {
        !std::mem::replace(&mut self.has_refused, true)
    }

    /// Gives each row its group, or -1 if it is masked or the table is full. Gives the first row that was turned away.
    pub fn insert(&mut self, keys: &[View<'_>], mask: Option<&[u8]>, ids: &mut [i64]) -> Option<usize> {
        let is_full = self.len as u64 >= self.max_len;
        let packed =
            pack(keys, self.width, mask, |text| if is_full { self.texts.find(text) } else { self.texts.intern(text) });
        with_width!(self.insert_packed(&packed, mask, ids))
    }

    pub fn look_up(&self, keys: &[View<'_>], mask: Option<&[u8]>, ids: &mut [i64]) {
        let packed = pack(keys, self.width, mask, |text| self.texts.find(text));
        with_width!(self.look_up_packed(&packed, mask, ids));
    }

    /// The start of the key's slot, or of the free one where it belongs.
    #[inline(always)]
    fn probe(slots: &[u64], last_slot: usize, key: &[u64]) -> usize {
        let mut slot = hash(key) as usize;
        loop {
            let start = (slot & last_slot) * (key.len() + 1);
            let held = &slots[start..=start + key.len()];
            if held[1..].iter().zip(key).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0 || held[0] == 0 {
                return start;
            }
            slot += 1;
        }
    }

    fn insert_packed<const WIDTH: usize>(
        &mut self,
        packed: &[u64],
        mask: Option<&[u8]>,
        ids: &mut [i64],
    ) -> Option<usize> {
        let width = if WIDTH == 0 { self.width } else { WIDTH };
        let (mut refused, mut last_slot) = (None, self.slots.len() / (width + 1) - 1);
        for (row, id) in ids.iter_mut().enumerate() {
            if mask.is_some_and(|mask| mask[row] == 0) {
                *id = -1;
                continue;
            }
            let key = &packed[row * width..][..width];
            *id = self.find(last_slot, key);
            if *id < 0 {
                *id = self.add(key);
                refused = refused.or((*id < 0).then_some(row));
                last_slot = self.slots.len() / (width + 1) - 1;
            }
        }
        refused
    }

    #[inline(never)]
    fn add(&mut self, key: &[u64]) -> i64 {
        if self.len as u64 >= self.max_len {
            return -1;
        }
        let stride = self.width + 1;
        if group_slots(self.len as u64 + 1) as usize * stride > self.slots.len() {
            self.double();
        }
        let start = GroupTable::probe(&self.slots, self.slots.len() / stride - 1, key);
        self.len += 1;
        self.slots[start] = self.len as u64;
        self.slots[start + 1..start + stride].copy_from_slice(key);
        if let Some(place) =
            key.first().and_then(|word| self.direct.get_mut(word.wrapping_sub(self.direct_start) as usize))
        {
            *place = self.len as u32;
        }
        self.len as i64 - 1
    }

    fn double(&mut self) {
        self.direct = Vec::new();
        let (stride, mut larger) = (self.width + 1, vec![0; 2 * self.slots.len()]);
        let slots = larger.len() / stride;
        for slot in self.slots.chunks_exact(stride).filter(|slot| slot[0] != 0) {
            let start = GroupTable::probe(&larger, slots - 1, &slot[1..]);
            larger[start..start + stride].copy_from_slice(slot);
        }
        self.slots = larger;
        if !may_index_directly(self.width, slots as u64) {
            return;
        }
        let taken = || self.slots.chunks_exact(2).filter(|slot| slot[0] != 0);
        let (low, high) =
            taken().fold((i64::MAX, i64::MIN), |(low, high), slot| (low.min(slot[1] as i64), high.max(slot[1] as i64)));
        let places = slots as u64 * DIRECT_PLACES_PER_SLOT;
        if let Some(spare) = (places - 1).checked_sub(high.abs_diff(low)) {
            // Most of the spare room goes above, since keys more often rise than fall.
            self.direct_start = (low as u64).wrapping_sub(spare / 8);
            self.direct = vec![0; places as usize];
            taken().for_each(|slot| self.direct[slot[1].wrapping_sub(self.direct_start) as usize] = slot[0] as u32);
        }
    }

    /// The key's group, or -1.
    #[inline(always)]
    fn find(&self, last_slot: usize, key: &[u64]) -> i64 {
        if let [word] = key
            && let Some(&number) = self.direct.get(word.wrapping_sub(self.direct_start) as usize)
        {
            return i64::from(number) - 1;
        }
        self.slots[GroupTable::probe(&self.slots, last_slot, key)] as i64 - 1
    }

    fn look_up_packed<const WIDTH: usize>(&self, packed: &[u64], mask: Option<&[u8]>, ids: &mut [i64]) {
        let width = if WIDTH == 0 { self.width } else { WIDTH };
        let last_slot = self.slots.len() / (width + 1) - 1;
        for (row, id) in ids.iter_mut().enumerate() {
            *id = match mask.is_some_and(|mask| mask[row] == 0) {
                true => -1,
                false => self.find(last_slot, &packed[row * width..][..width]),
            };
        }
    }

    /// One lane of the keys, by group, as a stored lane.
    pub fn key_lane(&self, lane: usize) -> Lane {
        let (ty, at) = (self.lanes[lane], 1 + key_words(self.lanes[..lane].iter().copied()));
        let mut keys = Cells::sized(ty, self.len);
        by_width!(ty, Cell => {
            let key = |slot: &[u64]| (u128::from(slot[at]) | u128::from(slot[at + key_words([ty]) - 1]) << 64) as Cell;
            let placed = self.slots.chunks_exact(self.width + 1).filter(|slot| slot[0] != 0).map(|slot| (slot[0] as usize - 1, key(slot)));
            // SAFETY: long keys point into the interner.
            unsafe { keys.scatter_in(self.len, placed) }
        });
        keys.into_stored()
    }
}
