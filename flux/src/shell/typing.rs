//! What can be told from the tokens of text that is still being typed.

use flux_lexer::{Token, tokenize};
use std::ops::Range;

fn code(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    tokenize(text).filter(|(token, _)| *token != Token::Comment)
}

/// Whether it has nothing but comments and space.
pub fn is_blank(text: &str) -> bool {
    code(text).next().is_none()
}

/// Whether another line must follow.
pub fn is_unfinished(text: &str) -> bool {
    use Token::*;
    let mut depth = 0;
    let mut ifs = 0;
    let mut last = None;
    for (token, _) in code(text) {
        depth += i64::from(token.closer().is_some()) - i64::from(token.is_closer());
        ifs += i64::from(token == If) - i64::from(token == Else);
        // No later line can mend these.
        if depth < 0 || matches!(token, UnclosedText | UnclosedName) {
            return false;
        }
        last = Some(token);
    }
    let awaits = |token: Token| {
        (token.is_keyword() && !matches!(token, True | False | Na))
            || matches!(
                token,
                Dot | Arrow
                    | Assign
                    | Equal
                    | NotEqual
                    | Less
                    | LessOrEqual
                    | Greater
                    | GreaterOrEqual
            )
            || matches!(token, Plus | Minus | Star | Slash | Percent | Caret)
    };
    depth > 0 || ifs > 0 || last.is_some_and(awaits)
}

/// The text with ANSI colours.
pub fn highlight(text: &str) -> String {
    use Token::*;
    let mut out = String::new();
    let mut done = 0;
    let mut tokens = tokenize(text).peekable();
    while let Some((token, bytes)) = tokens.next() {
        let colour = match token {
            Number | Duration | Moment | True | False | Na => "33",
            Text | UnclosedText => "32",
            Comment => "2",
            Name if matches!(tokens.peek(), Some((OpenParen, _))) => "36",
            ForeignOperator | ForeignComment | SingleQuoted | Unknown => "31",
            _ if token.is_keyword() => "35",
            _ => continue,
        };
        out += &format!(
            "{}\x1b[{colour}m{}\x1b[0m",
            &text[done..bytes.start],
            &text[bytes.clone()]
        );
        done = bytes.end;
    }
    out + &text[done..]
}

/// The name as a program must write it.
pub fn spelled(name: &str) -> String {
    let is_plain = tokenize(name).eq([(Token::Name, 0..name.len())]);
    if is_plain {
        name.to_owned()
    } else {
        format!("`{name}`")
    }
}

/// The surroundings of the word at the end of some text.
pub struct Receiver {
    pub word_start: usize,
    pub follows_dot: bool,
    /// The text of the table whose columns the word may name.
    pub table: Option<Range<usize>>,
}

pub fn receiver(text: &str) -> Receiver {
    let mut tokens: Vec<_> = code(text).collect();
    let is_word = |(token, bytes): &mut (Token, Range<usize>)| {
        bytes.end == text.len()
            && (token.is_keyword() || matches!(token, Token::Name | Token::UnclosedName))
    };
    let word_start = tokens
        .pop_if(is_word)
        .map_or(text.len(), |(_, bytes)| bytes.start);
    // For each open bracket: where the chain in it starts, and the table whose verb it belongs to.
    let mut open: Vec<(usize, Option<Range<usize>>)> = vec![(0, None)];
    for (at, (token, bytes)) in tokens.iter().enumerate() {
        let inner = open.len() - 1;
        if token.closer().is_some() {
            let dot = match &tokens[..at] {
                [.., (Token::Dot, dot), (Token::Name, _)] if *token == Token::OpenParen => {
                    Some(dot.start)
                }
                _ => None,
            };
            // Within a verb, a chain usually starts from a column, which means nothing alone.
            open.push((
                bytes.end,
                open[inner].1.clone().or(dot.map(|dot| open[inner].0..dot)),
            ));
        } else if token.is_closer() {
            open.truncate(inner.max(1));
        } else if inner > 0 && !matches!(token, Token::Dot | Token::Name) {
            open[inner].0 = bytes.end;
        }
    }
    let (start, table) = open.pop().unwrap_or_default();
    match tokens.last() {
        Some((Token::Dot, dot)) => Receiver {
            word_start,
            follows_dot: true,
            table: Some(start..dot.start),
        },
        _ => Receiver {
            word_start,
            follows_dot: false,
            table,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_on_only_while_more_could_finish_it() {
        for text in [
            "t.where(a",
            "let x =",
            "1 + // more",
            "if a then b",
            "t.",
            "def f(x) =\n  let y = x in",
        ] {
            assert!(is_unfinished(text), "{text}");
        }
        for text in [
            "t.where(a)",
            "let x = na",
            "1)",
            "f(\"a",
            "if a then b else c",
            "// (",
            "\"(\"",
        ] {
            assert!(!is_unfinished(text), "{text}");
        }
    }

    #[test]
    fn the_receiver_is_the_table_of_the_outermost_open_verb() {
        let table = |text: &'static str| receiver(text).table.map(|bytes| text[bytes].trim());
        assert_eq!(
            table("let u = t.where(a > 1).derive({ m: x.mean(cl"),
            Some("let u = t.where(a > 1)")
        );
        assert_eq!(table("{ a: t.head(2).select("), Some("t.head(2)"));
        assert_eq!(table("t.join(u, key: u.cl"), Some("u"));
        assert_eq!(table("t.head(2) + cl"), None);
    }
}
