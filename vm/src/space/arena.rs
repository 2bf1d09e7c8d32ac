//! Owns bytes that never move, such as those of long text. Any thread may take more.

#![expect(
    unsafe_code,
    reason = "hands out raw memory, and text cells are raw pointers"
)]

use super::{Array, Space};
use crate::parallel::lock;
use flux_ir::Text;
use flux_ir::footprint::{DISK_BLOCK_BYTES, HEAP_BLOCK_BYTES};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const FIRST_BLOCK_BYTES: usize = 256;
/// A block on disk is this share of all the bytes so far, since each takes a mapping of its own.
const BYTES_PER_DISK_BLOCK_BYTE: usize = 16;

pub struct Arena {
    space: Space,
    blocks: Mutex<Blocks>,
    bytes: AtomicUsize,
}

#[derive(Default)]
struct Blocks {
    open: Array<u8>,
    /// Of the open one.
    taken: usize,
    full: Vec<Array<u8>>,
}

impl Arena {
    pub fn new(space: &Space) -> Arena {
        Arena {
            space: space.clone(),
            blocks: Mutex::default(),
            bytes: 0.into(),
        }
    }

    /// That have been taken.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn on_heap(&self, bytes: usize) -> Option<Array<u8>> {
        let mut block = Array::new(&self.space, bytes as u64);
        block.reserve_on_heap(bytes).then_some(block)
    }

    /// Bytes that hold anything. They are aligned for any cell if every request is a multiple of 16.
    pub fn take(&self, bytes: usize) -> *mut u8 {
        let so_far = self.bytes.fetch_add(bytes, Relaxed);
        let Blocks { open, taken, full } = &mut *lock(&self.blocks);
        if open.capacity() - *taken < bytes {
            // A block is left when at most an eighth of it is free, so a larger request gets a block to itself.
            let size = |usual: usize| if bytes > usual / 8 { bytes } else { usual };
            let doubled = (2 * open.capacity()).clamp(FIRST_BLOCK_BYTES, HEAP_BLOCK_BYTES);
            let on_heap = self.on_heap(size(HEAP_BLOCK_BYTES).min(doubled.max(bytes)));
            let on_disk = || {
                Array::zeros(
                    &self.space,
                    size(DISK_BLOCK_BYTES.max(so_far / BYTES_PER_DISK_BLOCK_BYTE)),
                )
            };
            let block = on_heap.unwrap_or_else(on_disk);
            if block.capacity() == bytes {
                full.push(block);
                return full[full.len() - 1].start();
            }
            full.push(std::mem::replace(open, block));
            *taken = 0;
        }
        *taken += bytes;
        open.start().wrapping_add(*taken - bytes)
    }

    /// Points the long cells at copies of their text.
    ///
    /// # Safety
    /// The cells are readable.
    pub unsafe fn own(&self, cells: &mut [Text]) {
        if Text::are_all_inline(cells) {
            return;
        }
        let long = cells.iter().filter(|cell| !cell.is_inline());
        let mut place = self.take(long.map(|cell| cell.len()).sum());
        for cell in cells.iter_mut().filter(|cell| !cell.is_inline()) {
            // SAFETY: the cell is readable, and its copy lies within what was just taken.
            unsafe {
                let text = cell.as_str();
                place.copy_from_nonoverlapping(text.as_ptr(), text.len());
                *cell = Text::borrowing(str::from_utf8_unchecked(std::slice::from_raw_parts(
                    place,
                    text.len(),
                )));
                place = place.add(cell.len());
            }
        }
    }

    /// Takes over the other's bytes.
    pub fn absorb(&mut self, other: Arena) {
        self.bytes.fetch_add(other.bytes(), Relaxed);
        let Blocks { open, full, .. } = std::mem::take(&mut *lock(&other.blocks));
        lock(&self.blocks)
            .full
            .extend(full.into_iter().chain([open]));
    }
}
