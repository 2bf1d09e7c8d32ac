//! Warns of `qty // 100`, which is a division in Python and a comment here.
//!
//! Prose must not warn, so a comment counts only if all of it reads as the rest of an expression,
//! in names that the program knows.

use super::checker::Checker;
use super::library;
use super::outline::Outline;
use crate::error::Warning;
use flux_ir::{Diagnostic, Span};
use flux_lexer::{Token, tokenize};
use foldhash::HashSet;
use std::ops::Range;

/// A comment that follows an operand on its line.
struct Trailing<'t> {
    bytes: Range<usize>,
    /// What follows the slashes.
    tokens: Vec<(Token, &'t str)>,
    /// The last token of the operand.
    before: (Token, &'t str),
    in_brackets: bool,
    /// The code on its line.
    line: &'t str,
}

fn trailing_comments(text: &str) -> Vec<Trailing<'_>> {
    let mut found = Vec::new();
    let mut previous = (Token::Semicolon, 0..0);
    let mut depth = 0usize;
    for (token, bytes) in tokenize(text) {
        let ends_operand = matches!(
            previous.0,
            Token::Name | Token::Number | Token::Duration | Token::CloseParen | Token::CloseBracket
        );
        if token == Token::Comment
            && ends_operand
            && !text[previous.1.end..bytes.start].contains('\n')
        {
            let rest = &text[bytes.start + "//".len()..bytes.end];
            let tokens = tokenize(rest).map(|(token, bytes)| (token, &rest[bytes]));
            found.push(Trailing {
                bytes: bytes.clone(),
                tokens: tokens
                    .filter(|(token, _)| *token != Token::Comment)
                    .collect(),
                before: (previous.0, &text[previous.1]),
                in_brackets: depth > 0,
                line: text[..bytes.start].rsplit('\n').next().unwrap_or_default(),
            });
        }
        depth = (depth + usize::from(token.closer().is_some()))
            .saturating_sub(token.is_closer().into());
        previous = (token, bytes);
    }
    found
}

impl Trailing<'_> {
    /// A remark that happens to parse: `// 0-100`, `// 5%`, `300 // 5m`, or the name that its line defines.
    fn is_remark(&self, text: &str) -> bool {
        let defines = |name: &str| {
            let mut code = tokenize(self.line).peekable();
            std::iter::from_fn(|| Some((code.next()?.1, code.peek()?.0))).any(|(bytes, next)| {
                &self.line[bytes] == name && matches!(next, Token::Assign | Token::Colon)
            })
        };
        match self.tokens[..] {
            [
                (Token::Number, _),
                (Token::Minus, _),
                (Token::Number, _),
                ..,
            ] => !text[self.bytes.clone()].contains(" - "),
            [.., (Token::Percent, _)] => true,
            [(Token::Duration, _), ..] | [(Token::Name, _), (Token::OpenParen, _), ..] => {
                self.before.0 == Token::Number
            }
            [(Token::Name, name)] => defines(name),
            _ => false,
        }
    }

    fn continues_expression(&self, is_known: impl Fn(&str) -> bool) -> bool {
        let mut wants_operand = true;
        let mut all_known = true;
        let mut has_compared = false;
        let mut depth = 0;
        for (at, &(token, text)) in self.tokens.iter().enumerate() {
            let previous = at.checked_sub(1).map(|at| self.tokens[at].0);
            let next = self.tokens.get(at + 1).map(|next| next.0);
            wants_operand = match (wants_operand, token) {
                (true, Token::Number | Token::Duration) => false,
                (true, Token::Name) => {
                    all_known &= previous == Some(Token::Dot)
                        || next == Some(Token::Colon)
                        || is_known(text.trim_matches('`'));
                    false
                }
                (true, Token::Minus) if next.is_some() => true,
                (_, Token::OpenParen) | (false, Token::OpenBracket) => {
                    depth += 1;
                    true
                }
                (_, Token::CloseParen | Token::CloseBracket | Token::CloseBrace) => {
                    // Prose does not close the code's brackets, whatever names it has.
                    if depth == 0 {
                        return self.in_brackets && at > 0;
                    }
                    depth -= 1;
                    false
                }
                (
                    false,
                    Token::Equal
                    | Token::NotEqual
                    | Token::Less
                    | Token::LessOrEqual
                    | Token::Greater
                    | Token::GreaterOrEqual,
                ) => {
                    has_compared = true;
                    true
                }
                (
                    false,
                    Token::Plus
                    | Token::Minus
                    | Token::Star
                    | Token::Slash
                    | Token::Percent
                    | Token::Caret
                    | Token::Then
                    | Token::Else
                    | Token::Semicolon,
                ) => true,
                (false, Token::Dot | Token::In) if next == Some(Token::Name) => true,
                (false, Token::And | Token::Or) if has_compared => true,
                (false, Token::Comma) if self.in_brackets || depth > 0 => true,
                (false, Token::Colon) if at > 1 && previous == Some(Token::Name) => true,
                _ => return false,
            };
        }
        all_known && !self.tokens.is_empty()
    }

    fn warning(&self, file: usize) -> Diagnostic {
        let dividend = if self.before.0.is_closer() {
            "…"
        } else {
            self.before.1
        };
        let divisor = match self.tokens[..] {
            [
                (Token::Name, _),
                (Token::OpenParen | Token::OpenBracket | Token::Dot, _),
                ..,
            ] => "…",
            [(Token::Name | Token::Number | Token::Duration, text), ..] => text,
            _ => "…",
        };
        Diagnostic::from(Warning::CommentLikeDivision { dividend, divisor }).at(Span {
            file: file as u32,
            start: self.bytes.start as u32,
            end: self.bytes.end as u32,
        })
    }
}

impl Checker<'_> {
    /// Runs after the program is checked, when the columns of its sources are known.
    pub(super) fn warn_of_comments(&mut self) {
        for (file, module) in self.modules.iter().enumerate() {
            let text = &module.file.text;
            if !text.contains("//") {
                continue;
            }
            let mut comments = trailing_comments(text);
            comments.retain(|comment| {
                !comment.is_remark(text) && comment.continues_expression(|_| true)
            });
            if comments.is_empty() {
                continue;
            }
            let outline = Outline::of(&module.ast);
            let columns = self
                .bindings
                .values()
                .flat_map(|binding| binding.source.fields());
            let values: HashSet<&str> = columns
                .map(|field| &*field.name)
                .chain(module.lets.keys().map(|name| &**name))
                .chain(outline.inner_names)
                .collect();
            for comment in comments {
                // A function's name is a word of prose, such as `count`, unless it is called.
                let is_called = |name: &str| {
                    comment
                        .tokens
                        .windows(2)
                        .any(|pair| pair[0].1 == name && pair[1].0 == Token::OpenParen)
                };
                let is_function =
                    |name: &str| module.defs.contains_key(name) || library::look_up(name).is_some();
                if comment.continues_expression(|name| {
                    values.contains(name) || (is_function(name) && is_called(name))
                }) {
                    self.builder.warnings.push(comment.warning(file));
                }
            }
        }
    }
}
