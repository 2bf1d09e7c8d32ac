//! Turns a plan's test of a source's rows into the forms that a run needs: a test of cells, and ranges to hold statistics against.

use crate::cells::View;
use crate::groups::Index;
use crate::key_ranges::KeyRanges;
use crate::store::Store;
use flux_ir::{CellTest, Passing, RowTest};
use flux_stdlib::vectorized;
use std::borrow::Cow;

/// A flag for each code, and then a 0, if the test is of codes.
fn code_flags(passing: Passing, store: &Store) -> Option<Cow<'_, [u8]>> {
    match passing {
        Passing::Codes(flags) => Some(store.lane(flags).cells().into()),
        Passing::Keys {
            index,
            through: Some(keys),
            ..
        } => {
            let keys = store.lane(keys);
            let mut flags = vec![0; keys.len()];
            store
                .index(index)
                .flag(View::of(keys, keys.len() - 1), &mut flags[..keys.len() - 1]);
            Some(flags.into())
        }
        Passing::Between(..) | Passing::Keys { through: None, .. } => None,
    }
}

pub fn cell_test<'a>(test: &RowTest, store: &'a Store) -> CellTest<'a> {
    let everything = i64::MIN..=i64::MAX;
    match (test.passing, code_flags(test.passing, store)) {
        (_, Some(of_code)) => {
            let [first, last] = [
                of_code.iter().position(|&flag| flag != 0),
                of_code.iter().rposition(|&flag| flag != 0),
            ]
            .map(|code| code.unwrap_or(0) as i64);
            let flag = move |codes: &[i64], flags: &mut [u8]| {
                flags
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(flag, &code)| *flag = *of_code.get(code as usize).unwrap_or(&0))
            };
            CellTest {
                flag: Box::new(flag),
                within: first..=last,
                is_range: false,
            }
        }
        (Passing::Between(low, high), _) => {
            let flag = move |cells: &[i64], flags: &mut [u8]| {
                vectorized(
                    #[inline(always)]
                    || {
                        flags.iter_mut().zip(cells).for_each(|(flag, &cell)| {
                            *flag = u8::from((low <= cell) & (cell <= high))
                        })
                    },
                )
            };
            CellTest {
                flag: Box::new(flag),
                within: low..=high,
                is_range: true,
            }
        }
        (Passing::Keys { index, .. }, _) => {
            let index: &Index = store.index(index);
            CellTest {
                flag: Box::new(|cells, flags| index.flag(View::of_ints(cells), flags)),
                within: everything,
                is_range: false,
            }
        }
        (Passing::Codes(_), None) => unreachable!("codes have flags"),
    }
}

/// `None` if they would cost more than they could save on a source of that many `rows`.
pub fn key_ranges<'a>(test: &'a RowTest, store: &Store, rows: u64) -> Option<KeyRanges<'a>> {
    match (test.passing, code_flags(test.passing, store)) {
        (_, Some(flags)) => KeyRanges::of_keys(
            test,
            View::of_ints(&Vec::from_iter(
                (0..)
                    .zip(&*flags)
                    .filter(|(_, flag)| **flag != 0)
                    .map(|(code, _)| code),
            )),
            rows,
        ),
        (Passing::Between(low, high), _) => Some(KeyRanges::between(test, low, high)),
        (Passing::Keys { index, lane, .. }, _) => {
            let index = store.index(index);
            KeyRanges::of_keys(test, View::of(&index.keys[lane], index.len), rows)
        }
        (Passing::Codes(_), None) => unreachable!("codes have flags"),
    }
}
