//! Loads a Parquet footer, and chooses the Arrow types that its columns are decoded as.

use crate::read::arrow::children;
use crate::thrift::{STRUCT, Thrift};
use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;
use std::ops::Range;
use std::sync::Arc;

/// The `parquet` crate recurses once for each level of a schema.
const MAX_SCHEMA_DEPTH: usize = 128;

/// The metadata, and the column chunks of each top-level field.
pub fn load(file: &Bytes) -> Result<(ArrowReaderMetadata, Vec<Range<usize>>)> {
    check_footer(file)
        .ok_or_else(|| ParquetError::General("its footer is not valid".to_owned()))?;
    let stated = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let mut stored = stated.parquet_schema().columns().iter();
    let fields: Fields = stated
        .schema()
        .fields()
        .iter()
        .map(|field| retyped(field, &mut stored))
        .collect();
    let mut end = 0;
    let mut next_range = |field: &FieldRef| {
        let start = end;
        end += leaf_count(field.data_type());
        start..end
    };
    let leaves = fields.iter().map(&mut next_range).collect();
    if end != stated.parquet_schema().num_columns() {
        return Err(ParquetError::General(
            "its schema does not fit its columns".to_owned(),
        ));
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok((
        ArrowReaderMetadata::try_new(stated.metadata().clone(), options)?,
        leaves,
    ))
}

/// Walks the whole footer, so that every list and every count of children is as long as it claims.
fn check_footer(file: &[u8]) -> Option<()> {
    const SCHEMA: i64 = 2;
    const NUM_CHILDREN: i64 = 5;
    let (rest, len) = file[..file.len() - 4].split_last_chunk()?;
    let footer = &rest[rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..];
    Thrift::new(footer).fields(|thrift, id, ty| {
        if id != SCHEMA {
            return thrift.skip(ty);
        }
        let (elements, _) = thrift.list().filter(|(_, element)| *element == STRUCT)?;
        // For each open group, its children that are yet to come.
        let mut open: Vec<u64> = Vec::new();
        for _ in 0..elements {
            let mut count = 0;
            thrift.fields(|thrift, id, ty| {
                if id == NUM_CHILDREN {
                    thrift.int().map(|own| count = own as u64)
                } else {
                    thrift.skip(ty)
                }
            })?;
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(count);
            while open.pop_if(|left| *left == 0).is_some() {}
            (open.len() <= MAX_SCHEMA_DEPTH).then_some(())?;
        }
        open.is_empty().then_some(())
    })
}

pub fn leaf_count(ty: &DataType) -> usize {
    match &children(ty)[..] {
        [] => usize::from(!matches!(ty, DataType::Struct(_))),
        within => within.iter().map(|child| leaf_count(child)).sum(),
    }
}

/// The Arrow type to decode a field as. Text becomes views, which point into the pages and so copy
/// nothing. INT96 times get a coarser unit, since their range does not fit 64 bits of nanoseconds.
fn retyped<'a>(field: &FieldRef, stored: &mut impl Iterator<Item = &'a ColumnDescPtr>) -> FieldRef {
    use DataType::*;
    let ty = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| retyped(field, stored)).collect()),
        List(item) | ListView(item) => List(retyped(item, stored)),
        LargeList(item) | LargeListView(item) => LargeList(retyped(item, stored)),
        FixedSizeList(item, len) => FixedSizeList(retyped(item, stored), *len),
        Map(entries, is_sorted) => Map(retyped(entries, stored), *is_sorted),
        Dictionary(_, values) => {
            return retyped(
                &Arc::new(field.as_ref().clone().with_data_type((**values).clone())),
                stored,
            );
        }
        scalar => match (scalar, stored.next().map(|column| column.physical_type())) {
            (_, Some(Type::INT96)) if *scalar != Null => Timestamp(TimeUnit::Microsecond, None),
            (Utf8 | LargeUtf8, _) => Utf8View,
            (Binary | LargeBinary, _) => BinaryView,
            _ => scalar.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}
