//! The grammar of kinds, as written in annotations and conversions. It knows no kind's name but `Table`.

use chumsky::prelude::*;
use flux_lexer::Token;

use crate::ast::{KindExpr, KindForm};
use crate::rule::{Parsed, Reader, Rule, Wanted, abort, list, name, position, refuse, take, token};
use crate::{SyntaxError, literal};

pub fn kind<'a>() -> Rule<'a, KindExpr> {
    recursive(|kind| {
        let product = product(term(kind.boxed()));
        let dimension = custom(|reader: &mut Reader<'a, '_>| Ok(reader.peek()))
            .filter(|next| matches!(next, Some(Token::Name | Token::Number | Token::OpenParen)))
            .ignore_then(product.clone());
        product
            .then(dimension.or_not())
            .map(|(first, dimension)| match dimension {
                Some(dimension) => KindExpr {
                    span: first.span.to(dimension.span),
                    form: KindForm::Represented(Box::new(first), Box::new(dimension)),
                },
                None => first,
            })
    })
    .boxed()
}

fn term<'a>(kind: Rule<'a, KindExpr>) -> Rule<'a, KindExpr> {
    use Token::*;
    let fields = list(
        OpenBrace,
        name().then_ignore(token(Colon)).then(kind.clone()).boxed(),
        CloseBrace,
    );
    let capacity = kind
        .clone()
        .map(Box::new)
        .delimited_by(token(OpenBracket), token(CloseBracket));
    let table = name()
        .ignore_then(fields.clone().delimited_by(token(Less), token(Greater)))
        .then(capacity.or_not())
        .map(|(fields, capacity)| KindForm::Table(fields, capacity))
        .boxed();
    let word = name()
        .then(custom(|reader: &mut Reader<'a, '_>| tag(reader)))
        .then(list(OpenParen, kind.clone(), CloseParen).or_not())
        .map(|((word, tag), arguments)| KindForm::Word {
            word,
            tag,
            arguments: arguments.unwrap_or_default(),
        })
        .boxed();
    let grouped = kind
        .delimited_by(token(OpenParen), token(CloseParen))
        .map(|inner| inner.form)
        .boxed();
    custom(move |reader: &mut Reader<'a, '_>| {
        let tokens = reader.state().tokens;
        let start = position(reader);
        let form = match reader.peek() {
            Some(Name) if tokens.text(start) == "Table" && tokens.get(start + 1) == Some(Less) => {
                reader.parse(&table)
            }
            Some(Name) => reader.parse(&word),
            Some(Number) => count(reader).map(KindForm::Count),
            Some(OpenBrace) => reader.parse(&fields).map(KindForm::Record),
            Some(OpenParen) => reader.parse(&grouped),
            _ => refuse(reader, Wanted::Kind),
        }?;
        Ok(KindExpr {
            form,
            span: tokens.span(start).to(tokens.span(position(reader) - 1)),
        })
    })
    .boxed()
}

fn product<'a>(term: Rule<'a, KindExpr>) -> Rule<'a, KindExpr> {
    let factor = term
        .then(custom(|reader: &mut Reader<'a, '_>| exponent(reader)))
        .boxed();
    let sign = just(Token::Star).to(1).or(just(Token::Slash).to(-1));
    factor
        .clone()
        .then(sign.then(factor).repeated().collect::<Vec<_>>())
        .map_with(|(first, rest), extra| {
            if first.1.is_none() && rest.is_empty() {
                return first.0;
            }
            let factors =
                std::iter::once((1, first))
                    .chain(rest)
                    .map(|(sign, (term, exponent))| {
                        let (numerator, denominator) = exponent.unwrap_or((1, 1));
                        (term, sign * numerator, denominator)
                    });
            let run = extra.span();
            KindExpr {
                form: KindForm::Product(factors.collect()),
                span: extra.state().span(run),
            }
        })
        .boxed()
}

/// The source text between `[` and `]`, whatever tokens it makes, if a `[` comes next.
fn tag(reader: &mut Reader) -> Parsed<Option<String>> {
    if reader.peek() != Some(Token::OpenBracket) {
        return Ok(None);
    }
    let tokens = reader.state().tokens;
    let open = take(reader, Token::OpenBracket)?;
    let Some(close) = tokens.partner(open) else {
        return refuse(reader, Wanted::Token(Token::CloseBracket));
    };
    (open..close).for_each(|_| reader.skip());
    Ok(Some(
        tokens.source[tokens.span(open).end as usize..tokens.span(close).start as usize]
            .trim()
            .to_owned(),
    ))
}

/// `^2`, `^-1` or `^(1/2)` as a numerator and a denominator, if a `^` comes next.
fn exponent(reader: &mut Reader) -> Parsed<Option<(i32, u32)>> {
    if reader.peek() != Some(Token::Caret) {
        return Ok(None);
    }
    let tokens = reader.state().tokens;
    let caret = take(reader, Token::Caret)?;
    let bracketed = take(reader, Token::OpenParen).is_ok();
    let sign = if take(reader, Token::Minus).is_ok() {
        -1
    } else {
        1
    };
    let numerator = count(reader)?;
    let denominator = if bracketed && take(reader, Token::Slash).is_ok() {
        count(reader)?
    } else {
        1
    };
    if bracketed {
        take(reader, Token::CloseParen)?;
    }
    let span = tokens.span(caret).to(tokens.span(position(reader) - 1));
    match (i32::try_from(numerator), u32::try_from(denominator)) {
        (_, Ok(0)) => Err(abort(
            reader,
            SyntaxError::new("this exponent divides by zero", span, "not a number"),
        )),
        (Ok(numerator), Ok(denominator)) => Ok(Some((sign * numerator, denominator))),
        _ => Err(abort(
            reader,
            SyntaxError::new("this exponent is too large for a kind", span, "too large"),
        )),
    }
}

fn count(reader: &mut Reader) -> Parsed<u64> {
    let text = reader.state().tokens.text(position(reader));
    if reader.peek() != Some(Token::Number) || text.contains(['.', 'e', 'E']) {
        return refuse(reader, Wanted::WholeNumber);
    }
    reader.skip();
    Ok(literal::saturating_count(text))
}
