//! Functions of dates and times.

use super::call::Call;
use super::function::{Function, routine};
use super::operand::{Outcome, require};
use crate::value::ErrorValue::{self, Num};
use crate::value::Value;
use crate::{literal, serial};
use flux_io::workbook::{LAST_SERIAL, Style};
use std::collections::BTreeSet;

pub const ALL: &[Function] = &[
    routine("DATE", "vvv", |call| {
        let year = call.whole(0)?;
        let month = call.whole(1)?;
        let day = call.whole(2)?;
        require((0..10_000).contains(&year), Num)?;
        Ok(
            serial::of(if year < 1900 { year + 1900 } else { year }, month, day)
                .ok_or(Num)?
                .into(),
        )
    }),
    routine("TIME", "vvv", |call| {
        let seconds = 3600 * call.whole(0)? + 60 * call.whole(1)? + call.whole(2)?;
        require(seconds >= 0, Num).map(|()| ((seconds % 86_400) as f64 / 86_400.0).into())
    }),
    routine("DATEVALUE", "v", |call| {
        match literal::number(&call.text(0)?) {
            Some((serial, Style::Date | Style::Moment)) => Ok(serial.floor().into()),
            _ => Err(ErrorValue::Value),
        }
    }),
    routine("YEAR", "v", |call| {
        Ok(serial::civil(day(call, 0)?).0.into())
    }),
    routine("MONTH", "v", |call| {
        Ok(serial::civil(day(call, 0)?).1.into())
    }),
    routine("DAY", "v", |call| Ok(serial::civil(day(call, 0)?).2.into())),
    routine("HOUR", "v", |call| {
        Ok((seconds(call.number(0)?)? / 3600 % 24).into())
    }),
    routine("MINUTE", "v", |call| {
        Ok((seconds(call.number(0)?)? / 60 % 60).into())
    }),
    routine("SECOND", "v", |call| {
        Ok((seconds(call.number(0)?)? % 60).into())
    }),
    routine("WEEKDAY", "v|v", weekday),
    routine("DAYS", "vv", |call| {
        Ok((day(call, 0)? - day(call, 1)?).into())
    }),
    routine("EDATE", "vv", |call| {
        Ok(months_later(day(call, 0)?, call.whole(1)?)?.into())
    }),
    routine("EOMONTH", "vv", |call| {
        let (year, month, _) = serial::civil(day(call, 0)?);
        Ok(serial::of(year, month + call.whole(1)? + 1, 0)
            .ok_or(Num)?
            .into())
    }),
    routine("DATEDIF", "vvv", span),
    routine("NETWORKDAYS", "vv|r", working_days),
];

fn seconds(serial: f64) -> Result<i64, ErrorValue> {
    require(serial >= 0.0 && serial < (LAST_SERIAL + 1) as f64, Num)
        .map(|()| serial::seconds(serial))
}

fn day(call: &Call<'_>, at: usize) -> Result<i64, ErrorValue> {
    call.number(at)
        .and_then(|serial| seconds(serial).map(|_| serial as i64))
}

fn weekday(call: &mut Call<'_>) -> Outcome {
    let from_monday = serial::weekday(day(call, 0)?);
    let (first_day, first_number) = match call.whole_or(1, 1)? {
        1 => (6, 1),
        2 => (0, 1),
        3 => (0, 0),
        scheme @ 11..=17 => (scheme - 11, 1),
        _ => return Err(Num),
    };
    Ok(((from_monday - first_day).rem_euclid(7) + first_number).into())
}

/// The same day of the month, or else its last.
fn months_later(start: i64, months: i64) -> Result<i64, ErrorValue> {
    let (year, month, day) = serial::civil(start);
    let last = serial::of(year, month + months + 1, 0).ok_or(Num)?;
    Ok(serial::of(year, month + months, day).ok_or(Num)?.min(last))
}

fn span(call: &mut Call<'_>) -> Outcome {
    let start = day(call, 0)?;
    let end = day(call, 1)?;
    let unit = call.text(2)?.to_ascii_uppercase();
    require(start <= end, Num)?;
    let (year, month, day) = serial::civil(start);
    let (last_year, last_month, last_day) = serial::civil(end);
    let months = 12 * (last_year - year) + last_month - month - i64::from(last_day < day);
    let days_since = |months: i64| {
        serial::of(year, month + months, day)
            .map(|anniversary| end - anniversary)
            .ok_or(Num)
    };
    Ok(match &unit[..] {
        "D" => end - start,
        "M" => months,
        "Y" => months / 12,
        "YM" => months % 12,
        "MD" => days_since(months)?,
        "YD" => days_since(months - months % 12)?,
        _ => return Err(Num),
    }
    .into())
}

fn working_days(call: &mut Call<'_>) -> Outcome {
    let start = day(call, 0)?;
    let end = day(call, 1)?;
    let days = start.min(end)..=start.max(end);
    let mut holidays = BTreeSet::new();
    if call.has(2) {
        let view = call.view(2)?;
        let numbers = view
            .by_rows(call.grid)
            .into_iter()
            .map(|(_, value): (_, &Value)| value.number());
        holidays = numbers
            .map(|number| number.map(|number| number.floor() as i64))
            .collect::<Result<_, _>>()?;
    }
    // Day 2 is a Monday.
    let before = |serial: i64| 5 * (serial - 2).div_euclid(7) + serial::weekday(serial).min(5);
    let lost = holidays
        .range(days.clone())
        .filter(|day| serial::weekday(**day) < 5)
        .count() as i64;
    Ok(((before(days.end() + 1) - before(*days.start()) - lost)
        * if start <= end { 1 } else { -1 })
    .into())
}
