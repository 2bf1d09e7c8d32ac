//! The dimension of a sum, a product and the like, given those of its operands.

use crate::dimension::{Axis, Dim, Exponent, Factor};
use crate::temperature;
use num_traits::CheckedMul;

impl Dim {
    /// For comparisons, `min`, `fill` and the arms of `if`, where the sides are alternatives.
    pub fn join(&self, other: &Dim) -> Option<Dim> {
        self.combine(other, temperature::join, |a, b| match (a, b) {
            (Axis::Either, axis) | (axis, Axis::Either) => Some(axis),
            _ => (a == b).then_some(a),
        })
    }

    pub fn sum(&self, other: &Dim) -> Option<Dim> {
        self.combine(other, temperature::sum, |a, b| match (a, b) {
            (Axis::Either, _) | (_, Axis::Either) => Some(Axis::Either),
            (Axis::Distance, Axis::Distance) => Some(Axis::Distance),
            _ => Some(Axis::Point),
        })
    }

    pub fn difference(&self, other: &Dim) -> Option<Dim> {
        self.combine(other, temperature::difference, |a, b| match (a, b) {
            (Axis::Either, _) | (_, Axis::Either) => Some(Axis::Either),
            (Axis::Distance, Axis::Point) => None,
            (Axis::Point, Axis::Distance) => Some(Axis::Point),
            _ => Some(Axis::Distance),
        })
    }

    fn combine(
        &self,
        other: &Dim,
        of_temperatures: fn(Axis, Axis) -> Axis,
        of_prices: fn(Axis, Axis) -> Option<Axis>,
    ) -> Option<Dim> {
        if !self.same(other) {
            return None;
        }
        let axis = match self.is_price() {
            true => of_prices(self.axis, other.axis)?,
            false if self.counts_degrees() => of_temperatures(self.axis, other.axis),
            false if self.axis == other.axis => self.axis,
            false => Axis::Point,
        };
        Some(
            self.with_axis(axis)
                .ratio_if(self.is_ratio || other.is_ratio),
        )
    }

    /// The dimension of a distance between two such values.
    pub fn spread(&self) -> Dim {
        if self.is_price() || self.has_temperature() {
            self.with_axis(Axis::Distance)
        } else {
            self.clone()
        }
    }

    /// `None` if an exponent overflows, here and in `quotient` and `power`.
    pub fn product(&self, other: &Dim) -> Option<Dim> {
        // A price for each degree, times a rise in degrees, is a price and not a level.
        let is_level = |dim: &Dim| dim.axis == Axis::Distance && !dim.has_temperature();
        let axis = if is_level(self) || is_level(other) {
            Axis::Distance
        } else if self.is_none() || other.is_none() {
            Axis::Either
        } else {
            Axis::Point
        };
        let product = Dim::new([&self.factors[..], &other.factors[..]].concat(), axis)?;
        if product.has_temperature() {
            return Some(product.with_axis(temperature::product(self, other)));
        }
        Some(product.ratio_if(self.is_ratio || other.is_ratio))
    }

    pub fn quotient(&self, other: &Dim) -> Option<Dim> {
        let negated = other.factors.iter().map(|f| Factor {
            exponent: -f.exponent,
            ..f.clone()
        });
        let result = self.product(&Dim {
            factors: negated.collect(),
            ..*other
        })?;
        let result = result.ratio_if(self.is_ratio != other.is_ratio);
        // The inverse of a price is another price, not a scaled one.
        let inverted = self.is_none() && result.is_price() && result.axis == Axis::Either;
        Some(if inverted {
            result.with_axis(Axis::Point)
        } else {
            result
        })
    }

    pub fn power(&self, power: Exponent) -> Option<Dim> {
        let raise = |f: &Factor| {
            Some(Factor {
                exponent: f.exponent.checked_mul(&power)?,
                ..f.clone()
            })
        };
        let factors = self.factors.iter().map(raise).collect::<Option<_>>()?;
        Some(Dim::new(factors, self.axis)?.ratio_if(self.is_ratio))
    }
}
