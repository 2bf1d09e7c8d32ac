//! Finds the borders of items. This is the only place where line ends and indentation have meaning.

use flux_lexer::Token;

use crate::tokens::Tokens;

/// The index that the item at `start` cannot reach. It may end sooner, as in `let a = 1 a + 1`.
pub fn item_limit(tokens: &Tokens, start: usize) -> usize {
    // The bracket after a def's name never starts an item.
    let body = if tokens.list[start] == Token::Def {
        start + 3
    } else {
        start
    };
    let mut waiting_ifs = 0_usize;
    let mut in_unclosed_bracket = false;
    let mut at = start;
    while let Some(token) = tokens.get(at) {
        if at > start {
            let follows_expression = ends_expression(tokens.list[at - 1]);
            let is_border = match token {
                Token::Semicolon => true,
                Token::OpenParen | Token::OpenBracket | Token::Minus => {
                    let is_complete = follows_expression
                        && waiting_ifs == 0
                        && !in_unclosed_bracket
                        && at >= body;
                    is_complete && is_at_margin(tokens, at, start)
                }
                _ => {
                    is_declaration(tokens, at)
                        && (follows_expression || is_at_margin(tokens, at, start))
                }
            };
            if is_border {
                break;
            }
        }
        match token {
            Token::If => waiting_ifs += 1,
            Token::Else => waiting_ifs = waiting_ifs.saturating_sub(1),
            _ => in_unclosed_bracket |= tokens.is_unclosed(at),
        }
        at = step(tokens, at);
    }
    at
}

/// Where to go on after the item at `start` failed at `failure`. It would rather skip too much
/// than start in the middle of the broken item, which would report the same mistake again.
pub fn resume_point(tokens: &Tokens, start: usize, failure: usize) -> usize {
    let mut result_may_follow = is_declaration(tokens, start);
    let mut at = start;
    while let Some(token) = tokens.get(at) {
        if at > start && at >= failure {
            let starts_result = result_may_follow
                && starts_expression(token)
                && ends_expression(tokens.list[at - 1]);
            let starts_item =
                is_at_margin(tokens, at, start) && (starts_result || is_declaration(tokens, at));
            if starts_item
                || (token == Token::Semicolon && tokens.indent(at) <= tokens.indent(start))
            {
                break;
            }
        }
        result_may_follow &= !tokens.is_unclosed(at);
        at = step(tokens, at);
    }
    at
}

/// Whether the token at `at` may come directly after a complete item.
pub fn may_follow_item(tokens: &Tokens, at: usize) -> bool {
    tokens.get(at).is_none_or(|token| {
        token == Token::Semicolon || starts_expression(token) || is_declaration(tokens, at)
    })
}

/// Whether a `def`, a `param`, an `import` or a `let` without `in` starts here.
pub fn is_declaration(tokens: &Tokens, at: usize) -> bool {
    match tokens.get(at) {
        Some(Token::Def | Token::Param | Token::Import) => true,
        Some(Token::Let) => tokens.partner(at).is_none(),
        _ => false,
    }
}

/// The next token that is outside the brackets, or the `let … in`, that start at `at`.
fn step(tokens: &Tokens, at: usize) -> usize {
    tokens.partner(at).unwrap_or(at) + 1
}

fn is_at_margin(tokens: &Tokens, at: usize, item: usize) -> bool {
    tokens.starts_line(at) && tokens.indent(at) <= tokens.indent(item)
}

pub fn starts_expression(token: Token) -> bool {
    is_operand(token)
        || token.closer().is_some()
        || matches!(token, Token::Minus | Token::Not | Token::If | Token::Let)
}

fn ends_expression(token: Token) -> bool {
    is_operand(token) || token.is_closer()
}

/// Malformed literals count, so that the blame stays with the item that holds them.
fn is_operand(token: Token) -> bool {
    use Token::*;
    matches!(
        token,
        Name | Number | Duration | Moment | Text | True | False | Na
    ) || matches!(
        token,
        SingleQuoted | UnclosedText | UnclosedName | BadNumber | BadMoment
    )
}
