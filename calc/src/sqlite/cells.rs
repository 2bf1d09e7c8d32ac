//! A column's cells as SQLite gives them, where any cell may have any type.

use crate::datum::Datum;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, StructArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use rusqlite::types::ValueRef;
use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Null,
    Bool,
    Int,
    Float,
    Text,
    /// Or text that is not UTF-8.
    Blob,
}

pub struct Cells {
    is_bool: bool,
    classes: Vec<Class>,
    /// For text, its number among the column's texts.
    bits: Vec<i64>,
    text: String,
    text_ends: Vec<usize>,
    /// A bit for each class that occurs.
    occurring: u8,
}

/// SQLite's order of values.
pub fn compare(a: ValueRef<'_>, b: ValueRef<'_>) -> Ordering {
    use ValueRef::{Blob, Integer, Null, Real, Text};
    let mixed = |int: i64, float: f64| {
        (int as f64)
            .total_cmp(&(float + 0.0))
            .then(i128::from(int).cmp(&(float as i128)))
    };
    let rank = |value| match value {
        Null => 0,
        Integer(_) | Real(_) => 1,
        Text(_) => 2,
        Blob(_) => 3,
    };
    match (a, b) {
        (Integer(a), Integer(b)) => a.cmp(&b),
        (Real(a), Real(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
        (Integer(a), Real(b)) => mixed(a, b),
        (Real(a), Integer(b)) => mixed(b, a).reverse(),
        (Text(a), Text(b)) => a.cmp(b),
        _ => rank(a).cmp(&rank(b)),
    }
}

/// A cell as a script sees it.
pub fn datum(cell: ValueRef<'_>, is_bool: bool) -> Datum {
    match cell {
        ValueRef::Null => Datum::Nil,
        ValueRef::Integer(int @ (0 | 1)) if is_bool => Datum::Bool(int == 1),
        ValueRef::Integer(int) => Datum::Int(int),
        ValueRef::Real(float) => Datum::Float(float),
        ValueRef::Text(bytes) => {
            str::from_utf8(bytes).map_or(Datum::Blob, |text| Datum::Str(text.to_owned()))
        }
        ValueRef::Blob(_) => Datum::Blob,
    }
}

impl Cells {
    pub fn new(is_bool: bool) -> Cells {
        Cells {
            is_bool,
            classes: Vec::new(),
            bits: Vec::new(),
            text: String::new(),
            text_ends: vec![0],
            occurring: 0,
        }
    }

    #[inline]
    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    pub fn push(&mut self, cell: ValueRef<'_>) {
        let (class, bits) = match cell {
            ValueRef::Null => (Class::Null, 0),
            ValueRef::Integer(int @ (0 | 1)) if self.is_bool => (Class::Bool, int),
            ValueRef::Integer(int) => (Class::Int, int),
            ValueRef::Real(float) => (Class::Float, float.to_bits() as i64),
            ValueRef::Text(bytes) => str::from_utf8(bytes).map_or((Class::Blob, 0), |text| {
                self.text.push_str(text);
                self.text_ends.push(self.text.len());
                (Class::Text, self.text_ends.len() as i64 - 2)
            }),
            ValueRef::Blob(_) => (Class::Blob, 0),
        };
        self.classes.push(class);
        self.bits.push(bits);
        self.occurring |= 1 << class as u8;
    }

    fn has(&self, class: Class) -> bool {
        self.occurring & 1 << class as u8 != 0
    }

    fn text(&self, row: usize) -> &str {
        let number = self.bits[row] as usize;
        &self.text[self.text_ends[number]..self.text_ends[number + 1]]
    }

    pub fn cell(&self, row: usize) -> ValueRef<'_> {
        match self.classes[row] {
            Class::Null => ValueRef::Null,
            Class::Bool | Class::Int => ValueRef::Integer(self.bits[row]),
            Class::Float => ValueRef::Real(f64::from_bits(self.bits[row] as u64)),
            Class::Text => ValueRef::Text(self.text(row).as_bytes()),
            Class::Blob => ValueRef::Blob(&[]),
        }
    }

    /// Stably, by their cells.
    pub fn sort(&self, rows: &mut [usize]) {
        match self.occurring == 1 << Class::Int as u8 {
            true => rows.sort_by_key(|&row| self.bits[row]),
            false => rows.sort_by(|&a, &b| compare(self.cell(a), self.cell(b))),
        }
    }

    /// The cells of `rows`, as an array for each type that occurs.
    pub fn parts(&self, rows: &[usize]) -> Vec<ArrayRef> {
        let classes = [
            Class::Bool,
            Class::Int,
            Class::Float,
            Class::Text,
            Class::Blob,
        ]
        .into_iter()
        .filter(|&class| self.has(class));
        let part = |class: Class| -> ArrayRef {
            let is_own = |at: usize| self.classes[rows[at]] == class;
            let nulls = (self.occurring != 1 << class as u8)
                .then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), is_own)));
            let bits = rows.iter().map(|&row| self.bits[row]);
            match class {
                Class::Int => Arc::new(Int64Array::new(bits.collect(), nulls)),
                Class::Float => Arc::new(Float64Array::new(
                    bits.map(|bits| f64::from_bits(bits as u64)).collect(),
                    nulls,
                )),
                Class::Text => Arc::new(LargeStringArray::from_iter(
                    (0..rows.len()).map(|at| is_own(at).then(|| self.text(rows[at]))),
                )),
                Class::Bool => Arc::new(BooleanArray::new(
                    bits.map(|bits| bits == 1).collect(),
                    nulls,
                )),
                // A nested cell is one that a script cannot read.
                _ => {
                    let marks: ArrayRef =
                        Arc::new(BooleanArray::new(BooleanBuffer::new_set(rows.len()), nulls));
                    Arc::new(
                        StructArray::try_from(vec![("blob", marks)])
                            .expect("one array makes a struct"),
                    )
                }
            }
        };
        classes.map(part).collect()
    }

    /// The cells of `rows` as one array, for a person to read.
    pub fn shown(&self, rows: &[usize]) -> ArrayRef {
        if let ([only], false) = (&self.parts(rows)[..], self.has(Class::Blob)) {
            return only.clone();
        }
        Arc::new(LargeStringArray::from_iter(rows.iter().map(
            |&row| match datum(self.cell(row), self.is_bool) {
                Datum::Nil => None,
                Datum::Str(text) => Some(text),
                Datum::Blob => Some("(blob)".to_owned()),
                Datum::Bool(truth) => Some(truth.to_string()),
                Datum::Int(int) => Some(int.to_string()),
                Datum::Float(float) => Some(format!("{float:?}")),
            },
        )))
    }
}
