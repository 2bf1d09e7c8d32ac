//! Kinds, literals and programs that parse but are not well formed.

use flux_ir::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub enum SyntaxError<'a> {
    InvalidMoment { text: &'a str },
    NumberAsKind,
    TwoWordKind,
    InvalidUnits { units: &'a str },
    InvalidAsset,
    KindArguments { word: &'a str },
    KindForm { word: &'a str, form: &'a str },
    NoResult,
}

impl From<SyntaxError<'_>> for Diagnostic {
    fn from(error: SyntaxError<'_>) -> Diagnostic {
        match error {
            SyntaxError::InvalidMoment { text } => Diagnostic::new(
                Code::ErrSyntax,
                format!("`@{text}` is no date or time in the years 1 to 9999"),
            )
            .help("write `@2026-03-14` or `@2026-03-14T09:30:00Z`"),
            SyntaxError::NumberAsKind => Diagnostic::new(Code::ErrSyntax, "a number is not a kind"),
            SyntaxError::TwoWordKind => Diagnostic::new(
                Code::ErrSyntax,
                "a kind of two words is a representation and then a dimension",
            )
            .help("as in `decimal(2) pv[USD]`"),
            SyntaxError::InvalidUnits { units } => Diagnostic::new(
                Code::ErrSyntax,
                format!("`{units}` is not a product of units"),
            )
            .help("write it like `meas[kg*m/s^2]`"),
            SyntaxError::InvalidAsset => {
                Diagnostic::new(Code::ErrSyntax, "this does not name an asset").help(
                    "a price has two, as in `price[BTC/USD]`, and an amount has one, as in \
                     `volume[BTC]`",
                )
            }
            SyntaxError::KindArguments { word } => Diagnostic::new(
                Code::ErrArg,
                format!("the kind `{word}` takes no such arguments"),
            ),
            SyntaxError::KindForm { word, form } => Diagnostic::new(
                Code::ErrArg,
                format!("the kind `{word}` is not written this way"),
            )
            .help(format!("write it like {form}")),
            SyntaxError::NoResult => Diagnostic::new(Code::ErrSyntax, "the program has no result")
                .help("end it with an expression, or give one with `-e` to evaluate in its scope"),
        }
    }
}
