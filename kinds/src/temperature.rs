//! Tells a temperature reading from a difference of two, since only a reading has a zero to move
//! when it changes scale.
//!
//! Invariant: these rules refuse nothing. `5.as(meas[degC])` is how both are written, so they must
//! mix. What cannot be told is `Unknown`, and only a change of scale refuses that.

use crate::Axis::{self, Distance, Either, Point, Unknown};
use crate::{Base, Dim, Exponent, Factor, units};
use num_traits::{One, Signed};

fn has_offset(factor: &Factor) -> bool {
    matches!(&factor.base, Base::Unit(name) if ["degC", "degF"].contains(&&**name))
}

fn is_temperature(factor: &Factor) -> bool {
    has_offset(factor) || units::is_kelvin(&factor.base)
}

impl Dim {
    /// Whether its axis is that of a temperature. With an asset in it, the axis is a price's.
    pub fn has_temperature(&self) -> bool {
        let factors = self.factors();
        factors.iter().any(is_temperature) && !factors.iter().any(|f| f.base.is_asset())
    }

    /// Whether it is a temperature and nothing more.
    pub fn is_temperature(&self) -> bool {
        matches!(self.factors(), [only] if is_temperature(only) && only.exponent.is_one())
    }

    /// Whether subtracting two such values gives a spread. Higher powers are those of radiation,
    /// where the root of a difference is a reading again.
    pub(crate) fn counts_degrees(&self) -> bool {
        let powers = [1, 2].map(Exponent::from_integer);
        let is_low_power = |f: &Factor| is_temperature(f) && powers.contains(&f.exponent);
        self.has_temperature() && self.factors().iter().any(is_low_power)
    }

    /// What a unit means where the user writes it. The degrees in `degC/h` and `J/degC` are differences.
    /// Those in `J/K` may be readings, as in the gas law. Those in `K/W`, `degC/mV` and `K^2` could be either.
    pub fn as_written(&self) -> Dim {
        if !self.has_temperature() {
            return self.clone();
        }
        let factors = self.factors();
        let is_rate = factors
            .iter()
            .all(|f| is_temperature(f) == f.exponent.is_positive());
        let is_difference = !self.is_temperature()
            && (factors.iter().any(has_offset) || (is_rate && self.counts_degrees()));
        let is_time = |f: &Factor| matches!(&f.base, Base::Unit(name) if units::conversion(&Dim::unit(name), &Dim::unit("s")).is_some());
        let is_over_time = factors
            .iter()
            .any(|f| is_time(f) && f.exponent.is_negative());
        self.with_axis(match is_difference {
            true if is_rate && !is_over_time => Unknown,
            true => Distance,
            false => Point,
        })
    }
}

/// It only ever moves from `Either` toward `Unknown`, so the kind of a scan's state settles.
pub(crate) fn join(a: Axis, b: Axis) -> Axis {
    match (a, b) {
        (Either, axis) | (axis, Either) => axis,
        _ if a == b => a,
        _ => Unknown,
    }
}

pub(crate) fn sum(a: Axis, b: Axis) -> Axis {
    match (a, b) {
        (Distance, axis) | (axis, Distance) => axis,
        (Unknown, Unknown) => Unknown,
        _ => Either,
    }
}

pub(crate) fn difference(a: Axis, b: Axis) -> Axis {
    match (a, b) {
        (axis, Distance) => axis,
        // Nobody takes a reading from a difference, so the right side was meant as one too.
        (Point, Point) | (Distance, _) => Distance,
        // `2 * a - b` is a reading, and `(a + b) / 2 - c` is a difference.
        _ => Unknown,
    }
}

pub(crate) fn product(a: &Dim, b: &Dim) -> Axis {
    let has = |axis| {
        [a, b]
            .iter()
            .any(|d| d.has_temperature() && d.axis() == axis)
    };
    [Unknown, Distance]
        .into_iter()
        .find(|&axis| has(axis))
        .unwrap_or(Either)
}
