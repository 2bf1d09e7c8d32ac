//! Splits a statement into tokens. Keywords are ordinary words, since Cypher lets a property be called `end` or `order`.

use logos::Logos;
use std::fmt;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[\s\u{feff}]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
pub enum Token<'a> {
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")]
    Word(&'a str),
    #[regex(r"(`[^`]*`)+")]
    Quoted(&'a str),
    #[regex(r"([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?")]
    Number(&'a str),
    #[regex(r#"'([^'\\]|\\[\s\S])*'"#)]
    #[regex(r#""([^"\\]|\\[\s\S])*""#)]
    Text(&'a str),
    #[regex(r"\$\p{XID_Continue}+")]
    Parameter(&'a str),
    #[regex(r"<>|!=|<=|>=|=~|==|\.\.|[-+*/%^=<>()\[\]{},.:;|]")]
    Symbol(&'a str),
}

impl<'a> Token<'a> {
    pub fn text(self) -> &'a str {
        use Token::*;
        let (Word(text) | Quoted(text) | Number(text) | Text(text) | Parameter(text)
        | Symbol(text)) = self;
        text
    }

    /// Whether it is this keyword, in any case, or this symbol.
    pub fn is(self, spelling: &str) -> bool {
        matches!(self, Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(spelling))
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// The text between a string's quotes. The error is an escape that means nothing.
pub fn unescaped(quoted: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut letters = quoted[1..quoted.len() - 1].chars();
    while let Some(letter) = letters.next() {
        if letter != '\\' {
            text.push(letter);
            continue;
        }
        text.push(match letters.next().unwrap_or_default() {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\u{8}',
            'f' => '\u{c}',
            itself @ ('\\' | '\'' | '"' | '`') => itself,
            mark @ ('u' | 'U') => {
                let width = if mark == 'u' { 4 } else { 8 };
                let digits: String = letters.by_ref().take(width).collect();
                let is_hex =
                    digits.len() == width && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
                let code = u32::from_str_radix(&digits, 16).ok().filter(|_| is_hex);
                code.and_then(char::from_u32)
                    .ok_or_else(|| format!("\\{mark}{digits}"))?
            }
            other => return Err(format!("\\{other}")),
        });
    }
    Ok(text)
}
