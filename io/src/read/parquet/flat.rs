//! Decodes a flat column of plain or dictionary pages straight into a lane.
//!
//! Aligned plain numbers are shared with their page, and a dictionary's text is made into cells once,
//! so that a row costs one copy of a cell.

#![expect(unsafe_code, reason = "text cells point into decoded pages")]

use super::hybrid::{RleDecoder, Run};
use super::pages::Pages;
use super::plain::{self, CUT_SHORT, Decoded, Plain};
use super::repetition::{RaggedLists, RepetitionCheck};
use crate::budget::{LEAF_OVERHEAD, Size, Window, size};
use crate::fault::{Result, damaged, data_error};
use crate::read::arrow::{Converter, is_shared};
use arrow_array::make_array;
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bytes::Bytes;
use flux_ir::{Lane, Leaf, Text, Ty};
use flux_kinds::Kind;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use std::sync::Arc;

const BAD_INDEX: &str = "an index lies outside its dictionary";

/// Whether the column is flat, and stored with the same bits that `ty` has, or as a narrower decimal.
pub fn decodes(stored: &ColumnChunkMetaData, ty: &DataType) -> bool {
    has_same_bits(stored, ty)
        && stored.column_descr().max_rep_level() == 0
        && stored.column_descr().max_def_level() <= 1
}

pub fn has_same_bits(stored: &ColumnChunkMetaData, ty: &DataType) -> bool {
    match stored.column_type() {
        _ if decimal_width(stored.column_descr(), ty).is_some() => true,
        Type::INT32 | Type::FLOAT => ty.primitive_width() == Some(4),
        Type::INT64 | Type::DOUBLE => ty.primitive_width() == Some(8),
        Type::BYTE_ARRAY => *ty == DataType::Utf8View,
        _ => false,
    }
}

/// The bytes of each stored value, if they are a decimal's digits.
fn decimal_width(stored: &ColumnDescriptor, ty: &DataType) -> Option<usize> {
    let width = match stored.physical_type() {
        Type::INT32 => 4,
        Type::INT64 => 8,
        Type::FIXED_LEN_BYTE_ARRAY => usize::try_from(stored.type_length()).ok()?,
        _ => return None,
    };
    (matches!(ty, DataType::Decimal128(..)) && (1..=16).contains(&width)).then_some(width)
}

/// The precision of a decimal that is stored in at most 64 bits.
pub fn narrow_digits(stored: &ColumnDescriptor, ty: &DataType) -> Option<u8> {
    match (ty, decimal_width(stored, ty)?) {
        (&DataType::Decimal128(digits @ ..=18, 0..), ..=8) => Some(digits),
        _ => None,
    }
}

/// `converted` is what turning the stored numbers into `kind` takes.
pub fn heap_bound(
    stored: &ColumnChunkMetaData,
    pages: &Pages,
    ty: &DataType,
    kind: &Kind,
    converted: Size,
    window: &Window,
) -> Size {
    let width = size(ty.primitive_width().unwrap_or(size_of::<Text>()));
    let dictionary = pages.heap_of(pages.dictionary) + size(pages.dictionary.values) * width;
    let lanes = match (kind, ty) {
        (Kind::Str, _) => {
            window.lanes(kind)
                + pages.heap_of_span(window.rows)
                + window.batches * size(LEAF_OVERHEAD)
        }
        // Each batch either shares its page or has its own cells.
        (_, DataType::Float64 | DataType::Int64 | DataType::Timestamp(..)) => {
            window.lanes(kind).max(converted)
                + window.batch_rows * width
                + pages.heap_of_span(window.rows)
        }
        (_, DataType::Decimal128(..)) => {
            let shared_rows = if stored.column_type() == Type::INT64 {
                window.rows
            } else {
                size(0)
            };
            window.lanes(kind).max(converted)
                + window.batch_rows * width
                + pages.heap_of_span(shared_rows)
        }
        _ => converted + window.batch_rows * width + pages.heap_of_span(size(0)),
    };
    lanes
        + dictionary
        + window.batch_rows * size(2)
        + pages.codec_bytes(stored)
        + size(8 * LEAF_OVERHEAD)
}

pub fn longest_in_dictionary(file: &Bytes, stored: &ColumnChunkMetaData) -> Decoded<u64> {
    let mut pages = SerializedPageReader::new(Arc::new(file.clone()), stored, 0, None)?;
    let Some(Page::DictionaryPage {
        buf, num_values, ..
    }) = pages.get_next_page()?
    else {
        return Ok(0);
    };
    let mut cells = Vec::new();
    plain::text(&buf, num_values as usize, 0, &mut cells)?;
    Ok(cells
        .iter()
        .map(|cell| Text(*cell as u128).len() as u64)
        .max()
        .unwrap_or(0))
}

/// A data page's repetition levels, its definition levels and its values.
pub fn sections(page: &Page, has_repeats: bool, has_levels: bool) -> Decoded<[Bytes; 3]> {
    let mut rest = page.buffer().clone();
    let mut take = |is_there: bool, stated: Option<u32>| {
        let (start, len) = match stated {
            Some(len) => (0, len as usize),
            None if is_there => (
                4,
                u32::from_le_bytes(*rest.first_chunk().ok_or(CUT_SHORT)?) as usize,
            ),
            None => (0, 0),
        };
        (start + len <= rest.len())
            .then(|| rest.split_to(start + len).slice(start..))
            .ok_or(CUT_SHORT)
    };
    let (repeats, levels) = match page {
        Page::DataPageV2 {
            rep_levels_byte_len,
            def_levels_byte_len,
            ..
        } => (Some(*rep_levels_byte_len), Some(*def_levels_byte_len)),
        _ => (None, None),
    };
    Ok([take(has_repeats, repeats)?, take(has_levels, levels)?, rest])
}

enum Values {
    Plain(Bytes),
    Indexed(Box<RleDecoder>),
}

struct Decoder<T> {
    pages: SerializedPageReader<Bytes>,
    plain: Plain<T>,
    width: usize,
    /// A plain value is stored just as its cell is.
    is_cell: bool,
    is_text: bool,
    /// The definition level of a value that is not null.
    max_level: u32,
    repeats: Option<RepetitionCheck>,
    dictionary: Vec<T>,
    dictionary_page: Bytes,
    /// What is left of the current page.
    rows: usize,
    levels: Option<Box<RleDecoder>>,
    values: Values,
}

/// One batch of a column.
struct Cells {
    values: Buffer,
    /// Empty if no row is null.
    valid: Vec<u8>,
    /// What text cells point into.
    pages: Vec<Bytes>,
}

impl<T: ArrowNativeType> Decoder<T> {
    fn new(
        file: &Bytes,
        stored: &ColumnChunkMetaData,
        repeats: Option<RepetitionCheck>,
        plain: Plain<T>,
        width: usize,
    ) -> Decoded<Self> {
        Ok(Decoder {
            plain,
            width,
            is_cell: size_of::<T>() == 8
                && matches!(stored.column_type(), Type::INT64 | Type::DOUBLE),
            is_text: stored.column_type() == Type::BYTE_ARRAY,
            pages: SerializedPageReader::new(Arc::new(file.clone()), stored, 0, None)?,
            max_level: stored.column_descr().max_def_level() as u32,
            repeats,
            dictionary: Vec::new(),
            dictionary_page: Bytes::new(),
            rows: 0,
            levels: None,
            values: Values::Plain(Bytes::new()),
        })
    }

    fn next_page(&mut self) -> Decoded<()> {
        (self.levels, self.values) = (None, Values::Plain(Bytes::new()));
        let page = self
            .pages
            .get_next_page()?
            .ok_or("a column has too few pages")?;
        let rows = page.num_values() as usize;
        let encoding = page.encoding();
        let data = page.buffer();
        if let Page::DictionaryPage { .. } = page {
            self.dictionary
                .is_empty()
                .then_some(())
                .ok_or("a column has two dictionaries")?;
            self.dictionary_page = data.clone();
            self.dictionary.reserve_exact(rows);
            return (self.plain)(data, rows, self.width, &mut self.dictionary).map(drop);
        }
        let [repeats, levels, values] =
            sections(&page, self.repeats.is_some(), self.max_level > 0)?;
        if let Some(expected) = &mut self.repeats {
            expected.check(repeats, rows)?;
        }
        let level_width = (u32::BITS - self.max_level.leading_zeros()) as u8;
        self.levels = RleDecoder::new(levels, level_width)
            .filter(|_| self.max_level > 0)
            .map(Box::new);
        self.values = match (encoding, values.first()) {
            (Encoding::PLAIN, _) | (_, None) => Values::Plain(values),
            (_, Some(width)) => Values::Indexed(Box::new(
                RleDecoder::new(values.slice(1..), *width).ok_or("an index is too wide")?,
            )),
        };
        self.rows = rows;
        Ok(())
    }

    /// Reads the levels of `rows` rows, which follow `done` others, and returns how many are not null.
    fn read_levels(
        &mut self,
        done: usize,
        rows: usize,
        batch_rows: usize,
        valid: &mut Vec<u8>,
    ) -> Decoded<usize> {
        let Some(levels) = &mut self.levels else {
            return Ok(rows);
        };
        let mut at = done;
        let mut present = 0;
        let max_level = self.max_level;
        while at < done + rows {
            let run = levels.next_run(done + rows - at).ok_or(CUT_SHORT)?;
            let (count, ones) = match run {
                Run::Repeated(level, count) => (count, count * usize::from(level == max_level)),
                Run::Listed(levels) => (
                    levels.len(),
                    levels
                        .iter()
                        .map(|level| u32::from(*level == max_level))
                        .sum::<u32>() as usize,
                ),
            };
            if ones < count {
                valid.resize(batch_rows, 1);
                match run {
                    Run::Repeated(..) => valid[at..at + count].fill(0),
                    Run::Listed(levels) => valid[at..]
                        .iter_mut()
                        .zip(levels)
                        .for_each(|(flag, level)| *flag = (*level == max_level).into()),
                }
            }
            (at, present) = (at + count, present + ones);
        }
        Ok(present)
    }

    fn read_values(
        &mut self,
        count: usize,
        out: &mut Vec<T>,
        pages: &mut Vec<Bytes>,
    ) -> Decoded<()> {
        let indices = match &mut self.values {
            Values::Plain(data) => {
                let used = (self.plain)(data, count, self.width, out)?;
                pages.push(data.split_to(used));
                return Ok(());
            }
            Values::Indexed(indices) => indices,
        };
        let end = out.len() + count;
        while out.len() < end {
            match indices.next_run(end - out.len()).ok_or(CUT_SHORT)? {
                Run::Repeated(index, count) => out.resize(
                    out.len() + count,
                    *self.dictionary.get(index as usize).ok_or(BAD_INDEX)?,
                ),
                Run::Listed(indices) => gather(&self.dictionary, indices, out).ok_or(BAD_INDEX)?,
            }
        }
        Ok(())
    }

    /// Passes over whole pages without decompressing them, and decodes the other rows `step` at a time.
    fn skip(&mut self, mut rows: usize, step: usize) -> Decoded<()> {
        while rows > 0 {
            if self.rows > rows {
                let taken = rows.min(step);
                self.read(taken, T::default())?;
                rows -= taken;
            } else if self.rows > 0 {
                rows -= std::mem::take(&mut self.rows);
            } else if let Some(PageMetadata {
                num_levels: Some(len),
                is_dict: false,
                ..
            }) = self.pages.peek_next_page()?
                && len <= rows
            {
                self.pages.skip_next_page()?;
                rows -= len;
            } else {
                self.next_page()?;
            }
        }
        Ok(())
    }

    /// A null row gets the cell `blank`.
    fn read(&mut self, batch_rows: usize, blank: T) -> Decoded<Cells> {
        let mut out = Vec::new();
        let mut valid = Vec::new();
        let mut pages = Vec::new();
        while out.len() < batch_rows {
            while self.rows == 0 {
                self.next_page()?;
            }
            let done = out.len();
            let rows = self.rows.min(batch_rows - out.len());
            let present = self.read_levels(done, rows, batch_rows, &mut valid)?;
            self.rows -= rows;
            if let Values::Plain(data) = &mut self.values
                && self.is_cell
                && present == batch_rows
                && data.as_ptr().addr().is_multiple_of(8)
                && data.len() >= 8 * present
            {
                return Ok(Cells {
                    values: data.split_to(8 * present).into(),
                    valid,
                    pages,
                });
            }
            out.reserve_exact(batch_rows - done);
            self.read_values(present, &mut out, &mut pages)?;
            if present < rows {
                out.resize(done + rows, blank);
                spread(&mut out[done..], &valid[done..done + rows], present, blank);
            }
            if !self.is_text {
                pages.clear();
            }
        }
        Ok(Cells {
            values: Buffer::from_vec(out),
            valid,
            pages,
        })
    }
}

/// The indices are checked together first, so that the loop that copies has no branch.
#[inline(never)]
fn gather<T: Copy>(dictionary: &[T], indices: &[u32], out: &mut Vec<T>) -> Option<()> {
    let last = dictionary.len().checked_sub(1)?;
    let is_sound = indices
        .iter()
        .fold(true, |is_sound, index| is_sound & (*index <= last as u32));
    is_sound.then(|| {
        out.extend(
            indices
                .iter()
                .map(move |index| dictionary[last.min(*index as usize)]),
        )
    })
}

/// Moves the first `present` cells to the rows that are valid.
fn spread<T: Copy>(cells: &mut [T], valid: &[u8], mut present: usize, blank: T) {
    for (row, flag) in valid.iter().enumerate().rev() {
        present -= usize::from(*flag);
        cells[row] = std::hint::select_unpredictable(*flag != 0, cells[present], blank);
    }
}

enum AnyDecoder {
    Four(Decoder<u32>),
    Eight(Decoder<i64>),
    /// Decimals or text.
    Sixteen(Decoder<i128>),
}

pub struct FlatReader {
    decoder: AnyDecoder,
    ty: DataType,
    is_narrow: bool,
    /// How many rows have been read or skipped.
    position: u64,
}

impl FlatReader {
    /// If `is_narrow`, a decimal's cells are `Int`s. With `repeats`, its rows are the elements of lists.
    pub fn new(
        file: &Bytes,
        stored: &ColumnChunkMetaData,
        ty: &DataType,
        is_narrow: bool,
        repeats: Option<RepetitionCheck>,
    ) -> Decoded<FlatReader> {
        let decoder = match (
            decimal_width(stored.column_descr(), ty),
            ty.primitive_width(),
        ) {
            (Some(width), _) if is_narrow => AnyDecoder::Eight(Decoder::new(
                file,
                stored,
                repeats,
                plain::decimals(stored.column_type()),
                width,
            )?),
            (Some(width), _) => AnyDecoder::Sixteen(Decoder::new(
                file,
                stored,
                repeats,
                plain::decimals(stored.column_type()),
                width,
            )?),
            (_, Some(4)) => AnyDecoder::Four(Decoder::new(
                file,
                stored,
                repeats,
                plain::numbers::<u32, _>,
                4,
            )?),
            (_, Some(_)) => AnyDecoder::Eight(Decoder::new(
                file,
                stored,
                repeats,
                plain::numbers::<i64, _>,
                8,
            )?),
            (_, None) => AnyDecoder::Sixteen(Decoder::new(file, stored, repeats, plain::text, 0)?),
        };
        Ok(FlatReader {
            decoder,
            ty: ty.clone(),
            is_narrow,
            position: 0,
        })
    }

    /// Like [`FlatReader::read`], after skipping any of the `done` rows that were not read.
    pub fn read_at(&mut self, rows: usize, converter: &Converter, done: u64) -> Result<Vec<Leaf>> {
        let gap = (done - std::mem::replace(&mut self.position, done + rows as u64)) as usize;
        let skipped = match &mut self.decoder {
            AnyDecoder::Four(decoder) => decoder.skip(gap, rows),
            AnyDecoder::Eight(decoder) => decoder.skip(gap, rows),
            AnyDecoder::Sixteen(decoder) => decoder.skip(gap, rows),
        };
        skipped.map_err(|cause| {
            damaged(
                converter.source,
                format!("in column `{}`, {cause}", converter.column),
            )
        })?;
        self.read(rows, converter, done)
    }

    /// The next `rows` rows, which follow `done` others in the row group.
    pub fn read(&mut self, rows: usize, converter: &Converter, done: u64) -> Result<Vec<Leaf>> {
        let fail = |cause: &dyn std::fmt::Display| {
            damaged(
                converter.source,
                format!("in column `{}`, {cause}", converter.column),
            )
        };
        // A null float is decoded as NaN, which is already `na`.
        let is_float = self.ty.is_floating();
        let cells = match &mut self.decoder {
            AnyDecoder::Four(decoder) => {
                decoder.read(rows, if is_float { f32::NAN.to_bits() } else { 0 })
            }
            AnyDecoder::Eight(decoder) => decoder.read(
                rows,
                if is_float {
                    f64::NAN.to_bits() as i64
                } else {
                    0
                },
            ),
            AnyDecoder::Sixteen(decoder) => decoder.read(rows, 0),
        };
        let Cells {
            values,
            valid,
            mut pages,
        } = cells.map_err(|cause| match cause.downcast::<RaggedLists>() {
            Ok(ragged) => data_error(format!(
                "`{}`: column `{}` {ragged}",
                converter.source, converter.column
            )),
            Err(cause) => fail(&cause),
        })?;
        let valid = Some(valid).filter(|valid| !valid.is_empty() && !is_float);
        let leaf = |values, valid: Option<Vec<u8>>| Leaf {
            values,
            valid: valid.map(|valid| Lane::from_vec(Ty::Bool, valid)),
        };
        match &self.decoder {
            _ if self.is_narrow => return Ok(vec![leaf(Lane::shared(Ty::Int, values), valid)]),
            AnyDecoder::Sixteen(decoder) if decoder.is_text => {
                pages.push(decoder.dictionary_page.clone());
                // SAFETY: each long cell points into the dictionary's page or into one of the plain pages.
                let values = unsafe { Lane::text(values, Arc::new(pages)) };
                return Ok(vec![leaf(values, valid)]);
            }
            // A decimal stored in under 16 bytes cannot pass 38 digits, so it needs no range check.
            AnyDecoder::Sixteen(decoder)
                if decoder.width < 16 && is_shared(&self.ty, converter.kind) =>
            {
                return Ok(vec![leaf(Lane::shared(Ty::Wide, values), valid)]);
            }
            _ => {}
        }
        // A null was decoded as zero, which converts to any kind without a fault. So the converter
        // needs the nulls only for a float kind, where it turns them into NaN.
        let nulls = valid.as_ref().filter(|_| converter.kind.is_float());
        let nulls = nulls
            .map(|valid| NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| valid[row] != 0)));
        let array = ArrayData::builder(self.ty.clone())
            .len(rows)
            .add_buffer(values)
            .nulls(nulls)
            .build();
        let mut leaves = converter.leaves(
            &make_array(array.map_err(|cause| fail(&cause))?),
            0..rows,
            done,
        )?;
        leaves[0].valid = valid
            .filter(|_| !converter.kind.is_float())
            .map(|valid| Lane::from_vec(Ty::Bool, valid));
        Ok(leaves)
    }
}
