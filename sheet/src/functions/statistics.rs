//! Functions of all the numbers in some ranges.

use super::call::Call;
use super::function::{Function, routine};
use super::operand::{Operand, Outcome, require};
use super::tally::Tally;
use crate::value::ErrorValue::{self, DivZero, NotAvailable, Num};
use crate::value::Value;

pub const ALL: &[Function] = &[
    routine("SUM", "*r", |call| tally(call).sum()),
    routine("AVERAGE", "*r", |call| tally(call).mean()),
    routine("MIN", "*r", |call| tally(call).least()),
    routine("MAX", "*r", |call| tally(call).most()),
    routine("COUNT", "*r", |call| Ok(tally(call).numbers.into())),
    routine("COUNTA", "*r", |call| {
        let Tally {
            numbers, others, ..
        } = tally(call);
        Ok((numbers + others).into())
    }),
    routine("COUNTBLANK", "r", count_blank),
    routine("PRODUCT", "*r", |call| {
        Ok(call
            .numbers()?
            .into_iter()
            .reduce(|a, b| a * b)
            .unwrap_or(0.0)
            .into())
    }),
    routine("SUMPRODUCT", "*r", sum_of_products),
    routine("VAR", "*r", |call| Ok(variance(call, 1)?.into())),
    routine("VAR.S", "*r", |call| Ok(variance(call, 1)?.into())),
    routine("VARP", "*r", |call| Ok(variance(call, 0)?.into())),
    routine("VAR.P", "*r", |call| Ok(variance(call, 0)?.into())),
    routine("STDEV", "*r", |call| Ok(variance(call, 1)?.sqrt().into())),
    routine("STDEV.S", "*r", |call| Ok(variance(call, 1)?.sqrt().into())),
    routine("STDEVP", "*r", |call| Ok(variance(call, 0)?.sqrt().into())),
    routine("STDEV.P", "*r", |call| Ok(variance(call, 0)?.sqrt().into())),
    routine("MEDIAN", "*r", |call| {
        let mut numbers = call.numbers()?;
        numbers.sort_unstable_by(f64::total_cmp);
        quantile(&numbers, 0.5)
    }),
    routine("PERCENTILE", "rv", percentile),
    routine("PERCENTILE.INC", "rv", percentile),
    routine("SMALL", "rv", |call| nth(call, false)),
    routine("LARGE", "rv", |call| nth(call, true)),
    routine("RANK", "vr|v", rank),
    routine("RANK.EQ", "vr|v", rank),
];

fn tally(call: &mut Call<'_>) -> Tally {
    call.operands
        .iter()
        .fold(Tally::default(), |tally, operand| match operand {
            Operand::Range(view) => tally.and(call.memo.tally(call.grid, view)),
            other => tally.with(
                &other
                    .value()
                    .number()
                    .map_or_else(Value::Error, Value::Number),
            ),
        })
}

fn total(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers
        .fold(Tally::default(), |tally, number| {
            tally.with(&Value::Number(number))
        })
        .total()
}

fn count_blank(call: &mut Call<'_>) -> Outcome {
    let view = call.view(0)?;
    let filled = view.fold(call.grid, 0, |filled, _, value| {
        filled + u64::from(!matches!(value, Value::Text(text) if text.is_empty()))
    });
    Ok(((view.area.size() - filled) as f64).into())
}

fn sum_of_products(call: &mut Call<'_>) -> Outcome {
    let views = (0..call.operands.len())
        .map(|at| call.view(at))
        .collect::<Result<Vec<_>, _>>()?;
    require(
        views.iter().all(|view| view.size() == views[0].size()),
        ErrorValue::Value,
    )?;
    // Rows that add nothing are left out, since whole columns end in a million of them.
    let rows = views
        .iter()
        .map(|view| view.varying_rows(call.grid))
        .max()
        .unwrap_or(1);
    let columns = views[0].area.columns;
    let adds = |column| {
        views.iter().all(|view| matches!(view.at(call.grid, rows - 1, column), Value::Number(number) if *number != 0.0))
    };
    let views = if (0..columns).any(adds) {
        views
    } else {
        views
            .iter()
            .map(|view| view.part(0, 0, rows, columns))
            .collect()
    };
    views.iter().try_for_each(|view| view.check(call.grid))?;
    let products = views[0].fold(call.grid, Tally::default(), |tally, (row, column), _| {
        let factors = views.iter().map(|view| {
            if let Value::Number(number) = view.at(call.grid, row, column) {
                *number
            } else {
                0.0
            }
        });
        tally.with(&Value::Number(factors.product()))
    });
    products.sum()
}

fn variance(call: &Call<'_>, lost_degrees: usize) -> Result<f64, ErrorValue> {
    let numbers = call.numbers()?;
    require(numbers.len() > lost_degrees, DivZero)?;
    let mean = total(numbers.iter().copied()) / numbers.len() as f64;
    Ok(total(
        numbers
            .iter()
            .map(|number| (number - mean) * (number - mean)),
    ) / (numbers.len() - lost_degrees) as f64)
}

fn quantile(sorted: &[f64], fraction: f64) -> Outcome {
    require(!sorted.is_empty() && (0.0..=1.0).contains(&fraction), Num)?;
    let place = fraction * (sorted.len() - 1) as f64;
    Ok(flux_stdlib::math::interpolate(
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
        place.fract(),
    )
    .into())
}

fn percentile(call: &mut Call<'_>) -> Outcome {
    quantile(
        &call.memo.sorted(call.grid, &call.view(0)?)?,
        call.number(1)?,
    )
}

fn nth(call: &mut Call<'_>, from_the_top: bool) -> Outcome {
    let sorted = call.memo.sorted(call.grid, &call.view(0)?)?;
    let place = call.whole(1)?;
    require((1..=sorted.len() as i64).contains(&place), Num)?;
    Ok(sorted[if from_the_top {
        sorted.len() - place as usize
    } else {
        place as usize - 1
    }]
    .into())
}

fn rank(call: &mut Call<'_>) -> Outcome {
    let number = call.number(0)?;
    let sorted = call.memo.sorted(call.grid, &call.view(1)?)?;
    let below = sorted.partition_point(|other| *other < number);
    let at_most = sorted.partition_point(|other| *other <= number);
    let ahead = if call.number(2)? == 0.0 {
        sorted.len() - at_most
    } else {
        below
    };
    require(below < at_most, NotAvailable).map(|()| (ahead as i64 + 1).into())
}
