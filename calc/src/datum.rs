//! One value, as a script spells it or a state holds it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Json", try_from = "Json")]
pub enum Datum {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    /// A cell that is there, and that a script cannot read.
    Blob,
}

/// The integer that equals `x`.
pub fn whole(x: f64) -> Option<i64> {
    (x.floor() == x && x >= i64::MIN as f64 && x < -(i64::MIN as f64)).then_some(x as i64)
}

/// A value as JSON, which has no word for a blob or for a float that is not finite.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Json {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    NotFinite { float: String },
    Blob { blob: bool },
}

impl From<Datum> for Json {
    fn from(datum: Datum) -> Json {
        match datum {
            Datum::Nil => Json::Nil,
            Datum::Bool(truth) => Json::Bool(truth),
            Datum::Int(int) => Json::Int(int),
            Datum::Float(float) if float.is_finite() => Json::Float(float),
            Datum::Float(float) => Json::NotFinite {
                float: float.to_string(),
            },
            Datum::Str(text) => Json::Str(text),
            Datum::Blob => Json::Blob { blob: true },
        }
    }
}

impl TryFrom<Json> for Datum {
    type Error = std::num::ParseFloatError;

    fn try_from(json: Json) -> Result<Datum, Self::Error> {
        Ok(match json {
            Json::Nil => Datum::Nil,
            Json::Bool(truth) => Datum::Bool(truth),
            Json::Int(int) => Datum::Int(int),
            Json::Float(float) => Datum::Float(float),
            Json::NotFinite { float } => Datum::Float(float.parse()?),
            Json::Str(text) => Datum::Str(text),
            Json::Blob { .. } => Datum::Blob,
        })
    }
}
