//! Reads a flat column's page index, which has the least and the greatest value of each page.
//!
//! Invariant: an index that is damaged, or does not fit the pages, says nothing.

use super::pages::Pages;
use super::statistics;
use crate::thrift::Thrift;
use arrow_schema::DataType;
use flux_ir::Page;
use flux_kinds::Kind;
use parquet::basic::{ColumnOrder, Type};
use parquet::data_type::ByteArray;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// More pages are not worth a test each, and the memory bound allows for no more.
const MAX_PAGES: usize = 256;

/// The fields of Thrift's `ColumnIndex`.
const LEAST_VALUES: i64 = 2;
const GREATEST_VALUES: i64 = 3;

pub fn pages(
    file: &[u8],
    stored: &ColumnChunkMetaData,
    order: Option<ColumnOrder>,
    ty: &DataType,
    kind: &Kind,
) -> Option<Vec<Page>> {
    let index = file.get(usize::try_from(stored.column_index_offset()?).ok()?..)?;
    let mut ends = [Vec::new(), Vec::new()];
    Thrift::new(index).fields(|thrift, field, ty| match field {
        LEAST_VALUES | GREATEST_VALUES => {
            let (len, _) = thrift.list().filter(|(len, _)| *len <= MAX_PAGES as u64)?;
            ends[usize::from(field == GREATEST_VALUES)] =
                (0..len).map(|_| thrift.binary()).collect::<Option<_>>()?;
            Some(())
        }
        _ => thrift.skip(ty),
    })?;
    let rows = Vec::from_iter(Pages::check(file, stored)?.rows().take(MAX_PAGES + 1));
    let page = |(at, &rows): (usize, &u64)| Page {
        rows,
        range: as_statistics(stored.column_type(), [ends[0][at], ends[1][at]])
            .and_then(|own| statistics::range(&own, order, ty, kind)),
    };
    ends.iter()
        .all(|ends| ends.len() == rows.len())
        .then(|| rows.iter().enumerate().map(page).collect())
}

/// `None` for a type that no key filter tests. A page of only nulls has empty ends.
fn as_statistics(stored: Type, [least, greatest]: [&[u8]; 2]) -> Option<Statistics> {
    Some(match stored {
        Type::INT32 => {
            let read = |bytes: &[u8]| bytes.try_into().ok().map(i32::from_le_bytes);
            Statistics::int32(read(least), read(greatest), None, None, false)
        }
        Type::INT64 => {
            let read = |bytes: &[u8]| bytes.try_into().ok().map(i64::from_le_bytes);
            Statistics::int64(read(least), read(greatest), None, None, false)
        }
        Type::BYTE_ARRAY => {
            // The engine compares only the start of a text, and a shortened greatest value is marked as such.
            let read = |bytes: &[u8]| Some(ByteArray::from(bytes[..bytes.len().min(16)].to_vec()));
            Statistics::ByteArray(
                ValueStatistics::new(read(least), read(greatest), None, None, false)
                    .with_max_is_exact(false),
            )
        }
        _ => return None,
    })
}
