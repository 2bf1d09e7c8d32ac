//! Writes a time as text by following a compiled format.

use super::directive::{Directive, Field, MONTHS, WEEKDAYS};
use super::{
    SECONDS_PER_DAY, Zone, day_of_year, is_valid_second, iso_week, thursday_of_week, weekday,
    whole_seconds, year,
};
use crate::civil::{NANOS_PER_SECOND, civil_from_days};

/// Appends nothing and gives false for a time outside the years 1 to 9999.
pub fn write(
    directives: &[Directive],
    ticks: i64,
    per_second: i64,
    zone: &Zone,
    out: &mut String,
) -> bool {
    let seconds = whole_seconds(ticks, per_second);
    if !is_valid_second(seconds) || !(1..=NANOS_PER_SECOND).contains(&per_second) {
        return false;
    }
    let nanos = ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second);
    let offset = zone.offset_seconds(ticks, per_second);
    let local = Local::new(seconds + offset);
    for &directive in directives {
        match directive {
            Directive::Literal(character) => out.push(character),
            Directive::Number(field, None) => write_number(local.get(field), 0, ' ', out),
            Directive::Number(field, Some(padding)) => {
                write_number(local.get(field), field.width(), padding, out)
            }
            Directive::MonthName { short } => write_name(&MONTHS, local.month, short, out),
            Directive::WeekdayName { short } => {
                write_name(&WEEKDAYS, weekday(local.days), short, out)
            }
            Directive::Meridiem { upper } => {
                let names = if upper { ["AM", "PM"] } else { ["am", "pm"] };
                out.push_str(names[usize::from(local.get(Field::Hour) >= 12)]);
            }
            Directive::Fraction { point, digits } => {
                let digits = digits.unwrap_or_else(|| {
                    if point {
                        digits_needed(nanos)
                    } else {
                        per_second.ilog10()
                    }
                });
                if digits > 0 {
                    out.extend(point.then_some('.'));
                    write_number(nanos / 10_i64.pow(9 - digits), digits as usize, '0', out);
                }
            }
            Directive::Offset { colon } => write_offset(offset, colon, out),
            Directive::ZoneName => {
                if !zone.write_abbreviation(seconds, out) {
                    write_offset(offset, true, out);
                }
            }
            Directive::EpochSeconds => write_number(seconds, 0, ' ', out),
        }
    }
    true
}

struct Local {
    days: i64,
    second_of_day: i64,
    year: i64,
    month: i64,
    day: i64,
}

impl Local {
    fn new(seconds: i64) -> Local {
        let days = seconds.div_euclid(SECONDS_PER_DAY);
        let (year, month, day) = civil_from_days(days);
        Local {
            days,
            second_of_day: seconds.rem_euclid(SECONDS_PER_DAY),
            year,
            month,
            day,
        }
    }

    fn get(&self, field: Field) -> i64 {
        match field {
            Field::Year => self.year,
            Field::Century => self.year / 100,
            Field::YearOfCentury => self.year % 100,
            Field::Month => self.month,
            Field::Day => self.day,
            Field::DayOfYear => day_of_year(self.days),
            Field::Hour => self.second_of_day / 3_600,
            Field::Hour12 => (self.second_of_day / 3_600 + 11) % 12 + 1,
            Field::Minute => self.second_of_day / 60 % 60,
            Field::Second => self.second_of_day % 60,
            Field::Weekday => weekday(self.days),
            Field::WeekdayFromSunday => weekday(self.days) % 7,
            Field::IsoYear => year(thursday_of_week(self.days)),
            Field::IsoWeek => iso_week(self.days),
            Field::SundayWeek => (day_of_year(self.days) + 6 - weekday(self.days) % 7) / 7,
            Field::MondayWeek => (day_of_year(self.days) + 7 - weekday(self.days)) / 7,
        }
    }
}

/// 0, 3, 6 or 9.
fn digits_needed(nanos: i64) -> u32 {
    3 * [1_000, 1_000_000, NANOS_PER_SECOND]
        .map(|unit| u32::from(nanos % unit != 0))
        .iter()
        .sum::<u32>()
}

fn write_number(number: i64, width: usize, padding: char, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    (digits.len()..width).for_each(|_| out.push(padding));
    out.push_str(digits);
}

fn write_name(names: &[&str], place: i64, short: bool, out: &mut String) {
    let name = names[place as usize - 1];
    out.push_str(if short { &name[..3] } else { name });
}

/// Seconds appear only where there are any, as in the local mean times before standard time.
fn write_offset(offset: i64, colon: bool, out: &mut String) {
    let seconds = offset.abs();
    out.push(if offset < 0 { '-' } else { '+' });
    write_number(seconds / 3_600, 2, '0', out);
    for part in
        std::iter::once(seconds / 60 % 60).chain(Some(seconds % 60).filter(|&part| part != 0))
    {
        out.extend(colon.then_some(':'));
        write_number(part, 2, '0', out);
    }
}
