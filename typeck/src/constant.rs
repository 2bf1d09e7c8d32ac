//! Exact constants. They have no kind, and are rounded once, where they meet one.

use crate::error::{ArgumentError, Failure, KindError, LimitError};
use crate::operator::Arithmetic;
use flux_kinds::{MAX_PLACES, Repr};
use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Pow, Signed, ToPrimitive, Zero};

const MAX_BITS: u64 = 65_536;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ratio: BigRational,
    /// Everything that went into it was written without a point or an exponent.
    pub plain: bool,
    /// It was written `-0.0`. Any arithmetic forgets this.
    minus_zero: bool,
}

impl From<i64> for Constant {
    fn from(whole: i64) -> Constant {
        Constant::new(BigRational::from_integer(whole.into()), true)
    }
}

fn power_of_ten(exponent: i64) -> BigRational {
    Pow::pow(BigRational::from_integer(10.into()), exponent)
}

impl Constant {
    pub fn new(ratio: BigRational, plain: bool) -> Constant {
        Constant {
            ratio,
            plain,
            minus_zero: false,
        }
    }

    pub fn count(count: u64) -> Constant {
        Constant::new(BigRational::from_integer(count.into()), true)
    }

    fn bounded(ratio: BigRational, plain: bool) -> Result<Constant, Failure> {
        let fits = ratio.numer().bits().max(ratio.denom().bits()) <= MAX_BITS;
        fits.then(|| Constant::new(ratio, plain))
            .ok_or_else(|| LimitError::ConstantBits { limit: MAX_BITS }.into())
    }

    pub fn from_digits(digits: &str, exponent: i64, plain: bool) -> Result<Constant, Failure> {
        let digits = digits.trim_start_matches('0');
        if digits.is_empty() {
            return Ok(Constant::new(BigRational::zero(), plain));
        }
        // A digit is over three bits, so this refuses early what `bounded` would refuse slowly.
        if digits.len() as u64 > MAX_BITS || exponent.unsigned_abs() > MAX_BITS {
            return Err(LimitError::ConstantBits { limit: MAX_BITS }.into());
        }
        let whole =
            BigRational::from_integer(digits.parse().expect("the parser passes only digits"));
        Constant::bounded(
            if exponent == 0 {
                whole
            } else {
                whole * power_of_ten(exponent)
            },
            plain,
        )
    }

    pub(crate) fn from_float(x: f64) -> Option<Constant> {
        BigRational::from_float(x).map(|ratio| Constant::new(ratio, false))
    }

    pub fn from_decimal(scaled: i128, places: u8) -> Constant {
        Constant::new(
            BigRational::from_integer(scaled.into()) / power_of_ten(places.into()),
            false,
        )
    }

    pub fn is_zero(&self) -> bool {
        self.ratio.is_zero()
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.ratio.is_negative()
    }

    pub fn whole(&self) -> Option<&BigInt> {
        self.ratio.is_integer().then(|| self.ratio.numer())
    }

    /// The representation that it has when it is left alone.
    pub fn repr(&self) -> Repr {
        if self.plain && self.ratio.is_integer() {
            Repr::Int
        } else {
            Repr::Float
        }
    }

    pub(crate) fn to_float(&self) -> f64 {
        if self.minus_zero {
            -0.0
        } else {
            self.ratio.to_f64().unwrap_or(f64::NAN)
        }
    }

    /// The fewest decimal places that hold it exactly.
    pub fn places(&self) -> Result<u8, Failure> {
        let fits = |places: &u8| {
            power_of_ten((*places).into())
                .numer()
                .is_multiple_of(self.ratio.denom())
        };
        (0..=MAX_PLACES)
            .find(fits)
            .ok_or_else(|| KindError::InexactConstant.into())
    }

    /// Times ten to the `places`, rounded half to even.
    pub fn scaled(&self, places: i64) -> BigInt {
        let scaled = &self.ratio * power_of_ten(places);
        let floor = scaled.floor();
        let twice_rest = (&scaled - &floor) * BigInt::from(2);
        let up = twice_rest > BigRational::one() || (twice_rest.is_one() && floor.numer().is_odd());
        floor.to_integer() + u8::from(up)
    }

    pub fn rounded(&self, places: i64) -> Constant {
        Constant::new(
            BigRational::from_integer(self.scaled(places)) / power_of_ten(places),
            self.plain,
        )
    }

    pub fn map(&self, change: impl FnOnce(&BigRational) -> BigRational) -> Constant {
        Constant::new(change(&self.ratio), self.plain)
    }

    pub(crate) fn negated(&self) -> Constant {
        Constant {
            minus_zero: self.is_zero() && !self.plain && !self.minus_zero,
            ..self.map(|ratio| -ratio)
        }
    }

    pub fn combine(&self, op: Arithmetic, other: &Constant) -> Result<Constant, Failure> {
        let a = &self.ratio;
        let b = &other.ratio;
        let ratio = match op {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            _ if b.is_zero() => return Err(ArgumentError::DividesByZero.into()),
            Arithmetic::Divide => a / b,
            Arithmetic::FloorDivide => (a / b).floor(),
            Arithmetic::Remainder => a - b * (a / b).floor(),
        };
        Constant::bounded(ratio, self.plain && other.plain)
    }

    /// `None` if the exponent is not whole, so that the result need not be rational.
    pub fn power(&self, exponent: &Constant) -> Option<Result<Constant, Failure>> {
        let whole = exponent.whole()?;
        let plain = self.plain && exponent.plain;
        if self.is_zero() && whole.is_negative() {
            return Some(Err(ArgumentError::DividesByZero.into()));
        }
        let growth = self.ratio.numer().bits().max(self.ratio.denom().bits()) - 1;
        let times = match whole.to_i32() {
            // 0, 1 and -1 only care whether the exponent is odd.
            _ if growth == 0 && !whole.is_zero() => 2 - i32::from(whole.is_odd()),
            Some(times) if growth * u64::from(times.unsigned_abs()) <= MAX_BITS => times,
            _ => return Some(Err(LimitError::ConstantBits { limit: MAX_BITS }.into())),
        };
        Some(Constant::bounded(Pow::pow(&self.ratio, times), plain))
    }
}
