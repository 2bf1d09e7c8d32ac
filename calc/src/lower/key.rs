//! The keys of a table. As in Lua, a float that equals an integer is the same key as that integer.

use crate::datum::{Datum, whole};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Bool(bool),
    Int(i64),
    /// The bits of a float that equals no integer.
    Float(u64),
    Str(String),
}

impl Key {
    pub fn of(datum: Datum) -> Option<Key> {
        Some(match datum {
            Datum::Bool(truth) => Key::Bool(truth),
            Datum::Int(int) => Key::Int(int),
            Datum::Float(float) if !float.is_nan() => {
                whole(float).map_or(Key::Float(float.to_bits()), Key::Int)
            }
            Datum::Str(text) => Key::Str(text),
            _ => return None,
        })
    }

    pub fn datum(&self) -> Datum {
        match self {
            Key::Bool(truth) => Datum::Bool(*truth),
            Key::Int(int) => Datum::Int(*int),
            Key::Float(bits) => Datum::Float(f64::from_bits(*bits)),
            Key::Str(text) => Datum::Str(text.clone()),
        }
    }
}
