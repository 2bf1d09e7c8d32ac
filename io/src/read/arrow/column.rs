//! One column of one chunk, as an Arrow array: gives the cells of any rows, and finds those that pass a test.

use super::convert::Converter;
use super::strings;
use crate::fault::{Result, contain, data_error};
use crate::read::part::{self, ChunkTest, Dictionaries};
use crate::read::selectors::{BLOCK_ROWS, EntryFlags, push_flagged, push_passing};

use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, DictionaryArray, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use flux_ir::{Batch, Batches, Lane, Leaf, Picker, Picks, Selector, Ty};
use flux_stdlib::vectorized;
use std::ops::Range;

/// With more rows than this for each one that is picked, it is quicker to check those alone.
const SPARSE: usize = 16;

pub struct Column<'a> {
    pub array: ArrayRef,
    /// Where the chunk starts in the array.
    pub start: usize,
    pub converter: Converter<'a>,
    /// As in `Wanted`.
    pub codes: Option<&'a [i64]>,
    /// Nothing has checked its flat text, or its indices.
    pub is_unchecked: bool,
    /// The host keeps the array in memory.
    pub is_lent: bool,
    /// It is a loaded table's, whose indices are already the codes.
    pub is_loaded: bool,
}

impl<'a> Column<'a> {
    fn in_array(&self, rows: Range<u64>) -> Range<usize> {
        self.start + rows.start as usize..self.start + rows.end as usize
    }

    fn leaves(&self, rows: &Picks<'_>) -> Result<Vec<Leaf>> {
        let array = self.array.as_ref();
        if let Some(codes) = self.codes {
            let leaf =
                downcast_dictionary_array!(array => self.coded(array, codes, rows), _ => None);
            return leaf
                .map(|leaf| vec![leaf])
                .ok_or_else(|| self.converter.bad_index());
        }
        let span = self.in_array(rows.span());
        match rows {
            _ if !self.is_unchecked || array.data_type().is_primitive() => {}
            Picks::Listed(rows) if rows.len() * SPARSE < span.len() => {
                rows.iter().try_for_each(|&row| {
                    self.converter
                        .check(&self.array, self.in_array(row..row + 1))
                })?
            }
            _ => self.converter.check(&self.array, span.clone())?,
        }
        match *rows {
            Picks::Listed(rows) => self.converter.picked(&self.array, self.start, rows),
            Picks::Run(ref run) => {
                let lend = |leaf: Leaf| {
                    if self.is_lent {
                        Leaf {
                            values: leaf.values.lent(),
                            ..leaf
                        }
                    } else {
                        leaf
                    }
                };
                Ok(self
                    .converter
                    .leaves(&self.array, span, run.start)?
                    .into_iter()
                    .map(lend)
                    .collect())
            }
        }
    }

    /// `None` if an index lies outside the dictionary.
    fn coded<K: ArrowDictionaryKeyType>(
        &self,
        array: &DictionaryArray<K>,
        codes: &[i64],
        rows: &Picks<'_>,
    ) -> Option<Leaf> {
        let keys = &array.keys().values()[self.start..];
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let valid = nulls.map(|nulls| {
            Vec::from_iter(
                (0..rows.count())
                    .map(|at| u8::from(nulls.is_valid(self.start + rows.nth(at) as usize))),
            )
        });
        let cells = match (rows, &valid) {
            (Picks::Run(run), None) => codes_of(
                &keys[run.start as usize..run.end as usize],
                codes,
                self.is_loaded,
            )?,
            (Picks::Listed(rows), None) => codes_of(
                &Vec::from_iter(rows.iter().map(|&row| keys[row as usize])),
                codes,
                self.is_loaded,
            )?,
            (_, Some(valid)) => {
                let code = |(at, &valid): (usize, &u8)| {
                    if valid == 0 {
                        Some(0)
                    } else {
                        codes.get(keys[rows.nth(at) as usize].as_usize()).copied()
                    }
                };
                valid.iter().enumerate().map(code).collect::<Option<_>>()?
            }
        };
        Some(Leaf {
            values: Lane::from_vec(Ty::Int, cells),
            valid: valid
                .filter(|valid| valid.contains(&0))
                .map(|valid| Lane::from_vec(Ty::Bool, valid)),
        })
    }

    fn batch(&self, rows: Picks<'_>) -> Result<Batch> {
        Ok(Batch {
            rows: rows.count(),
            columns: vec![contain(self.converter.source, || self.leaves(&rows))?],
        })
    }

    pub fn picker(self) -> Picker<'a> {
        Box::new(move |rows| self.batch(rows))
    }

    pub fn selector(self, test: ChunkTest<'a>) -> Box<dyn Selector + 'a> {
        Box::new(Tested { column: self, test })
    }
}

fn codes_of<K: ArrowNativeTypeOp>(
    keys: &[K],
    codes: &[i64],
    are_their_own: bool,
) -> Option<Vec<i64>> {
    vectorized(
        #[inline(always)]
        || {
            if are_their_own {
                return Some(Vec::from_iter(keys.iter().map(|key| key.as_usize() as i64)));
            }
            let last = codes
                .len()
                .checked_sub(1)
                .filter(|_| are_below(keys, codes.len()))?;
            Some(Vec::from_iter(
                keys.iter().map(|key| codes[key.as_usize().min(last)]),
            ))
        },
    )
}

/// Whether all those indices lie in a dictionary of that many entries.
fn are_below<K: ArrowNativeTypeOp>(keys: &[K], entries: usize) -> bool {
    let Some(last) = entries.checked_sub(1) else {
        return keys.is_empty();
    };
    let [low, high] = [
        K::default(),
        K::from_usize(last).unwrap_or(K::MAX_TOTAL_ORDER),
    ];
    vectorized(
        #[inline(always)]
        || {
            keys.iter().fold(true, |are_sound, &key| {
                are_sound & (low <= key) & (key <= high)
            })
        },
    )
}

/// Reads all `rows` of a chunk.
pub fn read<'a>(columns: Vec<Column<'a>>, rows: usize, batch_rows: usize) -> Batches<'a> {
    part::batches(rows as u64, batch_rows, move |done, count| {
        columns
            .iter()
            .map(|column| column.leaves(&Picks::Run(done..done + count as u64)))
            .collect()
    })
}

struct Tested<'a> {
    column: Column<'a>,
    test: ChunkTest<'a>,
}

impl Selector for Tested<'_> {
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<()> {
        let array = self.column.array.as_ref();
        if self.test.entries.is_some() && self.column.is_unchecked && !self.column.is_loaded {
            self.column
                .converter
                .check(&self.column.array, self.column.in_array(span.clone()))?;
        }
        match self.test.entries {
            Some(entries) => downcast_dictionary_array!(
                array => select_by_index(array, self.column.in_array(span.clone()), entries, span.start, rows),
                _ => unreachable!("only a dictionary has entries")
            ),
            None => push_passing(
                &self.column.batch(Picks::Run(span.clone()))?.columns[0][0],
                self.test.cells,
                span.start,
                rows,
            ),
        }
        Ok(())
    }

    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>> {
        wanted.then(|| self.column.batch(rows)).transpose()
    }
}

/// `first` is the chunk's row at the start of the `span`.
fn select_by_index<K: ArrowDictionaryKeyType>(
    array: &DictionaryArray<K>,
    span: Range<usize>,
    entries: &EntryFlags,
    first: u64,
    rows: &mut Vec<u64>,
) {
    let mut flags = [0; BLOCK_ROWS];
    let only = K::Native::from_usize(entries.first).filter(|_| entries.passing == 1);
    let passes = entries.by_index();
    for (done, keys) in (0..)
        .step_by(BLOCK_ROWS)
        .zip(array.keys().values()[span.clone()].chunks(BLOCK_ROWS))
    {
        let flags = &mut flags[..keys.len()];
        match only {
            Some(only) => vectorized(
                #[inline(always)]
                || {
                    flags
                        .iter_mut()
                        .zip(keys)
                        .for_each(|(flag, key)| *flag = u8::from(*key == only))
                },
            ),
            None => flags
                .iter_mut()
                .zip(keys)
                .for_each(|(flag, key)| *flag = passes(key.as_usize())),
        }
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            flags
                .iter_mut()
                .zip(&nulls.slice(span.start + done, keys.len()))
                .for_each(|(flag, valid)| *flag &= u8::from(valid));
        }
        push_flagged(flags, first + done as u64, rows);
    }
}

/// `arrays` has each chunk's dictionary, which has been checked.
pub fn dictionaries(
    arrays: impl Iterator<Item = Option<ArrayRef>>,
    mut most: u64,
) -> Option<Dictionaries> {
    let mut found = Dictionaries {
        entries: Vec::new(),
        of_chunk: Vec::new(),
    };
    let mut last = None::<ArrayRef>;
    for array in arrays {
        let values = &array?;
        let is_same = |last: &ArrayRef| {
            std::sync::Arc::ptr_eq(last, values) || last.to_data().ptr_eq(&values.to_data())
        };
        if !last.replace(values.clone()).as_ref().is_some_and(is_same) {
            most = most
                .checked_sub(values.len() as u64)
                .filter(|_| values.null_count() == 0)?;
            found.entries.push(strings::cells(values, 0..values.len())?);
        }
        found.of_chunk.push(found.entries.len() - 1);
    }
    Some(found)
}

impl Converter<'_> {
    pub fn bad_index(&self) -> flux_ir::Diagnostic {
        data_error(format!(
            "`{}`: an index of column `{}` lies outside its dictionary",
            self.source, self.column
        ))
    }

    /// For an array whose flat text, or whose indices, nothing has checked yet.
    pub fn check(&self, array: &ArrayRef, rows: Range<usize>) -> Result<()> {
        if strings::is_text(array.data_type()) && !strings::are_sound(array, rows.clone()) {
            let message = format!(
                "`{}`: the text of column `{}` is not UTF-8, or lies outside it",
                self.source, self.column
            );
            return Err(data_error(message).help("decode the column before you pass it"));
        }
        let array = array.as_ref();
        let are_sound = downcast_dictionary_array!(
            array => {
                let (keys, entries) = (array.keys().values(), array.values().len());
                // An index under a null may be anything.
                are_below(&keys[rows.clone()], entries)
                    || rows.into_iter().all(|row| keys[row].as_usize() < entries || array.is_null(row))
            }
            _ => true
        );
        are_sound.then_some(()).ok_or_else(|| self.bad_index())
    }
}
