//! Infers a column's kind from all of its cells.
//!
//! Invariant: every cell that was observed parses as the inferred kind, with nothing lost. Evidence
//! only accumulates, so it can be gathered in pieces and merged.

use super::TextOptions;
use super::column::{Spelling, reads_as_na};
use super::moment::{DateStyle, IsoTimes, Moment, resembles_date};
use super::number::{self, NumberStyle, QuickNumber};
use crate::fault::excerpt;
use flux_kinds::{Kind, Repr, Tick};
use flux_stdlib::parse;

/// Some cell is empty, or a word for a missing value.
const MISSING: u32 = 1;
const SIGNAL: u32 = 1 << 1;
const NUMBER: u32 = 1 << 2;
const DATE: u32 = 1 << 3;
const TEXT: u32 = 1 << 4;
const FAMILIES: u32 = SIGNAL | NUMBER | DATE | TEXT;

/// Some number does not fit the style with a decimal point, or the one with a decimal comma.
const NOT_POINT: u32 = 1 << 5;
const NOT_COMMA: u32 = 1 << 6;
/// Some number is not an `int` in that style.
const POINT_FRACTION: u32 = 1 << 7;
const COMMA_FRACTION: u32 = 1 << 8;
const HAS_POINT: u32 = 1 << 9;
const HAS_COMMA: u32 = 1 << 10;
/// Digits with a leading zero, or too many for an `int`.
const IDENTIFIER: u32 = 1 << 11;
/// An `int` that no float equals.
const INEXACT: u32 = 1 << 12;

const NOT_CERTAIN: u32 = 1 << 13;
const NOT_DAY_FIRST: u32 = 1 << 14;
const NOT_MONTH_FIRST: u32 = 1 << 15;
const CLOCK: u32 = 1 << 16;
const NOT_MICROS: u32 = 1 << 17;
const NOT_NANOS: u32 = 1 << 18;
/// Some cell fits `dateFormat`; some cell does not.
const FORMATTED: u32 = 1 << 19;
const NOT_FORMATTED: u32 = 1 << 20;

/// Dates from 1678 to 2261 fit nanoseconds in any zone.
const NANO_DAYS: std::ops::Range<i64> = -106_650..106_650;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    flags: u32,
    /// The first cell that is no signal, number or date.
    first_text: Option<Example>,
    /// The first number or date that has two meanings, or would lose digits.
    first_doubt: Option<Example>,
}

/// The start of a cell.
type Example = Box<[u8]>;

/// What a whole file shows about its decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// Some column makes sense only with decimal points, or only with decimal commas.
    point: bool,
    comma: bool,
    /// Semicolons part the cells, as they do where commas are decimal.
    semicolons: bool,
}

/// What some cells of a column have in common. A plain number is digits with no leading zero, perhaps after a minus and
/// before a decimal mark and more digits.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub longest: usize,
    pub has_empty: bool,
    pub has_wholes: bool,
    pub has_fractions: bool,
    /// Cells that are neither empty nor plain numbers.
    pub has_others: bool,
}

/// How to read a column.
pub struct Reading {
    pub kind: Kind,
    pub spelling: Spelling,
    pub hint: Option<String>,
}

impl Marks {
    pub const POINT: Marks = Marks { point: true, comma: false, semicolons: false };

    pub fn of<'a>(columns: impl Iterator<Item = &'a Evidence> + Clone, separator: u8) -> Marks {
        let shows = |needed: u32, absent: u32| {
            let looked_at = needed | absent | FAMILIES | IDENTIFIER;
            columns.clone().any(|column| column.flags & looked_at == NUMBER | needed)
        };
        let (point, comma) = (shows(NOT_COMMA, NOT_POINT), shows(NOT_POINT | HAS_COMMA, NOT_COMMA));
        Marks { point, comma, semicolons: separator == b';' }
    }
}

impl Evidence {
    pub fn merge(&mut self, later: Evidence) {
        self.flags |= later.flags;
        self.first_text = self.first_text.take().or(later.first_text);
        self.first_doubt = self.first_doubt.take().or(later.first_doubt);
    }

    fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// No further cell can make the column anything but text.
    pub fn is_text(&self) -> bool {
        self.has(TEXT) && (self.has(NOT_FORMATTED) || !self.has(FORMATTED))
    }

    /// Whether some cell is `na` when the column is not read as text.
    pub fn has_missing(&self) -> bool {
        self.has(MISSING)
    }

    /// `kind`, or `str` if that is an `int` and no float equals some cell.
    pub fn guarded(&self, kind: &Kind) -> Kind {
        if self.has(INEXACT) && kind.repr() == Some(Repr::Int) { Kind::Str } else { kind.clone() }
    }

    /// The one that its fractions are known to have.
    pub fn decimal_mark(&self) -> Option<u8> {
        let shows = |flags: u32| self.flags & FAMILIES == NUMBER && self.flags & flags == flags;
        let point = shows(NOT_COMMA | POINT_FRACTION | HAS_POINT).then_some(b'.');
        point.or(shows(NOT_POINT | COMMA_FRACTION | HAS_COMMA).then_some(b','))
    }

    /// Gives whether the shape tells all that its cells would.
    pub fn observe_shape(&mut self, shape: &Shape, decimal_mark: u8) -> bool {
        // A float holds any whole number of 15 digits, and no fraction of 64 is too small for it.
        let is_enough = self.flags & FAMILIES == NUMBER
            && !shape.has_others
            && (!shape.has_fractions || self.decimal_mark() == Some(decimal_mark))
            && shape.longest <= if shape.has_wholes { 15 } else { 64 };
        self.flags |= if is_enough && shape.has_empty { MISSING } else { 0 };
        is_enough
    }

    /// The longest of the cells, if the column holds numbers and each cell is 1 to 8 digits, which adds no evidence.
    #[inline]
    pub fn longest_of_short_wholes(
        &self,
        data: &[u8],
        mut cells: impl Iterator<Item = (usize, usize)>,
        options: &TextOptions,
    ) -> Option<usize> {
        (options.is_plain() && self.flags & FAMILIES == NUMBER).then_some(())?;
        cells.try_fold(0, |longest, (start, end)| {
            number::is_short_whole(data.get(start..)?.first_chunk()?, end - start).then(|| longest.max(end - start))
        })
    }

    /// Observes the cells at these ranges of `data`. `clean` strips one of its padding and quotes.
    pub fn observe_all<'a>(
        &mut self,
        data: &'a [u8],
        mut cells: impl Iterator<Item = (usize, usize)>,
        clean: impl Fn(&'a [u8]) -> &'a [u8],
        options: &TextOptions,
    ) {
        let is_plain = options.is_plain();
        loop {
            // The quick loops pass over cells that would add no evidence.
            let unusual = match self.flags & FAMILIES {
                NUMBER if is_plain => {
                    let (known_mark, has_wide_ints) = (self.decimal_mark(), self.has(INEXACT));
                    let mark = known_mark.unwrap_or(b'.');
                    cells.find(|&(start, end)| {
                        let number =
                            number::padded(data, start).and_then(|bytes| QuickNumber::read(bytes, end - start, mark));
                        !number.is_some_and(|number| {
                            let is_known = match number.places {
                                0 => number.is_exact_int() || has_wide_ints && number.digits <= i64::MAX as u64,
                                _ => known_mark.is_some(),
                            };
                            is_known && !number.has_leading_zero
                        })
                    })
                }
                DATE if is_plain => {
                    let (has_clocks, mut times) = (self.has(CLOCK), IsoTimes::default());
                    let ticks_per_day = Tick::Micro.per_day();
                    let safe_ticks = NANO_DAYS.start * ticks_per_day..NANO_DAYS.end * ticks_per_day;
                    cells.find(|&(start, end)| {
                        let ticks = times.ticks(data, start, end, Tick::Micro);
                        !((has_clocks || end - start == 10) && ticks.is_some_and(|ticks| safe_ticks.contains(&ticks)))
                    })
                }
                _ => cells.next(),
            };
            let Some((start, end)) = unusual else { return };
            self.observe(clean(&data[start..end]), options);
        }
    }

    /// `text` is a cell without its quotes.
    pub fn observe(&mut self, text: &[u8], options: &TextOptions) {
        let text = text.trim_ascii();
        if reads_as_na(text, options) {
            self.flags |= MISSING;
            return;
        }
        let mut flags = match parse::signal(text) {
            Some(_) => SIGNAL,
            None => classify_number(text, options).or_else(|| classify_date(text, options)).unwrap_or(TEXT),
        };
        if options.date_format.is_some() && !(self.has(FORMATTED) && self.has(NOT_FORMATTED)) {
            let formatted = Moment::read(text, DateStyle::Format, options);
            flags |= formatted.map_or(NOT_FORMATTED, |moment| FORMATTED | resolution(moment, options));
        }
        self.flags |= flags;
        let example = || text[..text.len().min(400)].into();
        if flags & TEXT != 0 {
            self.first_text.get_or_insert_with(example);
        } else if flags & (HAS_POINT | HAS_COMMA | IDENTIFIER | INEXACT | NOT_CERTAIN) != 0 {
            self.first_doubt.get_or_insert_with(example);
        }
    }

    /// Observes a JSON number or signal.
    pub fn observe_plain(&mut self, text: &[u8]) {
        let flags = match text[0] {
            b't' | b'f' => SIGNAL,
            _ => classify_plain(text, POINT_FRACTION).map_or(TEXT, |flags| NUMBER | flags),
        };
        self.flags |= flags | NOT_FORMATTED;
    }

    /// Observes a JSON string, which is a date, an infinity or text, but never a signal or digits.
    pub fn observe_string(&mut self, text: &[u8], options: &TextOptions) {
        if self.is_text() {
            return;
        }
        let mut own = Evidence::default();
        own.observe(text, options);
        let is_number = matches!(text, b"inf" | b"-inf");
        if is_number || options.lists_as_na(text) || own.has(DATE | FORMATTED) {
            if !is_number && own.has(NUMBER) {
                own.flags ^= NUMBER | TEXT;
            }
            return self.merge(own);
        }
        self.flags |= TEXT | NOT_FORMATTED;
        self.first_text.get_or_insert_with(|| text[..text.len().min(400)].into());
    }

    pub fn conclude(&self, declared: Option<&Kind>, marks: Marks, options: &TextOptions) -> Reading {
        let (numbers, dates) = (self.number_style(marks, options), self.date_style(options));
        let spelling = Spelling {
            numbers: numbers.unwrap_or(NumberStyle::PLAIN),
            dates: dates.unwrap_or(DateStyle::Certain),
            are_marks_unsettled: numbers.is_none(),
        };
        let inferred = match self.flags & FAMILIES {
            0 => Some(Kind::Any),
            _ if self.has(FORMATTED) && !self.has(NOT_FORMATTED) => self.time_kind(),
            SIGNAL => Some(Kind::Signal),
            NUMBER => numbers.and_then(|style| self.number_kind(style)),
            DATE if !self.has(FORMATTED) => dates.and_then(|_| self.time_kind()),
            _ => None,
        };
        let hint = if declared.is_none() && inferred.is_none() { self.hint(numbers.is_some(), options) } else { None };
        Reading { kind: declared.cloned().or(inferred).unwrap_or(Kind::Str), spelling, hint }
    }

    fn number_style(&self, marks: Marks, options: &TextOptions) -> Option<NumberStyle> {
        let [point, comma] = number_styles(options);
        let only_commas = marks.comma && !marks.point;
        let style = match (point.filter(|_| !self.has(NOT_POINT)), comma.filter(|_| !self.has(NOT_COMMA))) {
            _ if point.is_none() || comma.is_none() => point.or(comma)?,
            _ if !self.has(HAS_POINT | HAS_COMMA) => point?,
            (Some(point), None) => point,
            // Beside decimal points `1,2` may be a list, and without decimal commas `1.234.567` may be a code.
            (None, Some(comma)) if only_commas || marks.semicolons && !marks.point => comma,
            (Some(point), Some(_)) if marks.point && !marks.comma => point,
            (Some(_), Some(comma)) if only_commas && (marks.semicolons || self.has(HAS_COMMA)) => comma,
            (Some(point), Some(_)) if !self.has(HAS_COMMA) && !marks.comma && !marks.semicolons => point,
            _ => return None,
        };
        let is_ungrouped = match style.thousands {
            Some(',') => !self.has(HAS_COMMA),
            Some('.') => !self.has(HAS_POINT),
            _ => false,
        };
        Some(if is_ungrouped { NumberStyle { thousands: None, ..style } } else { style })
    }

    fn number_kind(&self, style: NumberStyle) -> Option<Kind> {
        match self.has(if style.decimal_mark == b'.' { POINT_FRACTION } else { COMMA_FRACTION }) {
            _ if self.has(IDENTIFIER) => None,
            false => Some(Kind::INT),
            true => (!self.has(INEXACT)).then_some(Kind::NUM),
        }
    }

    fn date_style(&self, options: &TextOptions) -> Option<DateStyle> {
        match (self.has(NOT_DAY_FIRST), self.has(NOT_MONTH_FIRST)) {
            _ if self.has(FORMATTED) => Some(DateStyle::Format),
            _ if !self.has(NOT_CERTAIN) => Some(DateStyle::Certain),
            // A format that does not fit is not replaced by a guess.
            _ if options.date_format.is_some() => None,
            (false, true) => Some(DateStyle::DayFirst),
            (true, false) => Some(DateStyle::MonthFirst),
            _ => None,
        }
    }

    fn time_kind(&self) -> Option<Kind> {
        match (self.has(NOT_MICROS), self.has(NOT_NANOS)) {
            _ if !self.has(CLOCK) => Some(Kind::Date),
            (false, _) => Some(Kind::TIME),
            (true, false) => Some(Kind::Time(Tick::Nano)),
            (true, true) => None,
        }
    }

    fn hint(&self, are_marks_settled: bool, options: &TextOptions) -> Option<String> {
        let doubt = self.first_doubt.as_deref().map_or_else(|| "a cell".to_owned(), excerpt);
        Some(match (self.flags & FAMILIES, self.first_text.as_deref()) {
            (DATE, _) if self.time_kind().is_none() => {
                "its times are too fine for `time` and too far apart for `time(ns)`".to_owned()
            }
            _ if options.date_format.is_some() && self.has(DATE | FORMATTED) => {
                "some of its cells do not fit `dateFormat`; declare it with `.as` to see the first".to_owned()
            }
            (DATE, _) => {
                format!("{doubt} could have the day or the month first; say which, as in `dateFormat: \"%d/%m/%Y\"`")
            }
            (NUMBER, _) if !are_marks_settled => {
                format!("the marks in {doubt} could be read two ways; say which with `decimalMark:` or `thousands:`")
            }
            (NUMBER, _) => {
                "a number would lose leading zeros or digits of some cells; declare a kind with `.as` to read them"
                    .to_owned()
            }
            (_, Some(text)) if resembles_date(text) => {
                format!(
                    "{} is not a date in a known spelling; give one, as in `dateFormat: \"%d/%m/%y\"`",
                    excerpt(text)
                )
            }
            (_, Some(text)) if parse::float(text).is_some() => {
                format!("{} is written as a string; declare a kind with `.as` to read it", excerpt(text))
            }
            (_, Some(text)) if parse::duration(text).is_some() => {
                format!("{} is read as a duration only where `.as` declares one", excerpt(text))
            }
            (_, Some(text)) if is_grouped(text) => {
                format!("{} needs its grouping mark named in `thousands:`", excerpt(text))
            }
            (_, Some(text)) if 3 * text.iter().filter(|byte| byte.is_ascii_digit()).count() >= text.len() => {
                format!(
                    "{} is not a plain number or date; say how it is written with `decimalMark:`, `thousands:` or \
                     `dateFormat:`, or mend the text with `replace` before `.as(…)`",
                    excerpt(text)
                )
            }
            (families, Some(text))
                if families != TEXT && text.to_ascii_lowercase().windows(5).any(|word| word == b"total") =>
            {
                format!(
                    "{} looks like a row of totals; leave it out with `where`, then convert with `.as(…)`",
                    excerpt(text)
                )
            }
            (families, Some(text)) if families != TEXT => {
                format!(
                    "it holds {} among other values; if that means a missing one, list it in `naValues:`",
                    excerpt(text)
                )
            }
            (_, Some(_)) => return None,
            (_, None) => "it mixes numbers, dates or signals".to_owned(),
        })
    }
}

/// The style with a decimal point and the one with a decimal comma, where the options allow them.
fn number_styles(options: &TextOptions) -> [Option<NumberStyle>; 2] {
    [(b'.', ','), (b',', '.')].map(|(decimal_mark, usual)| {
        let thousands = options.thousands.unwrap_or(Some(usual));
        let allowed =
            options.decimal_mark.is_none_or(|mark| mark == decimal_mark) && thousands != Some(decimal_mark.into());
        allowed.then_some(NumberStyle { decimal_mark, thousands })
    })
}

fn is_grouped(text: &[u8]) -> bool {
    let fits = |decimal_mark, mark| {
        NumberStyle { decimal_mark, thousands: Some(mark) }
            .respell(text, &mut [0; 128])
            .and_then(parse::float)
            .is_some()
    };
    [' ', '\'', '_'].into_iter().any(|mark| fits(b'.', mark) || fits(b',', mark))
}

fn classify_number(text: &[u8], options: &TextOptions) -> Option<u32> {
    if !matches!(text[0], b'0'..=b'9' | b'+' | b'-' | b'.' | b',' | b'i' | b'I') {
        return None;
    }
    let has = |mark: u8, flag: u32| if text.contains(&mark) { flag } else { 0 };
    let mut flags = NUMBER | has(b'.', HAS_POINT) | has(b',', HAS_COMMA);
    let outcomes = [(NOT_POINT, POINT_FRACTION), (NOT_COMMA, COMMA_FRACTION)];
    let mut buffer = [0; 128];
    for (style, (unfit, fraction)) in number_styles(options).into_iter().zip(outcomes) {
        let plain = style.and_then(|style| style.respell(text, &mut buffer));
        flags |= plain.and_then(|plain| classify_plain(plain, fraction)).unwrap_or(unfit);
    }
    Some(flags).filter(|flags| flags & (NOT_POINT | NOT_COMMA) != NOT_POINT | NOT_COMMA)
}

fn classify_plain(text: &[u8], fraction: u32) -> Option<u32> {
    let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let digits = number::digit_run(unsigned);
    let leading_zero = if digits > 1 && unsigned[0] == b'0' { IDENTIFIER } else { 0 };
    if digits == 0 || digits < unsigned.len() {
        let value = parse::float(text)?;
        let mut mantissa = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        let underflows = value == 0.0 && mantissa.any(|byte| (b'1'..=b'9').contains(byte));
        return (!underflows).then_some(fraction | leading_zero);
    }
    Some(match parse::int(text) {
        Some(int) if int as f64 as i128 != i128::from(int) => INEXACT | leading_zero,
        Some(_) => leading_zero,
        None => IDENTIFIER,
    })
}

fn classify_date(text: &[u8], options: &TextOptions) -> Option<u32> {
    if let Some(moment) = Moment::read(text, DateStyle::Certain, options) {
        return Some(DATE | resolution(moment, options));
    }
    let [day_first, month_first] =
        [DateStyle::DayFirst, DateStyle::MonthFirst].map(|style| Moment::read(text, style, options));
    day_first.or(month_first)?;
    let outcome = |moment: Option<Moment>, unfit| moment.map_or(unfit, |moment| resolution(moment, options));
    Some(DATE | NOT_CERTAIN | outcome(day_first, NOT_DAY_FIRST) | outcome(month_first, NOT_MONTH_FIRST))
}

fn resolution(moment: Moment, options: &TextOptions) -> u32 {
    if NANO_DAYS.contains(&moment.days) && moment.clock.is_none_or(|clock| clock.nanos % 1000 == 0) {
        return moment.clock.map_or(0, |_| CLOCK);
    }
    let unless_fits = |tick, unfit| if moment.ticks(tick, options.time_zone.as_ref()).is_some() { 0 } else { unfit };
    moment.clock.map_or(0, |_| CLOCK) | unless_fits(Tick::Micro, NOT_MICROS) | unless_fits(Tick::Nano, NOT_NANOS)
}
