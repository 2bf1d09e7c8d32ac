//! Where cells are, and how a formula refers to them. Rows and columns count from 0.

pub use flux_io::workbook::{MAX_COLUMNS, MAX_ROWS, column_letters, column_of};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// A cell's place. `Display` gives `Sheet1!B2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Cell {
    /// Its sheet's name.
    pub sheet: Arc<str>,
    /// From 0.
    pub row: u32,
    /// From 0.
    pub column: u32,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}!{}{}",
            quoted(&self.sheet),
            column_letters(self.column),
            self.row + 1
        )
    }
}

pub fn quoted(sheet: &str) -> Cow<'_, str> {
    let is_word = sheet.starts_with(char::is_alphabetic)
        && sheet.chars().all(|c| c.is_alphanumeric() || c == '_');
    let letters = sheet.trim_end_matches(|c: char| c.is_ascii_digit());
    // `Q1` and `R` would read as references.
    if is_word && letters.len() > 3 {
        sheet.into()
    } else {
        format!("'{}'", sheet.replace('\'', "''")).into()
    }
}

/// Ordered down each column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub sheet: u32,
    pub column: u32,
    pub row: u32,
}

/// A rectangle with at least one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Area {
    pub first: Address,
    pub rows: u32,
    pub columns: u32,
}

impl Area {
    pub fn last(self) -> Address {
        self.at(self.rows - 1, self.columns - 1)
    }

    pub fn at(self, row: u32, column: u32) -> Address {
        Address {
            row: self.first.row + row,
            column: self.first.column + column,
            ..self.first
        }
    }

    pub fn size(self) -> u64 {
        u64::from(self.rows) * u64::from(self.columns)
    }
}

/// A row or a column: fixed by `$`, or else counted from the formula's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub at: i32,
    pub is_fixed: bool,
}

impl Axis {
    pub fn from(self, own: u32) -> u32 {
        if self.is_fixed {
            self.at as u32
        } else {
            own.wrapping_add_signed(self.at)
        }
    }
}

/// The same in every cell that a formula is filled into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub sheet: u32,
    pub rows: [Axis; 2],
    pub columns: [Axis; 2],
}

impl Reference {
    /// Reads `A1`, `$A$1:B2`, `A:B` or `1:2`, as written in the cell `own`. `None` past the grid's edge.
    pub fn parse(text: &str, sheet: u32, own: Address) -> Option<Reference> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        let (top, left) = corner(first, own)?;
        let (bottom, right) = corner(last, own)?;
        let all = |count: u32| [0, count as i32 - 1].map(|at| Axis { at, is_fixed: true });
        let pair = |a: Option<Axis>, b: Option<Axis>, count| {
            a.zip(b).map_or(all(count), <[Axis; 2]>::from)
        };
        Some(Reference {
            sheet,
            rows: pair(top, bottom, MAX_ROWS),
            columns: pair(left, right, MAX_COLUMNS),
        })
    }

    pub fn is_range(self) -> bool {
        self.rows[0] != self.rows[1] || self.columns[0] != self.columns[1]
    }

    /// Only `SUMIF`'s stretching of a range can reach past the grid, and that part is cut off.
    pub fn from(self, own: Address) -> Area {
        let span = |ends: [Axis; 2], own: u32, count: u32| {
            let [a, b] = ends.map(|end| end.from(own).min(count - 1));
            (a.min(b), a.abs_diff(b) + 1)
        };
        let (row, rows) = span(self.rows, own.row, MAX_ROWS);
        let (column, columns) = span(self.columns, own.column, MAX_COLUMNS);
        Area {
            first: Address {
                sheet: self.sheet,
                column,
                row,
            },
            rows,
            columns,
        }
    }

    /// Without its sheet.
    pub fn spelled(self, own: Address) -> String {
        let dollar = |axis: Axis| if axis.is_fixed { "$" } else { "" };
        let is_all = |ends: [Axis; 2], count: u32| {
            ends == [0, count as i32 - 1].map(|at| Axis { at, is_fixed: true })
        };
        let column = |end: usize| {
            format!(
                "{}{}",
                dollar(self.columns[end]),
                column_letters(self.columns[end].from(own.column))
            )
        };
        let row = |end: usize| {
            format!(
                "{}{}",
                dollar(self.rows[end]),
                self.rows[end].from(own.row) + 1
            )
        };
        match () {
            () if is_all(self.rows, MAX_ROWS) => format!("{}:{}", column(0), column(1)),
            () if is_all(self.columns, MAX_COLUMNS) => format!("{}:{}", row(0), row(1)),
            () if self.is_range() => format!("{}{}:{}{}", column(0), row(0), column(1), row(1)),
            () => format!("{}{}", column(0), row(0)),
        }
    }
}

/// A row and a column, either of which may be left out.
fn corner(text: &str, own: Address) -> Option<(Option<Axis>, Option<Axis>)> {
    let (letters, digits) =
        text.split_at(text.rfind(char::is_alphabetic).map_or(0, |last| last + 1));
    let axis = |text: &str, own: u32, count: u32, number: fn(&str) -> Option<u32>| {
        if text.is_empty() {
            return Some(None);
        }
        let at = number(text.trim_start_matches('$')).filter(|at| *at < count)?;
        let is_fixed = text.starts_with('$');
        Some(Some(Axis {
            at: at as i32 - if is_fixed { 0 } else { own as i32 },
            is_fixed,
        }))
    };
    let row_of = |digits: &str| digits.parse::<u32>().ok()?.checked_sub(1);
    Some((
        axis(digits, own.row, MAX_ROWS, row_of)?,
        axis(letters, own.column, MAX_COLUMNS, column_of)?,
    ))
}
