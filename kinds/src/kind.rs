//! The kinds of values of fixed size, which are also the kinds of a column's cells.

use crate::{Dim, Name};
use std::sync::Arc;

/// A decimal has 38 digits, so it cannot have more places than that.
pub const MAX_PLACES: u8 = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repr {
    Int,
    Float,
    /// An integer scaled by ten to this power.
    Decimal(u8),
}

impl Repr {
    /// The representation that holds both sides. `f64` and `decimal` have none.
    pub fn meet(self, other: Repr) -> Option<Repr> {
        match (self, other) {
            (Repr::Int, wider) | (wider, Repr::Int) => Some(wider),
            (Repr::Float, Repr::Float) => Some(Repr::Float),
            (Repr::Decimal(a), Repr::Decimal(b)) => Some(Repr::Decimal(a.max(b))),
            _ => None,
        }
    }

    pub fn places(self) -> u8 {
        match self {
            Repr::Decimal(places) => places,
            Repr::Int | Repr::Float => 0,
        }
    }
}

/// The resolution of a `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tick {
    Micro,
    Nano,
}

impl Tick {
    pub fn nanos(self) -> i64 {
        match self {
            Tick::Micro => 1000,
            Tick::Nano => 1,
        }
    }

    pub fn per_second(self) -> i64 {
        1_000_000_000 / self.nanos()
    }

    pub fn per_day(self) -> i64 {
        86_400 * self.per_second()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The kind of `na` and of a column with no values. It fits every other kind.
    Any,
    Number(Repr, Dim),
    Signal,
    Str,
    Date,
    Time(Tick),
    Duration,
    Vector(Arc<Kind>, u64),
    Record(Arc<[(Name, Kind)]>),
}

impl Kind {
    pub const INT: Kind = Kind::Number(Repr::Int, Dim::NONE);
    pub const NUM: Kind = Kind::Number(Repr::Float, Dim::NONE);
    pub const TIME: Kind = Kind::Time(Tick::Micro);

    pub fn decimal(places: u8) -> Kind {
        Kind::Number(Repr::Decimal(places), Dim::NONE)
    }

    pub fn repr(&self) -> Option<Repr> {
        match self {
            Kind::Number(repr, _) => Some(*repr),
            _ => None,
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Kind::Vector(..) | Kind::Record(_))
    }

    pub fn is_float(&self) -> bool {
        self.repr() == Some(Repr::Float)
    }

    /// The scalar kinds that a value flattens to: elements and fields in order, depth first.
    pub fn leaves(&self) -> Vec<&Kind> {
        match self {
            Kind::Vector(element, len) => element.leaves().repeat(*len as usize),
            Kind::Record(fields) => fields.iter().flat_map(|(_, kind)| kind.leaves()).collect(),
            scalar => vec![scalar],
        }
    }

    pub fn leaf_count(&self) -> u64 {
        match self {
            Kind::Vector(element, len) => element.leaf_count().saturating_mul(*len),
            Kind::Record(fields) => fields
                .iter()
                .map(|(_, kind)| kind.leaf_count())
                .fold(0, u64::saturating_add),
            _ => 1,
        }
    }
}
