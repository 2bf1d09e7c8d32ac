//! Functions of single numbers. A result that is not finite is `#NUM!`.

use super::call::Call;
use super::function::{Function, graph, routine};
use super::operand::{Outcome, require};
use super::operators::{arithmetic, power};
use crate::digits::{Rounding, round};
use crate::store::tag;
use crate::value::ErrorValue::{DivZero, Num};
use flux_ir::{Prim, Scalars};

pub const ALL: &[Function] = &[
    graph("PI", "", |g, _| {
        g.constant_of(tag::NUMBER, std::f64::consts::PI)
    }),
    graph("ABS", "v", |g, x| {
        arithmetic(g, x, |g, x| g.apply(Prim::FAbs, x))
    }),
    graph("SQRT", "v", |g, x| {
        arithmetic(g, x, |g, x| g.apply(Prim::Sqrt, x))
    }),
    routine("SIGN", "v", |call| {
        of(call, |x| if x == 0.0 { x } else { x.signum() })
    }),
    routine("EXP", "v", |call| of(call, libm::exp)),
    routine("LN", "v", |call| of(call, libm::log)),
    routine("LOG10", "v", |call| of(call, libm::log10)),
    routine("LOG", "v|v", logarithm),
    routine("SIN", "v", |call| of(call, libm::sin)),
    routine("COS", "v", |call| of(call, libm::cos)),
    routine("TAN", "v", |call| of(call, libm::tan)),
    routine("ATAN", "v", |call| of(call, libm::atan)),
    routine("POWER", "vv", power),
    routine("MOD", "vv", remainder),
    routine("INT", "v", |call| rounded(call, Rounding::Down)),
    routine("TRUNC", "v|v", |call| rounded(call, Rounding::Toward)),
    routine("ROUND", "v|v", |call| rounded(call, Rounding::Nearest)),
    routine("ROUNDUP", "v|v", |call| rounded(call, Rounding::Away)),
    routine("ROUNDDOWN", "v|v", |call| rounded(call, Rounding::Toward)),
    routine("CEILING", "vv", |call| to_multiple(call, Rounding::Up)),
    routine("FLOOR", "vv", |call| to_multiple(call, Rounding::Down)),
    routine("ISEVEN", "v", |call| {
        Ok((libm::fmod(call.number(0)?.trunc(), 2.0) == 0.0).into())
    }),
    routine("ISODD", "v", |call| {
        Ok((libm::fmod(call.number(0)?.trunc(), 2.0) != 0.0).into())
    }),
];

fn of(call: &Call<'_>, function: fn(f64) -> f64) -> Outcome {
    Ok(function(call.number(0)?).into())
}

fn logarithm(call: &mut Call<'_>) -> Outcome {
    let number = call.number(0)?;
    let base = call.number_or(1, 10.0)?;
    require(number > 0.0 && base > 0.0, Num)?;
    require(base != 1.0, DivZero)?;
    Ok(if base == 10.0 {
        libm::log10(number)
    } else {
        libm::log(number) / libm::log(base)
    }
    .into())
}

fn remainder(call: &mut Call<'_>) -> Outcome {
    let number = call.number(0)?;
    let divisor = call.number(1)?;
    require(divisor != 0.0, DivZero).map(|()| flux_stdlib::math::modulo(number, divisor).into())
}

fn rounded(call: &Call<'_>, rounding: Rounding) -> Outcome {
    Ok(round(
        call.number(0)?,
        call.whole(1)?.clamp(-400, 400) as i32,
        rounding,
    )
    .into())
}

fn to_multiple(call: &Call<'_>, rounding: Rounding) -> Outcome {
    let number = call.number(0)?;
    let step = call.number(1)?;
    if number == 0.0 || (step == 0.0 && rounding == Rounding::Up) {
        return Ok(0.0.into());
    }
    require(step != 0.0, DivZero)?;
    require(number < 0.0 || step > 0.0, Num)?;
    Ok((round(number / step, 0, rounding) * step).into())
}
