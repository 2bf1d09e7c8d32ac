//! What the grammar's rules share: their chumsky types, their state, and the smallest rules.
//!
//! Rules fail with an empty error, which costs nothing on the paths that succeed. What went wrong
//! is kept in [`Progress`], which backtracking leaves alone.

use chumsky::error::EmptyErr;
use chumsky::input::InputRef;
use chumsky::inspector::SimpleState;
use chumsky::prelude::*;
use flux_lexer::Token;

use crate::SyntaxError;
use crate::ast::{Ident, Span};
use crate::tokens::Tokens;

pub type Extra<'a> = extra::Full<EmptyErr, SimpleState<Progress<'a>>, ()>;
pub type Rule<'a, T> = Boxed<'a, 'a, &'a [Token], T, Extra<'a>>;
pub type Reader<'a, 'parse> = InputRef<'a, 'parse, &'a [Token], Extra<'a>>;
pub type Parsed<T> = Result<T, EmptyErr>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Token(Token),
    Expression,
    Kind,
    WholeNumber,
}

/// The state of parsing one item. Indices count from the start of the source, not of the item.
pub struct Progress<'a> {
    pub tokens: &'a Tokens<'a>,
    pub start: usize,
    /// The furthest token that a rule refused, and everything that was wanted in its place.
    pub furthest: usize,
    pub wanted: Vec<Wanted>,
    /// An error that a rule could word by itself. It outranks `wanted`.
    pub error: Option<SyntaxError>,
    /// How many values of `let` and parts of `if` are open; they nest without brackets.
    pub open_clauses: usize,
}

impl<'a> Progress<'a> {
    pub fn new(tokens: &'a Tokens<'a>, start: usize) -> Self {
        Progress {
            tokens,
            start,
            furthest: start,
            wanted: Vec::new(),
            error: None,
            open_clauses: 0,
        }
    }

    pub fn reach(&mut self, at: usize) {
        if at > self.furthest {
            self.furthest = at;
            self.wanted.clear();
        }
    }

    /// The bytes of a non-empty run of the item's tokens.
    pub fn span(&self, run: SimpleSpan) -> Span {
        self.tokens
            .span(self.start + run.start)
            .to(self.tokens.span(self.start + run.end - 1))
    }
}

/// The index of the next token.
pub fn position(reader: &mut Reader) -> usize {
    let within_item = *reader.cursor().inner();
    reader.state().start + within_item
}

/// Fails because the next token is not what is `wanted`.
pub fn refuse<T>(reader: &mut Reader, wanted: Wanted) -> Parsed<T> {
    let at = position(reader);
    let progress = reader.state();
    progress.reach(at);
    if at == progress.furthest && !progress.wanted.contains(&wanted) {
        progress.wanted.push(wanted);
    }
    Err(EmptyErr::default())
}

/// Fails the whole item with `error`.
pub fn abort(reader: &mut Reader, error: SyntaxError) -> EmptyErr {
    let at = position(reader);
    let progress = reader.state();
    progress.reach(at);
    progress.error.get_or_insert(error);
    EmptyErr::default()
}

/// Takes the next token if it is `wanted`, and gives its index.
pub fn take(reader: &mut Reader, wanted: Token) -> Parsed<usize> {
    if reader.peek() != Some(wanted) {
        return refuse(reader, Wanted::Token(wanted));
    }
    let at = position(reader);
    reader.skip();
    Ok(at)
}

pub fn take_name(reader: &mut Reader) -> Parsed<Ident> {
    take(reader, Token::Name).map(|at| reader.state().tokens.ident(at))
}

pub fn token<'a>(wanted: Token) -> impl Parser<'a, &'a [Token], usize, Extra<'a>> + Copy {
    custom(move |reader: &mut Reader<'a, '_>| take(reader, wanted))
}

pub fn name<'a>() -> impl Parser<'a, &'a [Token], Ident, Extra<'a>> + Copy {
    custom(|reader: &mut Reader<'a, '_>| take_name(reader))
}

/// Elements between brackets, with commas between them and perhaps after the last.
pub fn list<'a, T: 'a>(open: Token, element: Rule<'a, T>, close: Token) -> Rule<'a, Vec<T>> {
    element
        .separated_by(token(Token::Comma))
        .allow_trailing()
        .collect()
        .delimited_by(token(open), token(close))
        .boxed()
}
