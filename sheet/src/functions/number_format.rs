//! The format codes of `TEXT`. One that is not supported is `#VALUE!`, and never a guess.

use crate::digits::{Digits, Rounding, general};
use crate::serial;
use crate::value::{ErrorValue, Value};
use flux_io::workbook::LAST_SERIAL;
use flux_stdlib::calendar::{MONTHS, WEEKDAYS};

const MAX_CODE_BYTES: usize = 255;

#[derive(Clone, PartialEq)]
enum Part {
    Literal(String),
    /// `0` or `#`.
    Digit(char),
    Point,
    Comma,
    Percent,
    /// Whether it always has a sign.
    Exponent(bool),
    /// A letter of a date or a time, and how often it repeats.
    Unit(char, usize),
    HalfOfDay,
    Text,
}

fn sections(code: &str) -> Option<Vec<Vec<Part>>> {
    let mut sections = vec![Vec::new()];
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let letter = first.to_ascii_lowercase();
        let (part, len) = match letter {
            ';' => {
                sections.push(Vec::new());
                rest = after;
                continue;
            }
            '"' => after
                .split_once('"')
                .map(|(text, _)| (Part::Literal(text.to_owned()), text.len() + 2))?,
            '\\' | '_' => after.chars().next().map(|next| {
                (
                    Part::Literal(if letter == '_' { ' ' } else { next }.into()),
                    1 + next.len_utf8(),
                )
            })?,
            '0' | '#' => (Part::Digit(letter), 1),
            '.' => (Part::Point, 1),
            ',' => (Part::Comma, 1),
            '%' => (Part::Percent, 1),
            '@' => (Part::Text, 1),
            'e' if after.starts_with(['+', '-']) => (Part::Exponent(after.starts_with('+')), 2),
            'a' if rest.get(..5)?.eq_ignore_ascii_case("am/pm") => (Part::HalfOfDay, 5),
            'y' | 'm' | 'd' | 'h' | 's' => {
                let run = rest
                    .chars()
                    .take_while(|next| next.eq_ignore_ascii_case(&letter))
                    .count();
                (Part::Unit(letter, run), run)
            }
            'a'..='z' | '[' | '*' | '?' => return None,
            _ => (Part::Literal(first.into()), first.len_utf8()),
        };
        sections.last_mut()?.push(part);
        rest = &rest[len..];
    }
    Some(sections)
}

pub fn format(value: &Value, code: &str) -> Result<String, ErrorValue> {
    let number = value
        .number()
        .ok()
        .filter(|_| !matches!(value, Value::Bool(_)));
    if code.eq_ignore_ascii_case("general") {
        return Ok(number.map_or_else(|| value.to_string(), general));
    }
    let sections = sections(code)
        .filter(|_| code.len() <= MAX_CODE_BYTES)
        .ok_or(ErrorValue::Value)?;
    let of_text = sections.iter().find(|parts| parts.contains(&Part::Text));
    let Some(number) = number.filter(|_| !sections[0].contains(&Part::Text)) else {
        let piece = |part: &Part| {
            if *part == Part::Text {
                Some(value.to_string())
            } else {
                literal(part)
            }
        };
        return of_text
            .map_or(Some(value.to_string()), |parts| {
                parts.iter().map(piece).collect()
            })
            .ok_or(ErrorValue::Value);
    };
    // The second section is for negative numbers, and the third for zero.
    let section = match number {
        ..0.0 => 1,
        0.0 => 2,
        _ => 0,
    };
    let own = sections
        .get(section)
        .filter(|parts| !parts.contains(&Part::Text));
    let (parts, number) = own.map_or((&sections[0], number), |parts| (parts, number.abs()));
    if parts.iter().any(|part| matches!(part, Part::Unit(..))) {
        moment(parts, number)
    } else {
        numeric(parts, number)
    }
    .ok_or(ErrorValue::Value)
}

fn literal(part: &Part) -> Option<String> {
    match part {
        Part::Literal(text) => Some(text.clone()),
        Part::Point => Some(".".to_owned()),
        Part::Comma => Some(",".to_owned()),
        Part::Percent => Some("%".to_owned()),
        _ => None,
    }
}

fn moment(parts: &[Part], number: f64) -> Option<String> {
    let seconds = Some(serial::seconds(number))
        .filter(|seconds| (0..(LAST_SERIAL + 1) * 86_400).contains(seconds))?;
    let days = seconds / 86_400;
    let hour = seconds / 3600 % 24;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let (year, month, day) = serial::civil(days);
    let unit = |part: &Part| {
        if let Part::Unit(letter, _) = part {
            Some(*letter)
        } else {
            None
        }
    };
    let piece = |(at, part): (usize, &Part)| {
        let Part::Unit(letter, run) = *part else {
            return if *part == Part::HalfOfDay {
                Some(if hour < 12 { "AM" } else { "PM" }.to_owned())
            } else {
                literal(part)
            };
        };
        let is_minute = parts[..at].iter().rev().find_map(unit) == Some('h')
            || parts[at + 1..].iter().find_map(unit) == Some('s');
        let number = match (letter, run) {
            ('m', 3..) | ('d', 3..) => {
                let name = if letter == 'm' {
                    MONTHS[month as usize - 1]
                } else {
                    WEEKDAYS[serial::weekday(days) as usize]
                };
                let len = match (letter, run) {
                    (_, 3) => 3,
                    ('m', 5) => 1,
                    _ => name.len(),
                };
                return Some(name[..len].to_owned());
            }
            ('y', _) => return Some(format!("{:02}", if run > 2 { year } else { year % 100 })),
            ('m', _) if is_minute => minute,
            ('m', _) => month,
            ('h', _) if parts.contains(&Part::HalfOfDay) => (hour + 11) % 12 + 1,
            ('h', _) => hour,
            ('d', _) => day,
            _ => second,
        };
        Some(format!("{number:0width$}", width = run.min(2)))
    };
    parts.iter().enumerate().map(piece).collect()
}

fn numeric(parts: &[Part], number: f64) -> Option<String> {
    let is_digit = |part: &Part| matches!(part, Part::Digit(_));
    let until =
        |parts: &[Part], end: fn(&Part) -> bool| parts.iter().position(end).unwrap_or(parts.len());
    let (mantissa, exponent) =
        parts.split_at(until(parts, |part| matches!(part, Part::Exponent(_))));
    let (whole, fraction) = mantissa.split_at(until(mantissa, |part| *part == Part::Point));
    let [whole_places, places] =
        [whole, fraction].map(|parts| parts.iter().filter(|part| is_digit(part)).count() as i32);
    // Commas after the last digit each divide by a thousand, and one between digits groups them.
    let thousands = mantissa.iter().rposition(is_digit).map_or(0, |last| {
        until(&mantissa[last + 1..], |part| *part != Part::Comma)
    });
    let is_grouped = whole
        .windows(2)
        .any(|pair| pair[0] == Part::Comma && is_digit(&pair[1]));
    let hundreds = parts.iter().filter(|part| **part == Part::Percent).count();
    let mut digits = Digits::of(number).times_ten_to(2 * hundreds as i32 - 3 * thousands as i32);
    let mut power = 0;
    if !exponent.is_empty() {
        let step = whole_places.max(1);
        power = digits
            .rounded(
                places - digits.magnitude().div_euclid(step) * step,
                Rounding::Nearest,
            )
            .magnitude()
            .div_euclid(step)
            * step;
        digits = digits.times_ten_to(-power);
    }
    let digits = digits.rounded(places, Rounding::Nearest);
    let (before, after) = digits.parts();
    let mut text = String::from(if number < 0.0 && !digits.is_zero() {
        "-"
    } else {
        ""
    });
    text += &right_aligned(whole, &before, is_grouped, !fraction.is_empty())?;
    let mut after = after.chars();
    for part in fraction.iter().filter(|part| **part != Part::Comma) {
        if let Part::Digit(filler) = part {
            text.extend(after.next().or((*filler == '0').then_some('0')))
        } else {
            text += &literal(part)?
        }
    }
    if let [Part::Exponent(is_signed), rest @ ..] = exponent {
        text += if power < 0 {
            "E-"
        } else if *is_signed {
            "E+"
        } else {
            "E"
        };
        text += &right_aligned(rest, &power.abs().to_string(), false, false)?;
    }
    Some(text)
}

/// The first place takes the digits that the others have no room for.
fn right_aligned(
    parts: &[Part],
    digits: &str,
    is_grouped: bool,
    has_point: bool,
) -> Option<String> {
    let first = parts.iter().position(|part| matches!(part, Part::Digit(_)));
    let mut digits = digits.chars().rev();
    let mut backwards = Vec::new();
    let mut written = 0;
    let mut write = |digit: char, backwards: &mut Vec<char>| {
        backwards.extend(
            (is_grouped && written > 0 && written % 3 == 0)
                .then_some(',')
                .into_iter()
                .chain([digit]),
        );
        written += 1;
    };
    if first.is_none() && has_point {
        digits
            .by_ref()
            .for_each(|digit| write(digit, &mut backwards));
    }
    for (at, part) in parts.iter().enumerate().rev() {
        match part {
            Part::Digit(filler) => digits
                .next()
                .or((*filler == '0').then_some('0'))
                .into_iter()
                .for_each(|digit| write(digit, &mut backwards)),
            Part::Comma if first.is_some_and(|first| first < at) => {}
            other => backwards.extend(literal(other)?.chars().rev()),
        }
        if first == Some(at) {
            digits
                .by_ref()
                .for_each(|digit| write(digit, &mut backwards));
        }
    }
    Some(backwards.into_iter().rev().collect())
}
