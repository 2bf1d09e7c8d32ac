//! Takes a formula from its text to its plan. Each distinct relative formula does that once.

mod parse;
mod scan;
pub mod shape;
pub mod token;

use crate::address::{Address, Reference, quoted};
use flux_io::workbook::Style;
use flux_ir::{Code, Diagnostic, Span};
use foldhash::HashMap;
use logos::Logos;
use parse::Expr;
use shape::{Plan, Shaper, Step};
use std::ops::Range;
use std::sync::Arc;
use token::{Token, function_name, sheet_and_area};

/// What a formula can name, besides functions.
#[derive(Default)]
pub struct Names {
    pub sheets: Vec<Arc<str>>,
    /// By the sheet that it belongs to, if any, and the name in capitals: the name and its formula.
    pub defined: HashMap<(Option<u32>, String), (String, String)>,
}

impl Names {
    /// A sheet's own name hides the workbook's.
    pub fn definition(&self, sheet: u32, name: &str) -> Option<&str> {
        [Some(sheet), None]
            .into_iter()
            .find_map(|scope| Some(&*self.defined.get(&(scope, name.to_uppercase()))?.1))
    }

    pub fn sheet(&self, name: &str) -> Result<u32, Diagnostic> {
        let found = self
            .sheets
            .iter()
            .position(|own| crate::value::compare_text(own, name).is_eq());
        found
            .map(|index| index as u32)
            .ok_or_else(|| flux_io::workbook::no_such_sheet(name, &self.sheets))
    }
}

pub struct Formula {
    /// As it was first written, in the cell `origin`.
    text: String,
    origin: Address,
    pub plan: Plan,
    pub reads: Vec<Reference>,
    pub computes_arrays: bool,
    /// Whether it would give several values as an array formula.
    pub may_spill: bool,
    /// For a cell that has none of its own.
    pub style: Style,
}

#[derive(Default)]
pub struct Formulas {
    known: HashMap<(u32, Vec<u8>), Arc<Formula>>,
}

fn span(bytes: Range<usize>) -> Span {
    Span {
        file: 0,
        start: bytes.start as u32,
        end: bytes.end as u32,
    }
}

fn error_at(code: Code, message: &str, bytes: Range<usize>) -> Diagnostic {
    Diagnostic::new(code, message).at(span(bytes))
}

impl Formulas {
    /// `text` starts with `=`, and a diagnostic points into it. `number_of` numbers the shapes.
    pub fn get(
        &mut self,
        text: &str,
        own: Address,
        names: &Names,
        number_of: &mut dyn FnMut(Vec<Step>) -> usize,
    ) -> Result<Arc<Formula>, Diagnostic> {
        let words = scan::scan(text, own, names)?;
        let key = (own.sheet, scan::key(&words));
        if let Some(formula) = self.known.get(&key) {
            return Ok(formula.clone());
        }
        let mut shaper = Shaper {
            number_of,
            reads: Vec::new(),
            computes_arrays: false,
            may_spill: false,
        };
        // A chain of operators is a tree as deep as it is long.
        let (plan, style) = stacker::maybe_grow((64 << 10) + 8192 * words.len(), 64 << 20, || {
            let expr = parse::parse(&words)?;
            let style = if let Expr::Call { name, .. } = &expr {
                crate::functions::style_of(name)
            } else {
                Style::General
            };
            Ok::<_, Diagnostic>((shaper.plan(expr)?, style))
        })?;
        let Shaper {
            reads,
            computes_arrays,
            may_spill,
            ..
        } = shaper;
        let formula = Formula {
            text: text.to_owned(),
            origin: own,
            plan,
            reads,
            computes_arrays,
            may_spill,
            style,
        };
        Ok(self.known.entry(key).or_insert(Arc::new(formula)).clone())
    }

    pub fn forget_unused(&mut self) {
        self.known
            .retain(|_, formula| Arc::strong_count(formula) > 1);
    }
}

impl Formula {
    /// As Excel would write it in that cell.
    pub fn text_in(&self, cell: Address) -> String {
        let (mut text, mut is_in_list) = ("=".to_owned(), false);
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
