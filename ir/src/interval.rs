//! Interval arithmetic over the primitives. When in doubt, an interval widens.
//!
//! Rounding to nearest never reverses an order, so a float operation's ends are that same
//! operation on its operands' ends, with no allowance for error.

use crate::{Bits, Bounds, Limit, Prim, Routine, Scalars, TextArena, Ty};
use flux_stdlib::calendar::{FIRST_DAY, LAST_DAY};

/// The values that a node can have. The cells under `na` are left out: nothing that is known depends on them.
#[derive(Clone, Debug, PartialEq)]
pub enum Interval {
    /// For `Bool`, `Int` and `Wide`.
    Whole(i128, i128),
    /// The numbers, which are none if `low > high`, and whether NaN is possible too.
    Float { low: f64, high: f64, nan: bool },
    /// In byte order.
    Text(Option<(Vec<u8>, Vec<u8>)>),
}

use Interval::{Float, Text, Whole};

/// Longer text is not worth a routine's time for each chunk.
const LONGEST_POINT: usize = 1024;
const ANY_FLOAT: Interval = Float {
    low: f64::NEG_INFINITY,
    high: f64::INFINITY,
    nan: true,
};
const ONLY_NAN: Interval = Float {
    low: f64::INFINITY,
    high: f64::NEG_INFINITY,
    nan: true,
};

fn truth(may_be_false: bool, may_be_true: bool) -> Interval {
    Whole((!may_be_false && may_be_true).into(), may_be_true.into())
}

impl Interval {
    pub fn anything(ty: Ty) -> Interval {
        match ty {
            Ty::Bool => Whole(0, 1),
            Ty::Int => Whole(i64::MIN.into(), i64::MAX.into()),
            Ty::Wide => Whole(i128::MIN, i128::MAX),
            Ty::Float => ANY_FLOAT,
            Ty::Text => Text(None),
        }
    }

    pub fn is_false(&self) -> bool {
        *self == Whole(0, 0)
    }

    pub fn of_const<S: Scalars>(arena: &S, id: S::Id) -> Interval {
        let bits = arena.as_const(id).unwrap_or_default();
        let ty = arena.ty(id);
        match ty {
            Ty::Float if bits.float().is_nan() => ONLY_NAN,
            Ty::Float => Float {
                low: bits.float(),
                high: bits.float(),
                nan: false,
            },
            Ty::Text => Text(
                arena
                    .as_text(id)
                    .map(|text| (text.clone().into_bytes(), text.into_bytes())),
            ),
            _ => Whole(bits.whole(ty), bits.whole(ty)),
        }
    }

    /// Of a leaf's validity if `valid`, and otherwise of its values.
    pub fn of_bounds(bounds: Option<Bounds>, valid: bool, ty: Ty) -> Interval {
        let Some(Bounds {
            range,
            may_be_na,
            may_be_there,
        }) = bounds
        else {
            return Interval::anything(ty);
        };
        match (range, ty) {
            _ if valid => truth(may_be_na, may_be_there),
            (_, Ty::Float) if !may_be_there => ONLY_NAN,
            (Some((Limit::Float(low), Limit::Float(high))), Ty::Float) if low <= high => Float {
                low,
                high,
                nan: may_be_na,
            },
            // A signal's cell is false under `na`, and masks rely on that.
            (Some((Limit::Whole(low), Limit::Whole(high))), Ty::Bool) => {
                truth(may_be_na || low == 0, high != 0)
            }
            (Some((Limit::Whole(low), Limit::Whole(high))), Ty::Int | Ty::Wide) if low <= high => {
                Whole(low, high)
            }
            (Some((Limit::Text(low), Limit::Text(high))), Ty::Text) => Text(Some((low, high))),
            _ => Interval::anything(ty),
        }
    }

    pub fn apply(prim: &Prim, operands: &[&Interval], ty: Ty) -> Interval {
        let result = match (prim, operands) {
            (Prim::Measured { .. }, [only]) => Some((*only).clone()),
            (Prim::Call(routine), _) if let Some(exact) = at_points(routine, operands) => {
                Some(exact)
            }
            (Prim::Select | Prim::Blend, [Whole(0, 0), _, taken] | [Whole(1, 1), taken, _]) => {
                Some((*taken).clone())
            }
            (Prim::Call(routine), [Text(Some((low, high)))])
                if let Some(members) = &routine.members =>
            {
                let first =
                    members.get(members.partition_point(|member| member.as_bytes() < &low[..]));
                Some(truth(
                    true,
                    low > high || first.is_some_and(|member| member.as_bytes() <= &high[..]),
                ))
            }
            (Prim::Select | Prim::Blend, [_, a, b]) => a.union(b),
            (_, [Whole(a, b)]) => of_whole(prim, (*a, *b)),
            (_, [Whole(a, b), Whole(c, d)]) => of_wholes(prim, (*a, *b), (*c, *d)),
            (_, &[&Float { low, high, nan }]) => of_float(prim, low, high, nan),
            (
                _,
                &[
                    &Float {
                        low: a,
                        high: b,
                        nan,
                    },
                    &Float {
                        low: c,
                        high: d,
                        nan: other_nan,
                    },
                ],
            ) => of_floats(
                prim,
                (a, b),
                (c, d),
                nan || other_nan,
                matches!(operands, &[left, right] if std::ptr::eq(left, right)),
            ),
            (_, [Text(Some((a, b))), Text(Some((c, d)))]) => match prim {
                Prim::Eq => Some(truth(a != b || c != d || a != c, a <= d && c <= b)),
                Prim::Call(routine) if routine.name() == Routine::COMPARE_TEXT => {
                    Some(Whole(a.cmp(d) as i128, b.cmp(c) as i128))
                }
                _ => None,
            },
            _ => None,
        };
        let anything = Interval::anything(ty);
        match (result, &anything) {
            // The operation would wrap.
            (Some(Whole(low, high)), Whole(least, most)) if low < *least || high > *most => {
                anything
            }
            (result, _) => result.unwrap_or(anything),
        }
    }

    fn union(&self, other: &Interval) -> Option<Interval> {
        match (self, other) {
            (Whole(a, b), Whole(c, d)) => Some(Whole(*a.min(c), *b.max(d))),
            (
                Float {
                    low: a,
                    high: b,
                    nan,
                },
                Float {
                    low: c,
                    high: d,
                    nan: other,
                },
            ) => Some(Float {
                low: a.min(*c),
                high: b.max(*d),
                nan: nan | other,
            }),
            (Text(Some((a, b))), Text(Some((c, d)))) => {
                Some(Text(Some((a.min(c).clone(), b.max(d).clone()))))
            }
            _ => None,
        }
    }
}

fn eval(prim: &Prim, operands: &[Bits], ty: Ty) -> Bits {
    // SAFETY: no operand is text.
    unsafe { prim.eval(operands, ty, &mut TextArena::default()) }
}

/// A routine's one result, if each operand has one value, as a partition's key has.
fn at_points(routine: &Routine, operands: &[&Interval]) -> Option<Interval> {
    let point = |(operand, ty): (&&Interval, &Ty)| match operand {
        Whole(low, high) if low == high => Some(Bits::from_whole(*low, *ty)),
        // A zero may have either sign.
        Float {
            low,
            high,
            nan: false,
        } if low == high && *low != 0.0 => Some(Bits::from(*low)),
        Text(Some((low, high))) if low == high && low.len() <= LONGEST_POINT => {
            Some(crate::Text::borrowing(str::from_utf8(low).ok()?).into())
        }
        _ => None,
    };
    let cells: Vec<Bits> = operands
        .iter()
        .zip(routine.operands())
        .map(point)
        .collect::<Option<_>>()?;
    let mut arena = TextArena::default();
    // SAFETY: the cells have the routine's types, and their text is borrowed from the operands.
    let result = unsafe { routine.call(&cells, &mut arena) };
    Some(match routine.result() {
        Ty::Float if result.float().is_nan() => ONLY_NAN,
        Ty::Float => Float {
            low: result.float(),
            high: result.float(),
            nan: false,
        },
        Ty::Text => {
            // SAFETY: the result lives in the arena.
            let text = unsafe { result.text().as_str().as_bytes().to_vec() };
            // An interval cannot tell empty text from `Routine::NO_TEXT`.
            Text((!text.is_empty()).then(|| (text.clone(), text)))
        }
        ty => Whole(result.whole(ty), result.whole(ty)),
    })
}

fn of_whole(prim: &Prim, (low, high): (i128, i128)) -> Option<Interval> {
    let at_ends = |ty| [low, high].map(|end| eval(prim, &[Bits::from_whole(end, ty)], ty));
    let floats = |[low, high]: [Bits; 2]| Float {
        low: low.float(),
        high: high.float(),
        nan: false,
    };
    Some(match prim {
        Prim::Not => Whole(1 - high, 1 - low),
        Prim::While | Prim::BoolToInt | Prim::Widen | Prim::Narrow => Whole(low, high),
        Prim::IntToFloat => floats(at_ends(Ty::Int)),
        Prim::DecimalToFloat(_) => floats(at_ends(Ty::Wide)),
        Prim::DecimalOverflows => truth(true, at_ends(Ty::Wide).iter().any(|end| end.bool())),
        // The calendar's routines only increase over real days.
        Prim::Call(routine)
            if routine.increasing
                && low >= i128::from(FIRST_DAY)
                && high <= i128::from(LAST_DAY) =>
        {
            let [low, high] = at_ends(Ty::Int);
            Whole(low.int().into(), high.int().into())
        }
        _ => return None,
    })
}

fn of_wholes(prim: &Prim, (a, b): (i128, i128), (c, d): (i128, i128)) -> Option<Interval> {
    let corners = |function: fn(i128, i128) -> Option<i128>| {
        let corners = [
            function(a, c)?,
            function(a, d)?,
            function(b, c)?,
            function(b, d)?,
        ];
        Some((*corners.iter().min()?, *corners.iter().max()?))
    };
    let overflows = |(low, high): (i128, i128)| {
        truth(true, i64::try_from(low).and(i64::try_from(high)).is_err())
    };
    let (low, high) = match prim {
        Prim::And => (a & c, b & d),
        Prim::Or => (a | c, b | d),
        Prim::Eq => return Some(truth(a != b || c != d || a != c, a <= d && c <= b)),
        Prim::Lt => return Some(truth(b >= c, a < d)),
        Prim::Le => return Some(truth(b > c, a <= d)),
        Prim::Add => corners(i128::checked_add)?,
        Prim::Sub => corners(i128::checked_sub)?,
        Prim::Mul => corners(i128::checked_mul)?,
        Prim::DecimalMul => corners(flux_stdlib::decimal::multiply)?,
        Prim::AddOverflows => return corners(i128::checked_add).map(overflows),
        Prim::SubOverflows => return corners(i128::checked_sub).map(overflows),
        Prim::MulOverflows => return corners(i128::checked_mul).map(overflows),
        Prim::Div if c > 0 => corners(i128::checked_div_euclid)?,
        Prim::Mod if c > 0 && c == d && a.div_euclid(c) == b.div_euclid(c) => {
            (a.rem_euclid(c), b.rem_euclid(c))
        }
        Prim::Mod if c > 0 => (0, d - 1),
        _ => return None,
    };
    Some(Whole(low, high))
}

fn of_float(prim: &Prim, low: f64, high: f64, nan: bool) -> Option<Interval> {
    let at = |end: f64| eval(prim, &[end.into()], Ty::Float).float();
    Some(match prim {
        Prim::IsNan => truth(low <= high, nan),
        Prim::FNeg
        | Prim::FAbs
        | Prim::Sqrt
        | Prim::Floor
        | Prim::Ceil
        | Prim::Trunc
        | Prim::Nearest
            if low > high =>
        {
            ONLY_NAN
        }
        Prim::FloatToInt if low <= high && !nan => Whole((low as i64).into(), (high as i64).into()),
        Prim::FNeg => Float {
            low: -high,
            high: -low,
            nan,
        },
        Prim::FAbs => Float {
            low: low.max(-high).max(0.0),
            high: high.max(-low),
            nan,
        },
        Prim::Sqrt if high < 0.0 => ONLY_NAN,
        Prim::Sqrt => Float {
            low: at(low.max(0.0)),
            high: at(high),
            nan: nan || low < 0.0,
        },
        Prim::Floor | Prim::Ceil | Prim::Trunc | Prim::Nearest => Float {
            low: at(low),
            high: at(high),
            nan,
        },
        _ => return None,
    })
}

/// `is_square` says that both operands are one node.
fn of_floats(
    prim: &Prim,
    (a, b): (f64, f64),
    (c, d): (f64, f64),
    nan: bool,
    is_square: bool,
) -> Option<Interval> {
    let has_numbers = a <= b && c <= d;
    let corners = || {
        [(a, c), (a, d), (b, c), (b, d)]
            .map(|(x, y)| eval(prim, &[x.into(), y.into()], Ty::Float).float())
    };
    let is_finite = [a, b, c, d].iter().all(|end| end.is_finite());
    let hull = |corners: [f64; 4]| Float {
        low: corners.into_iter().fold(f64::INFINITY, f64::min),
        high: corners.into_iter().fold(f64::NEG_INFINITY, f64::max),
        nan,
    };
    Some(match prim {
        Prim::FEq => truth(
            nan || a != b || c != d || a != c,
            has_numbers && a <= d && c <= b,
        ),
        Prim::FLt => truth(nan || b >= c, has_numbers && a < d),
        Prim::FLe => truth(nan || b > c, has_numbers && a <= d),
        Prim::FAdd | Prim::FSub | Prim::FMul | Prim::FDiv if !has_numbers => ONLY_NAN,
        Prim::FMul if is_square => {
            let near = a.max(-b).max(0.0);
            let far = b.max(-a);
            Float {
                low: near * near,
                high: far * far,
                nan,
            }
        }
        Prim::FAdd | Prim::FSub if !corners().iter().any(|corner| corner.is_nan()) => {
            hull(corners())
        }
        Prim::FMul if is_finite => hull(corners()),
        Prim::FDiv if is_finite && (c > 0.0 || d < 0.0) => hull(corners()),
        // The result is one of the two operands, and the second if the first is NaN.
        Prim::Lesser if has_numbers && !nan => Float {
            low: a.min(c),
            high: b.min(d),
            nan,
        },
        Prim::Greater if has_numbers && !nan => Float {
            low: a.max(c),
            high: b.max(d),
            nan,
        },
        Prim::Lesser | Prim::Greater => Float {
            low: a.min(c),
            high: b.max(d),
            nan,
        },
        Prim::Call(routine) if routine.name() == Routine::HYPOT && has_numbers => {
            // `hypot` is not exactly rounded, so it is bounded by its legs: from the longer one to their sum.
            let near = a.max(-b).max(c.max(-d)).max(0.0);
            let far = b.max(-a) + d.max(-c);
            Float {
                low: near * (1.0 - 1e-12),
                high: far * (1.0 + 1e-12) + f64::MIN_POSITIVE,
                nan,
            }
        }
        _ => return None,
    })
}
