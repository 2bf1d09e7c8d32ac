//! Splits a formula into tokens.

use logos::Logos;
use std::fmt;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(subpattern sheet = r"('([^']|'')+'|[\p{XID_Continue}.]+)!")]
#[logos(subpattern column = r"\$?[A-Za-z]{1,3}")]
#[logos(subpattern row = r"\$?[0-9]+")]
pub enum Token<'a> {
    #[regex(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")]
    Number(&'a str),
    #[regex(r#""([^"]|"")*""#)]
    Text(&'a str),
    #[regex(r"(?&sheet)?#(?i:null!|div/0!|value!|ref!|name\?|num!|n/a)")]
    // What is left of a reference to a sheet that was deleted.
    #[regex(r"#REF!(?&column)(?&row)(:(?&column)(?&row))?")]
    Error(&'a str),
    #[regex(
        r"(?&sheet)?((?&column)(?&row)(:(?&column)(?&row))?|(?&column):(?&column)|(?&row):(?&row))",
        priority = 20
    )]
    Reference(&'a str),
    /// With its opening bracket.
    #[regex(r"[\p{XID_Start}_][\p{XID_Continue}.]* *\(")]
    Function(&'a str),
    #[regex(r"[\p{XID_Start}_][\p{XID_Continue}.]*")]
    Name(&'a str),
    #[regex(r"<>|<=|>=|[-+*/^&%=<>(){},;:]")]
    Symbol(&'a str),
}

impl<'a> Token<'a> {
    pub fn text(self) -> &'a str {
        use Token::*;
        let (Number(text) | Text(text) | Error(text) | Reference(text) | Function(text)
        | Name(text) | Symbol(text)) = self;
        text
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// A reference's sheet, if it names one, and the rest.
pub fn sheet_and_area(reference: &str) -> (Option<String>, &str) {
    let Some((sheet, area)) = reference.rsplit_once('!') else {
        return (None, reference);
    };
    let bare = sheet
        .strip_prefix('\'')
        .and_then(|sheet| sheet.strip_suffix('\''));
    (
        Some(bare.map_or(sheet.to_owned(), |bare| bare.replace("''", "'"))),
        area,
    )
}

/// In capitals, and without the prefix that a file gives the newer functions.
pub fn function_name(token: &str) -> String {
    let name = token.trim_end_matches([' ', '(']).to_uppercase();
    ["_XLFN.", "_XLWS.", "COM.MICROSOFT."]
        .iter()
        .fold(&name[..], |name, prefix| name.trim_start_matches(prefix))
        .to_owned()
}
