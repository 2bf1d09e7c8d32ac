//! Choices, truths and tests of a value's sort.

use super::call::Call;
use super::function::{Function, graph, routine};
use super::operand::{Operand, require};
use crate::store::tag;
use crate::tagged::{Lowering, Tagged};
use crate::value::{ErrorValue, Value};
use flux_ir::{NodeId, Prim, Scalars};

const NOT_AVAILABLE: i64 = tag::FIRST_ERROR + ErrorValue::NotAvailable as i64;

pub const ALL: &[Function] = &[
    graph("TRUE", "", |g, _| g.of_truth(NodeId::TRUE)),
    graph("FALSE", "", |g, _| g.of_truth(NodeId::FALSE)),
    graph("NA", "", |g, _| g.error(ErrorValue::NotAvailable)),
    graph("IF", "vv|v", |g, x| {
        let otherwise = x
            .get(2)
            .copied()
            .unwrap_or_else(|| g.of_truth(NodeId::FALSE));
        first_true(g, &x[..2], otherwise)
    }),
    graph("IFS", "*vv", |g, x| {
        let otherwise = g.error(ErrorValue::NotAvailable);
        first_true(g, x, otherwise)
    }),
    graph("IFERROR", "vv", |g, x| {
        let is_error = g.is_error(x[0]);
        g.choose(is_error, x[1], x[0])
    }),
    graph("IFNA", "vv", |g, x| {
        let is_missing = g.has_tag(x[0], NOT_AVAILABLE);
        g.choose(is_missing, x[1], x[0])
    }),
    graph("SWITCH", "vv*v", switch),
    graph("CHOOSE", "v*v", choose),
    graph("NOT", "v", |g, x| {
        let (checked, truth) = g.as_truth(x[0]);
        let opposite = g.not(truth);
        let opposite = g.of_truth(opposite);
        g.unless_errors(&[checked], opposite)
    }),
    routine("AND", "*r", |call| {
        truths(call).map(|(trues, all)| (trues == all).into())
    }),
    routine("OR", "*r", |call| {
        truths(call).map(|(trues, _)| (trues > 0).into())
    }),
    routine("XOR", "*r", |call| {
        truths(call).map(|(trues, _)| (trues % 2 == 1).into())
    }),
    graph("ISBLANK", "v", |g, x| {
        is_among(g, x[0], tag::BLANK, tag::BLANK)
    }),
    graph("ISNUMBER", "v", |g, x| {
        is_among(g, x[0], tag::NUMBER, tag::NUMBER)
    }),
    graph("ISTEXT", "v", |g, x| {
        is_among(g, x[0], tag::TEXT, tag::TEXT)
    }),
    graph("ISLOGICAL", "v", |g, x| {
        is_among(g, x[0], tag::BOOL, tag::BOOL)
    }),
    graph("ISNA", "v", |g, x| {
        is_among(g, x[0], NOT_AVAILABLE, NOT_AVAILABLE)
    }),
    graph("ISERR", "v", |g, x| {
        is_among(g, x[0], tag::FIRST_ERROR, NOT_AVAILABLE - 1)
    }),
    graph("ISERROR", "v", |g, x| {
        is_among(g, x[0], tag::FIRST_ERROR, NOT_AVAILABLE)
    }),
    routine("N", "v", |call| {
        Ok(if let Value::Text(_) = call.value(0)? {
            0.0
        } else {
            call.number(0)?
        }
        .into())
    }),
];

fn is_among(g: &mut Lowering, value: Tagged, first: i64, last: i64) -> Tagged {
    let is_before = g.apply_with(Prim::Lt, value.tag, first);
    let is_not_after = g.apply_with(Prim::Le, value.tag, last);
    let is_among = g.and_not(is_not_after, is_before);
    g.of_truth(is_among)
}

/// `pairs` has each condition and then its value.
fn first_true(g: &mut Lowering, pairs: &[Tagged], otherwise: Tagged) -> Tagged {
    pairs.chunks(2).rfold(otherwise, |later, pair| {
        let (checked, holds) = g.as_truth(pair[0]);
        let chosen = g.choose(holds, pair[1], later);
        g.unless_errors(&[checked], chosen)
    })
}

fn switch(g: &mut Lowering, x: &[Tagged]) -> Tagged {
    let (cases, default) = x[1..].as_chunks();
    let otherwise = default
        .first()
        .copied()
        .unwrap_or_else(|| g.error(ErrorValue::NotAvailable));
    cases.iter().rfold(otherwise, |later, &[case, value]| {
        let (_, is_it) = g.compare(x[0], case);
        let chosen = g.choose(is_it, value, later);
        g.unless_errors(&[x[0], case], chosen)
    })
}

fn choose(g: &mut Lowering, x: &[Tagged]) -> Tagged {
    let index = g.as_number(x[0]);
    let none = g.error(ErrorValue::Value);
    let whole = g.apply(Prim::Floor, &[index.number]);
    let chosen = x
        .iter()
        .enumerate()
        .skip(1)
        .fold(none, |other, (at, &value)| {
            let is_it = g.float_op(Prim::FEq, whole, at as f64);
            g.choose(is_it, value, other)
        });
    g.unless_errors(&[index], chosen)
}

/// How many are true, and how many there are. Text in a range is passed over.
fn truths(call: &Call<'_>) -> Result<(u64, u64), ErrorValue> {
    let add =
        |(trues, all): (u64, u64), value: &Value| Ok((trues + u64::from(value.truth()?), all + 1));
    let counts = call
        .operands
        .iter()
        .try_fold((0, 0), |counts, operand| match operand {
            Operand::Range(view) => view.fold(call.grid, Ok(counts), |counts, _, value| {
                if let Value::Text(_) = value {
                    counts
                } else {
                    add(counts?, value)
                }
            }),
            other => add(counts, other.value()),
        })?;
    require(counts.1 > 0, ErrorValue::Value).map(|()| counts)
}
