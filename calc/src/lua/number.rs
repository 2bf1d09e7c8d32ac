//! Numbers from text, as Lua reads them in a script and in `tonumber`.

use crate::datum::Datum;

pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

/// Whether it is negative, and the rest.
fn signed(text: &str) -> (bool, &str) {
    let text = text.trim_matches(is_space);
    (
        text.starts_with('-'),
        text.strip_prefix(['-', '+']).unwrap_or(text),
    )
}

/// Wraps around.
fn in_radix(digits: &str, radix: u32, is_negative: bool) -> Option<i64> {
    let step = |sum: i64, digit: char| {
        Some(
            sum.wrapping_mul(radix.into())
                .wrapping_add(digit.to_digit(radix)?.into()),
        )
    };
    let size = digits
        .chars()
        .try_fold(0, step)
        .filter(|_| !digits.is_empty())?;
    Some(if is_negative {
        size.wrapping_neg()
    } else {
        size
    })
}

pub fn parse_in_base(text: &str, base: i64) -> Option<i64> {
    let (is_negative, digits) = signed(text);
    (2..=36)
        .contains(&base)
        .then(|| in_radix(digits, base as u32, is_negative))?
}

/// `Nil` if it is no number.
pub fn parse(text: &str) -> Datum {
    let (is_negative, unsigned) = signed(text);
    let text = text.trim_matches(is_space);
    let (int, float) = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(hex) => (
            in_radix(hex, 16, is_negative),
            hex_float(hex).map(|size| if is_negative { -size } else { size }),
        ),
        // Rust would also read `inf` and `nan`.
        None => (
            text.parse().ok(),
            text.parse().ok().filter(|_| !text.contains(['n', 'N'])),
        ),
    };
    int.map(Datum::Int)
        .or(float.map(Datum::Float))
        .unwrap_or(Datum::Nil)
}

fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut mantissa = 0u128;
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa >> 120 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // A digit that does not fit can still break a tie in rounding.
            (mantissa, exponent) = (mantissa | u128::from(digit != 0), exponent + 4);
        }
    }
    (whole.len() + fraction.len() > 0)
        .then(|| libm::scalbn(mantissa as f64, exponent.clamp(-9999, 9999) as i32))
}
