//! Cells to and from files and tables.

mod archive;
mod open_formula;
mod separated;
mod tables;

use crate::address::{Address, Area, MAX_COLUMNS, MAX_ROWS};
use crate::book::{Book, error};
use crate::grid::Grid;
use crate::value::{ErrorValue, Value};
use flux::Error;
use flux_io::workbook::{self, Datum, Style};
use flux_ir::{Code, Diagnostic};
pub use separated::separated;
use std::path::Path;
pub use tables::{cells_of, table};

pub const FIRST_SHEET: &str = "Sheet1";
/// The most that a range may have when it is given cell by cell, blanks included.
const MAX_LISTED_CELLS: u64 = 1 << 26;

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn constant(datum: Datum<'_>) -> (Value, Style) {
    match datum {
        Datum::Empty => (Value::Blank, Style::General),
        Datum::Number(number, style) => (number.into(), style),
        Datum::Text(text) => ((*text).into(), Style::General),
        Datum::Bool(truth) => (truth.into(), Style::General),
        Datum::Error(text) => (
            Value::Error(ErrorValue::spelled(&text).unwrap_or(ErrorValue::Value)),
            Style::General,
        ),
    }
}

fn datum(grid: &Grid, cell: Address) -> Datum<'_> {
    match grid.value(cell) {
        Value::Blank => Datum::Empty,
        Value::Number(number) => Datum::Number(*number, grid.style(cell)),
        Value::Text(text) => Datum::Text((**text).into()),
        Value::Bool(truth) => Datum::Bool(*truth),
        Value::Error(error) => Datum::Error(error.to_string().into()),
    }
}

pub fn open(path: &Path, mut book: Book) -> Result<Book, Error> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path)
        .map_err(|cause| flux::front::cannot(&format!("read `{name}`"), cause))?;
    if workbook::is_workbook(&bytes) {
        archive::load(&mut book, &name, &bytes)?
    } else {
        separated::load(&mut book, &name, &bytes)?
    }
    book.compute_all().map(|()| book)
}

/// Whole rows and columns end with their last value.
pub fn used(grid: &Grid, area: Area) -> Result<Area, Error> {
    let (mut rows, mut columns) = (area.rows, area.columns);
    if rows == MAX_ROWS || columns == MAX_COLUMNS {
        let (bottom, right) = grid.filled(area).fold((0, 0), |(row, column), (cell, _)| {
            (cell.row.max(row), cell.column.max(column))
        });
        (rows, columns) = (
            if rows == MAX_ROWS { bottom + 1 } else { rows },
            if columns == MAX_COLUMNS {
                right + 1
            } else {
                columns
            },
        );
    }
    let refusal = || {
        Diagnostic::new(
            Code::ErrLimit,
            format!("{rows} rows of {columns} columns are more than {MAX_LISTED_CELLS} cells"),
        )
        .help("name a smaller range, or write `.xlsx`")
    };
    Some(Area {
        rows,
        columns,
        ..area
    })
    .filter(|area| area.size() <= MAX_LISTED_CELLS)
    .ok_or_else(|| error(refusal()))
}

pub fn save(book: &Book, path: &Path) -> Result<(), Error> {
    let text = match &extension(path)[..] {
        "xlsx" => return archive::save(book, path).map_err(error),
        "csv" => separated(book, b',')?,
        "tsv" => separated(book, b'\t')?,
        _ => {
            let refusal = Diagnostic::new(
                Code::ErrArg,
                format!("a workbook cannot be written as `{}`", path.display()),
            );
            return Err(error(refusal.help(
                "use `.xlsx`, `.csv` or `.tsv`. Flux can then `read` it, and write any format",
            )));
        }
    };
    flux_io::replace_file(path, |out| out.write_all(text.as_bytes())).map_err(error)
}
