//! Functions of text. Positions count characters, from 1.

use super::call::Call;
use super::function::{Function, routine};
use super::number_format;
use super::operand::{Operand, Outcome, require};
use super::wildcard::Pattern;
use crate::value::ErrorValue::{self, Value as Wrong};
use crate::value::{MAX_TEXT, Value};

/// No text of `MAX_TEXT` characters has more, so work can stop here.
const MAX_BYTES: usize = 4 * MAX_TEXT;

pub const ALL: &[Function] = &[
    routine("LEN", "v", |call| {
        Ok((call.text(0)?.chars().count() as i64).into())
    }),
    routine("UPPER", "v", |call| Ok(call.text(0)?.to_uppercase().into())),
    routine("LOWER", "v", |call| Ok(call.text(0)?.to_lowercase().into())),
    routine("PROPER", "v", proper),
    routine("TRIM", "v", |call| {
        Ok(
            Vec::from_iter(call.text(0)?.split(' ').filter(|word| !word.is_empty()))
                .join(" ")
                .into(),
        )
    }),
    routine("EXACT", "vv", |call| {
        Ok((call.text(0)? == call.text(1)?).into())
    }),
    routine("LEFT", "v|v", |call| {
        Ok(String::from_iter(call.text(0)?.chars().take(count(call, 1, 0)?)).into())
    }),
    routine("RIGHT", "v|v", |call| {
        let text = call.text(0)?;
        Ok(String::from_iter(
            text.chars()
                .skip(text.chars().count().saturating_sub(count(call, 1, 0)?)),
        )
        .into())
    }),
    routine("MID", "vvv", |call| {
        Ok(String::from_iter(
            call.text(0)?
                .chars()
                .skip(count(call, 1, 1)? - 1)
                .take(count(call, 2, 0)?),
        )
        .into())
    }),
    routine("REPLACE", "vvvv", |call| {
        let text = call.text(0)?;
        let start = count(call, 1, 1)? - 1;
        let len = count(call, 2, 0)?;
        let new = call.text(3)?;
        Ok(String::from_iter(
            text.chars()
                .take(start)
                .chain(new.chars())
                .chain(text.chars().skip(start + len)),
        )
        .into())
    }),
    routine("SUBSTITUTE", "vvv|v", substitute),
    routine("REPT", "vv", |call| {
        let text = call.text(0)?;
        let times = count(call, 1, 0)?;
        require(text.len().saturating_mul(times) <= MAX_BYTES, Wrong)
            .map(|()| text.repeat(times).into())
    }),
    routine("FIND", "vv|v", |call| {
        locate(call, |wanted, text, from| {
            let start = text
                .char_indices()
                .nth(from)
                .map_or(text.len(), |(at, _)| at);
            Some(text[..start + text[start..].find(wanted)?].chars().count())
        })
    }),
    routine("SEARCH", "vv|v", |call| {
        locate(call, |wanted, text, from| {
            Pattern::new(wanted).find(text, from)
        })
    }),
    routine("CONCATENATE", "*v", |call| {
        join(call, call.operands, "", true)
    }),
    routine("CONCAT", "*r", |call| join(call, call.operands, "", true)),
    routine("TEXTJOIN", "vv*r", |call| {
        join(
            call,
            &call.operands[2..],
            &call.text(0)?,
            call.truth_or(1, true)?,
        )
    }),
    routine("VALUE", "v", |call| {
        if let Value::Bool(_) = call.value(0)? {
            Err(Wrong)
        } else {
            Ok(call.number(0)?.into())
        }
    }),
    routine("TEXT", "vv", |call| {
        number_format::format(call.value(0)?, &call.text(1)?).map(Operand::from)
    }),
];

/// It is 1 if it is not there.
fn count(call: &Call<'_>, at: usize, least: i64) -> Result<usize, ErrorValue> {
    let count = call.whole_or(at, 1)?;
    require(count >= least, Wrong).map(|()| count as usize)
}

fn proper(call: &mut Call<'_>) -> Outcome {
    let mut text = String::new();
    let mut is_in_word = false;
    for letter in call.text(0)?.chars() {
        if is_in_word {
            text.extend(letter.to_lowercase())
        } else {
            text.extend(letter.to_uppercase())
        }
        is_in_word = letter.is_alphabetic();
    }
    Ok(text.into())
}

fn substitute(call: &mut Call<'_>) -> Outcome {
    let text = call.text(0)?;
    let old = call.text(1)?;
    let new = call.text(2)?;
    let only = (call.operands.len() > 3)
        .then(|| count(call, 3, 1))
        .transpose()?;
    Ok(
        match only.map(|nth| text.match_indices(&*old).nth(nth - 1)) {
            _ if old.is_empty() => text.into_owned(),
            Some(None) => text.into_owned(),
            Some(Some((at, _))) => [&text[..at], &new, &text[at + old.len()..]].concat(),
            None => require(text.matches(&*old).count() * new.len() <= MAX_BYTES, Wrong)
                .map(|()| text.replace(&*old, &new))?,
        }
        .into(),
    )
}

fn locate(call: &Call<'_>, find: fn(&str, &str, usize) -> Option<usize>) -> Outcome {
    let wanted = call.text(0)?;
    let text = call.text(1)?;
    let from = count(call, 2, 1)? - 1;
    require(from <= text.chars().count(), Wrong)?;
    Ok((find(&wanted, &text, from).ok_or(Wrong)? as i64 + 1).into())
}

fn join(call: &Call<'_>, operands: &[Operand], separator: &str, skips_empty: bool) -> Outcome {
    // How many places have come, and how many separators have been written.
    let mut joined = String::new();
    let mut places = 0u64;
    let mut written = 0;
    let mut add = |text: &str, before: u64| {
        let separators = if separator.is_empty() {
            0
        } else {
            before - std::mem::replace(&mut written, before)
        };
        require(
            joined.len() as u64 + separators * separator.len() as u64 <= MAX_BYTES as u64,
            Wrong,
        )?;
        joined.extend([&separator.repeat(separators as usize), text]);
        Ok(())
    };
    for view in operands.iter().cloned().map(Operand::view) {
        for ((row, column), value) in view.by_rows(call.grid) {
            let text = value.text()?;
            let within = u64::from(row) * u64::from(view.area.columns) + u64::from(column);
            if !text.is_empty() {
                add(&text, places + if skips_empty { 0 } else { within })?;
                places += u64::from(skips_empty);
            }
        }
        places += if skips_empty { 0 } else { view.area.size() };
    }
    add("", places.saturating_sub(1)).map(|()| joined.into())
}
