//! Borrowed and growing runs of cells. Whoever holds text cells here also holds their bytes.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use crate::counting_sort::CountingSort;
use crate::parallel;
use arrow_buffer::Buffer;
use bytemuck::Pod;
use flux_ir::{Bits, Lane, Text, TextArena, Ty};
use std::sync::Arc;

/// Runs `$body` with `$cell` as the unsigned integer of the type's width.
macro_rules! by_width {
    ($ty:expr, $cell:ident => $body:expr) => {
        match $ty.bytes() {
            1 => {
                type $cell = u8;
                $body
            }
            8 => {
                type $cell = u64;
                $body
            }
            _ => {
                type $cell = u128;
                $body
            }
        }
    };
}
pub(crate) use by_width;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub ty: Ty,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    /// # Safety
    /// If `ty` is `Text`, the cells are readable for as long as `bytes` is borrowed.
    pub unsafe fn new(ty: Ty, bytes: &'a [u8]) -> View<'a> {
        View { ty, bytes }
    }

    /// A lane's first cells.
    pub fn of(lane: &'a Lane, len: usize) -> View<'a> {
        View {
            ty: lane.ty(),
            bytes: &lane.buffer().as_slice()[..len * lane.ty().bytes()],
        }
    }

    pub fn of_ints(cells: &'a [i64]) -> View<'a> {
        View {
            ty: Ty::Int,
            bytes: bytemuck::cast_slice(cells),
        }
    }

    pub fn slice(self, start: usize, len: usize) -> View<'a> {
        View {
            bytes: &self.bytes[start * self.ty.bytes()..][..len * self.ty.bytes()],
            ..self
        }
    }

    pub fn len(self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    #[inline]
    pub fn cells<T: Pod>(self) -> &'a [T] {
        if self.bytes.is_empty() {
            &[]
        } else {
            bytemuck::cast_slice(self.bytes)
        }
    }

    #[inline]
    pub fn bits(self, row: usize) -> Bits {
        fn widen(cell: impl Into<u128>) -> Bits {
            Bits(cell.into())
        }
        by_width!(self.ty, Cell => widen(self.cells::<Cell>()[row]))
    }

    #[inline]
    pub fn str(self, row: usize) -> &'a str {
        assert!(self.ty == Ty::Text);
        // SAFETY: promised to `View::new`.
        unsafe { self.cells::<Text>()[row].as_str() }
    }
}

/// A lane that grows as it fills, but never past the size that was planned for it.
pub struct Cells {
    ty: Ty,
    /// Cells of any width. The type is `i128` only to align them for the widest.
    words: Vec<i128>,
    len: usize,
    max_words: usize,
    arena: TextArena,
}

/// Extends `vec` with zeros to at least `len`. Its capacity passes `planned_len`, which the memory
/// plan counted, only if `len` does.
pub fn grow<T: Pod>(vec: &mut Vec<T>, len: usize, planned_len: usize) {
    if len > vec.capacity() {
        // Growing eightfold avoids most of the copying, and the spare capacity takes no physical
        // memory until it is written.
        vec.reserve_exact((8 * vec.capacity()).min(planned_len).max(len) - vec.len());
    }
    vec.resize(len.max(vec.len()), T::zeroed());
}

impl Cells {
    /// Plans for `max_len` cells, and for the extra cell of zeros that ends a stored lane.
    pub fn new(ty: Ty, max_len: u64) -> Cells {
        let max_words = max_len
            .saturating_add(1)
            .saturating_mul(ty.bytes() as u64)
            .div_ceil(16);
        Cells {
            ty,
            words: Vec::new(),
            len: 0,
            max_words: max_words.try_into().unwrap_or(usize::MAX),
            arena: TextArena::default(),
        }
    }

    /// Like [`Cells::new`], but allocates all `len` cells now.
    pub fn sized(ty: Ty, len: usize) -> Cells {
        let mut cells = Cells::new(ty, len as u64);
        cells.words.reserve_exact(cells.max_words);
        cells
    }

    /// That many cells of zero bits, with room for the one that ends a stored lane.
    pub fn zeros(ty: Ty, len: usize) -> Cells {
        let empty = Cells::new(ty, len as u64);
        Cells {
            words: vec![0; empty.max_words],
            len,
            ..empty
        }
    }

    /// Writes each place, which has not been written before, with that row of `from`.
    pub fn put(&mut self, from: View<'_>, places: impl Iterator<Item = (usize, usize)> + Clone) {
        assert!(from.ty == self.ty);
        by_width!(self.ty, Cell => {
            let cells: &mut [Cell] = bytemuck::cast_slice_mut(&mut self.words);
            let from = from.cells::<Cell>();
            places.clone().for_each(|(place, row)| cells[place] = from[row]);
        });
        // SAFETY: a view's text is readable.
        places
            .take_while(|_| from.ty == Ty::Text)
            .for_each(|(place, _)| unsafe { self.own_text(place..place + 1) });
    }

    /// Writes the places from `start` on, each with a row of `first`, or if that is out of range, with one of `second`.
    pub fn put_either(
        &mut self,
        start: usize,
        [first, second]: [View<'_>; 2],
        rows: impl ExactSizeIterator<Item = (usize, usize)>,
    ) {
        assert!(first.ty == self.ty && second.ty == self.ty);
        let places = start..start + rows.len();
        by_width!(self.ty, Cell => {
            let cells: &mut [Cell] = bytemuck::cast_slice_mut(&mut self.words);
            let [first, second] = [first, second].map(View::cells::<Cell>);
            for (cell, (row, other)) in cells[places.clone()].iter_mut().zip(rows) {
                // Which one it is cannot be predicted, so only an address is chosen.
                let from = std::hint::select_unpredictable(row < first.len(), first.as_ptr().wrapping_add(row), &raw const second[other]);
                // SAFETY: the one that was chosen is in range.
                *cell = unsafe { *from };
            }
        });
        // SAFETY: a view's text is readable.
        unsafe { self.own_text(places) };
    }

    /// A stored lane of a plan's constants, whose text the plan owns.
    pub fn constants(ty: Ty, constants: &[Bits]) -> Lane {
        let mut cells = Cells::sized(ty, constants.len());
        by_width!(ty, Cell => cells.extend(constants.iter().map(|bits| bits.0 as Cell)));
        cells.into_stored()
    }

    pub fn count(count: usize) -> Lane {
        Cells::constants(Ty::Int, &[(count as i64).into()])
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Of its cells and their text.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + self.arena.bytes()
    }

    pub fn has_long_text(&self) -> bool {
        self.arena.bytes() > 0
    }

    pub fn view(&self) -> View<'_> {
        View {
            ty: self.ty,
            bytes: &bytemuck::cast_slice(&self.words)[..self.len * self.ty.bytes()],
        }
    }

    pub fn cells_mut<T: Pod>(&mut self) -> &mut [T] {
        assert!(self.ty != Ty::Text);
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }

    fn add<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let start = self.len;
        self.len += count;
        grow(
            &mut self.words,
            (self.len * size_of::<T>()).div_ceil(16),
            self.max_words,
        );
        &mut bytemuck::cast_slice_mut(&mut self.words)[start..self.len]
    }

    fn extend<T: Pod>(&mut self, cells: impl ExactSizeIterator<Item = T>) {
        self.add(cells.len())
            .iter_mut()
            .zip(cells)
            .for_each(|(place, cell)| *place = cell);
    }

    /// Appends numbers.
    pub fn push_all<T: Pod>(&mut self, cells: impl ExactSizeIterator<Item = T>) {
        assert!(self.ty != Ty::Text && size_of::<T>() == self.ty.bytes());
        self.extend(cells);
    }

    /// Appends copies of the cells, and of their text.
    ///
    /// # Safety
    /// If the type is `Text`, the cells are readable.
    pub unsafe fn copy_in<T: Pod>(&mut self, cells: impl ExactSizeIterator<Item = T>) {
        let start = self.len;
        self.extend(cells);
        // SAFETY: passed on from the caller.
        unsafe { self.own_text(start..self.len) };
    }

    /// Appends `count` numbers, each of which comes with its index among them.
    pub fn scatter<T: Pod>(&mut self, count: usize, cells: impl Iterator<Item = (usize, T)>) {
        assert!(self.ty != Ty::Text && size_of::<T>() == self.ty.bytes());
        let added = self.add(count);
        cells.for_each(|(index, cell)| added[index] = cell);
    }

    unsafe fn own_text(&mut self, places: std::ops::Range<usize>) {
        if self.ty == Ty::Text {
            for cell in bytemuck::cast_slice_mut::<_, Text>(&mut self.words[places])
                .iter_mut()
                .filter(|cell| !cell.is_inline())
            {
                // SAFETY: passed on from the caller.
                *cell = self.arena.copy(unsafe { cell.as_str() });
            }
        }
    }

    pub fn append(&mut self, from: View<'_>) {
        // SAFETY: a view's text is readable.
        by_width!(self.ty, Cell => unsafe { self.copy_in(from.cells::<Cell>().iter().copied()) });
    }

    pub fn append_rows(&mut self, from: View<'_>, rows: impl ExactSizeIterator<Item = usize>) {
        by_width!(self.ty, Cell => {
            let cells = from.cells::<Cell>();
            // SAFETY: a view's text is readable.
            unsafe { self.copy_in(rows.map(|row| cells[row])) }
        });
    }

    /// Keeps just the rows of these entries, in their order.
    pub fn keep<E: Sync>(
        &mut self,
        entries: &[E],
        row_of: impl Fn(&E) -> usize + Sync,
        threads: usize,
    ) {
        // The allocator gives zeros without touching the pages, so the page faults are spread over
        // the threads that fill them.
        let words = vec![0; ((entries.len() + 1) * self.ty.bytes()).div_ceil(16)];
        let mut kept = Cells {
            words,
            len: entries.len(),
            max_words: self.max_words,
            ..Cells::new(self.ty, 0)
        };
        by_width!(self.ty, Cell => {
            let cells = self.view().cells::<Cell>();
            let share = entries.len().div_ceil(threads).max(1);
            let places: &mut [Cell] = bytemuck::cast_slice_mut(&mut kept.words);
            parallel::each(threads, places.chunks_mut(share).zip(entries.chunks(share)), |(places, entries)| {
                places.iter_mut().zip(entries).for_each(|(place, entry)| *place = cells[row_of(entry)]);
            });
        });
        if entries.len() == self.len {
            kept.arena = std::mem::take(&mut self.arena);
        } else {
            // SAFETY: the cells came from `self`, which still holds their text.
            unsafe { kept.own_text(0..kept.len) };
        }
        *self = kept;
    }

    /// Puts the cells in the order of their rows' buckets.
    pub fn arrange(&mut self, sort: &mut CountingSort<'_, u16>) {
        let mut words = vec![0; ((self.len + 1) * self.ty.bytes()).div_ceil(16)];
        by_width!(self.ty, Cell => {
            let cells = self.view().cells::<Cell>();
            sort.place(&mut bytemuck::cast_slice_mut(&mut words)[..self.len], |row| cells[row]);
        });
        self.words = words;
    }

    pub fn into_lane(self) -> Lane {
        let cells = Buffer::from_vec(self.words).slice_with_length(0, self.len * self.ty.bytes());
        match self.ty {
            // SAFETY: long text was copied into the arena, or is a constant of the plan, which outlives the run's lanes.
            Ty::Text => unsafe { Lane::text(cells, Arc::new(self.arena)) },
            ty => Lane::shared(ty, cells),
        }
    }

    /// A stored lane: it ends with an extra cell of zeros, which kernels read for an index that is
    /// out of range.
    pub fn into_stored(mut self) -> Lane {
        self.max_words = 0;
        by_width!(self.ty, Cell => self.extend([0 as Cell].into_iter()));
        self.into_lane()
    }
}
