//! The grammar of expressions.
//!
//! Invariant: the next token (or, for a lambda, the one after its brackets) picks the rule, so no
//! nested expression is ever parsed twice.

use chumsky::prelude::*;
use flux_lexer::Token;

use crate::ast::{Argument, Expr, Form, Ident, KindExpr, Parameter};
use crate::chain::{Chain, Head, binary_operator};
use crate::rule::{
    Parsed, Reader, Rule, Wanted, abort, list, name, position, refuse, take, take_name, token,
};
use crate::{MAX_LINKS, SyntaxError, literal, with_stack};

pub fn expression<'a>(kind: Rule<'a, KindExpr>) -> Rule<'a, Expr> {
    recursive(|expression| {
        let parts = std::rc::Rc::new(Parts::new(expression.boxed(), kind));
        custom(move |reader: &mut Reader<'a, '_>| with_stack(|| parts.chain(reader)))
    })
    .boxed()
}

/// The bracketed parameters of a def or a lambda.
pub fn parameters<'a>(
    expression: Rule<'a, Expr>,
    kind: Rule<'a, KindExpr>,
) -> Rule<'a, Vec<Parameter>> {
    let parameter = name()
        .then(token(Token::Colon).ignore_then(kind).or_not())
        .then(token(Token::Assign).ignore_then(expression).or_not())
        .map(|((name, annotation), default)| Parameter {
            name,
            annotation,
            default,
        });
    list(Token::OpenParen, parameter.boxed(), Token::CloseParen)
}

/// The parts of an expression that hold further expressions.
struct Parts<'a> {
    /// A `let`, an `if` or a lambda, up to its last expression.
    binding: Rule<'a, Head>,
    condition: Rule<'a, Head>,
    lambda: Rule<'a, Head>,
    group: Rule<'a, Expr>,
    vector: Rule<'a, Vec<Expr>>,
    record: Rule<'a, Vec<(Ident, Expr)>>,
    arguments: Rule<'a, Vec<Argument>>,
    index: Rule<'a, Expr>,
    conversion: Rule<'a, KindExpr>,
}

impl<'a> Parts<'a> {
    fn new(expression: Rule<'a, Expr>, kind: Rule<'a, KindExpr>) -> Self {
        use Token::*;
        let clause = clause(expression.clone());
        let field = name()
            .then(token(Colon).ignore_then(expression.clone()).or_not())
            .map(|(name, value)| {
                let value = value.unwrap_or_else(|| Expr {
                    form: Form::Name(name.name.clone()),
                    span: name.span,
                });
                (name, value)
            });
        let argument = custom(|reader: &mut Reader<'a, '_>| Ok(argument_name(reader)))
            .then(expression.clone())
            .map(|(name, value)| Argument { name, value });
        Parts {
            binding: group((token(Let), name(), token(Assign), clause.clone(), token(In)))
                .map(|(_, name, _, value, _)| Head::Let(name, value))
                .boxed(),
            condition: group((token(If), clause.clone(), token(Then), clause, token(Else)))
                .map(|(_, condition, _, then, _)| Head::If(condition, then))
                .boxed(),
            lambda: parameters(expression.clone(), kind.clone())
                .then_ignore(token(Arrow))
                .map(Head::Lambda)
                .boxed(),
            group: expression
                .clone()
                .delimited_by(token(OpenParen), token(CloseParen))
                .boxed(),
            vector: list(OpenBracket, expression.clone(), CloseBracket),
            record: list(OpenBrace, field.boxed(), CloseBrace),
            arguments: list(OpenParen, argument.boxed(), CloseParen),
            index: expression
                .delimited_by(token(OpenBracket), token(CloseBracket))
                .boxed(),
            conversion: kind
                .then_ignore(token(Comma).or_not())
                .delimited_by(token(OpenParen), token(CloseParen))
                .boxed(),
        }
    }

    fn chain(&self, reader: &mut Reader<'a, '_>) -> Parsed<Expr> {
        let tokens = reader.state().tokens;
        let mut chain = Chain::default();
        loop {
            let start = tokens.span(position(reader));
            if let Some(head) = self.head(reader)? {
                chain
                    .push_head(head, start)
                    .map_err(|error| abort(reader, error))?;
                continue;
            }
            let atom = self.atom(reader)?;
            let operand = self.suffixes(reader, atom)?;
            let Some(operator) = reader.peek().and_then(binary_operator) else {
                return Ok(chain.finish(operand));
            };
            let span = tokens.span(position(reader));
            reader.skip();
            chain
                .push_operator(operand, operator, span)
                .map_err(|error| abort(reader, error))?;
        }
    }

    fn head(&self, reader: &mut Reader<'a, '_>) -> Parsed<Option<Head>> {
        let tokens = reader.state().tokens;
        let after_brackets = tokens
            .partner(position(reader))
            .and_then(|closer| tokens.get(closer + 1));
        let head = match reader.peek() {
            Some(Token::Let) => reader.parse(&self.binding),
            Some(Token::If) => reader.parse(&self.condition),
            Some(Token::OpenParen) if matches!(after_brackets, Some(Token::Arrow)) => {
                reader.parse(&self.lambda)
            }
            Some(Token::Not) => take(reader, Token::Not).map(|_| Head::Not),
            Some(Token::Minus) => take(reader, Token::Minus).map(|_| Head::Negate),
            _ => return Ok(None),
        };
        head.map(Some)
    }

    fn atom(&self, reader: &mut Reader<'a, '_>) -> Parsed<Expr> {
        let tokens = reader.state().tokens;
        let start = position(reader);
        let form = match reader.peek() {
            Some(Token::OpenParen) => {
                std::mem::replace(&mut reader.parse(&self.group)?.form, Form::Error)
            }
            Some(Token::OpenBracket) => Form::Vector(reader.parse(&self.vector)?),
            Some(Token::OpenBrace) => Form::Record(reader.parse(&self.record)?),
            _ => leaf(reader)?,
        };
        Ok(Expr {
            form,
            span: tokens.span(start).to(tokens.span(position(reader) - 1)),
        })
    }

    /// Applies every field, call, index, conversion and `with` that follows `value`.
    fn suffixes(&self, reader: &mut Reader<'a, '_>, mut value: Expr) -> Parsed<Expr> {
        let tokens = reader.state().tokens;
        let start = value.span;
        let mut links = 0;
        loop {
            let at = position(reader);
            let next = reader.peek();
            // `.f(…)` is two nodes but one link.
            let continues_link = links > 0
                && next == Some(Token::OpenParen)
                && matches!(value.form, Form::Field(..));
            let form = match next {
                Some(Token::OpenParen) => {
                    Form::Call(Box::new(value), reader.parse(&self.arguments)?)
                }
                Some(Token::OpenBracket) => {
                    Form::Index(Box::new(value), Box::new(reader.parse(&self.index)?))
                }
                Some(Token::With) => {
                    reader.skip();
                    Form::With(Box::new(value), reader.parse(&self.record)?)
                }
                Some(Token::Dot) => {
                    reader.skip();
                    let field = take_name(reader)?;
                    match tokens.text(at + 1) {
                        word @ ("as" | "tryAs") if reader.peek() == Some(Token::OpenParen) => {
                            let kind = reader.parse(&self.conversion)?;
                            Form::As {
                                value: Box::new(value),
                                kind,
                                lenient: word == "tryAs",
                            }
                        }
                        _ => Form::Field(Box::new(value), field),
                    }
                }
                _ => return Ok(value),
            };
            value = Expr {
                form,
                span: start.to(tokens.span(position(reader) - 1)),
            };
            links += usize::from(!continues_link);
            if links > MAX_LINKS {
                return Err(abort(
                    reader,
                    SyntaxError::long_chain("calls", tokens.span(at)),
                ));
            }
        }
    }
}

/// An expression of one token.
fn leaf(reader: &mut Reader) -> Parsed<Form> {
    let tokens = reader.state().tokens;
    let at = position(reader);
    let text = tokens.text(at);
    let form = match reader.peek() {
        Some(Token::Name) => Form::Name(tokens.ident(at).name),
        Some(Token::Number) => Form::Number(literal::number(text)),
        Some(Token::Duration) => literal::duration(text),
        Some(Token::Moment) => Form::Moment(text[1..].to_owned()),
        Some(Token::Text) => {
            Form::Text(literal::text(text, tokens.span(at)).map_err(|error| abort(reader, error))?)
        }
        Some(Token::True) => Form::Signal(true),
        Some(Token::False) => Form::Signal(false),
        Some(Token::Na) => Form::Na,
        _ => return refuse(reader, Wanted::Expression),
    };
    reader.skip();
    Ok(form)
}

/// Takes `name:` if that comes next.
fn argument_name(reader: &mut Reader) -> Option<Ident> {
    let tokens = reader.state().tokens;
    let at = position(reader);
    (reader.peek() == Some(Token::Name) && tokens.get(at + 1) == Some(Token::Colon)).then(|| {
        reader.skip();
        reader.skip();
        tokens.ident(at)
    })
}

/// An expression between two keywords. These nest without brackets, so they need their own limit.
fn clause<'a>(expression: Rule<'a, Expr>) -> Rule<'a, Box<Expr>> {
    custom(move |reader: &mut Reader<'a, '_>| {
        if reader.state().open_clauses == MAX_LINKS {
            let span = reader.state().tokens.span(position(reader) - 1);
            return Err(abort(
                reader,
                SyntaxError::long_chain("nested `let` or `if`", span),
            ));
        }
        reader.state().open_clauses += 1;
        let parsed = reader.parse(&expression);
        reader.state().open_clauses -= 1;
        parsed.map(Box::new)
    })
    .boxed()
}
