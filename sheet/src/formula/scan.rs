//! Resolves a formula's references and names, so that it reads the same in every cell that it is filled into.

use super::error::{error_at, span};
use super::names::Names;
use super::token::{Token, sheet_and_area};
use crate::address::{Address, Reference};
use flux_ir::{Code, Diagnostic};
use logos::Logos;
use std::fmt;
use std::ops::Range;

/// Excel's own limits.
const MAX_CHARS: usize = 8192;
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word<'a> {
    Reference(Reference),
    Other(Token<'a>),
}

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Word::Reference(_) => f.write_str("a reference"),
            Word::Other(token) => token.fmt(f),
        }
    }
}

pub type Words<'a> = Vec<(Word<'a>, Range<usize>)>;

/// `text` starts with its `=`.
pub fn scan<'a>(text: &'a str, own: Address, names: &'a Names) -> Result<Words<'a>, Diagnostic> {
    if text.len() > MAX_CHARS && text.chars().count() > MAX_CHARS {
        return Err(Diagnostic::new(
            Code::ErrLimit,
            format!("a formula may have at most {MAX_CHARS} characters"),
        )
        .help("split it over several cells"));
    }
    let mut scanner = Scanner {
        own,
        names,
        words: Vec::with_capacity(16),
        depth: 0,
    };
    scanner.add(&text[1..], None).map(|()| scanner.words)
}

struct Scanner<'a> {
    own: Address,
    names: &'a Names,
    words: Words<'a>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    /// `name` is where the formula uses the name that `text` defines.
    fn add(&mut self, text: &'a str, name: Option<Range<usize>>) -> Result<(), Diagnostic> {
        for (token, bytes) in Token::lexer(text).spanned() {
            let place = name.clone().unwrap_or(bytes.start + 1..bytes.end + 1);
            match token.map_err(|()| stray(&text[bytes.start..], place.clone()))? {
                Token::Reference(text) => match self.reference(text, place.clone())? {
                    Some(reference)
                        if name.is_some()
                            && !reference
                                .rows
                                .iter()
                                .chain(&reference.columns)
                                .all(|axis| axis.is_fixed) =>
                    {
                        return Err(error_at(
                            Code::ErrName,
                            "this name is defined by a relative reference",
                            place,
                        )
                        .help("fix it with `$`"));
                    }
                    Some(reference) => self.push(Word::Reference(reference), place)?,
                    None => self.name(text, place)?,
                },
                Token::Name(text) => self.name(text, place)?,
                token => self.push(Word::Other(token), place)?,
            }
        }
        Ok(())
    }

    fn reference(&self, text: &str, place: Range<usize>) -> Result<Option<Reference>, Diagnostic> {
        let (sheet, area) = sheet_and_area(text);
        let sheet = sheet.map_or(Ok(self.own.sheet), |sheet| {
            self.names
                .sheet(&sheet)
                .map_err(|fault| fault.at(span(place)))
        })?;
        Ok(Reference::parse(area, sheet, self.own))
    }

    fn name(&mut self, text: &'a str, place: Range<usize>) -> Result<(), Diagnostic> {
        match self.names.definition(self.own.sheet, text) {
            None => self.push(Word::Other(Token::Name(text)), place),
            // The brackets also count toward the limit that ends a name that uses itself.
            Some(definition) => {
                self.push(Word::Other(Token::Symbol("(")), place.clone())?;
                self.add(definition, Some(place.clone()))?;
                self.push(Word::Other(Token::Symbol(")")), place)
            }
        }
    }

    fn push(&mut self, word: Word<'a>, place: Range<usize>) -> Result<(), Diagnostic> {
        match word {
            Word::Other(Token::Function(_) | Token::Symbol("(")) => self.depth += 1,
            Word::Other(Token::Symbol(")")) => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if self.depth > MAX_NESTING || self.words.len() >= MAX_CHARS {
            let message = format!(
                "a formula, with its names, may have at most {MAX_NESTING} levels of brackets and {MAX_CHARS} parts"
            );
            return Err(
                error_at(Code::ErrLimit, &message, place).help("split it over several cells")
            );
        }
        self.words.push((word, place));
        Ok(())
    }
}

fn stray(rest: &str, place: Range<usize>) -> Diagnostic {
    let error = |message: &str| error_at(Code::ErrSyntax, message, place.clone());
    match rest.chars().next().unwrap_or_default() {
        '"' => error("this quote is never closed")
            .help("end it with \", and write \"\" for a quote within text"),
        '\'' => {
            error("this is no reference").help("write `'My sheet'!A1`, and put text between \"")
        }
        '[' => error("references to tables and to other workbooks are not supported")
            .help("write the range, as in `Sheet1!B2:B9`"),
        '“' | '”' | '‘' | '’' => {
            error("this is a typographic quote").help("write text between \"")
        }
        _ => error("this means nothing in a formula"),
    }
}

/// Equal for two formulas exactly if one is the other, filled.
pub fn key(words: &Words<'_>) -> Vec<u8> {
    let mut key = Vec::with_capacity(128);
    for (word, _) in words {
        match word {
            Word::Other(token) => key.extend(token.text().as_bytes()),
            Word::Reference(reference) => {
                // Neither this byte nor the separator occurs in UTF-8.
                key.push(0xfe);
                key.extend(reference.sheet.to_le_bytes());
                for axis in reference.rows.iter().chain(&reference.columns) {
                    key.extend((2 * axis.at + i32::from(axis.is_fixed)).to_le_bytes());
                }
            }
        }
        key.push(0xff);
    }
    key
}
