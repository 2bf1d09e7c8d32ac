//! What the grammar's rules share: their chumsky types, and the smallest rules.

use super::ast::{Ident, Spanned};
use super::token::{Token, unescaped};
use chumsky::input::MappedInput;
use chumsky::prelude::*;
use flux_ir::Span;

pub type Placed<'a> = (Token<'a>, SimpleSpan);
pub type Tokens<'a> = MappedInput<'a, Token<'a>, SimpleSpan, &'a [Placed<'a>]>;
pub type Mistake<'a> = Rich<'a, Token<'a>>;
pub type Rule<'a, T> = Boxed<'a, 'a, Tokens<'a>, T, extra::Err<Mistake<'a>>>;

/// The statement is the first file of its diagnostics.
pub fn span_of(span: SimpleSpan) -> Span {
    Span {
        file: 0,
        start: span.start as u32,
        end: span.end as u32,
    }
}

pub fn spanned<'a, T: 'a>(rule: Rule<'a, T>) -> Rule<'a, Spanned<T>> {
    rule.map_with(|value, extra| Spanned {
        value,
        span: span_of(extra.span()),
    })
    .boxed()
}

/// A keyword or a symbol.
pub fn mark<'a>(spelling: &'static str) -> Rule<'a, ()> {
    select! { token if Token::is(token, spelling) => () }
        .labelled(spelling)
        .boxed()
}

/// Several of them, with spaces between.
pub fn phrase<'a>(spellings: &'static str) -> Rule<'a, ()> {
    spellings
        .split(' ')
        .map(mark)
        .reduce(|before, next| before.ignore_then(next).boxed())
        .expect("`split` gives a part")
}

pub fn is_there<'a>(rule: Rule<'a, ()>) -> Rule<'a, bool> {
    rule.or_not().map(|found| found.is_some()).boxed()
}

/// A word that is not `reserved`, or any name in backticks.
pub fn name<'a>(reserved: &'static [&'static str]) -> Rule<'a, Ident> {
    let name = select! {
        Token::Word(word) if !reserved.iter().any(|keyword| keyword.eq_ignore_ascii_case(word)) => word.to_owned(),
        Token::Quoted(quoted) => quoted[1..quoted.len() - 1].replace("``", "`"),
    };
    spanned(name.labelled("a name").boxed())
}

pub fn text<'a>() -> Rule<'a, String> {
    let contents = select! { Token::Text(quoted) => unescaped(quoted).unwrap_or_default() };
    contents.labelled("text in quotes").boxed()
}

pub fn with_commas<'a, T: 'a>(element: Rule<'a, T>, least: usize) -> Rule<'a, Vec<T>> {
    element
        .separated_by(mark(","))
        .at_least(least)
        .collect()
        .boxed()
}

pub fn between<'a, T: 'a>(
    open: &'static str,
    inner: Rule<'a, T>,
    close: &'static str,
) -> Rule<'a, T> {
    inner.delimited_by(mark(open), mark(close)).boxed()
}
