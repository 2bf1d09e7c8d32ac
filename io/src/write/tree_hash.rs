//! The BLAKE3 hash of some bytes, whose pieces any threads hash in any order.
//!
//! That hash is a binary tree. Bytes come in order and are cut into whole units. Each run of units is hashed as the few subtrees
//! that cover it, and a subtree merges with its sibling as soon as both are there. The last bytes are always held back, so no
//! subtree is mistaken for the root.

use super::sync::{lock, unlock};
use blake3::Hasher;
use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root,
};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// As many chunks as vector instructions hash at once.
pub const UNIT_BYTES: usize = 16 * blake3::CHUNK_LEN;

#[derive(Default)]
pub struct TreeHash {
    /// The bytes after the last whole unit, or else that unit, and their offset.
    tail: Mutex<(Vec<u8>, u64)>,
    /// By offset, each with its length.
    subtrees: Mutex<BTreeMap<u64, (u64, ChainingValue)>>,
}

/// Whole units, from `offset` on: one that was put together, and then a part of `bytes`.
pub struct Piece {
    offset: u64,
    first: Vec<u8>,
    bytes: Vec<u8>,
    rest: std::ops::Range<usize>,
}

fn subtree(offset: u64, bytes: &[u8]) -> ChainingValue {
    Hasher::new()
        .set_input_offset(offset)
        .update(bytes)
        .finalize_non_root()
}

impl TreeHash {
    /// Takes the next bytes, and gives what is left to do for them.
    pub fn append(&self, bytes: Vec<u8>) -> Option<Piece> {
        let (tail, offset) = &mut *lock(&self.tail);
        let filling = (UNIT_BYTES - tail.len()).min(bytes.len());
        tail.reserve_exact(filling);
        tail.extend_from_slice(&bytes[..filling]);
        let end = filling + (bytes.len() - filling).checked_sub(1)? / UNIT_BYTES * UNIT_BYTES;
        let first = std::mem::replace(tail, bytes[end..].to_vec());
        let piece = Piece {
            offset: *offset,
            first,
            bytes,
            rest: filling..end,
        };
        *offset += (UNIT_BYTES + piece.rest.len()) as u64;
        Some(piece)
    }

    pub fn hash(&self, piece: Piece) {
        let mut offset = piece.offset;
        for mut bytes in [&piece.first[..], &piece.bytes[piece.rest]] {
            while !bytes.is_empty() {
                // A subtree's length is a power of two that divides its offset.
                let len = 1 << bytes.len().ilog2().min(offset.trailing_zeros());
                self.add(offset, len as u64, subtree(offset, &bytes[..len]));
                (offset, bytes) = (offset + len as u64, &bytes[len..]);
            }
        }
    }

    fn add(&self, mut offset: u64, mut len: u64, mut value: ChainingValue) {
        let mut subtrees = lock(&self.subtrees);
        while let Some(&(_, sibling)) = subtrees.get(&(offset ^ len)).filter(|(own, _)| *own == len)
        {
            subtrees.remove(&(offset ^ len));
            let [left, right] = if offset & len == 0 {
                [value, sibling]
            } else {
                [sibling, value]
            };
            (offset, len, value) = (
                offset & !len,
                2 * len,
                merge_subtrees_non_root(&left, &right, Mode::Hash),
            );
        }
        subtrees.insert(offset, (len, value));
    }

    /// Every piece must have been hashed.
    pub fn finish(self) -> blake3::Hash {
        let (tail, offset) = unlock(self.tail);
        let mut subtrees = unlock(self.subtrees).into_values().map(|(_, value)| value);
        let Some(first) = subtrees.next() else {
            return blake3::hash(&tail);
        };
        let rest = subtrees.rfold(subtree(offset, &tail), |right, left| {
            merge_subtrees_non_root(&left, &right, Mode::Hash)
        });
        merge_subtrees_root(&first, &rest, Mode::Hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_size_in_any_order_give_the_plain_hash() {
        let lengths = [0, 1, 2, 3, 8, 11]
            .map(|units| units * UNIT_BYTES)
            .into_iter()
            .flat_map(|len| [len, len + 1, len + 1500]);
        for (len, step) in
            lengths.flat_map(|len| [700, UNIT_BYTES, 50_000, 1 << 20].map(|step| (len, step)))
        {
            let bytes = Vec::from_iter((0..len).map(|at| (at * at % 251) as u8));
            let tree = TreeHash::default();
            let pieces = Vec::from_iter(
                bytes
                    .chunks(step)
                    .filter_map(|bytes| tree.append(bytes.to_vec())),
            );
            let (odd, even): (Vec<_>, Vec<_>) = pieces
                .into_iter()
                .enumerate()
                .partition(|(number, _)| number % 2 == 1);
            odd.into_iter()
                .rev()
                .chain(even)
                .for_each(|(_, piece)| tree.hash(piece));
            assert_eq!(
                tree.finish(),
                blake3::hash(&bytes),
                "{len} bytes, {step} at a time"
            );
        }
    }
}
