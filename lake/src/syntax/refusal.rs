//! Words a syntax error, and names the parts of Cypher and SQL that a lake does not have.

use super::expression::AN_OPERATOR;
use super::rule::{Mistake, Placed, span_of};
use super::token::Token;
use chumsky::error::RichPattern;
use flux_ir::{Code, Diagnostic};
use flux_typeck::builder::nearest;

const USE_FLUX: &str =
    "for joins, windows and several steps, use Flux: `label(\"L\")` with `fluxc run --workspace`";
const READ_ONLY: &str =
    "a label only reads its Parquet files; declare one with `CREATE NODE LABEL`";

/// Words that start something that is not supported, and what to do instead.
const UNSUPPORTED: &[(&[&str], &str)] = &[
    (
        &[
            "WITH", "UNWIND", "UNION", "CALL", "FOREACH", "OPTIONAL", "JOIN", "HAVING",
        ],
        USE_FLUX,
    ),
    (
        &[
            "SET", "DELETE", "DETACH", "REMOVE", "MERGE", "INSERT", "UPDATE",
        ],
        READ_ONLY,
    ),
    (&["SELECT"], "write `MATCH (f:Label) WHERE … RETURN …`"),
    (
        &["GROUP"],
        "`RETURN` groups by its items that are not aggregates",
    ),
    (&["OFFSET"], "write `SKIP n` before `LIMIT`"),
    (&["BETWEEN"], "write `low <= x <= high`"),
    (
        &["LIKE", "ILIKE"],
        "use `STARTS WITH`, `ENDS WITH`, `CONTAINS`, or `=~` with a regular expression",
    ),
    (&["=="], "compare with `=`"),
];

/// Where a relationship starts: `)-[`, `)--`, `)->` or `)<-`.
fn relationship<'a>(tokens: &'a [Placed<'a>]) -> Option<&'a [Placed<'a>]> {
    let spells = |run: &[Placed], shape: &str| {
        run.iter()
            .zip(shape.split(' '))
            .all(|((token, _), mark)| token.is(mark))
    };
    tokens.windows(3).find(|run| {
        [") - [", ") - -", ") - >", ") < -"]
            .iter()
            .any(|shape| spells(run, shape))
    })
}

pub fn refusal(mistake: &Mistake, tokens: &[Placed]) -> Diagnostic {
    let at = tokens.partition_point(|(_, span)| span.start < mistake.span().start);
    let error = |message: String| Diagnostic::new(Code::ErrSyntax, message);
    // Inside an expression, an arrow passes for arithmetic as far as its label or its head.
    if let Some(run) = relationship(&tokens[at.saturating_sub(5)..tokens.len().min(at + 2)]) {
        return error(
            "relationship patterns are not supported, because a lake has no edges".to_owned(),
        )
        .at(span_of((run[1].1.start..run[2].1.end).into()))
        .help(USE_FLUX);
    }
    let wanted: Vec<&str> = mistake
        .expected()
        .filter_map(|pattern| {
            if let RichPattern::Label(label) = pattern {
                Some(&**label)
            } else {
                None
            }
        })
        .collect();
    let found = tokens.get(at).map(|(token, _)| *token);
    let follows = |spelling| at > 0 && tokens[at - 1].0.is(spelling);
    let unsupported = |token: Token| {
        UNSUPPORTED
            .iter()
            .find(|(words, _)| words.iter().any(|word| token.is(word)))
    };
    let diagnostic = match found {
        Some(_) if follows(";") => error("only one statement can be run at a time".to_owned()),
        Some(token) if let Some((_, fix)) = unsupported(token) => error(format!(
            "`{}` is not supported",
            token.text().to_uppercase()
        ))
        .help(*fix),
        Some(token)
            if at > 0
                && (token.is("MATCH") || (token.is(",") && wanted.contains(&"WHERE")))
                && !wanted.contains(&"MATCH") =>
        {
            error("a statement matches only one node".to_owned()).help(USE_FLUX)
        }
        Some(token) if token.is("(") && follows("CREATE") => {
            error("nodes cannot be created".to_owned()).help(READ_ONLY)
        }
        Some(token) if token.is(")") && wanted.contains(&":") => {
            error("this node has no label".to_owned())
                .help("write `(f:Label)`; `SHOW LABELS` lists them")
        }
        Some(token)
            if (token.is("|") || token.is("WHERE"))
                && (wanted.contains(&"]") || wanted.contains(&")")) =>
        {
            error("list comprehensions and predicates are not supported".to_owned())
                .help("index the list, or use `IN`")
        }
        _ => unexpected(found, &wanted),
    };
    diagnostic.at(span_of(
        tokens
            .get(at)
            .or(tokens.last())
            .map_or(*mistake.span(), |(_, span)| *span),
    ))
}

fn unexpected(found: Option<Token>, wanted: &[&str]) -> Diagnostic {
    let shown = |label: &&str| {
        if label.contains(' ') {
            (*label).to_owned()
        } else {
            format!("`{label}`")
        }
    };
    let mut options: Vec<String> = wanted
        .iter()
        .filter(|label| **label != AN_OPERATOR)
        .map(shown)
        .collect();
    let last = options
        .pop()
        .unwrap_or_else(|| "the end of the statement".to_owned());
    let options = if options.is_empty() {
        last
    } else {
        format!("{} or {last}", options.join(", "))
    };
    let Some(found) = found.map(Token::text) else {
        return Diagnostic::new(
            Code::ErrSyntax,
            format!("the statement ends where it needs {options}"),
        );
    };
    let message = format!(
        "expected {options}, but found `{}`",
        &found[..found.floor_char_boundary(40)]
    );
    let help = nearest(found, wanted.iter().copied())
        .filter(|near| near.len() > 1)
        .map(|near| format!("did you mean `{near}`?"));
    Diagnostic {
        help,
        ..Diagnostic::new(Code::ErrSyntax, message)
    }
}
