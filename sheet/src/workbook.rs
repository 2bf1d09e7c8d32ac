//! The public face of a workbook.

use crate::address::{Address, Area, Reference};
use crate::book::{Book, Content, error};
use crate::changes::Changes;
use crate::files;
use crate::formula::token::{Token, sheet_and_area};
use crate::value::Value;
use arrow_array::RecordBatch;
use flux::Error;
use flux_io::workbook::Style;
use flux_ir::{Code, Diagnostic};
use logos::Logos;
use std::fmt;
use std::path::Path;

/// Sheets of cells whose formulas are always up to date.
///
/// A cell or a range is named as in a formula: `B2`, `'Q1 sales'!A1:C9`, `A:C`, or a defined name. Without a sheet it is on the first.
pub struct Workbook(Book);

impl fmt::Debug for Workbook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workbook")
            .field("sheets", &self.0.names.sheets)
            .finish_non_exhaustive()
    }
}

impl Default for Workbook {
    fn default() -> Workbook {
        Workbook::new()
    }
}

impl Workbook {
    /// It has one empty sheet, `Sheet1`.
    pub fn new() -> Workbook {
        let mut book = Book::default();
        book.names.sheets.push(files::FIRST_SHEET.into());
        Workbook(book)
    }

    /// Reads an `.xlsx` or `.ods` file, or a CSV of values and formulas, and computes every formula.
    pub fn open(path: impl AsRef<Path>) -> Result<Workbook, Error> {
        files::open(path.as_ref(), Book::default()).map(Workbook)
    }

    /// The same on the interpreter, and with no work remembered from one cell to the next. It gives the same values.
    #[doc(hidden)]
    pub fn open_plainly(path: impl AsRef<Path>) -> Result<Workbook, Error> {
        let mut book = Book::default();
        book.evaluator.only_interprets = true;
        book.store().memo.is_off = true;
        files::open(path.as_ref(), book).map(Workbook)
    }

    /// The names of its sheets, in order.
    pub fn sheets(&self) -> impl Iterator<Item = &str> {
        self.0.names.sheets.iter().map(|name| &**name)
    }

    /// Adds an empty sheet at the end.
    pub fn add_sheet(&mut self, name: &str) -> Result<(), Error> {
        flux_io::workbook::check_sheet_name(name).map_err(error)?;
        if self.0.names.sheet(name).is_ok() {
            return Err(error(
                Diagnostic::new(Code::ErrName, format!("there is a sheet `{name}` already"))
                    .help("choose another name"),
            ));
        }
        self.0.names.sheets.push(name.into());
        Ok(())
    }

    /// A cell's value.
    pub fn get(&self, cell: &str) -> Result<Value, Error> {
        self.address(cell)
            .map(|cell| self.0.store().grid.value(cell).clone())
    }

    /// The values of a range, row by row. Whole rows and columns end with their last value.
    pub fn values(&self, range: &str) -> Result<Vec<Vec<Value>>, Error> {
        let area = self.area(range)?;
        let store = self.0.store();
        let area = files::used(&store.grid, area)?;
        Ok((0..area.rows)
            .map(|row| {
                (0..area.columns)
                    .map(|column| store.grid.value(area.at(row, column)).clone())
                    .collect()
            })
            .collect())
    }

    /// A cell's formula, with its `=`.
    pub fn formula(&self, cell: &str) -> Result<Option<String>, Error> {
        self.address(cell).map(|cell| {
            self.0
                .store()
                .grid
                .formula(cell)
                .map(|formula| formula.text_in(cell))
        })
    }

    /// Types `entry` into a cell: a formula if it starts with `=`, or else the number, date or text that it spells.
    ///
    /// A formula that does not parse, or that makes a cycle, is refused and changes nothing.
    pub fn set(&mut self, cell: &str, entry: &str) -> Result<Changes, Error> {
        let cell = self.address(cell)?;
        let content = self.0.entry(cell, entry)?;
        self.0.edit(vec![(cell, content)])
    }

    /// Gives a cell a value. Text stays text, whatever it starts with.
    pub fn set_value(&mut self, cell: &str, value: impl Into<Value>) -> Result<Changes, Error> {
        let value = match value.into() {
            Value::Number(number) => number.into(),
            other => other,
        };
        self.0.edit(vec![(
            self.address(cell)?,
            Content::Constant(value, Style::General),
        )])
    }

    /// A range as a table for [`flux::Compiler::table`]. Its first row names the columns, which are typed as `read` types a worksheet's.
    pub fn table(&self, range: &str) -> Result<RecordBatch, Error> {
        files::table(&self.0, self.area(range)?, range)
    }

    /// Writes a table's column names from `corner` on, and its rows under them.
    pub fn set_table(&mut self, corner: &str, batches: &[RecordBatch]) -> Result<Changes, Error> {
        self.0
            .edit(files::cells_of(batches, self.address(corner)?)?)
    }

    /// Writes an `.xlsx` file with formulas and values, or a `.csv` or `.tsv` with the first sheet's values. It keeps no formatting but that of dates.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        files::save(&self.0, path.as_ref())
    }

    /// The first sheet's values, as [`Workbook::save`] writes them to a `.csv` file.
    pub fn to_csv(&self) -> Result<String, Error> {
        files::separated(&self.0, b',')
    }

    fn area(&self, text: &str) -> Result<Area, Error> {
        let definition = self.0.names.definition(0, text);
        let refusal = || {
            error(
                Diagnostic::new(Code::ErrName, format!("`{text}` names no cells"))
                    .help("write a cell such as `B2`, or `'My sheet'!B2`"),
            )
        };
        let [Ok(Token::Reference(reference))] =
            Vec::from_iter(Token::lexer(definition.unwrap_or(text)).take(2))[..]
        else {
            return Err(refusal());
        };
        let (sheet, area) = sheet_and_area(reference);
        let origin = Address::default();
        let sheet = sheet
            .map_or(Ok(0), |sheet| self.0.names.sheet(&sheet))
            .map_err(error)?;
        Reference::parse(area, sheet, origin)
            .map(|reference| reference.from(origin))
            .ok_or_else(refusal)
    }

    fn address(&self, text: &str) -> Result<Address, Error> {
        let area = self.area(text)?;
        let refusal =
            || Diagnostic::new(Code::ErrArg, format!("`{text}` is a range")).help("name one cell");
        if area.size() == 1 {
            Ok(area.first)
        } else {
            Err(error(refusal()))
        }
    }
}
