//! Parses a formula, with Excel's precedence: negation binds tighter than `^`, which groups from the left.

use super::error::error_at;
use super::scan::{Word, Words};
use super::token::{Token, function_name};
use crate::address::Reference;
use crate::array::Array;
use crate::literal;
use crate::value::{ErrorValue, Value};
use chumsky::input::MappedInput;
use chumsky::prelude::*;
use flux_ir::{Code, Diagnostic};
use std::ops::Range;

#[derive(Clone)]
pub enum Expr {
    /// An argument that was left out between two commas.
    Omitted,
    Constant(Value),
    List(Array),
    Reference(Reference),
    /// An operator is a function that is named by its symbol.
    Call {
        name: String,
        arguments: Vec<Expr>,
        place: Range<usize>,
    },
}

type Placed<'a> = MappedInput<'a, Word<'a>, SimpleSpan, &'a [(Word<'a>, SimpleSpan)]>;
type Rule<'a, T> = Boxed<'a, 'a, Placed<'a>, T, extra::Err<Rich<'a, Word<'a>>>>;

/// From the tightest to the loosest.
const OPERATORS: [&[&str]; 5] = [
    &["^"],
    &["*", "/"],
    &["+", "-"],
    &["&"],
    &["=", "<>", "<", "<=", ">", ">="],
];

fn symbol<'a>(choices: &'static [&'static str]) -> Rule<'a, &'a str> {
    select! { Word::Other(Token::Symbol(symbol)) if choices.contains(&symbol) => symbol }.boxed()
}

fn operation(name: &str, arguments: Vec<Expr>) -> Expr {
    Expr::Call {
        name: name.to_owned(),
        arguments,
        place: 0..0,
    }
}

fn constant<'a>() -> Rule<'a, Value> {
    select! {
        Word::Other(Token::Number(digits)) => digits.parse().unwrap_or(f64::NAN).into(),
        Word::Other(Token::Text(quoted)) => quoted[1..quoted.len() - 1].replace("\"\"", "\"")[..].into(),
        Word::Other(Token::Error(text)) => Value::Error(text.rfind('#').and_then(|at| ErrorValue::spelled(&text[at..])).unwrap_or(ErrorValue::Ref)),
        Word::Other(Token::Name(name)) => literal::truth(name).map_or(Value::Error(ErrorValue::Name), Value::Bool),
    }
    .boxed()
}

/// `{1,2;3,4}`.
fn list<'a>() -> Rule<'a, Expr> {
    let negative = symbol(&["-"]).ignore_then(constant()).map(|value| {
        value
            .number()
            .map_or_else(Value::Error, |number| (-number).into())
    });
    let row = negative
        .or(constant())
        .separated_by(symbol(&[","]))
        .at_least(1)
        .collect::<Vec<_>>();
    let rows = row
        .separated_by(symbol(&[";"]))
        .at_least(1)
        .collect::<Vec<_>>()
        .delimited_by(symbol(&["{"]), symbol(&["}"]));
    rows.validate(|rows, extra, mistakes| {
        let columns = rows[0].len();
        if rows.iter().any(|row| row.len() != columns) {
            mistakes.emit(Rich::custom(
                extra.span(),
                "the rows of this array differ in length",
            ));
        }
        Expr::List(Array {
            rows: rows.len() as u32,
            columns: columns as u32,
            values: rows.concat(),
        })
    })
    .boxed()
}

fn expression<'a>(separator: &'static [&'static str]) -> Rule<'a, Expr> {
    recursive(|whole| {
        let name = select! { Word::Other(Token::Function(name)) = extra => (function_name(name), extra.span()) };
        let argument = whole.clone().or_not().map(|argument| argument.unwrap_or(Expr::Omitted));
        let call = name.then(argument.separated_by(symbol(separator)).collect::<Vec<_>>()).then_ignore(symbol(&[")"]));
        let call = call.map(|((name, span), mut arguments): ((String, SimpleSpan), Vec<Expr>)| {
            if let [Expr::Omitted] = arguments[..] {
                arguments.clear();
            }
            Expr::Call { name, arguments, place: span.start..(span.end - 1).max(span.start) }
        });
        let reference = select! { Word::Reference(reference) => Expr::Reference(reference) };
        let atom = choice((
            constant().map(Expr::Constant),
            reference,
            call,
            list(),
            whole.delimited_by(symbol(&["("]), symbol(&[")"])),
        ));
        let signed = symbol(&["-", "+"])
            .repeated()
            .foldr(atom, |sign, operand| if sign == "-" { operation("negate", vec![operand]) } else { operand });
        let percent = signed.foldl(symbol(&["%"]).repeated(), |operand, _| operation("%", vec![operand])).boxed();
        OPERATORS.into_iter().fold(percent, |operand, symbols| {
            let rest = symbol(symbols).then(operand.clone()).repeated();
            operand.foldl(rest, |left, (symbol, right)| operation(symbol, vec![left, right])).boxed()
        })
    })
    .boxed()
}

/// Arguments are separated by commas, or else by semicolons, so that `SUM(1,5;2)` is not misread.
fn separator(words: &Words<'_>) -> &'static [&'static str] {
    let mut is_in_list = false;
    let is_semicolon = |(word, _): &(Word, _)| {
        is_in_list = (is_in_list || *word == Word::Other(Token::Symbol("{")))
            && *word != Word::Other(Token::Symbol("}"));
        !is_in_list && *word == Word::Other(Token::Symbol(";"))
    };
    if words.iter().any(is_semicolon) {
        &[";"]
    } else {
        &[","]
    }
}

pub fn parse(words: &Words<'_>) -> Result<Expr, Diagnostic> {
    let placed = Vec::from_iter(
        words
            .iter()
            .map(|(word, place)| (*word, SimpleSpan::from(place.clone()))),
    );
    let last = words.last().map_or(0..1, |(_, place)| place.clone());
    let parsed = expression(separator(words))
        .parse(placed.split_token_span((last.end..last.end).into()))
        .into_result();
    parsed.map_err(|mistakes| {
        let mistake = &mistakes[0];
        let error = |message: &str, place| error_at(Code::ErrSyntax, message, place);
        let place = mistake.span().into_range();
        match (mistake.reason(), mistake.found()) {
            (chumsky::error::RichReason::Custom(message), _) => error(message, place),
            (_, None) => error("the formula ends too soon", last)
                .help("close its brackets. In a CSV file, put quotes around a formula that has commas"),
            (_, Some(Word::Other(Token::Symbol(":")))) => {
                error("a range goes from one cell to another on the same sheet", place)
                    .help("write both ends, as in `Sheet2!A1:B9`")
            }
            (_, Some(Word::Other(Token::Symbol(",")))) => error("a comma cannot come here", place)
                .help("write numbers with a decimal point, and separate all arguments with `,` or all with `;`"),
            _ => error("this cannot come here", place).help("look for a missing operator or bracket before it"),
        }
    })
}
