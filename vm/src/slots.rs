//! The slots of one state block, which grow with the groups.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use crate::cells::{Cells, by_width, grow};
use flux_ir::{Lane, StateBlock, StatePart, Ty};

#[derive(Default)]
pub struct SlotArray {
    words: Vec<u128>,
    len: usize,
}

impl SlotArray {
    pub fn grow_to(&mut self, len: usize, block: &StateBlock) {
        if len <= self.len {
            return;
        }
        let slot_bytes = block.slot_bytes as usize;
        let words = |slots: usize| slots.saturating_mul(slot_bytes).div_ceil(16);
        grow(
            &mut self.words,
            words(len),
            words(block.max_slots.try_into().unwrap_or(usize::MAX)),
        );
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        for fill in block.parts.iter().filter(|part| part.bits.0 != 0) {
            by_width!(fill.ty, Cell => for slot in self.len..len {
                let start = slot * slot_bytes + fill.offset as usize;
                bytemuck::cast_slice_mut(&mut bytes[start..][..fill.repeat as usize * size_of::<Cell>()]).fill(fill.bits.0 as Cell);
            });
        }
        self.len = len;
    }

    /// The bytes of one part in one slot, which are aligned for its cells.
    pub fn part(&mut self, block: &StateBlock, part: &StatePart, slot: usize) -> &mut [u8] {
        let start = slot * block.slot_bytes as usize + part.offset as usize;
        &mut bytemuck::cast_slice_mut(&mut self.words)[start..]
            [..part.repeat as usize * part.ty.bytes()]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    pub fn address(&mut self) -> u64 {
        self.words.as_mut_ptr().expose_provenance() as u64
    }

    /// The cell at `offset` of every slot, as a stored lane.
    ///
    /// # Safety
    /// If `ty` is `Text`, the state's text is still alive.
    pub unsafe fn lane(&self, block: &StateBlock, offset: u64, ty: Ty) -> Lane {
        let mut lane = Cells::sized(ty, self.len);
        let bytes: &[u8] = bytemuck::cast_slice(&self.words);
        by_width!(ty, Cell => {
            let cell = |slot: usize| bytemuck::pod_read_unaligned::<Cell>(&bytes[slot * block.slot_bytes as usize + offset as usize..][..size_of::<Cell>()]);
            // SAFETY: passed on from the caller.
            unsafe { lane.copy_in((0..self.len).map(cell)) }
        });
        lane.into_stored()
    }
}
