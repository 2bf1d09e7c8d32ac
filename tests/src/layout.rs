//! Puts a table into Arrow batches, in any of the layouts that must not change a result.

use super::dice::Dice;
use super::table::{Cell, Column, Table, Ty};
use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, LargeStringArray, PrimitiveArray,
    RecordBatch, StringArray, StringViewArray,
};
use arrow_schema::{Field, Schema, SchemaRef};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// Arrow leaves the value under a null open, so it is one that would show.
fn primitive<T: ArrowPrimitiveType>(
    values: impl Iterator<Item = Option<T::Native>>,
    hidden: T::Native,
) -> PrimitiveArray<T> {
    let (values, valid): (Vec<_>, Vec<bool>) = values
        .map(|value| (value.unwrap_or(hidden), value.is_some()))
        .unzip();
    PrimitiveArray::new(values.into(), valid.contains(&false).then(|| valid.into()))
}

/// Encoding 0 is the plainest.
fn array(column: &Column, rows: Range<usize>, encoding: usize) -> ArrayRef {
    let cells = column.cells[rows].iter();
    let wholes = cells.clone().map(Cell::whole);
    let texts = cells.clone().map(Cell::text);
    let longs = wholes.clone().map(|value| value.map(|value| value as i64));
    match (column.ty, encoding) {
        (Ty::Int, _) => Arc::new(primitive::<Int64Type>(longs, i64::MAX)),
        (Ty::Float, 0..=2) => Arc::new(primitive::<Float64Type>(cells.map(Cell::number), 7.0)),
        (Ty::Float, _) => {
            let nan = if encoding == 3 {
                f64::NAN
            } else {
                f64::from_bits(u64::MAX)
            };
            Arc::new(primitive::<Float64Type>(
                cells.map(|cell| cell.number().or(Some(nan))),
                0.0,
            ))
        }
        (Ty::Decimal, _) => Arc::new(
            primitive::<Decimal128Type>(wholes, 77)
                .with_precision_and_scale(38, 2)
                .unwrap(),
        ),
        (Ty::Signal, _) => Arc::new(
            wholes
                .map(|value| value.map(|value| value == 1))
                .collect::<BooleanArray>(),
        ),
        (Ty::Date, _) => Arc::new(primitive::<Date32Type>(
            wholes.map(|day| day.map(|day| day as i32)),
            i32::MAX,
        )),
        (Ty::Time, _) => {
            Arc::new(primitive::<TimestampMicrosecondType>(longs, i64::MIN).with_timezone("UTC"))
        }
        (Ty::Str, 0) => Arc::new(texts.collect::<StringArray>()),
        (Ty::Str, 1) => Arc::new(texts.collect::<LargeStringArray>()),
        (Ty::Str, 2) => Arc::new(texts.collect::<StringViewArray>()),
        (Ty::Str, _) => Arc::new(texts.collect::<DictionaryArray<Int32Type>>()),
        (other, _) => panic!("tables hold no {other:?}"),
    }
}

fn batch(table: &Table, rows: Range<usize>, encodings: &[usize]) -> RecordBatch {
    let arrays: Vec<ArrayRef> = table
        .columns
        .iter()
        .zip(encodings)
        .map(|(column, &encoding)| array(column, rows.clone(), encoding))
        .collect();
    let field = |(column, array): (&Column, &ArrayRef)| {
        Field::new(&column.name, array.data_type().clone(), true)
    };
    let schema = Schema::new(
        table
            .columns
            .iter()
            .zip(&arrays)
            .map(field)
            .collect::<Vec<_>>(),
    );
    RecordBatch::try_new(Arc::new(schema), arrays).unwrap()
}

/// One batch, with no dictionary. A missing float is NaN if `nan`, and else null.
pub fn plain_batch(table: &Table, nan: bool) -> RecordBatch {
    let encoding = |column: &Column| if nan && column.ty == Ty::Float { 3 } else { 0 };
    batch(
        table,
        0..table.rows(),
        &table.columns.iter().map(encoding).collect::<Vec<_>>(),
    )
}

/// Some batches are empty, and some are slices that start within a byte of their validity bits.
pub fn lay_out(dice: &mut Dice, table: &Table) -> Batches {
    let mut dice = dice.fork();
    let encodings: Vec<usize> = table.columns.iter().map(|_| dice.below(5)).collect();
    let shared = dice
        .percent(50)
        .then(|| batch(table, 0..table.rows(), &encodings));
    let mut cuts: Vec<usize> = (0..dice.pick(&[0, 0, 1, 3, 8]))
        .map(|_| dice.below(table.rows() + 1))
        .collect();
    cuts.extend([0, table.rows()]);
    cuts.sort_unstable();
    let piece = |ends: &[usize]| match &shared {
        Some(whole) => whole.slice(ends[0], ends[1] - ends[0]),
        None => {
            let before = dice.below(12).min(ends[0]);
            batch(table, ends[0] - before..ends[1], &encodings).slice(before, ends[1] - ends[0])
        }
    };
    let batches: Vec<RecordBatch> = cuts.windows(2).map(piece).collect();
    Batches {
        schema: batches[0].schema(),
        batches,
    }
}
