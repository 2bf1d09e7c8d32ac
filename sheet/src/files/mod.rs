//! Workbooks to and from files, and ranges to and from tables.

mod open_formula;
mod separated;

use crate::address::{Address, Area, MAX_COLUMNS, MAX_ROWS, quoted};
use crate::book::{Book, Content, error};
use crate::grid::{Grid, whole};
use crate::value::{ErrorValue, Value};
use arrow_array::RecordBatch;
use flux::Error;
use flux_io::workbook::{self, Datum, Reader, Style, Xlsx};
use flux_ir::{Code, Diagnostic, ReadOptions};
pub use separated::separated;
use std::path::Path;

pub const FIRST_SHEET: &str = "Sheet1";
/// The most that a range may have when it is given cell by cell, blanks included.
const MAX_LISTED_CELLS: u64 = 1 << 26;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn constant(datum: Datum<'_>) -> (Value, Style) {
    match datum {
        Datum::Empty => (Value::Blank, Style::General),
        Datum::Number(number, style) => (number.into(), style),
        Datum::Text(text) => ((*text).into(), Style::General),
        Datum::Bool(truth) => (truth.into(), Style::General),
        Datum::Error(text) => (Value::Error(ErrorValue::spelled(&text).unwrap_or(ErrorValue::Value)), Style::General),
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
    let bytes = std::fs::read(path).map_err(|cause| flux::front::cannot(&format!("read `{name}`"), cause))?;
    if workbook::is_workbook(&bytes) {
        load(&mut book, &name, &bytes)?
    } else {
        separated::load(&mut book, &name, &bytes)?
    }
    book.compute_all().map(|()| book)
}

fn load(book: &mut Book, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(name, bytes).and_then(Reader::with_formulas).map_err(error)?;
    let is_open_document = reader.is_open_document();
    book.names.sheets = reader.sheets().into_iter().map(Into::into).collect();
    // The others are Excel's own, such as the area to print.
    for (sheet, name, definition) in
        reader.defined_names().map_err(error)?.into_iter().filter(|(_, name, _)| !name.starts_with("_xl"))
    {
        let definition = if is_open_document { open_formula::definition(&definition) } else { definition };
        let Ok(scope) = sheet.map(|sheet| book.names.sheet(&sheet)).transpose() else { continue };
        if book
            .names
            .defined
            .insert((scope, name.to_uppercase()), (name.clone(), definition.clone()))
            .is_some_and(|(_, other)| other != definition)
        {
            return Err(error(
                Diagnostic::new(Code::ErrName, format!("the name `{name}` is defined twice"))
                    .help("save the workbook as `.xlsx`, or rename one"),
            ));
        }
    }
    for sheet in 0..book.names.sheets.len() as u32 {
        let (name, mut may_spill) = (book.names.sheets[sheet as usize].clone(), false);
        let loaded = reader.cells(&name, |(row, column), datum, formula| {
            let (cell, (value, style)) = (Address { sheet, column, row }, constant(datum));
            let content = match formula {
                Some(formula) if is_open_document => book.formula(cell, &open_formula::formula(formula), style)?,
                Some(formula) => book.formula(cell, &format!("={formula}"), style)?,
                None => Content::Constant(value, style),
            };
            may_spill |= matches!(&content, Content::Formula(formula, _) if formula.may_spill);
            book.load(cell, content)
        });
        loaded.map_err(error)??;
        for [first, last] in if may_spill { reader.arrays(&name).map_err(error)? } else { Vec::new() } {
            spread(
                book,
                Area {
                    first: Address { sheet, row: first.0, column: first.1 },
                    rows: last.0 - first.0 + 1,
                    columns: last.1 - first.1 + 1,
                },
            )?;
        }
    }
    Ok(())
}

/// Gives each cell of an array formula a formula of its own, which picks its element.
fn spread(book: &mut Book, area: Area) -> Result<(), Error> {
    let formula = book
        .store()
        .grid
        .formula(area.first)
        .filter(|formula| formula.may_spill)
        .map(|formula| formula.text_in(area.first));
    let Some(formula) = formula else { return Ok(()) };
    if area.size() > u64::from(MAX_ROWS) {
        return Err(error(
            Diagnostic::new(
                Code::ErrLimit,
                format!("the array formula in {} has more than {MAX_ROWS} cells", book.cell(area.first)),
            )
            .help("give it smaller ranges"),
        ));
    }
    for (row, column) in (0..area.rows).flat_map(|row| (0..area.columns).map(move |column| (row, column))) {
        let content = book.formula(
            area.at(row, column),
            &format!("=INDEX({},{},{})", &formula[1..], row + 1, column + 1),
            Style::General,
        )?;
        book.load(area.at(row, column), content)?;
    }
    Ok(())
}

/// Whole rows and columns end with their last value.
pub fn used(grid: &Grid, area: Area) -> Result<Area, Error> {
    let (mut rows, mut columns) = (area.rows, area.columns);
    if rows == MAX_ROWS || columns == MAX_COLUMNS {
        let (bottom, right) =
            grid.filled(area).fold((0, 0), |(row, column), (cell, _)| (cell.row.max(row), cell.column.max(column)));
        (rows, columns) = (
            if rows == MAX_ROWS { bottom + 1 } else { rows },
            if columns == MAX_COLUMNS { right + 1 } else { columns },
        );
    }
    let refusal = || {
        Diagnostic::new(
            Code::ErrLimit,
            format!("{rows} rows of {columns} columns are more than {MAX_LISTED_CELLS} cells"),
        )
        .help("name a smaller range, or write `.xlsx`")
    };
    Some(Area { rows, columns, ..area }).filter(|area| area.size() <= MAX_LISTED_CELLS).ok_or_else(|| error(refusal()))
}

pub fn table(book: &Book, area: Area, name: &str) -> Result<RecordBatch, Error> {
    let grid = &book.store().grid;
    let cells = grid.filled(area).map(|(cell, _)| ((cell.row, cell.column), datum(grid, cell)));
    let options = ReadOptions { skip_rows: Some(area.first.row.into()), ..ReadOptions::default() };
    workbook::Table::new(name, cells.collect(), &options).and_then(workbook::Table::whole).map_err(error)
}

pub fn cells_of(batches: &[RecordBatch], corner: Address) -> Result<Vec<(Address, Content)>, Error> {
    let mut cells = Vec::new();
    let mut add = |(row, column), datum: Datum<'_>| {
        let (value, style) = constant(datum);
        cells.push((Address { row, column, ..corner }, Content::Constant(value, style)));
    };
    workbook::lay_out(batches, (corner.row, corner.column), &mut add).map_err(error).map(|()| cells)
}

pub fn save(book: &Book, path: &Path) -> Result<(), Error> {
    let text = match &extension(path)[..] {
        "xlsx" => return save_workbook(book, path).map_err(error),
        "csv" => separated(book, b',')?,
        "tsv" => separated(book, b'\t')?,
        _ => {
            let refusal =
                Diagnostic::new(Code::ErrArg, format!("a workbook cannot be written as `{}`", path.display()));
            return Err(error(
                refusal.help("use `.xlsx`, `.csv` or `.tsv`. Flux can then `read` it, and write any format"),
            ));
        }
    };
    workbook::replace_file(path, |out| out.write_all(text.as_bytes())).map_err(error)
}

fn save_workbook(book: &Book, path: &Path) -> Result<(), Diagnostic> {
    let (grid, mut file) = (&book.store().grid, Xlsx::default());
    for (name, sheet) in book.names.sheets.iter().zip(0..) {
        file.add_sheet(name)?;
        let mut cells = Vec::from_iter(grid.filled(whole(sheet)).map(|(cell, _)| cell));
        cells.sort_by_key(|cell| cell.row);
        file.writing(|sheet| {
            cells.iter().try_for_each(|&cell| match grid.formula(cell) {
                Some(formula) => sheet.formula(
                    (cell.row, cell.column),
                    &formula.text_in(cell),
                    formula.computes_arrays,
                    datum(grid, cell),
                ),
                None => sheet.constant((cell.row, cell.column), datum(grid, cell)),
            })
        })?;
    }
    let prefix = |sheet: &Option<u32>| {
        sheet.map_or(String::new(), |sheet| format!("{}!", quoted(&book.names.sheets[sheet as usize])))
    };
    let mut names = Vec::from_iter(
        book.names.defined.iter().map(|((sheet, _), (name, definition))| (prefix(sheet) + name, definition)),
    );
    names.sort();
    names.into_iter().try_for_each(|(name, definition)| file.define(&name, definition))?;
    workbook::replace_file(path, |out| file.finish(out))
}
