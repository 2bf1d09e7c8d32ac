//! Converts between days from 1970 and dates of the proleptic Gregorian calendar.
//!
//! Years here start in March, which puts the leap day last.

use std::ops::RangeInclusive;

/// The days of the years 1 to 9999.
pub const DAY_RANGE: RangeInclusive<i64> = -719_162..=2_932_896;

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// The calendar repeats after this many.
pub(crate) const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of the year 0 to 1 January 1970.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

/// `month` is 1 to 12. A `day` past the month's end runs on into the next month.
#[inline]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    let (year, months_from_march) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    let centuries = year.div_euclid(100);
    let leap_days = (year >> 2) - centuries + (centuries >> 2);
    365 * year + leap_days + days_before(months_from_march) + day - 1 - DAYS_BEFORE_EPOCH
}

/// The year, month and day.
#[inline]
pub fn civil_from_days(days: i64) -> (i64, i64, i64) {
    // In quarter days, centuries and then years have a constant length.
    let quarters = 4 * (days + DAYS_BEFORE_EPOCH) + 3;
    let century = quarters.div_euclid(DAYS_IN_400_YEARS);
    let quarters = quarters.rem_euclid(DAYS_IN_400_YEARS) | 3;
    let year = 100 * century + quarters / 1461;
    let day_of_year = quarters % 1461 / 4;
    let months_from_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - days_before(months_from_march) + 1;
    if months_from_march < 10 {
        (year, months_from_march + 3, day)
    } else {
        (year + 1, months_from_march - 9, day)
    }
}

/// From March on, every five months hold 153 days.
#[inline]
fn days_before(months_from_march: i64) -> i64 {
    (153 * months_from_march + 2) / 5
}

#[inline]
pub(crate) fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The days of a date that exists, in the years 1 to 9999.
#[inline]
pub fn checked_days(year: i64, month: i64, day: i64) -> Option<i64> {
    let exists = (1..=9999).contains(&year)
        && (1..=12).contains(&month)
        && day >= 1
        && (day <= 28 || day <= days_in_month(year, month));
    exists.then(|| days_from_civil(year, month, day))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_follows_the_one_before() {
        let mut days = *DAY_RANGE.start();
        for year in 1..=9999 {
            for month in 1..=12 {
                for day in 1..=days_in_month(year, month) {
                    assert_eq!(days_from_civil(year, month, day), days);
                    assert_eq!(civil_from_days(days), (year, month, day));
                    days += 1;
                }
            }
        }
        assert_eq!(days - 1, *DAY_RANGE.end());
        assert_eq!(days_from_civil(1970, 1, 1), 0);
        assert_eq!(civil_from_days(days_from_civil(-401, 2, 28)), (-401, 2, 28));
    }
}
