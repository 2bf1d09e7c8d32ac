//! The known units, and the exact factors between them.

use crate::{Axis, Base, Dim, Exponent, Factor};
use num_rational::BigRational;
use num_traits::{CheckedAdd, One, Pow, ToPrimitive, Zero};

/// A unit as `above / below` times a product of other units.
struct Unit {
    name: &'static str,
    takes_prefix: bool,
    above: u128,
    below: u128,
    of: &'static str,
}

const fn si(name: &'static str, above: u128, below: u128, of: &'static str) -> Unit {
    Unit {
        name,
        takes_prefix: true,
        above,
        below,
        of,
    }
}

const fn other(name: &'static str, above: u128, below: u128, of: &'static str) -> Unit {
    Unit {
        name,
        takes_prefix: false,
        above,
        below,
        of,
    }
}

/// Stands for the number, so that angles convert like everything else. Users cannot spell it.
const PI: &str = "[pi]";

/// Base units are defined as themselves.
const UNITS: &[Unit] = &[
    si("m", 1, 1, "m"),
    si("g", 1, 1, "g"),
    si("s", 1, 1, "s"),
    si("A", 1, 1, "A"),
    si("K", 1, 1, "K"),
    si("mol", 1, 1, "mol"),
    si("cd", 1, 1, "cd"),
    si("bit", 1, 1, "bit"),
    si("B", 8, 1, "bit"),
    si("rad", 1, 1, "1"),
    si("Hz", 1, 1, "1/s"),
    si("N", 1, 1, "kg*m/s^2"),
    si("Pa", 1, 1, "N/m^2"),
    si("J", 1, 1, "N*m"),
    si("W", 1, 1, "J/s"),
    si("Wh", 1, 1, "W*h"),
    si("C", 1, 1, "A*s"),
    si("Ah", 1, 1, "A*h"),
    si("V", 1, 1, "W/A"),
    si("F", 1, 1, "C/V"),
    si("ohm", 1, 1, "V/A"),
    si("S", 1, 1, "A/V"),
    si("Wb", 1, 1, "V*s"),
    si("T", 1, 1, "Wb/m^2"),
    si("H", 1, 1, "Wb/A"),
    si("L", 1, 1000, "m^3"),
    si("l", 1, 1000, "m^3"),
    si("bar", 100_000, 1, "Pa"),
    si("cal", 4184, 1000, "J"),
    other("t", 1000, 1, "kg"),
    other("ha", 10_000, 1, "m^2"),
    other("min", 60, 1, "s"),
    other("h", 3600, 1, "s"),
    other("d", 24, 1, "h"),
    other("day", 24, 1, "h"),
    other("week", 7, 1, "d"),
    other("deg", 1, 180, PI),
    other("in", 254, 10_000, "m"),
    other("ft", 12, 1, "in"),
    other("yd", 3, 1, "ft"),
    other("mi", 5280, 1, "ft"),
    other("nmi", 1852, 1, "m"),
    other("mph", 1, 1, "mi/h"),
    other("kn", 1, 1, "nmi/h"),
    other("lb", 45_359_237, 100_000, "g"),
    other("oz", 1, 16, "lb"),
    other("lbf", 980_665, 100_000, "lb*m/s^2"),
    other("psi", 1, 1, "lbf/in^2"),
    other("atm", 101_325, 1, "Pa"),
    other("gal", 231, 1, "in^3"),
];

const PREFIXES: &[(&str, i32)] = &[
    ("f", -15),
    ("p", -12),
    ("n", -9),
    ("u", -6),
    ("µ", -6),
    ("μ", -6),
    ("m", -3),
    ("c", -2),
    ("d", -1),
    ("da", 1),
    ("h", 2),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];

/// Past this power a factor is computed in floating point, so that its digits stay bounded.
const MAX_EXACT_POWER: i64 = 64;

/// What to multiply by: an exact ratio, then each `(base, exponent)` of `powers`.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversion {
    pub ratio: BigRational,
    pub powers: Vec<(f64, f64)>,
}

/// How a value of `from` is expressed in `to`, if they differ only by convertible units.
pub fn conversion(from: &Dim, to: &Dim) -> Option<Conversion> {
    let mut conversion = Conversion {
        ratio: BigRational::one(),
        powers: Vec::new(),
    };
    let mut left_over = Vec::new();
    reduce(&from.quotient(to)?, &mut conversion, &mut left_over)?;
    let left_over = Dim::new(left_over, Axis::Point)?;
    match left_over.factors() {
        [] => {}
        [
            Factor {
                base: Base::Unit(name),
                exponent,
                ..
            },
        ] if &**name == PI => {
            conversion
                .powers
                .push((std::f64::consts::PI, exponent.to_f64()?));
        }
        _ => return None,
    }
    Some(conversion)
}

/// The factor that makes a plain number of a ratio of like quantities, such as `m/km` or `Hz*s`.
/// An angle converts to a plain number too, but is no ratio: `deg/s * s` stays in degrees.
pub fn cancellation(dim: &Dim) -> Option<Conversion> {
    if dim.factors().len() < 2 {
        return None;
    }
    let mut angles = dim.factors().iter().filter(|factor| is_angle(factor));
    let power = angles.try_fold(Exponent::zero(), |sum, f| sum.checked_add(&f.exponent))?;
    power.is_zero().then(|| conversion(dim, &Dim::NONE))?
}

/// Whether `dim` is a plain number or an angle in a scaled unit, such as `mg/kg` or `deg*s/h`.
pub fn hides_a_factor(dim: &Dim) -> bool {
    let without_angles = || {
        let others = dim.factors().iter().filter(|factor| !is_angle(factor));
        cancellation(&Dim::new(others.cloned().collect(), Axis::Point)?)
    };
    cancellation(dim)
        .or_else(without_angles)
        .is_some_and(|factor| !factor.is_one())
}

pub(crate) fn is_kelvin(base: &Base) -> bool {
    // Every product asks this, so most names are turned away before the table is searched.
    matches!(base, Base::Unit(name) if name.ends_with('K'))
        && look_up(base).is_some_and(|(unit, _)| unit.name == "K")
}

fn is_angle(factor: &Factor) -> bool {
    look_up(&factor.base).is_some_and(|(unit, _)| ["rad", "deg"].contains(&unit.name))
}

/// Rewrites `dim` in base units, gathering the factors on the way.
fn reduce(dim: &Dim, conversion: &mut Conversion, bases: &mut Vec<Factor>) -> Option<()> {
    for factor in dim.factors() {
        let Some((unit, power_of_ten)) = look_up(&factor.base) else {
            bases.push(factor.clone());
            continue;
        };
        let ten = BigRational::from_integer(10.into());
        let size =
            BigRational::new(unit.above.into(), unit.below.into()) * Pow::pow(ten, power_of_ten);
        conversion.scale(size, factor.exponent)?;
        let definition = Dim::parse_units(unit.of)?.power(factor.exponent)?;
        match unit.of == unit.name {
            true => bases.extend_from_slice(definition.factors()),
            false => reduce(&definition, conversion, bases)?,
        }
    }
    Some(())
}

impl Conversion {
    pub fn is_one(&self) -> bool {
        self.ratio.is_one() && self.powers.is_empty()
    }

    fn scale(&mut self, size: BigRational, exponent: Exponent) -> Option<()> {
        if exponent.is_integer() && exponent.numer().abs() <= MAX_EXACT_POWER {
            self.ratio *= Pow::pow(size, *exponent.numer());
        } else if !size.is_one() {
            self.powers.push((size.to_f64()?, exponent.to_f64()?));
        }
        Some(())
    }
}

fn look_up(base: &Base) -> Option<(&'static Unit, i32)> {
    let Base::Unit(name) = base else { return None };
    let named = |name: &str| UNITS.iter().find(|unit| unit.name == name);
    named(name).map(|unit| (unit, 0)).or_else(|| {
        PREFIXES.iter().find_map(|(prefix, power)| {
            let unit = named(name.strip_prefix(prefix)?).filter(|unit| unit.takes_prefix)?;
            Some((unit, *power))
        })
    })
}
