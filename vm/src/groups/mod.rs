//! Numbers distinct keys in order of first appearance, and looks keys up among them.

mod finder;
mod keys;

use crate::cells::{Cells, View};
use finder::{BLOCK_ROWS, Finder};
use flux_ir::footprint::MAX_GROUPS;
use flux_ir::{Lane, Ty};

/// A table that is still growing.
pub struct GroupTable {
    finder: Finder,
    /// By lane, and then by group.
    keys: Vec<Cells>,
    len: usize,
    max_len: usize,
    /// Many of the latest rows brought a new key, so looking ahead of a turn would be wasted.
    pub is_filling: bool,
    has_refused: bool,
}

/// A finished table.
pub struct Index {
    finder: Finder,
    /// Stored lanes.
    pub keys: Vec<Lane>,
    pub len: usize,
}

/// Keys to find the groups of. A row where the mask is 0 gets -1.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub keys: &'a [View<'a>],
    pub mask: Option<&'a [u8]>,
}

impl Asked<'_> {
    /// Gives whether every row that counts has a group.
    fn find(self, finder: &Finder, held: &[View<'_>], first_row: usize, ids: &mut [i64]) -> bool {
        finder.find(held, self.keys, first_row, ids);
        let Some(mask) = self.mask else { return ids.iter().fold(0, |signs, id| signs | id) >= 0 };
        let mut signs = 0;
        for (id, &counts) in ids.iter_mut().zip(&mask[first_row..]) {
            signs |= *id & -i64::from(counts);
            *id |= i64::from(counts) - 1;
        }
        signs >= 0
    }

    fn find_all(self, finder: &Finder, held: &[View<'_>], ids: &mut [i64]) -> bool {
        let blocks = (0..).step_by(BLOCK_ROWS).zip(ids.chunks_mut(BLOCK_ROWS));
        blocks.fold(true, |all, (first_row, ids)| self.find(finder, held, first_row, ids) & all)
    }
}

impl GroupTable {
    pub fn new(lanes: &[Ty], max_len: u64) -> GroupTable {
        let max_len = max_len.min(MAX_GROUPS);
        let keys = lanes.iter().map(|&ty| Cells::new(ty, max_len)).collect();
        let (is_filling, has_refused) = (true, false);
        GroupTable { finder: Finder::default(), keys, len: 0, max_len: max_len as usize, is_filling, has_refused }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn keys(&self) -> Vec<View<'_>> {
        views(&self.keys)
    }

    /// Whether this is the first time that a key was turned away.
    pub fn note_refusal(&mut self) -> bool {
        !std::mem::replace(&mut self.has_refused, true)
    }

    /// Gives each row its group so far, or -1, and gives whether all were found.
    pub fn look_up(&self, asked: Asked<'_>, ids: &mut [i64]) -> bool {
        asked.find_all(&self.finder, &views(&self.keys), ids)
    }

    /// Gives each row its group, or -1 if it is masked or the table is full, and gives the first row that was
    /// turned away. If `is_looked_up`, `ids` come from [`GroupTable::look_up`].
    pub fn insert(&mut self, asked: Asked<'_>, is_looked_up: bool, ids: &mut [i64]) -> Option<usize> {
        let (len_before, mut refused) = (self.len, None);
        let (mut open, mut firsts) = ([0; BLOCK_ROWS], Vec::with_capacity(BLOCK_ROWS.min(ids.len())));
        for start in (0..ids.len()).step_by(BLOCK_ROWS) {
            let (block, held) = (start..ids.len().min(start + BLOCK_ROWS), views(&self.keys));
            if !is_looked_up && asked.find(&self.finder, &held, start, &mut ids[block.clone()]) {
                continue;
            }
            let mut count = 0;
            for row in block {
                open[count] = row;
                count += usize::from((ids[row] < 0) & asked.mask.is_none_or(|mask| mask[row] != 0));
            }
            if count == 0 {
                continue;
            }
            firsts.clear();
            self.finder.insert((&held, self.len, self.max_len), asked.keys, &open[..count], ids, &mut firsts);
            self.len += firsts.len();
            for (own, lane) in self.keys.iter_mut().zip(asked.keys) {
                own.append_rows(*lane, firsts.iter().copied());
                self.finder.has_long_text |= own.has_long_text();
            }
            if self.len == self.max_len && refused.is_none() {
                refused = open[..count].iter().copied().find(|&row| ids[row] < 0);
            }
        }
        self.is_filling = self.len - len_before > ids.len() / 8;
        refused
    }

    pub fn finish(self) -> Index {
        Index { finder: self.finder, keys: self.keys.into_iter().map(Cells::into_stored).collect(), len: self.len }
    }
}

impl Index {
    pub fn look_up(&self, asked: Asked<'_>, ids: &mut [i64]) {
        let held: Vec<View<'_>> = self.keys.iter().map(|lane| View::of(lane, self.len)).collect();
        asked.find_all(&self.finder, &held, ids);
    }
}

fn views(lanes: &[Cells]) -> Vec<View<'_>> {
    lanes.iter().map(Cells::view).collect()
}
