//! Loads a column of text: as a dictionary if it repeats, and otherwise as views.

use super::facts::Facts;
use super::index::KeyIndex;
use crate::read::part::{count_text, repeated_text};
use arrow_array::types::{ArrowDictionaryKeyType, UInt8Type, UInt16Type, UInt32Type};
use arrow_array::{ArrayRef, DictionaryArray, PrimitiveArray, StringViewArray};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use flux_ir::{Leaf, TextSize};
use indexmap::IndexSet;
use std::sync::Arc;

/// Each query goes over a dictionary's entries, so one pays if it has this many rows for each, or only a few.
const ROWS_PER_ENTRY: usize = 32;
const FEW_ENTRIES: usize = 64;

fn cells<'a>(pieces: &[&'a Leaf]) -> impl Iterator<Item = Option<&'a str>> + Clone {
    pieces.iter().flat_map(|leaf| {
        let valid = leaf.valid.as_ref().map(|valid| valid.cells::<u8>());
        (0..leaf.values.len()).map(move |row| {
            valid
                .is_none_or(|valid| valid[row] != 0)
                .then(|| leaf.values.str(row))
        })
    })
}

pub fn load(pieces: &[&Leaf], rows: usize, is_key: bool) -> (ArrayRef, Facts) {
    let most = if is_key {
        usize::MAX
    } else {
        FEW_ENTRIES + rows / ROWS_PER_ENTRY
    };
    let mut texts = IndexSet::<&str, foldhash::fast::RandomState>::from_iter([""]);
    let mut codes = Vec::with_capacity(rows);
    let fits = cells(pieces).all(|text| {
        codes.push(texts.insert_full(text.unwrap_or_default()).0 as u32);
        texts.len() <= most
    });
    if !fits {
        let mut size = TextSize::default();
        let views = StringViewArray::from_iter(
            cells(pieces).inspect(|text| count_text(&mut size, text.map_or(0, str::len))),
        );
        return (
            Arc::new(views),
            Facts {
                text_size: Some(size),
                ..Facts::default()
            },
        );
    }

    // In order and from the empty text, the entries' places are already the codes that queries use.
    let mut order = Vec::from_iter(0..texts.len());
    order.sort_unstable_by_key(|&place| texts[place]);
    let mut ranks = vec![0; order.len()];
    (0..)
        .zip(&order)
        .for_each(|(rank, &place)| ranks[place] = rank);
    codes
        .iter_mut()
        .for_each(|code| *code = ranks[*code as usize]);
    let entries = Arc::new(StringViewArray::from_iter_values(
        order.iter().map(|&place| texts[place]),
    ));

    let has_na = pieces.iter().any(|leaf| leaf.valid.is_some());
    let nulls = has_na.then(|| NullBuffer::from_iter(cells(pieces).map(|text| text.is_some())));
    let places = codes.iter().enumerate().map(|(row, &code)| {
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
            .then_some(code as usize)
    });
    let facts = Facts {
        text_size: Some(repeated_text(
            texts
                .iter()
                .map(|text| text.len() as u64)
                .max()
                .unwrap_or(0),
            rows as u64,
        )),
        index: is_key.then(|| KeyIndex::new(Vec::from_iter(0..texts.len() as i64), places)),
        ..Facts::default()
    };
    let array = match texts.len() {
        ..=0x100 => dictionary::<UInt8Type>(&codes, nulls, entries),
        0x101..=0x1_0000 => dictionary::<UInt16Type>(&codes, nulls, entries),
        _ => dictionary::<UInt32Type>(&codes, nulls, entries),
    };
    (array, facts)
}

fn dictionary<K: ArrowDictionaryKeyType>(
    codes: &[u32],
    nulls: Option<NullBuffer>,
    entries: ArrayRef,
) -> ArrayRef {
    let keys = codes
        .iter()
        .map(|&code| K::Native::usize_as(code as usize))
        .collect();
    Arc::new(DictionaryArray::new(
        PrimitiveArray::<K>::new(keys, nulls),
        entries,
    ))
}
