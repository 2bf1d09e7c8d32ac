//! Gathers rows into pieces whose ends depend only on the rows, and not on the batches that they came in.

use super::leaf_buffer::LeafBuffer;
use super::sheet::{Load, Rows, Sheet};
use crate::budget::{LEAF_OVERHEAD, MIB, Size, row_bytes, size, total};
use crate::cell::Column;
use crate::fault::Result;
use flux_ir::{Leaf, TextArena, Ty};
use flux_kinds::Kind;

const MAX_PIECE_ROWS: u64 = 16_384;
/// A piece has at most this many bytes of cells, and ends with the row that takes its text past as many.
const PIECE_BYTES: u64 = 2 * MIB;

pub struct Rebatcher {
    kinds: Vec<Kind>,
    piece_rows: usize,
    buffers: Vec<LeafBuffer>,
    rows: usize,
    text_bytes: u64,
}

/// Upper bounds on one piece.
pub struct Piece {
    pub rows: Size,
    pub text: Size,
}

impl Rebatcher {
    /// `most_rows` is the most that the output can have, or that a piece should.
    pub fn new(sheet: &Sheet, most_rows: u64) -> Rebatcher {
        let kinds = sheet
            .columns
            .iter()
            .flat_map(|(_, kind)| kind.leaves())
            .cloned()
            .collect();
        let piece_rows = Rebatcher::piece_rows(
            total(sheet.columns.iter().map(|(_, kind)| row_bytes(kind))),
            most_rows,
        );
        Rebatcher {
            kinds,
            piece_rows: piece_rows as usize,
            buffers: Vec::new(),
            rows: 0,
            text_bytes: 0,
        }
    }

    fn piece_rows(row_bytes: Size, most_rows: u64) -> u64 {
        (PIECE_BYTES / row_bytes.0.max(1))
            .min(MAX_PIECE_ROWS)
            .min(most_rows)
            .max(1)
    }

    pub fn piece(load: &Load, most_rows: u64) -> Piece {
        let rows = size(Rebatcher::piece_rows(load.row_bytes, most_rows));
        Piece {
            rows,
            text: (rows * load.row_text)
                .min(load.text)
                .min(size(PIECE_BYTES) + load.row_text),
        }
    }

    pub fn heap_bound(load: &Load, piece: &Piece) -> Size {
        let text = (piece.text * size(6)).min(
            size(TextArena::heap_bound(piece.text.0))
                + load.leaves * size(TextArena::heap_bound(1)),
        );
        piece.rows * load.row_bytes + text + load.leaves * size(3 * LEAF_OVERHEAD)
    }

    pub fn push(&mut self, rows: &Rows, mut emit: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        let is_text = |leaf: &&Leaf| leaf.values.ty() == Ty::Text;
        let texts: Vec<Column> = rows
            .leaves
            .iter()
            .filter(is_text)
            .map(|leaf| Column::new(&Kind::Str, leaf))
            .collect();
        let mut start = 0;
        while start < rows.count {
            let limit = rows.count.min(start + self.piece_rows - self.rows);
            let mut end = if texts.is_empty() { limit } else { start };
            while end < limit && self.text_bytes < PIECE_BYTES {
                self.text_bytes += texts
                    .iter()
                    .map(|column| column.text_len(end) as u64)
                    .sum::<u64>();
                end += 1;
            }
            if self.rows == 0 {
                let new = |kind| LeafBuffer::copying_text(kind, self.piece_rows);
                self.buffers = self.kinds.iter().map(new).collect();
            }
            self.buffers
                .iter_mut()
                .zip(&rows.leaves)
                .for_each(|(buffer, leaf)| buffer.append(leaf, start..end));
            self.rows += end - start;
            start = end;
            if self.rows == self.piece_rows || self.text_bytes >= PIECE_BYTES {
                self.take().map_or(Ok(()), &mut emit)?;
            }
        }
        Ok(())
    }

    /// The rows that wait for their piece to fill.
    pub fn take(&mut self) -> Option<Rows> {
        self.text_bytes = 0;
        let count = Some(std::mem::take(&mut self.rows)).filter(|rows| *rows > 0)?;
        Some(Rows {
            count,
            leaves: std::mem::take(&mut self.buffers)
                .into_iter()
                .map(LeafBuffer::finish)
                .collect(),
        })
    }
}
