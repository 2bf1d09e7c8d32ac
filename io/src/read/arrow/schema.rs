//! The kinds of Arrow types.

use crate::fault::{Result, data_error};
use crate::kind_metadata;
use crate::read::part::{self, MAX_COLUMNS, MAX_DEPTH};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_run_array};
use arrow_schema::{DataType, Field, TimeUnit};
use flux_kinds::{Kind, MAX_PLACES, Tick};
use std::ops::Range;
use std::sync::Arc;

/// The types directly within a type. A dictionary's values count as one.
pub fn children(ty: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match ty {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => {
            vec![item.data_type()]
        }
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        Dictionary(_, values) => vec![values],
        _ => Vec::new(),
    }
}

/// Whether the type's kind depends on the lengths of its lists.
pub fn has_lists(ty: &DataType) -> bool {
    use DataType::*;
    match ty {
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) => true,
        Map(..) | Union(..) => false,
        _ => children(ty).into_iter().any(has_lists),
    }
}

/// A list array's elements, and where each row's lie among them.
pub fn as_list(array: &dyn Array) -> Option<(&ArrayRef, RangeOf<'_>)> {
    fn range<O: Into<i64>>(start: O, len: O) -> Range<usize> {
        let start = start.into() as usize;
        start..start + len.into() as usize
    }
    Some(match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            (
                list.values(),
                Box::new(|row| range(list.value_offsets()[row], list.value_length(row))),
            )
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            (
                list.values(),
                Box::new(|row| range(list.value_offsets()[row], list.value_length(row))),
            )
        }
        DataType::ListView(_) => {
            let list = array.as_list_view::<i32>();
            (
                list.values(),
                Box::new(|row| range(list.value_offset(row), list.value_size(row))),
            )
        }
        DataType::LargeListView(_) => {
            let list = array.as_list_view::<i64>();
            (
                list.values(),
                Box::new(|row| range(list.value_offset(row), list.value_size(row))),
            )
        }
        DataType::FixedSizeList(_, len) => {
            let len = *len as usize;
            (
                array.as_fixed_size_list().values(),
                Box::new(move |row| row * len..(row + 1) * len),
            )
        }
        _ => return None,
    })
}

type RangeOf<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

/// The longest list at each place in a column's type.
#[derive(Default)]
pub struct ListLengths {
    longest: u64,
    within: Vec<ListLengths>,
}

impl ListLengths {
    pub fn observe(&mut self, array: &dyn Array) {
        self.observe_rows(array, 0..array.len());
    }

    /// Notes a list of scalars that has `len` elements.
    pub fn observe_length(&mut self, len: u64) {
        self.longest = self.longest.max(len);
    }

    fn observe_rows(&mut self, array: &dyn Array, rows: Range<usize>) {
        if !has_lists(array.data_type()) {
            return;
        }
        if let Some((elements, range_of)) = as_list(array) {
            let mut start = usize::MAX;
            let mut end = 0;
            for range in rows.filter(|row| array.is_valid(*row)).map(range_of) {
                self.longest = self.longest.max(range.len() as u64);
                (start, end) = (start.min(range.start), end.max(range.end));
            }
            self.child(0).observe_rows(elements, start.min(end)..end);
        } else if let Some(record) = array.as_struct_opt() {
            record
                .columns()
                .iter()
                .enumerate()
                .for_each(|(index, field)| self.child(index).observe_rows(field, rows.clone()));
        } else if let Some(dictionary) = array.as_any_dictionary_opt() {
            self.observe(dictionary.values());
        } else {
            downcast_run_array!(array => self.observe(array.values()), _ => {});
        }
    }

    fn child(&mut self, index: usize) -> &mut ListLengths {
        self.within
            .resize_with(self.within.len().max(index + 1), ListLengths::default);
        &mut self.within[index]
    }
}

/// The field's kind, or why Flux cannot read it.
pub fn field_kind(source: &str, field: &Field, lists: &ListLengths) -> Result<Kind> {
    let refuse = |why: String| {
        data_error(format!("`{source}`, column `{}`: {why}", field.name()))
            .help("leave it out, with `select` or `drop`")
    };
    let kind = kind_of(field.data_type(), lists, 0).ok_or_else(|| {
        refuse(format!(
            "Flux has no kind for the type {}",
            crate::fault::printable(&field.data_type().to_string(), 200)
        ))
    })?;
    if kind.leaf_count() > MAX_COLUMNS as u64 {
        return Err(refuse(format!("a cell has over {MAX_COLUMNS} parts")));
    }
    kind_metadata::restore(source, field, kind)
}

fn kind_of(ty: &DataType, lists: &ListLengths, depth: usize) -> Option<Kind> {
    use DataType::*;
    let child = |index: usize, field: &Field| {
        let lists = lists.within.get(index);
        (depth < MAX_DEPTH).then(|| {
            kind_of(
                field.data_type(),
                lists.unwrap_or(&ListLengths::default()),
                depth + 1,
            )
        })?
    };
    Some(match ty {
        Null => Kind::Any,
        Boolean => Kind::Signal,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Kind::INT,
        Float16 | Float32 | Float64 => Kind::NUM,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            (scale.unsigned_abs() <= MAX_PLACES).then(|| Kind::decimal(0.max(*scale) as u8))?
        }
        // Older writers store text without marking it as such.
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Kind::Str
        }
        Date32 | Date64 => Kind::Date,
        Timestamp(TimeUnit::Nanosecond, _) => Kind::Time(Tick::Nano),
        Timestamp(..) => Kind::TIME,
        Duration(_) | Time32(_) | Time64(_) => Kind::Duration,
        Dictionary(_, values) => kind_of(values, lists, depth)?,
        RunEndEncoded(_, values) => kind_of(values.data_type(), lists, depth)?,
        FixedSizeList(item, len) => {
            Kind::Vector(Arc::new(child(0, item)?), u64::try_from(*len).ok()?)
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            Kind::Vector(Arc::new(child(0, item)?), lists.longest)
        }
        Struct(fields) => {
            part::check_names("", fields.iter().map(|field| field.name().as_str())).ok()?;
            let named = fields
                .iter()
                .enumerate()
                .map(|(index, field)| Some((field.name().as_str().into(), child(index, field)?)));
            Kind::Record(named.collect::<Option<_>>()?)
        }
        Interval(_) | Union(..) | Map(..) => return None,
    })
}
