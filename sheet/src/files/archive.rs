//! Workbooks from `.xlsx` and `.ods` files, and to `.xlsx`.

use super::cells::{constant, datum};
use super::open_formula;
use crate::address::{Address, Area, MAX_ROWS, quoted};
use crate::book::{Book, Content, error};
use crate::grid::whole;
use flux::Error;
use flux_io::workbook::{Reader, Style, Xlsx};
use flux_ir::{Code, Diagnostic};
use std::path::Path;

pub fn load(book: &mut Book, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(name, bytes)
        .and_then(Reader::with_formulas)
        .map_err(error)?;
    let is_open_document = reader.is_open_document();
    book.names.sheets = reader.sheets().into_iter().map(Into::into).collect();
    // The others are Excel's own, such as the area to print.
    for (sheet, name, definition) in reader
        .defined_names()
        .map_err(error)?
        .into_iter()
        .filter(|(_, name, _)| !name.starts_with("_xl"))
    {
        let definition = if is_open_document {
            open_formula::definition(&definition)
        } else {
            definition
        };
        let Ok(scope) = sheet.map(|sheet| book.names.sheet(&sheet)).transpose() else {
            continue;
        };
        if book
            .names
            .defined
            .insert(
                (scope, name.to_uppercase()),
                (name.clone(), definition.clone()),
            )
            .is_some_and(|(_, other)| other != definition)
        {
            return Err(error(
                Diagnostic::new(Code::ErrName, format!("the name `{name}` is defined twice"))
                    .help("save the workbook as `.xlsx`, or rename one"),
            ));
        }
    }
    for sheet in 0..book.names.sheets.len() as u32 {
        let name = book.names.sheets[sheet as usize].clone();
        let mut may_spill = false;
        let loaded = reader.cells(&name, |(row, column), datum, formula| {
            let cell = Address { sheet, column, row };
            let (value, style) = constant(datum);
            let content = match formula {
                Some(formula) if is_open_document => {
                    book.formula(cell, &open_formula::formula(formula), style)?
                }
                Some(formula) => book.formula(cell, &format!("={formula}"), style)?,
                None => Content::Constant(value, style),
            };
            may_spill |= matches!(&content, Content::Formula(formula, _) if formula.may_spill);
            book.load(cell, content)
        });
        loaded.map_err(error)??;
        for [first, last] in if may_spill {
            reader.arrays(&name).map_err(error)?
        } else {
            Vec::new()
        } {
            spread(
                book,
                Area {
                    first: Address {
                        sheet,
                        row: first.0,
                        column: first.1,
                    },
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
    let Some(formula) = formula else {
        return Ok(());
    };
    if area.size() > u64::from(MAX_ROWS) {
        return Err(error(
            Diagnostic::new(
                Code::ErrLimit,
                format!(
                    "the array formula in {} has more than {MAX_ROWS} cells",
                    book.cell(area.first)
                ),
            )
            .help("give it smaller ranges"),
        ));
    }
    for (row, column) in
        (0..area.rows).flat_map(|row| (0..area.columns).map(move |column| (row, column)))
    {
        let content = book.formula(
            area.at(row, column),
            &format!("=INDEX({},{},{})", &formula[1..], row + 1, column + 1),
            Style::General,
        )?;
        book.load(area.at(row, column), content)?;
    }
    Ok(())
}

pub fn save(book: &Book, path: &Path) -> Result<(), Diagnostic> {
    let grid = &book.store().grid;
    let mut file = Xlsx::default();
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
        sheet.map_or(String::new(), |sheet| {
            format!("{}!", quoted(&book.names.sheets[sheet as usize]))
        })
    };
    let mut names = Vec::from_iter(
        book.names
            .defined
            .iter()
            .map(|((sheet, _), (name, definition))| (prefix(sheet) + name, definition)),
    );
    names.sort();
    names
        .into_iter()
        .try_for_each(|(name, definition)| file.define(&name, definition))?;
    flux_io::replace_file(path, |out| file.finish(out))
}
