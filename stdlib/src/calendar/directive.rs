//! Compiles a strftime format into the pieces that reading and writing both follow.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

#[derive(Clone, Copy, Debug)]
pub enum Directive {
    Literal(char),
    /// With the character that pads it to its width, if any.
    Number(Field, Option<char>),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    Meridiem {
        upper: bool,
    },
    /// Without `digits`, as many as the time needs (after a point) or as its kind has.
    Fraction {
        point: bool,
        digits: Option<u32>,
    },
    Offset {
        colon: bool,
    },
    ZoneName,
    EpochSeconds,
}

#[derive(Clone, Copy, Debug)]
pub enum Field {
    Year,
    Century,
    YearOfCentury,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
    /// Monday is 1 and Sunday 7.
    Weekday,
    /// Sunday is 0.
    WeekdayFromSunday,
    IsoYear,
    IsoWeek,
    /// Week 1 starts on the year's first Sunday.
    SundayWeek,
    MondayWeek,
}

impl Field {
    pub const COUNT: usize = Field::MondayWeek as usize + 1;

    /// The lowest and highest value that reading accepts.
    pub fn range(self) -> (i64, i64) {
        match self {
            Field::Year | Field::IsoYear => (0, 9999),
            Field::Century | Field::YearOfCentury => (0, 99),
            Field::Month | Field::Hour12 => (1, 12),
            Field::Day => (1, 31),
            Field::DayOfYear => (1, 366),
            Field::Hour => (0, 23),
            Field::Minute | Field::Second => (0, 59),
            Field::Weekday => (1, 7),
            Field::WeekdayFromSunday => (0, 6),
            Field::IsoWeek => (1, 53),
            Field::SundayWeek | Field::MondayWeek => (0, 53),
        }
    }

    pub fn width(self) -> usize {
        match self {
            Field::Year | Field::IsoYear => 4,
            Field::DayOfYear => 3,
            Field::Weekday | Field::WeekdayFromSunday => 1,
            _ => 2,
        }
    }
}

impl Directive {
    /// The most bytes that it writes.
    pub fn longest(self) -> usize {
        match self {
            Directive::Literal(character) => character.len_utf8(),
            // East of UTC, the last hours of 9999 are in the year 10000.
            Directive::Number(Field::Year | Field::IsoYear | Field::Century, _) => 5,
            Directive::Number(field, _) => field.width(),
            Directive::MonthName { short } | Directive::WeekdayName { short } => {
                if short {
                    3
                } else {
                    "September".len()
                }
            }
            Directive::Meridiem { .. } => 2,
            Directive::Fraction { .. } => ".123456789".len(),
            Directive::Offset { .. } | Directive::ZoneName => "+01:23:45".len(),
            Directive::EpochSeconds => "-62135596800".len(),
        }
    }
}

pub fn compile(format: &str, directives: &mut Vec<Directive>) -> Result<(), String> {
    let mut rest = format;
    while let Some((literal, after)) = rest.split_once('%') {
        directives.extend(literal.chars().map(Directive::Literal));
        let (flags, after) = after.split_at(after.len() - after.trim_start_matches(is_flag).len());
        let letter = after
            .chars()
            .next()
            .ok_or("the format ends inside a `%` field; write `%%` for a percent sign")?;
        match shorthand(letter).filter(|_| flags.is_empty()) {
            Some(longhand) => compile(longhand, directives)?,
            None => directives.push(directive(flags, letter).ok_or_else(|| {
                format!("`%{flags}{letter}` is not a time field; the usual ones are in `%Y-%m-%d %H:%M:%S%.f%z`")
            })?),
        }
        rest = &after[letter.len_utf8()..];
    }
    directives.extend(rest.chars().map(Directive::Literal));
    Ok(())
}

fn is_flag(character: char) -> bool {
    matches!(character, '-' | '_' | '.' | ':' | '0'..='9')
}

/// Those that follow the locale elsewhere are fixed here as in the C locale.
fn shorthand(letter: char) -> Option<&'static str> {
    Some(match letter {
        'F' => "%Y-%m-%d",
        'D' | 'x' => "%m/%d/%y",
        'T' | 'X' => "%H:%M:%S",
        'R' => "%H:%M",
        'r' => "%I:%M:%S %p",
        'c' => "%a %b %e %H:%M:%S %Y",
        '+' => "%Y-%m-%dT%H:%M:%S%.f%:z",
        'n' => "\n",
        't' => "\t",
        _ => return None,
    })
}

fn directive(flags: &str, letter: char) -> Option<Directive> {
    Some(match (flags, letter) {
        ("", '%') => Directive::Literal('%'),
        ("", 'b' | 'h' | 'B') => Directive::MonthName {
            short: letter != 'B',
        },
        ("", 'a' | 'A') => Directive::WeekdayName {
            short: letter == 'a',
        },
        ("", 'p' | 'P') => Directive::Meridiem {
            upper: letter == 'p',
        },
        ("" | ":", 'z') => Directive::Offset {
            colon: flags == ":",
        },
        ("", 'Z') => Directive::ZoneName,
        ("", 's') => Directive::EpochSeconds,
        (_, 'f') => {
            let digits = match flags.strip_prefix('.').unwrap_or(flags).as_bytes() {
                [] => None,
                [digit @ b'1'..=b'9'] => Some(u32::from(digit - b'0')),
                _ => return None,
            };
            Directive::Fraction {
                point: flags.starts_with('.'),
                digits,
            }
        }
        ("", 'e' | 'k' | 'l') | ("_", _) => Directive::Number(field(letter)?, Some(' ')),
        ("" | "0", _) => Directive::Number(field(letter)?, Some('0')),
        ("-", _) => Directive::Number(field(letter)?, None),
        _ => return None,
    })
}

fn field(letter: char) -> Option<Field> {
    Some(match letter {
        'Y' => Field::Year,
        'C' => Field::Century,
        'y' => Field::YearOfCentury,
        'm' => Field::Month,
        'd' | 'e' => Field::Day,
        'j' => Field::DayOfYear,
        'H' | 'k' => Field::Hour,
        'I' | 'l' => Field::Hour12,
        'M' => Field::Minute,
        'S' => Field::Second,
        'u' => Field::Weekday,
        'w' => Field::WeekdayFromSunday,
        'G' => Field::IsoYear,
        'V' => Field::IsoWeek,
        'U' => Field::SundayWeek,
        'W' => Field::MondayWeek,
        _ => return None,
    })
}
