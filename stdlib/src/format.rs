//! Writes values as text. Each routine appends ASCII to `out`.
//!
//! Invariant: [`crate::parse`] reads every text back as the same value.

use crate::civil::{self, SECONDS_PER_DAY, civil_from_days};

const NANOS_PER_SECOND: u32 = civil::NANOS_PER_SECOND as u32;

#[inline]
pub fn int(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest text that reads back exactly, and as a float.
#[inline]
pub fn float(value: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
}

/// Shows all the places.
pub fn decimal(scaled: i128, places: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(scaled.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(scaled.unsigned_abs()),
    };
    let places = usize::from(places);
    let (whole, fraction) = digits
        .as_bytes()
        .split_at(digits.len().saturating_sub(places));
    if scaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        out.push(b'.');
        out.resize(out.len() + places - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// `2026-03-14`, for a day in the years 1 to 9999.
#[inline]
pub fn date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil_from_days(days);
    let [y0, y1] = pair(year / 100);
    let [y2, y3] = pair(year % 100);
    let [m0, m1] = pair(month);
    let [d0, d1] = pair(day);
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
}

/// `2026-03-14T09:30:00Z`, with a fraction only if there is one. A tick is a whole number of nanoseconds.
#[inline]
pub fn time(ticks: i64, ticks_per_second: i64, out: &mut Vec<u8>) {
    let seconds = ticks.div_euclid(ticks_per_second);
    let rest = ticks.rem_euclid(ticks_per_second);
    date(seconds.div_euclid(SECONDS_PER_DAY), out);
    let clock = seconds.rem_euclid(SECONDS_PER_DAY);
    let [h0, h1] = pair(clock / 3600);
    let [m0, m1] = pair(clock / 60 % 60);
    let [s0, s1] = pair(clock % 60);
    out.extend_from_slice(&[b'T', h0, h1, b':', m0, m1, b':', s0, s1]);
    if rest != 0 {
        fraction(
            rest as u32 * (NANOS_PER_SECOND / ticks_per_second as u32),
            out,
        );
    }
    out.push(b'Z');
}

/// ISO 8601 in hours, minutes and seconds, such as `PT1H30M`. Days are left out, since ISO's vary in length.
pub fn duration(nanos: i128, out: &mut Vec<u8>) {
    out.extend_from_slice(if nanos < 0 { b"-PT" } else { b"PT" });
    let seconds = nanos.unsigned_abs() / u128::from(NANOS_PER_SECOND);
    let rest = (nanos.unsigned_abs() % u128::from(NANOS_PER_SECOND)) as u32;
    let hours = seconds / 3600;
    let within_hour = (seconds % 3600) as i64;
    if hours > 0 {
        out.extend_from_slice(itoa::Buffer::new().format(hours).as_bytes());
        out.push(b'H');
    }
    if within_hour >= 60 {
        int(within_hour / 60, out);
        out.push(b'M');
    }
    if within_hour % 60 > 0 || rest > 0 || nanos == 0 {
        int(within_hour % 60, out);
        if rest > 0 {
            fraction(rest, out);
        }
        out.push(b'S');
    }
}

#[inline]
fn pair(number: i64) -> [u8; 2] {
    let number = number as u8 % 100;
    [b'0' + number / 10, b'0' + number % 10]
}

/// `nanos` is not zero.
fn fraction(nanos: u32, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    // The leading 1 holds the zeros after the point in place.
    let digits = buffer.format(NANOS_PER_SECOND + nanos);
    out.push(b'.');
    out.extend_from_slice(&digits.trim_end_matches('0').as_bytes()[1..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn numbers() {
        assert_eq!(text(|out| float(1.0, out)), "1.0");
        assert_eq!(text(|out| float(f64::NEG_INFINITY, out)), "-inf");
        assert_eq!(text(|out| decimal(-5, 3, out)), "-0.005");
        assert_eq!(text(|out| decimal(0, 2, out)), "0.00");
        assert_eq!(text(|out| decimal(1200, 0, out)), "1200");
        assert_eq!(
            text(|out| decimal(10i128.pow(37), 36, out)),
            format!("10.{}", "0".repeat(36))
        );
    }

    #[test]
    fn times() {
        assert_eq!(text(|out| date(-719_162, out)), "0001-01-01");
        assert_eq!(
            text(|out| time(-750_000, 1_000_000, out)),
            "1969-12-31T23:59:59.25Z"
        );
        assert_eq!(
            text(|out| time(i64::MIN, 1_000_000_000, out)),
            "1677-09-21T00:12:43.145224192Z"
        );
        assert_eq!(text(|out| duration(0, out)), "PT0S");
        assert_eq!(text(|out| duration(5_400_000_000_000, out)), "PT1H30M");
        assert_eq!(text(|out| duration(-1000, out)), "-PT0.000001S");
    }
}
