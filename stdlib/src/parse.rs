//! Reads values from trimmed text.
//!
//! Invariant: nothing is dropped. Only a float is rounded; any other text that a kind cannot hold gives `None`.

use crate::civil::{DAY_RANGE, NANOS_PER_SECOND, SECONDS_PER_DAY, checked_days};

/// `true` or `false`, in any letter case.
pub fn signal(text: &[u8]) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case(b"true");
    (is_true || text.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

#[inline]
pub fn int(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if digits.len() <= 18 {
        return short_number(digits).map(|size| if negative { -size } else { size });
    }
    let size = i128::try_from(append_digits(0, digits)?).ok()?;
    i64::try_from(if negative { -size } else { size }).ok()
}

/// The nearest float. `inf` and `infinity` are read; `NaN`, and digits past the largest float, are not.
#[inline]
pub fn float(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    let spelled_infinite = || value.is_infinite() && !text.iter().any(u8::is_ascii_digit);
    (value.is_finite() || spelled_infinite()).then_some(value)
}

/// The number times ten to the `places`, if that is whole and has at most 38 digits. An exponent is allowed.
pub fn decimal(text: &[u8], places: u8) -> Option<i128> {
    let (negative, text) = split_sign(text);
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest
        .strip_prefix(b".")
        .map_or((&[][..], rest), split_digits);
    let exponent = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => int(exponent)?,
        _ => return None,
    };
    let fraction = without_trailing_zeros(fraction);
    let kept = if fraction.is_empty() {
        without_trailing_zeros(whole)
    } else {
        whole
    };
    let digits = append_digits(append_digits(0, kept)?, fraction)?;
    if digits == 0 {
        return Some(0);
    }
    let shift = i64::from(places) + (whole.len() - kept.len()) as i64 - fraction.len() as i64;
    let scale = 10u128.checked_pow(u32::try_from(exponent.checked_add(shift)?).ok()?)?;
    let size = digits
        .checked_mul(scale)
        .filter(|size| *size < crate::decimal::LIMIT as u128)? as i128;
    Some(if negative { -size } else { size })
}

/// Days from 1970, for `2026-03-14`.
#[inline]
pub fn date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else {
        return None;
    };
    checked_days(
        pair(y0, y1)? * 100 + pair(y2, y3)?,
        pair(m0, m1)?,
        pair(d0, d1)?,
    )
}

/// Ticks from 1970, for a date with or without `T` or a space and a [`clock`]. The default offset is UTC's.
#[inline]
pub fn time(text: &[u8], ticks_per_second: i64) -> Option<i64> {
    let (day, rest) = text.split_at_checked(10)?;
    let clock = match rest {
        [] => Clock::default(),
        [b'T' | b't' | b' ', rest @ ..] => clock(rest)?,
        _ => return None,
    };
    ticks(
        date(day)? * SECONDS_PER_DAY + clock.seconds - clock.offset_seconds.unwrap_or(0),
        clock.nanos,
        ticks_per_second,
    )
}

/// A moment in ticks, if they hold it exactly and it lies in the years 1 to 9999.
#[inline]
pub fn ticks(seconds: i64, nanos: i64, ticks_per_second: i64) -> Option<i64> {
    let scaled = nanos * ticks_per_second;
    if scaled % NANOS_PER_SECOND != 0 || !DAY_RANGE.contains(&seconds.div_euclid(SECONDS_PER_DAY)) {
        return None;
    }
    i64::try_from(
        i128::from(seconds) * i128::from(ticks_per_second) + i128::from(scaled / NANOS_PER_SECOND),
    )
    .ok()
}

/// A time of day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub seconds: i64,
    pub nanos: i64,
    /// East of UTC, if the text says.
    pub offset_seconds: Option<i64>,
}

/// `09:30`, then optional seconds and their fraction, then an optional `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
#[inline]
pub fn clock(text: &[u8]) -> Option<Clock> {
    let &[h0, h1, b':', m0, m1, ref rest @ ..] = text else {
        return None;
    };
    let (second, nanos, rest) = match *rest {
        [b':', s0, s1, b'.' | b',', ref rest @ ..] => {
            let (digits, rest) = split_digits(rest);
            (pair(s0, s1)?, fraction_nanos(digits)?, rest)
        }
        [b':', s0, s1, ref rest @ ..] => (pair(s0, s1)?, 0, rest),
        _ => (0, 0, rest),
    };
    let hour = pair(h0, h1)?;
    let minute = pair(m0, m1)?;
    let offset_seconds = if rest.is_empty() {
        None
    } else {
        Some(offset(rest)?)
    };
    let seconds = hour * 3600 + minute * 60 + second;
    (hour < 24 && minute < 60 && second < 60).then_some(Clock {
        seconds,
        nanos,
        offset_seconds,
    })
}

#[inline]
fn offset(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text.strip_prefix(b" ").unwrap_or(text) {
        [b'Z' | b'z'] | [b'U', b'T', b'C'] => return Some(0),
        [sign @ (b'+' | b'-'), h0, h1] => (sign, pair(h0, h1)?, 0),
        [sign @ (b'+' | b'-'), h0, h1, m0, m1] | [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] => {
            (sign, pair(h0, h1)?, pair(m0, m1)?)
        }
        _ => return None,
    };
    let seconds = hours * 3600 + minutes * 60;
    (hours < 24 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
}

/// Nanoseconds, for ISO 8601 weeks, days (of 24 hours), hours, minutes and seconds. Months and years have no length.
pub fn duration(text: &[u8]) -> Option<i128> {
    let (negative, text) = split_sign(text);
    let text = text
        .strip_prefix(b"P")
        .filter(|rest| !rest.is_empty() && !rest.ends_with(b"T"))?;
    let (days, clock) =
        memchr::memchr(b'T', text).map_or((text, &[][..]), |at| (&text[..at], &text[at + 1..]));
    let days = sum_units(days, &[(b'W', 604_800), (b'D', 86_400)])?;
    let size = days.checked_add(sum_units(clock, &[(b'H', 3600), (b'M', 60), (b'S', 1)])?)?;
    if negative {
        0i128.checked_sub_unsigned(size)
    } else {
        i128::try_from(size).ok()
    }
}

/// Nanoseconds, for amounts that are each followed by a unit's letter, in the order of `units`.
fn sum_units(mut text: &[u8], units: &[(u8, u128)]) -> Option<u128> {
    let mut total = 0u128;
    for &(letter, seconds) in units {
        let Some(at) = memchr::memchr(letter, text) else {
            continue;
        };
        let (whole, rest) = split_digits(&text[..at]);
        let nanos = match rest {
            _ if whole.is_empty() => return None,
            [] => 0,
            [b'.' | b',', digits @ ..] => fraction_nanos(digits)?,
            _ => return None,
        };
        let amount = append_digits(0, whole)?
            .checked_mul(NANOS_PER_SECOND as u128)?
            .checked_add(nanos as u128)?;
        total = total.checked_add(amount.checked_mul(seconds)?)?;
        text = &text[at + 1..];
    }
    text.is_empty().then_some(total)
}

#[inline]
fn fraction_nanos(digits: &[u8]) -> Option<i64> {
    const SCALES: [i64; 10] = [
        0,
        100_000_000,
        10_000_000,
        1_000_000,
        100_000,
        10_000,
        1000,
        100,
        10,
        1,
    ];
    let (kept, beyond) = digits.split_at(digits.len().min(9));
    beyond
        .iter()
        .all(|digit| *digit == b'0')
        .then_some(short_number(kept)? * SCALES[kept.len()])
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter()
            .position(|byte| !byte.is_ascii_digit())
            .unwrap_or(text.len()),
    )
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits
        .iter()
        .rposition(|digit| *digit != b'0')
        .map_or(0, |last| last + 1)]
}

#[inline]
fn digit(byte: u8) -> Option<u8> {
    Some(byte.wrapping_sub(b'0')).filter(|digit| *digit < 10)
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    Some(i64::from(digit(tens)? * 10 + digit(ones)?))
}

/// One to 18 digits, which cannot overflow.
#[inline]
fn short_number(digits: &[u8]) -> Option<i64> {
    digits.first()?;
    digits.iter().try_fold(0, |number, byte| {
        Some(number * 10 + i64::from(digit(*byte)?))
    })
}

fn append_digits(start: u128, digits: &[u8]) -> Option<u128> {
    digits.iter().try_fold(start, |number, byte| {
        number.checked_mul(10)?.checked_add(digit(*byte)?.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_exact_or_refused() {
        assert_eq!(int(b"-9223372036854775808"), Some(i64::MIN));
        for bad in ["9223372036854775808", "", "-", "1.0", "1 "] {
            assert_eq!(int(bad.as_bytes()), None, "{bad}");
        }
        assert_eq!(float(b"-inf"), Some(f64::NEG_INFINITY));
        assert_eq!((float(b"NaN"), float(b"1e999")), (None, None));
        assert_eq!(decimal(b"-1.2500", 2), Some(-125));
        assert_eq!(decimal(b"1200e-2", 0), Some(12));
        assert_eq!(decimal(b".5", 1), Some(5));
        for bad in ["1.255", ".", "1e36", "1e", "1,5"] {
            assert_eq!(decimal(bad.as_bytes(), 2), None, "{bad}");
        }
    }

    #[test]
    fn times_are_exact_or_refused() {
        assert_eq!(date(b"2024-02-29"), Some(19_782));
        assert_eq!((date(b"2023-02-29"), date(b"0000-01-01")), (None, None));
        assert_eq!(time(b"1970-01-02", 1000), Some(86_400_000));
        assert_eq!(time(b"1970-01-01 01:00:00.25+01:00", 1000), Some(250));
        assert_eq!(
            time(b"1677-09-21T00:12:43.145224192Z", NANOS_PER_SECOND),
            Some(i64::MIN)
        );
        for bad in [
            "1970-01-01T00:00:00.0001",
            "1970-01-01T24:00",
            "0001-01-01T00:00+01",
            "1970-01-01T00:00:00.",
        ] {
            assert_eq!(time(bad.as_bytes(), 1000), None, "{bad}");
        }
    }

    #[test]
    fn durations_have_a_fixed_length() {
        assert_eq!(duration(b"-P1DT1.5H"), Some(-91_800_000_000_000));
        for bad in ["P", "PT", "P1M", "P1Y", "PT1S1M", "PT0.0000000001S", "P1DT"] {
            assert_eq!(duration(bad.as_bytes()), None, "{bad}");
        }
    }
}
