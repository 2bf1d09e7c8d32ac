//! What loading finds out about a column.

use super::index::KeyIndex;
use crate::read::coding::Coding;
use flux_ir::{Bounds, Lane, Leaf, Limit, SLICE_ROWS, TextSize, Ty};
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Facts {
    /// For each chunk. Text has none.
    pub bounds: Vec<Bounds>,
    /// Its `Int` cells never fall, and none is `na`.
    pub ascends: bool,
    pub text_size: Option<TextSize>,
    pub index: Option<KeyIndex>,
    /// For text, once a query has asked.
    pub coding: OnceLock<Option<Arc<Coding>>>,
}

impl Facts {
    /// For a whole column of one leaf that is not text.
    pub fn of(leaf: &Leaf, is_key: bool) -> Facts {
        let rows = leaf.values.len();
        let valid = leaf.valid.as_ref().map(Lane::cells::<u8>);
        let ints = (leaf.values.ty() == Ty::Int).then(|| leaf.values.cells::<i64>());
        let of_chunk = |start: usize| {
            let len = SLICE_ROWS.min(rows - start);
            bounds(
                &leaf.values.slice(start, len),
                valid.map(|valid| &valid[start..][..len]),
            )
        };
        Facts {
            bounds: (0..rows).step_by(SLICE_ROWS).map(of_chunk).collect(),
            ascends: valid.is_none() && ints.is_some_and(<[i64]>::is_sorted),
            text_size: None,
            coding: OnceLock::new(),
            index: ints
                .filter(|_| is_key)
                .map(|cells| KeyIndex::of_ints(cells, valid)),
        }
    }
}

fn bounds(cells: &Lane, valid: Option<&[u8]>) -> Bounds {
    fn of<T: Copy + PartialOrd>(
        cells: &[T],
        is_there: impl Fn(usize, T) -> bool,
        limit: impl Fn(T) -> Limit,
    ) -> Bounds {
        let mut count = 0;
        let there = (0..)
            .zip(cells)
            .filter(|&(row, &cell)| is_there(row, cell))
            .map(|(_, &cell)| (cell, cell))
            .inspect(|_| count += 1);
        let range = there.reduce(|(low, high), (cell, _)| {
            (
                if cell < low { cell } else { low },
                if cell > high { cell } else { high },
            )
        });
        Bounds {
            range: range.map(|(low, high)| (limit(low), limit(high))),
            may_be_na: count < cells.len(),
            may_be_there: count > 0,
        }
    }
    let is_valid = |row: usize| valid.is_none_or(|valid| valid[row] != 0);
    match cells.ty() {
        Ty::Bool => of(
            cells.cells::<u8>(),
            |row, _| is_valid(row),
            |cell| Limit::Whole(cell.into()),
        ),
        Ty::Int => of(
            cells.cells::<i64>(),
            |row, _| is_valid(row),
            |cell| Limit::Whole(cell.into()),
        ),
        Ty::Wide => of(cells.cells::<i128>(), |row, _| is_valid(row), Limit::Whole),
        Ty::Float => of(cells.cells::<f64>(), |_, cell| !cell.is_nan(), Limit::Float),
        Ty::Text => unreachable!("text is loaded apart"),
    }
}
