//! Arithmetic, comparisons and `&`.

use super::call::Call;
use super::function::{Function, graph, routine};
use super::operand::{Outcome, require};
use crate::digits::{Rounding, round};
use crate::tagged::{Lowering, Tagged};
use crate::value::ErrorValue::{DivZero, Num};
use flux_ir::{NodeId, Prim, Scalars};

pub const ALL: &[Function] = &[
    graph("negate", "v", |g, x| {
        arithmetic(g, x, |g, x| g.apply(Prim::FNeg, x))
    }),
    graph("%", "v", |g, x| {
        arithmetic(g, x, |g, x| g.float_op(Prim::FDiv, x[0], 100.0))
    }),
    graph("+", "vv", |g, x| {
        arithmetic(g, x, |g, x| {
            let negated = g.apply(Prim::FNeg, &x[1..]);
            difference(g, x[0], negated)
        })
    }),
    graph("-", "vv", |g, x| {
        arithmetic(g, x, |g, x| difference(g, x[0], x[1]))
    }),
    graph("*", "vv", |g, x| {
        arithmetic(g, x, |g, x| g.apply(Prim::FMul, x))
    }),
    graph("/", "vv", divide),
    routine("^", "vv", power),
    routine("&", "vv", |call| {
        Ok([call.text(0)?, call.text(1)?].concat().into())
    }),
    graph("=", "vv", |g, x| compare(g, x, |_, _, is_equal| is_equal)),
    graph("<>", "vv", |g, x| {
        compare(g, x, |g, _, is_equal| g.not(is_equal))
    }),
    graph("<", "vv", |g, x| compare(g, x, |_, is_less, _| is_less)),
    graph("<=", "vv", |g, x| {
        compare(g, x, |g, is_less, is_equal| g.or(is_less, is_equal))
    }),
    graph(">=", "vv", |g, x| {
        compare(g, x, |g, is_less, _| g.not(is_less))
    }),
    graph(">", "vv", |g, x| {
        compare(g, x, |g, is_less, is_equal| {
            let is_at_most = g.or(is_less, is_equal);
            g.not(is_at_most)
        })
    }),
];

pub fn arithmetic(
    g: &mut Lowering,
    operands: &[Tagged],
    build: fn(&mut Lowering, &[NodeId]) -> NodeId,
) -> Tagged {
    let operands = Vec::from_iter(operands.iter().map(|operand| g.as_number(*operand)));
    let number = build(
        g,
        &Vec::from_iter(operands.iter().map(|operand| operand.number)),
    );
    let result = g.of_float(number);
    g.unless_errors(&operands, result)
}

/// Numbers that show the same digits cancel to exactly 0.
fn difference(g: &mut Lowering, a: NodeId, b: NodeId) -> NodeId {
    let are_close = g.are_close(a, b);
    let zero = g.float(0.0);
    let gap = g.apply(Prim::FSub, &[a, b]);
    g.select(are_close, zero, gap)
}

fn divide(g: &mut Lowering, operands: &[Tagged]) -> Tagged {
    let [a, b] = [operands[0], operands[1]].map(|operand| g.as_number(operand));
    let quotient = g.apply(Prim::FDiv, &[a.number, b.number]);
    let is_by_zero = g.float_op(Prim::FEq, b.number, 0.0);
    let quotient = g.of_float(quotient);
    let quotient = g.unless(is_by_zero, DivZero, quotient);
    g.unless_errors(&[a, b], quotient)
}

fn compare(
    g: &mut Lowering,
    operands: &[Tagged],
    holds: fn(&mut Lowering, NodeId, NodeId) -> NodeId,
) -> Tagged {
    let (is_less, is_equal) = g.compare(operands[0], operands[1]);
    let truth = holds(g, is_less, is_equal);
    let truth = g.of_truth(truth);
    g.unless_errors(operands, truth)
}

pub fn power(call: &mut Call<'_>) -> Outcome {
    let base = call.number(0)?;
    let exponent = call.number(1)?;
    require(
        base != 0.0 || exponent > 0.0,
        if exponent == 0.0 { Num } else { DivZero },
    )?;
    // A negative number has odd roots.
    let is_odd_root = base < 0.0
        && exponent.abs() < 1.0
        && libm::fmod(round(1.0 / exponent, 9, Rounding::Nearest), 2.0).abs() == 1.0;
    Ok(if is_odd_root {
        -libm::pow(-base, exponent)
    } else {
        libm::pow(base, exponent)
    }
    .into())
}
