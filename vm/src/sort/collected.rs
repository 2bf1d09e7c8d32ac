//! The rows that a sort has taken in: on the heap while they fit, and then on disk.
//!
//! A morsel claims its places in row order, and then fills them while later morsels claim theirs.

#![expect(unsafe_code, reason = "threads write to places of their own")]

use super::file::LaneFile;
use crate::cells::{Cells, View, by_width};
use crate::space::{Arena, Space};
use flux_ir::Ty;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub enum Place {
    Heap(Vec<Cells>),
    Disk(LaneFile),
}

pub struct Collected {
    place: Place,
    len: AtomicUsize,
    /// The most rows that can come.
    capacity: u64,
    pub space: Space,
}

impl Collected {
    /// At most `held` of the rows are on the heap at once.
    pub fn new(space: Space, types: &[Ty], held: u64, capacity: u64) -> Collected {
        Collected {
            place: Place::Heap(
                types
                    .iter()
                    .map(|&ty| Cells::new(&space, ty, held))
                    .collect(),
            ),
            len: 0.into(),
            capacity,
            space,
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Of its cells and their text.
    pub fn bytes(&self) -> usize {
        match &self.place {
            Place::Heap(lanes) => lanes
                .iter()
                .map(|lane| self.len() * lane.view().ty.bytes() + lane.arena.bytes())
                .sum(),
            Place::Disk(file) => {
                self.len() * file.row_bytes() as usize
                    + file.texts.iter().map(|text| text.bytes()).sum::<usize>()
            }
        }
    }

    pub fn has_room(&self, rows: usize) -> bool {
        match &self.place {
            Place::Heap(lanes) => lanes.iter().all(|lane| self.len() + rows <= lane.room()),
            Place::Disk(_) => true,
        }
    }

    pub fn make_room(&mut self, rows: usize) {
        let len = self.len() + rows;
        if let Place::Heap(lanes) = &mut self.place
            && !lanes.iter_mut().all(|lane| lane.reserve_on_heap(len))
        {
            self.move_to_disk();
        }
    }

    /// Adds `rows` rows, for which it has room. It calls `claimed` once they have their places, before it copies them.
    pub fn append(&self, lanes: &[View<'_>], rows: usize, claimed: impl FnOnce()) {
        let start = self.len.fetch_add(rows, Relaxed);
        assert!((start + rows) as u64 <= self.capacity);
        claimed();
        match &self.place {
            Place::Heap(own) => {
                for (own, from) in own.iter().zip(lanes) {
                    // SAFETY: no other morsel has these places, and a view's text is readable.
                    by_width!(from.ty, Cell => unsafe { own.write_at(start, from.cells::<Cell>().iter().copied()) });
                }
            }
            Place::Disk(file) => {
                file.will_fill(rows);
                for (lane, &from) in lanes.iter().enumerate() {
                    let mut copy = (from.ty == Ty::Text).then(|| from.gather(0..rows));
                    // SAFETY: a view's text is readable, and its copy is the file's.
                    unsafe {
                        copy.iter_mut().for_each(|copy| file.own_text(lane, copy));
                        file.write(lane, start, copy.as_ref().map_or(from, |copy| copy.view()));
                    }
                }
            }
        }
    }

    /// `None` if they are on disk.
    pub fn lanes(&mut self) -> Option<&mut Vec<Cells>> {
        let len = self.len();
        let Place::Heap(lanes) = &mut self.place else {
            return None;
        };
        // SAFETY: whoever claimed places has filled them, since it no longer borrows the rows.
        lanes
            .iter_mut()
            .for_each(|lane| unsafe { lane.set_len(len) });
        Some(lanes)
    }

    /// Takes the length that its [`Collected::lanes`] now have.
    pub fn recount(&mut self, len: usize) {
        assert!(
            matches!(&self.place, Place::Heap(lanes) if lanes.iter().all(|lane| lane.len() == len))
        );
        self.len = len.into();
    }

    pub fn move_to_disk(&mut self) {
        let Some(mut lanes) = self.lanes().map(std::mem::take) else {
            return;
        };
        let types = lanes.iter().map(|lane| lane.view().ty).collect();
        let texts = lanes
            .iter_mut()
            .map(|lane| Arc::new(std::mem::replace(&mut lane.arena, Arena::new(&self.space))));
        let file = LaneFile::new(&self.space, types, self.capacity, texts.collect());
        file.will_fill(self.len());
        for (number, lane) in lanes.into_iter().enumerate() {
            // SAFETY: the file has taken over the lane's arena.
            unsafe { file.write(number, 0, lane.view()) };
        }
        self.place = Place::Disk(file);
    }

    pub fn into_place(mut self) -> Place {
        self.lanes();
        self.place
    }
}
