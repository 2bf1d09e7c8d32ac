//! Turns rows into Arrow record batches. Every field is nullable, and the cell under a null is zero.

use super::flat::{self, has_nan, shared};
use super::sheet::{Load, Rows, Sheet};
use crate::budget::{LEAF_OVERHEAD, Size, size, sum_leaves, total};
use crate::cell::{Column, Value};
use crate::fault::Result;
use crate::kind_metadata;
use arrow_array::builder::StringBuilder;
use arrow_array::types::{
    Date32Type, Decimal128Type, DurationNanosecondType, Float64Type, Int64Type,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeListArray, NullArray, PrimitiveArray,
    RecordBatch, RecordBatchOptions, StructArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use flux_ir::{Code, Diagnostic, Leaf};
use flux_kinds::{Kind, MAX_PLACES, Name, Repr, Tick};
use std::sync::Arc;

pub fn schema(sheet: &Sheet) -> Result<SchemaRef> {
    let field = |(name, kind): &(Name, Kind)| {
        Ok(kind_metadata::attach(
            Field::new(&**name, data_type(kind)?, true),
            kind,
        ))
    };
    Ok(Arc::new(Schema::new(
        sheet
            .columns
            .iter()
            .map(field)
            .collect::<Result<Vec<_>>>()?,
    )))
}

/// The heap of the schema, or of one encoding of it.
pub fn schema_bytes(sheet: &Sheet) -> Size {
    fn bytes(name: &str, kind: &Kind) -> Size {
        size(512 + name.len())
            + match kind {
                Kind::Vector(element, _) => bytes("", element),
                Kind::Record(fields) => total(fields.iter().map(|(name, kind)| bytes(name, kind))),
                Kind::Number(_, dim) => size(256 * dim.factors().len()),
                _ => size(0),
            }
    }
    total(
        sheet
            .columns
            .iter()
            .map(|(name, kind)| bytes(name, kind) + size(1024 + 4 * kind.to_string().len())),
    )
}

/// The arrays of a batch of `rows` rows that holds `text` bytes of text.
pub fn batch_bytes(sheet: &Sheet, load: &Load, rows: Size, text: Size) -> Size {
    let width = |kind: &Kind| match kind {
        Kind::Number(Repr::Decimal(_), _) => 16,
        Kind::Str | Kind::Date => 4,
        Kind::Signal | Kind::Any => 1,
        _ => 8,
    };
    let row = total(
        sheet
            .columns
            .iter()
            .map(|(_, kind)| sum_leaves(kind, &width)),
    );
    rows * row + rows * load.leaves / size(8) + text + (load.leaves + size(1)) * size(LEAF_OVERHEAD)
}

fn data_type(kind: &Kind) -> Result<DataType> {
    Ok(match kind {
        Kind::Any => DataType::Null,
        Kind::Signal => DataType::Boolean,
        Kind::Number(Repr::Int, _) => DataType::Int64,
        Kind::Number(Repr::Float, _) => DataType::Float64,
        Kind::Number(Repr::Decimal(places), _) => DataType::Decimal128(MAX_PLACES, *places as i8),
        Kind::Str => DataType::Utf8,
        Kind::Date => DataType::Date32,
        Kind::Time(Tick::Micro) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Kind::Time(Tick::Nano) => DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
        Kind::Duration => DataType::Duration(TimeUnit::Nanosecond),
        Kind::Vector(element, len) => {
            let len = i32::try_from(*len)
                .map_err(|_| overflow(format!("Arrow cannot hold a `{kind}`")))?;
            DataType::FixedSizeList(
                Arc::new(Field::new_list_field(data_type(element)?, true)),
                len,
            )
        }
        Kind::Record(fields) => {
            let field =
                |(name, kind): &(Name, Kind)| Ok(Field::new(&**name, data_type(kind)?, true));
            DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
    })
}

fn overflow(message: String) -> Diagnostic {
    Diagnostic::new(Code::ErrOverflow, message)
}

pub fn record_batch(sheet: &Sheet, schema: &SchemaRef, rows: &Rows) -> Result<RecordBatch> {
    let mut arrays = Vec::with_capacity(sheet.columns.len());
    let mut first = 0;
    for ((name, kind), field) in sheet.columns.iter().zip(schema.fields()) {
        let general = || {
            Slots {
                rows,
                starts: &[first],
            }
            .array(kind, field.data_type())
        };
        let array = rows
            .leaves
            .get(first)
            .and_then(|leaf| flat::array(kind, leaf))
            .map_or_else(general, Ok);
        arrays.push(array.map_err(|problem| overflow(format!("column `{name}` {problem}")))?);
        first += kind.leaf_count() as usize;
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
    Ok(
        RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
            .expect("the arrays were made for the schema"),
    )
}

/// The cells of one array: for each row, one from each of the leaves at `starts`. Vectors give it several.
struct Slots<'a> {
    rows: &'a Rows,
    starts: &'a [usize],
}

impl Slots<'_> {
    fn len(&self) -> usize {
        self.rows.count * self.starts.len()
    }

    fn array(&self, kind: &Kind, ty: &DataType) -> Result<ArrayRef, &'static str> {
        const FITS: &str = "the children were made for the type";
        let within = |starts: Vec<usize>, kind, ty| {
            Slots {
                rows: self.rows,
                starts: &starts,
            }
            .array(kind, ty)
        };
        Ok(match (kind, ty) {
            (Kind::Vector(element, len), DataType::FixedSizeList(item, arrow_len)) => {
                let stride = element.leaf_count() as usize;
                let starts = self
                    .starts
                    .iter()
                    .flat_map(|start| (0..*len as usize).map(move |index| start + index * stride));
                let elements = within(starts.collect(), element, item.data_type())?;
                Arc::new(
                    FixedSizeListArray::try_new_with_length(
                        item.clone(),
                        *arrow_len,
                        elements,
                        None,
                        self.len(),
                    )
                    .expect(FITS),
                )
            }
            (Kind::Record(fields), DataType::Struct(arrow_fields)) => {
                let mut arrays = Vec::new();
                let mut offset = 0;
                for ((_, kind), field) in fields.iter().zip(arrow_fields) {
                    arrays.push(within(
                        self.starts.iter().map(|start| start + offset).collect(),
                        kind,
                        field.data_type(),
                    )?);
                    offset += kind.leaf_count() as usize;
                }
                Arc::new(
                    StructArray::try_new_with_length(
                        arrow_fields.clone(),
                        arrays,
                        None,
                        self.len(),
                    )
                    .expect(FITS),
                )
            }
            _ => self.scalars(kind, ty)?,
        })
    }

    fn scalars(&self, kind: &Kind, ty: &DataType) -> Result<ArrayRef, &'static str> {
        let columns: Vec<Column> = self
            .starts
            .iter()
            .map(|start| Column::new(kind, &self.rows.leaves[*start]))
            .collect();
        let value = |slot: usize| match &columns[..] {
            [only] => only.value(slot),
            _ => columns[slot % columns.len()].value(slot / columns.len()),
        };
        let has_na = |leaf: &Leaf| match kind.is_float() {
            true => has_nan(leaf.values.cells()),
            false => leaf
                .valid
                .as_ref()
                .is_some_and(|valid| valid.cells::<u8>().contains(&0)),
        };
        let nulls = self
            .starts
            .iter()
            .any(|start| has_na(&self.rows.leaves[*start]));
        let nulls = nulls.then(|| {
            NullBuffer::new(BooleanBuffer::collect_bool(self.len(), |slot| {
                !matches!(value(slot), Value::Na)
            }))
        });
        let int = |slot| {
            if let Value::Int(int) | Value::Date(int) | Value::Time(int, _) = value(slot) {
                int
            } else {
                0
            }
        };
        let wide = |slot| {
            if let Value::Decimal(wide, _) | Value::Duration(wide) = value(slot) {
                wide
            } else {
                0
            }
        };
        Ok(match kind {
            Kind::Signal => {
                let bits = BooleanBuffer::collect_bool(self.len(), |slot| {
                    matches!(value(slot), Value::Signal(true))
                });
                Arc::new(BooleanArray::new(bits, nulls))
            }
            Kind::Number(Repr::Float, _) => self.numbers::<Float64Type>(ty, nulls, |slot| {
                if let Value::Float(float) = value(slot) {
                    float
                } else {
                    0.0
                }
            }),
            Kind::Number(Repr::Int, _) => self.numbers::<Int64Type>(ty, nulls, int),
            Kind::Number(Repr::Decimal(_), _) => self.numbers::<Decimal128Type>(ty, nulls, wide),
            Kind::Date => self.numbers::<Date32Type>(ty, nulls, |slot| int(slot) as i32),
            Kind::Time(Tick::Micro) => self.numbers::<TimestampMicrosecondType>(ty, nulls, int),
            Kind::Time(Tick::Nano) => self.numbers::<TimestampNanosecondType>(ty, nulls, int),
            Kind::Duration if (0..self.len()).any(|slot| i64::try_from(wide(slot)).is_err()) => {
                return Err("holds a duration of over 292 years, which Arrow's nanoseconds cannot");
            }
            Kind::Duration => {
                self.numbers::<DurationNanosecondType>(ty, nulls, |slot| wide(slot) as i64)
            }
            Kind::Str => {
                let bytes = columns.iter().map(Column::text_bytes).sum();
                i32::try_from(bytes).map_err(|_| "holds over 2 GiB of text in one batch")?;
                let mut strings = StringBuilder::with_capacity(self.len(), bytes);
                strings.extend((0..self.len()).map(|slot| {
                    if let Value::Text(text) = value(slot) {
                        Some(text)
                    } else {
                        None
                    }
                }));
                Arc::new(strings.finish())
            }
            Kind::Any | Kind::Vector(..) | Kind::Record(_) => Arc::new(NullArray::new(self.len())),
        })
    }

    /// Shares the lane if it has the array's cells.
    fn numbers<T: ArrowPrimitiveType>(
        &self,
        ty: &DataType,
        nulls: Option<NullBuffer>,
        cell: impl Fn(usize) -> T::Native,
    ) -> ArrayRef {
        let lane = self
            .starts
            .first()
            .map(|start| &self.rows.leaves[*start].values);
        let lane = lane.filter(|lane| {
            self.starts.len() == 1 && nulls.is_none() && lane.ty().bytes() == size_of::<T::Native>()
        });
        let values = lane.map_or_else(
            || (0..self.len()).map(cell).collect::<Vec<_>>().into(),
            shared,
        );
        Arc::new(PrimitiveArray::<T>::new(values, nulls).with_data_type(ty.clone()))
    }
}
