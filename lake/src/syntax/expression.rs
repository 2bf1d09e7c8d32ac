//! The grammar of expressions, with Cypher's precedence.

use super::ast::{Binary, Expr, Form, Ident, Spanned, Unary};
use super::rule::*;
use super::token::Token;
use chumsky::prelude::*;
use flux_ir::Span;
use flux_typeck::builder::{Arithmetic, Comparison};

/// A column with one of these names needs backticks, except after a dot.
const RESERVED: &[&str] = &[
    "AND", "AS", "CASE", "DISTINCT", "ELSE", "NOT", "OR", "RETURN", "THEN", "WHEN", "WHERE", "XOR",
];
/// Prefixes and suffixes nest without brackets, so this bounds the tree's depth.
const MAX_AFFIXES: usize = 40;
const AN_EXPRESSION: &str = "an expression";
pub const AN_OPERATOR: &str = "an operator";

#[derive(Clone)]
enum Suffix {
    Property(Ident),
    Index(Expr),
    Slice([Option<Box<Expr>>; 2]),
    Test(Unary),
    Operator(Binary, Expr),
}

pub fn expression<'a>() -> Rule<'a, Expr> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    recursive(|whole| {
        let whole = whole.boxed();
        let signed = prefixed(
            &[("-", Unary::Minus), ("+", Unary::Plus)],
            suffixed(atom(&whole), accessor(&whole)),
        );
        let power = run(signed, &[("^", Binary::Power)]);
        let product = run(
            power,
            &[("*", Multiply), ("/", Divide), ("%", Remainder)].map(arithmetic),
        );
        let sum = run(product, &[("+", Add), ("-", Subtract)].map(arithmetic));
        let negated = prefixed(
            &[("NOT", Unary::Not)],
            comparisons(suffixed(sum.clone(), predicate(sum))),
        );
        [
            ("AND", Binary::And),
            ("XOR", Binary::Xor),
            ("OR", Binary::Or),
        ]
        .into_iter()
        .fold(negated, |operand, operator| run(operand, &[operator]))
    })
    .boxed()
}

fn arithmetic((spelling, operator): (&'static str, Arithmetic)) -> (&'static str, Binary) {
    (spelling, Binary::Arithmetic(operator))
}

fn one_of<'a, T: Clone + 'a>(options: &[(&'static str, T)]) -> Rule<'a, T> {
    let options = options
        .iter()
        .map(|(spelling, meaning)| phrase(spelling).to(meaning.clone()));
    choice(options.collect::<Vec<_>>())
        .labelled(AN_OPERATOR)
        .boxed()
}

/// The operand alone, or with the operators and operands that follow it.
fn chained<'a, T: Clone + 'a>(
    operand: Rule<'a, Expr>,
    operators: &[(&'static str, T)],
    join: fn(Box<Expr>, Vec<(T, Expr)>) -> Form,
) -> Rule<'a, Expr> {
    let rest = one_of(operators)
        .then(operand.clone())
        .repeated()
        .collect::<Vec<_>>();
    let joined = operand
        .then(rest)
        .map_with(move |(first, rest), extra| match rest.is_empty() {
            true => first,
            false => Spanned {
                value: join(first.into(), rest),
                span: span_of(extra.span()),
            },
        });
    joined.boxed()
}

fn run<'a>(operand: Rule<'a, Expr>, operators: &[(&'static str, Binary)]) -> Rule<'a, Expr> {
    chained(operand, operators, Form::Run)
}

fn comparisons<'a>(operand: Rule<'a, Expr>) -> Rule<'a, Expr> {
    use Comparison::*;
    let operators = [
        ("=", Equal),
        ("<>", NotEqual),
        ("!=", NotEqual),
        ("<", Less),
        ("<=", LessOrEqual),
        (">", Greater),
        (">=", GreaterOrEqual),
    ];
    chained(operand, &operators, Form::Comparisons)
}

fn prefixed<'a>(operators: &[(&'static str, Unary)], operand: Rule<'a, Expr>) -> Rule<'a, Expr> {
    let prefixes = spanned(one_of(operators)).repeated().at_most(MAX_AFFIXES);
    let whole = prefixes.foldr(operand, |Spanned { value, span }, operand| Spanned {
        span: Span {
            end: operand.span.end,
            ..span
        },
        value: Form::Unary(value, operand.into()),
    });
    whole.labelled(AN_EXPRESSION).boxed()
}

fn suffixed<'a>(operand: Rule<'a, Expr>, suffix: Rule<'a, Suffix>) -> Rule<'a, Expr> {
    let whole = operand.foldl(
        spanned(suffix).repeated().at_most(MAX_AFFIXES),
        |operand, suffix| {
            let span = Span {
                end: suffix.span.end,
                ..operand.span
            };
            let operand = Box::new(operand);
            let value = match suffix.value {
                Suffix::Property(name) => Form::Property(operand, name),
                Suffix::Index(index) => Form::Index(operand, index.into()),
                Suffix::Slice(ends) => Form::Slice(operand, ends),
                Suffix::Test(test) => Form::Unary(test, operand),
                Suffix::Operator(operator, right) => Form::Run(operand, vec![(operator, right)]),
            };
            Spanned { value, span }
        },
    );
    whole.boxed()
}

fn accessor<'a>(whole: &Rule<'a, Expr>) -> Rule<'a, Suffix> {
    let end = mark("..").ignore_then(whole.clone().map(Box::new).or_not());
    let from_start = whole
        .clone()
        .then(end.clone().or_not())
        .map(|(start, end)| match end {
            Some(end) => Suffix::Slice([Some(start.into()), end]),
            None => Suffix::Index(start),
        });
    let subscript = from_start
        .or(end.map(|end| Suffix::Slice([None, end])))
        .boxed();
    mark(".")
        .ignore_then(name(&[]))
        .map(Suffix::Property)
        .or(between("[", subscript, "]"))
        .labelled(AN_OPERATOR)
        .boxed()
}

fn predicate<'a>(operand: Rule<'a, Expr>) -> Rule<'a, Suffix> {
    use Binary::*;
    let operators = [
        ("IN", In),
        ("NOT IN", NotIn),
        ("STARTS WITH", StartsWith),
        ("ENDS WITH", EndsWith),
        ("CONTAINS", Contains),
        ("=~", Matches),
    ];
    let binary = one_of(&operators)
        .then(operand)
        .map(|(operator, right)| Suffix::Operator(operator, right));
    binary
        .or(one_of(&[
            ("IS NULL", Unary::IsNull),
            ("IS NOT NULL", Unary::IsNotNull),
        ])
        .map(Suffix::Test))
        .boxed()
}

/// `{ name: value, … }`.
pub fn entries<'a>(value: &Rule<'a, Expr>) -> Rule<'a, Vec<(Ident, Expr)>> {
    between(
        "{",
        with_commas(
            name(&[]).then_ignore(mark(":")).then(value.clone()).boxed(),
            0,
        ),
        "}",
    )
}

fn atom<'a>(whole: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    let literal = select! {
        Token::Number(digits) => Form::Number(digits.to_owned()),
        Token::Parameter(name) => Form::Parameter(name[1..].to_owned()),
        token if Token::is(token, "NULL") => Form::Null,
        token if Token::is(token, "TRUE") => Form::Truth(true),
        token if Token::is(token, "FALSE") => Form::Truth(false),
    };
    let several = with_commas(whole.clone(), 0);
    let arguments = mark("*")
        .to((false, Vec::new()))
        .or(is_there(mark("DISTINCT")).then(several.clone()))
        .boxed();
    let named = name(RESERVED)
        .then(between("(", arguments, ")").labelled(AN_OPERATOR).or_not())
        .map(|(name, call)| match call {
            Some((distinct, arguments)) => Form::Call {
                name: Spanned {
                    value: name.value.to_lowercase(),
                    ..name
                },
                distinct,
                arguments,
            },
            None => Form::Name(name.value),
        });
    let form = choice((
        literal,
        text().map(Form::Text),
        case(whole),
        named,
        between("[", several, "]").map(Form::List),
        entries(whole).map(Form::Map),
        between("(", whole.clone(), ")").map(|inner| inner.value),
    ));
    spanned(form.boxed())
}

fn case<'a>(whole: &Rule<'a, Expr>) -> Rule<'a, Form> {
    let after = |keyword| mark(keyword).ignore_then(whole.clone());
    let arms = after("WHEN")
        .then(after("THEN"))
        .repeated()
        .at_least(1)
        .collect();
    let parts = whole
        .clone()
        .map(Box::new)
        .or_not()
        .then(arms)
        .then(after("ELSE").map(Box::new).or_not());
    between(
        "CASE",
        parts
            .map(|((subject, arms), otherwise)| Form::Case {
                subject,
                arms,
                otherwise,
            })
            .boxed(),
        "END",
    )
}
