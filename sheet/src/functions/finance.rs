//! Loans and cash flows. Money that is paid out is negative.

use super::call::Call;
use super::function::{Function, routine};
use super::operand::{Operand, Outcome, require};
use crate::value::{ErrorValue, Value};

pub const ALL: &[Function] = &[
    routine("PMT", "vvv|vv", |call| {
        annuity(call, |growth, paid, present, future| {
            -(present * growth + future) / paid
        })
    }),
    routine("FV", "vvv|vv", |call| {
        annuity(call, |growth, paid, payment, present| {
            -(present * growth + payment * paid)
        })
    }),
    routine("PV", "vvv|vv", |call| {
        annuity(call, |growth, paid, payment, future| {
            -(future + payment * paid) / growth
        })
    }),
    routine("NPV", "v*r", net_present_value),
];

/// `solve` is given what 1 grows to, what payments of 1 grow to, and the third and fourth arguments.
fn annuity(call: &Call<'_>, solve: fn(f64, f64, f64, f64) -> f64) -> Outcome {
    let rate = call.number(0)?;
    let periods = call.number(1)?;
    let third = call.number(2)?;
    let fourth = call.number(3)?;
    let is_early = call.number(4)? != 0.0;
    let gain = if rate > -1.0 {
        libm::expm1(periods * libm::log1p(rate))
    } else {
        libm::pow(1.0 + rate, periods) - 1.0
    };
    let paid = if rate == 0.0 {
        periods
    } else {
        gain / rate * if is_early { 1.0 + rate } else { 1.0 }
    };
    Ok(solve(1.0 + gain, paid, third, fourth).into())
}

fn net_present_value(call: &mut Call<'_>) -> Outcome {
    let growth = 1.0 + call.number(0)?;
    let mut flows = Vec::new();
    for operand in &call.operands[1..] {
        let Operand::Range(view) = operand else {
            flows.push(operand.value().number()?);
            continue;
        };
        view.check(call.grid)?;
        flows.extend(
            view.by_rows(call.grid)
                .into_iter()
                .filter_map(|(_, value)| {
                    if let Value::Number(flow) = value {
                        Some(*flow)
                    } else {
                        None
                    }
                }),
        );
    }
    require(growth != 0.0, ErrorValue::DivZero).map(|()| {
        flows
            .iter()
            .rfold(0.0, |later, flow| (later + flow) / growth)
            .into()
    })
}
