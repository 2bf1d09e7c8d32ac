//! Holds what a kernel's slots point at: long text, and windows that grow.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use super::{Arena, Lease, Space, catch};
use crate::parallel::lock;
use flux_ir::footprint::STATE_TEXT_OVERHEAD;
use flux_ir::{Diagnostic, StateHeap, Text};
use foldhash::HashMap;
use std::sync::Mutex;

pub struct SlotHeap {
    /// Each text on the heap, by its address, so that it can be freed when it is replaced.
    texts: Mutex<(HashMap<usize, Box<str>>, Lease)>,
    /// The text that the heap had no room for. It stays until the pass ends.
    spilled: Arena,
    windows: Arena,
}

impl SlotHeap {
    pub fn new(space: &Space, text_may_spill: bool) -> SlotHeap {
        let lease = if text_may_spill {
            space.no_lease()
        } else {
            Lease::default()
        };
        SlotHeap {
            texts: Mutex::new((HashMap::default(), lease)),
            spilled: Arena::new(space),
            windows: Arena::new(space),
        }
    }

    /// Of its windows.
    pub fn bytes(&self) -> usize {
        self.windows.bytes()
    }
}

impl StateHeap for SlotHeap {
    fn keep(&self, text: &str) -> Result<Text, Diagnostic> {
        let (texts, lease) = &mut *lock(&self.texts);
        if !lease.extend(text.len() as u64 + STATE_TEXT_OVERHEAD) {
            let mut cell = [Text::borrowing(text)];
            // SAFETY: the cell points at `text`.
            return catch(|| unsafe { self.spilled.own(&mut cell) }).map(|()| cell[0]);
        }
        let copy: Box<str> = text.into();
        let cell = Text::borrowing(&copy);
        texts.insert(copy.as_ptr().addr(), copy);
        Ok(cell)
    }

    fn release(&self, cell: Text) -> Option<Box<str>> {
        let (texts, lease) = &mut *lock(&self.texts);
        let text = texts.remove(&((cell.0 >> 64) as usize))?;
        lease.shorten(text.len() as u64 + STATE_TEXT_OVERHEAD);
        Some(text)
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8, Diagnostic> {
        let start = catch(|| self.windows.take(bytes.next_multiple_of(16)))?;
        // SAFETY: they were just taken.
        unsafe { start.write_bytes(0, bytes) };
        Ok(start)
    }
}
