//! Numbers as people write them: with either decimal mark, and with or without grouped digits.

/// Every integer up to this is a float.
const EXACT_FLOATS: u64 = 1 << 53;
pub const POWERS_OF_TEN: [u64; 9] = [
    1,
    10,
    100,
    1000,
    10_000,
    100_000,
    1_000_000,
    10_000_000,
    100_000_000,
];
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberStyle {
    pub decimal_mark: u8,
    pub thousands: Option<char>,
}

/// Holds a number respelled with a decimal point and no grouping.
type Respelled = [u8; 128];

impl NumberStyle {
    pub const PLAIN: NumberStyle = NumberStyle {
        decimal_mark: b'.',
        thousands: None,
    };

    /// `text` in the plain style. `None` if its marks or groups do not fit this style.
    pub fn respell<'a>(self, text: &'a [u8], buffer: &'a mut Respelled) -> Option<&'a [u8]> {
        if self == NumberStyle::PLAIN {
            return Some(text);
        }
        let buffer = buffer.get_mut(..text.len())?;
        let mut len = 0;
        let mut rest = text;
        let mut emit = |bytes: &[u8]| {
            buffer[len..len + bytes.len()].copy_from_slice(bytes);
            len += bytes.len();
        };
        if let [b'+' | b'-', unsigned @ ..] = rest {
            emit(&rest[..1]);
            rest = unsigned;
        }
        let first = digit_run(rest);
        let may_group = (1..=3).contains(&first) && rest[0] != b'0';
        emit(&rest[..first]);
        rest = &rest[first..];
        let mut group = None;
        while let Some(after) = self.after_thousands(rest) {
            let digits = digit_run(after);
            // India's groups have two digits, but for the last.
            if !may_group || !(2..=3).contains(&digits) || group == Some(3) && digits == 2 {
                return None;
            }
            emit(&after[..digits]);
            (group, rest) = (Some(digits), &after[digits..]);
        }
        if let Some(fraction) = rest.strip_prefix(&[self.decimal_mark]) {
            emit(b".");
            rest = fraction;
        }
        emit(rest);
        (group != Some(2) && !rest.contains(&b'.')).then_some(&buffer[..len])
    }

    fn after_thousands(self, text: &[u8]) -> Option<&[u8]> {
        let after = |mark: char| text.strip_prefix(mark.encode_utf8(&mut [0; 4]).as_bytes());
        match self.thousands? {
            // Spreadsheets write these look-alikes.
            ' ' => [' ', '\u{a0}', '\u{202f}'].into_iter().find_map(after),
            '\'' => ['\'', '’'].into_iter().find_map(after),
            mark => after(mark),
        }
    }
}

pub fn digit_run(text: &[u8]) -> usize {
    text.iter()
        .position(|byte| !byte.is_ascii_digit())
        .unwrap_or(text.len())
}

/// The 32 bytes from a cell's start, which let it be read a word at a time. They run past the cell's end.
pub type Padded = [u8; 32];

#[inline(always)]
pub fn padded(data: &[u8], start: usize) -> Option<&Padded> {
    data.get(start..)?.first_chunk()
}

/// Eight bytes, with each digit turned into its value.
#[inline(always)]
fn digits_at(bytes: &Padded, at: usize) -> u64 {
    let at = at.min(24);
    u64::from_le_bytes(
        bytes[at..at + 8]
            .try_into()
            .expect("the slice has eight bytes"),
    ) ^ (EACH_BYTE * b'0' as u64)
}

/// The top bit of each byte that was not a digit. Bytes after the first such one may be wrong.
#[inline(always)]
pub fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(EACH_BYTE * 0x76) | word) & (EACH_BYTE * 0x80)
}

/// Whether the first `len` bytes are 1 to 8 digits, with no leading zero.
#[inline(always)]
pub fn is_short_whole(bytes: &[u8; 8], len: usize) -> bool {
    let word = u64::from_le_bytes(*bytes) ^ (EACH_BYTE * b'0' as u64);
    let are_digits = non_digits(word).wrapping_shl((8 * len).wrapping_neg() as u32) == 0;
    (1..=8).contains(&len) & are_digits & ((word as u8 != 0) | (len == 1))
}

/// The value of the first `count` digits of `word`, for a count of 1 to 8.
#[inline(always)]
fn leading_value(word: u64, count: usize) -> u64 {
    let word = word << (64 - 8 * count);
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// `value` with the `count` digits at `at` appended, for a count of 1 or more and at most 19 digits in all.
#[inline(always)]
pub fn append(mut value: u64, bytes: &Padded, mut at: usize, mut count: usize) -> Option<u64> {
    while count > 8 {
        let word = digits_at(bytes, at);
        if non_digits(word) != 0 {
            return None;
        }
        value = value * POWERS_OF_TEN[8] + leading_value(word, 8);
        (at, count) = (at + 8, count - 8);
    }
    let word = digits_at(bytes, at);
    (non_digits(word) << (64 - 8 * count) == 0)
        .then(|| value * POWERS_OF_TEN[count] + leading_value(word, count))
}

/// A cell of a minus sign, if any, and 1 to 18 digits.
#[inline(always)]
pub fn quick_int(bytes: &Padded, len: usize) -> Option<i64> {
    let negative = bytes[0] == b'-';
    let count = len.wrapping_sub(usize::from(negative));
    if !(1..=18).contains(&count) {
        return None;
    }
    let size = append(0, bytes, usize::from(negative), count)? as i64;
    Some(if negative { -size } else { size })
}

/// A cell of a minus sign, if any, and digits with at most one mark, among the first eight bytes or not at all.
pub struct QuickNumber {
    pub negative: bool,
    pub digits: u64,
    pub places: usize,
    pub has_leading_zero: bool,
}

impl QuickNumber {
    #[inline(always)]
    pub fn read(bytes: &Padded, len: usize, mark: u8) -> Option<QuickNumber> {
        let negative = bytes[0] == b'-';
        let start = usize::from(negative);
        let count = len.wrapping_sub(start);
        let word = digits_at(bytes, start);
        let whole = non_digits(word).trailing_zeros() as usize / 8;
        if !(1..=19).contains(&count) || whole == 0 {
            return None;
        }
        let has_leading_zero = (word as u8 == 0) & (whole.min(count) > 1);
        if whole >= count || bytes[start + whole] != mark {
            return Some(QuickNumber {
                negative,
                digits: append(0, bytes, start, count)?,
                places: 0,
                has_leading_zero,
            });
        }
        let places = Some(count - whole - 1).filter(|places| *places > 0)?;
        let digits = append(leading_value(word, whole), bytes, start + whole + 1, places)?;
        Some(QuickNumber {
            negative,
            digits,
            places,
            has_leading_zero,
        })
    }

    /// Clinger's fast path: if the digits and the power of ten are both exact as floats, one
    /// division gives the correctly rounded result.
    #[inline(always)]
    pub fn float(&self) -> Option<f64> {
        const SCALES: [f64; 19] = [
            1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
            1e16, 1e17, 1e18,
        ];
        let size = (self.digits <= EXACT_FLOATS)
            .then(|| self.digits as i64 as f64 / SCALES[self.places])?;
        Some(f64::from_bits(
            size.to_bits() | u64::from(self.negative) << 63,
        ))
    }

    #[inline(always)]
    pub fn decimal(&self, places: u8) -> Option<i128> {
        let size = i128::from(self.digits)
            * i128::from(*POWERS_OF_TEN.get(usize::from(places).checked_sub(self.places)?)?);
        Some(if self.negative { -size } else { size })
    }

    #[inline(always)]
    pub fn is_exact_int(&self) -> bool {
        self.places == 0 && self.digits <= EXACT_FLOATS
    }
}
