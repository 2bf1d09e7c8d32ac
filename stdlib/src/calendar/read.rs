//! Reads a time from text by following a compiled format. All of the text must be used.

use super::directive::{Directive, Field, MONTHS, WEEKDAYS};
use super::input::Input;
use super::{
    SECONDS_PER_DAY, Zone, is_valid_second, start_of_week, thursday_of_week, weekday, year,
};
use crate::civil::{days_from_civil, days_in_month};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Microseconds from 1970.
pub fn read(directives: &[Directive], text: &str, zone: &Zone) -> Option<i64> {
    let mut input = Input(text.as_bytes());
    let mut found = Found::default();
    for &directive in directives {
        found.read(directive, &mut input)?;
    }
    if !input.0.is_empty() {
        return None;
    }
    let seconds = match (found.epoch_seconds, found.offset) {
        (Some(seconds), _) => seconds,
        (None, Some(offset)) => found.local_seconds()? - offset,
        (None, None) => {
            return zone.to_utc(
                found.local_seconds()? * MICROS_PER_SECOND + found.micros,
                MICROS_PER_SECOND,
            );
        }
    };
    is_valid_second(seconds).then(|| seconds * MICROS_PER_SECOND + found.micros)
}

#[derive(Default)]
struct Found {
    fields: [Option<i16>; Field::COUNT],
    is_afternoon: Option<bool>,
    micros: i64,
    offset: Option<i64>,
    epoch_seconds: Option<i64>,
}

impl Found {
    fn get(&self, field: Field) -> Option<i64> {
        self.fields[field as usize].map(i64::from)
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        let (lowest, highest) = field.range();
        (lowest..=highest)
            .contains(&value)
            .then(|| self.fields[field as usize] = Some(value as i16))
    }

    #[inline]
    fn read(&mut self, directive: Directive, input: &mut Input) -> Option<()> {
        match directive {
            Directive::Literal(space) if space.is_ascii_whitespace() => input.skip_spaces(),
            Directive::Literal(character) => {
                character
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .all(|byte| input.eat(byte))
                    .then_some(())?;
            }
            Directive::Number(field, padding) => {
                if padding == Some(' ') {
                    input.skip_spaces();
                }
                // A short year is far more often a mistaken format than an ancient date.
                let is_full_year =
                    matches!(field, Field::Year | Field::IsoYear) && padding == Some('0');
                self.set(
                    field,
                    input.number(if is_full_year { 4 } else { 1 }, field.width())?,
                )?;
            }
            Directive::MonthName { .. } => self.set(Field::Month, input.name(&MONTHS)?)?,
            Directive::WeekdayName { .. } => self.set(Field::Weekday, input.name(&WEEKDAYS)?)?,
            Directive::Meridiem { .. } => self.is_afternoon = Some(input.name(&["AM", "PM"])? == 2),
            Directive::Fraction { point, digits } => {
                if !point || input.eat(b'.') {
                    let before = input.0.len();
                    let fraction = input.number(1, digits.unwrap_or(9) as usize)?;
                    self.micros =
                        fraction * 10_i64.pow((9 + input.0.len() - before) as u32) / 1_000;
                }
            }
            Directive::Offset { .. } => self.offset = Some(input.offset()?),
            // Other abbreviations are ambiguous, so they count only after an offset.
            Directive::ZoneName if self.offset.is_some() => {
                input.0 = &input.0[input
                    .0
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphabetic())
                    .count()..];
            }
            Directive::ZoneName => {
                self.offset = Some(
                    input
                        .name(&["UTC", "GMT"])
                        .map(|_| 0)
                        .or_else(|| input.offset())?,
                )
            }
            Directive::EpochSeconds => {
                let sign = if input.eat(b'-') { -1 } else { 1 };
                self.epoch_seconds = Some(sign * input.number(1, 12)?);
            }
        }
        Some(())
    }

    fn local_seconds(&self) -> Option<i64> {
        let hour = match (self.get(Field::Hour), self.get(Field::Hour12).unwrap_or(0)) {
            (Some(hour @ (0 | 13..)), _) => hour,
            (Some(hour), _) | (None, hour) => self
                .is_afternoon
                .map_or(hour, |late| hour % 12 + 12 * i64::from(late)),
        };
        let minutes = hour * 60 + self.get(Field::Minute).unwrap_or(0);
        Some(self.days()? * SECONDS_PER_DAY + minutes * 60 + self.get(Field::Second).unwrap_or(0))
    }

    fn year(&self) -> i64 {
        self.get(Field::Year).unwrap_or_else(|| {
            match (self.get(Field::Century), self.get(Field::YearOfCentury)) {
                (Some(century), within) => century * 100 + within.unwrap_or(0),
                (None, Some(within @ 69..)) => 1900 + within,
                (None, Some(within)) => 2000 + within,
                (None, None) => self.get(Field::IsoYear).unwrap_or(1970),
            }
        })
    }

    /// A month and day come first, then a day of the year, then a week and weekday.
    fn days(&self) -> Option<i64> {
        let number = self.year();
        if self.get(Field::Day).is_none() {
            let new_year = days_from_civil(number, 1, 1);
            let within_year = |days| (year(days) == number).then_some(days);
            let from_sunday = self
                .get(Field::WeekdayFromSunday)
                .or(self.get(Field::Weekday).map(|day| day % 7));
            let from_monday = from_sunday.map_or(0, |day| (day + 6) % 7);
            if let Some(day) = self.get(Field::DayOfYear) {
                return within_year(new_year + day - 1);
            }
            if let Some(week) = self.get(Field::IsoWeek) {
                let iso_year = self.get(Field::IsoYear).unwrap_or(number);
                let days =
                    start_of_week(days_from_civil(iso_year, 1, 4)) + 7 * (week - 1) + from_monday;
                return (year(thursday_of_week(days)) == iso_year).then_some(days);
            }
            if let Some(week) = self.get(Field::MondayWeek) {
                return within_year(start_of_week(new_year + 6) + 7 * (week - 1) + from_monday);
            }
            if let Some(week) = self.get(Field::SundayWeek) {
                return within_year(
                    new_year + 7 - weekday(new_year) + 7 * (week - 1) + from_sunday.unwrap_or(0),
                );
            }
        }
        let month = self.get(Field::Month).unwrap_or(1);
        let day = self.get(Field::Day).unwrap_or(1);
        (day <= days_in_month(number, month)).then(|| days_from_civil(number, month, day))
    }
}
