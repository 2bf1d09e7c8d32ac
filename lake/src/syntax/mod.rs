//! Parses statements and expressions.

pub mod ast;
mod expression;
mod refusal;
mod rule;
mod statement;
mod token;

use ast::{Expr, Statement};
use chumsky::prelude::*;
use flux_ir::{Code, Diagnostic};
use logos::Logos;
use rule::{Placed, Rule, span_of};
use token::{Token, unescaped};

const MAX_BYTES: usize = 16 << 20;
const MAX_TOKENS: usize = 250_000;
const MAX_NESTING: usize = 64;

pub fn statement(text: &str) -> Result<Statement, Diagnostic> {
    parse(&tokens(text)?, statement::statement())
}

pub fn expression(text: &str) -> Result<Expr, Diagnostic> {
    parse(&tokens(text)?, expression::expression())
}

fn parse<'a, T>(tokens: &'a [Placed<'a>], rule: Rule<'a, T>) -> Result<T, Diagnostic> {
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    let parsed = rule.parse(tokens.split_token_span((end..end).into()));
    parsed
        .into_result()
        .map_err(|mistakes| refusal::refusal(&mistakes[0], tokens))
}

/// Runs `work` with a stack that holds the deepest statement.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(16 << 20, 64 << 20, work)
}

fn tokens(text: &str) -> Result<Vec<Placed<'_>>, Diagnostic> {
    let past_limit = |what: String| {
        Diagnostic::new(
            Code::ErrLimit,
            format!("a statement may have at most {what}"),
        )
    };
    if text.len() > MAX_BYTES {
        return Err(past_limit(format!("{} MiB", MAX_BYTES >> 20)));
    }
    let mut tokens: Vec<Placed> = Vec::new();
    // What each open bracket or `CASE` waits for.
    let mut open = Vec::new();
    for (token, range) in Token::lexer(text).spanned() {
        let span = span_of(range.clone().into());
        let token = token.map_err(|()| stray(&text[range.start..]).at(span))?;
        if let Token::Text(quoted) = token {
            let unknown =
                |escape| Diagnostic::new(Code::ErrSyntax, format!("`{escape}` is not an escape"));
            unescaped(quoted)
                .map_err(|escape| unknown(escape).at(span).help("write a backslash as `\\\\`"))?;
        }
        let is_property = tokens.last().is_some_and(|(before, _)| before.is("."));
        let ends_operand = |(before, _): &Placed| {
            !matches!(before, Token::Symbol(symbol) if !")]}".contains(symbol))
                && ![
                    "CASE", "WHEN", "THEN", "ELSE", "AND", "OR", "XOR", "NOT", "IN", "WITH",
                    "CONTAINS",
                ]
                .iter()
                .any(|word| before.is(word))
        };
        match [("(", ")"), ("[", "]"), ("{", "}"), ("CASE", "END")]
            .into_iter()
            .find(|(start, _)| token.is(start))
        {
            Some((_, end)) if !is_property => open.push(end),
            // Where an operand is due, `end` is a column.
            _ => {
                _ = open.pop_if(|end| {
                    token.is(end) && (*end != "END" || tokens.last().is_some_and(ends_operand))
                })
            }
        }
        if open.len() > MAX_NESTING {
            return Err(
                past_limit(format!("{MAX_NESTING} levels of brackets and `CASE`"))
                    .at(span)
                    .help("name the inner parts as computed columns"),
            );
        }
        if tokens.len() == MAX_TOKENS {
            return Err(past_limit(format!("{MAX_TOKENS} tokens"))
                .help("keep a long list in a file, and join with it in Flux"));
        }
        tokens.push((token, range.into()));
    }
    Ok(tokens)
}

fn stray(rest: &str) -> Diagnostic {
    let error = |message: &str| Diagnostic::new(Code::ErrSyntax, message);
    match rest.chars().next().unwrap_or_default() {
        quote @ ('\'' | '"' | '`') => {
            error("this quote is never closed").help(format!("end it with {quote}"))
        }
        '/' => error("this comment is never closed").help("end it with `*/`"),
        '$' => error("a parameter needs a name")
            .help("write `$name`, and give it with `--set name=value`"),
        '‘' | '’' | '“' | '”' => {
            error("this is a typographic quote").help("write text between ' or \"")
        }
        '&' | '!' => error("this is not an operator").help("write `AND`, `OR` and `NOT`"),
        other => error(&format!("`{other}` means nothing here")),
    }
}
