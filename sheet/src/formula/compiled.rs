//! A formula as the grid holds it. All the cells that it was filled into share one.

use super::plan::Plan;
use super::token::{Token, function_name, sheet_and_area};
use crate::address::{Address, Reference, quoted};
use flux_io::workbook::Style;
use logos::Logos;

pub struct Formula {
    /// As it was first written, in the cell `origin`.
    pub(super) text: String,
    pub(super) origin: Address,
    pub plan: Plan,
    pub reads: Vec<Reference>,
    pub computes_arrays: bool,
    /// Whether it would give several values as an array formula.
    pub may_spill: bool,
    /// For a cell that has none of its own.
    pub style: Style,
}

impl Formula {
    /// As Excel would write it in that cell.
    pub fn text_in(&self, cell: Address) -> String {
        let mut text = "=".to_owned();
        let mut is_in_list = false;
        for token in Token::lexer(&self.text[1..]).flatten() {
            is_in_list = (is_in_list || token == Token::Symbol("{")) && token != Token::Symbol("}");
            match token {
                Token::Reference(reference) => {
                    let (sheet, area) = sheet_and_area(reference);
                    text.extend(sheet.map(|sheet| format!("{}!", quoted(&sheet))));
                    text += &Reference::parse(area, 0, self.origin)
                        .map_or(area.to_owned(), |relative| relative.spelled(cell));
                }
                Token::Function(name) => text += &(function_name(name) + "("),
                Token::Symbol(";") if !is_in_list => text.push(','),
                other => text += other.text(),
            }
        }
        text
    }
}
