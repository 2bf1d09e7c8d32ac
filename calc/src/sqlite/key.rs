//! An entity's identity, or a time, as a cell that can be kept and hashed.

use crate::datum::whole;
use rusqlite::types::ValueRef;

/// A byte for the cell's type, and then its value.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key(Vec<u8>);

impl Key {
    /// It reuses the key's memory.
    pub fn set(&mut self, cell: ValueRef<'_>) {
        self.0.clear();
        let mut fill = |mark: u8, bytes: &[u8]| {
            self.0.push(mark);
            self.0.extend_from_slice(bytes);
        };
        match cell {
            ValueRef::Null => fill(b'n', &[]),
            ValueRef::Integer(int) => fill(b'i', &int.to_le_bytes()),
            // To SQLite, 1.0 is the same key as 1.
            ValueRef::Real(float) => match whole(float) {
                Some(int) => fill(b'i', &int.to_le_bytes()),
                None => fill(b'r', &float.to_le_bytes()),
            },
            ValueRef::Text(bytes) => fill(b't', bytes),
            ValueRef::Blob(bytes) => fill(b'b', bytes),
        }
    }

    pub fn cell(&self) -> ValueRef<'_> {
        let bytes = &self.0[1..];
        let word = self.0[1..].first_chunk().copied().unwrap_or_default();
        match self.0[0] {
            b'i' => ValueRef::Integer(i64::from_le_bytes(word)),
            b'r' => ValueRef::Real(f64::from_le_bytes(word)),
            b't' => ValueRef::Text(bytes),
            b'b' => ValueRef::Blob(bytes),
            _ => ValueRef::Null,
        }
    }
}
