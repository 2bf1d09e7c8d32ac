//! Concatenates ranges of leaves into one leaf, which keeps their text alive.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use crate::cell::{Column, Value};
use arrow_buffer::{Buffer, MutableBuffer};
use flux_ir::{Lane, Leaf, Text, TextArena, Ty};
use flux_kinds::Kind;
use std::ops::Range;
use std::sync::Arc;

/// One leaf's cells, gathered from other leaves.
pub struct LeafBuffer {
    ty: Ty,
    capacity: usize,
    cells: MutableBuffer,
    /// Empty until a leaf with a `valid` lane comes.
    valid: Vec<u8>,
    /// Holds copies of long text. Without it, the text's own lanes are kept.
    arena: Option<TextArena>,
    lanes: Vec<Lane>,
}

impl LeafBuffer {
    pub fn new(kind: &Kind, capacity: usize) -> LeafBuffer {
        let ty = Ty::of(kind);
        LeafBuffer {
            ty,
            capacity,
            cells: MutableBuffer::new(capacity * ty.bytes()),
            valid: Vec::new(),
            arena: None,
            lanes: Vec::new(),
        }
    }

    /// Like [`LeafBuffer::new`], but it copies long text, so that the leaves it came from can be freed.
    pub fn copying_text(kind: &Kind, capacity: usize) -> LeafBuffer {
        LeafBuffer {
            arena: Some(TextArena::default()),
            ..LeafBuffer::new(kind, capacity)
        }
    }

    pub fn append(&mut self, leaf: &Leaf, rows: Range<usize>) {
        let width = self.ty.bytes();
        let before = self.cells.len() / self.ty.bytes();
        if let Some(valid) = &leaf.valid {
            self.valid.reserve_exact(self.capacity - self.valid.len());
            self.valid.resize(before, 1);
            self.valid.extend_from_slice(&valid.cells()[rows.clone()]);
        }
        match &mut self.arena {
            Some(arena) if self.ty == Ty::Text => {
                let column = Column::new(&Kind::Str, leaf);
                for row in rows {
                    let cell = if let Value::Text(text) = column.value(row) {
                        arena.copy(text)
                    } else {
                        Text::EMPTY
                    };
                    self.cells.push(cell.0 as i128);
                }
            }
            _ => {
                self.cells
                    .extend_from_slice(&leaf.values.buffer()[rows.start * width..rows.end * width]);
                if self.ty == Ty::Text {
                    self.lanes.reserve_exact(self.capacity - self.lanes.len());
                    self.lanes.push(leaf.values.clone());
                }
            }
        }
    }

    pub fn finish(mut self) -> Leaf {
        let cells = Buffer::from(self.cells);
        let valid = (!self.valid.is_empty()).then(|| {
            self.valid.resize(cells.len() / self.ty.bytes(), 1);
            Lane::from_vec(Ty::Bool, self.valid)
        });
        let values = match self.ty {
            // SAFETY: each long cell was copied to the arena, or came from one of the lanes.
            Ty::Text => unsafe { Lane::text(cells, Arc::new((self.arena, self.lanes))) },
            ty => Lane::shared(ty, cells),
        };
        Leaf { values, valid }
    }
}
