//! The grammar of statements.

use super::ast::{Create, Item, Match, Node, Statement};
use super::expression::{entries, expression};
use super::rule::*;
use chumsky::prelude::*;

pub fn statement<'a>() -> Rule<'a, Statement> {
    let expression = expression();
    let label = name(&[]);
    let definition = label
        .clone()
        .then_ignore(mark("="))
        .then(expression.clone())
        .boxed();
    let create = group((
        mark("CREATE").ignore_then(is_there(phrase("OR REPLACE"))),
        phrase("NODE LABEL").ignore_then(label.clone()),
        phrase("VIRTUAL FROM PARTITION").ignore_then(spanned(text())),
        mark("COMPUTE")
            .ignore_then(with_commas(definition, 1))
            .or_not()
            .map(Option::unwrap_or_default),
    ));
    let query = query(expression);
    let any = choice((
        create.map(|(replaces, name, pattern, computed)| {
            Statement::Create(Create {
                replaces,
                name,
                pattern,
                computed,
            })
        }),
        query.clone().map(Statement::Match),
        mark("EXPLAIN").ignore_then(query).map(Statement::Explain),
        mark("ANALYZE")
            .ignore_then(label.clone())
            .map(Statement::Analyze),
        mark("DESCRIBE")
            .ignore_then(label.clone())
            .map(Statement::Describe),
        phrase("DROP NODE LABEL")
            .ignore_then(label)
            .map(Statement::Drop),
        phrase("SHOW LABELS").map(|()| Statement::ShowLabels),
    ));
    any.then_ignore(select! { token if super::Token::is(token, ";") => () }.or_not())
        .boxed()
}

fn query<'a>(expression: Rule<'a, super::ast::Expr>) -> Rule<'a, Match> {
    let clause = |keyword| mark(keyword).ignore_then(expression.clone()).or_not();
    let node = group((
        name(&[]).or_not(),
        mark(":").ignore_then(name(&[])),
        entries(&expression).or_not(),
    ));
    let node = node.map(|(variable, label, properties)| Node {
        variable,
        label,
        properties: properties.unwrap_or_default(),
    });
    let named = expression
        .clone()
        .then(mark("AS").ignore_then(name(&[])).or_not());
    let item = spanned(mark("*"))
        .map(|star| Item::All(star.span))
        .or(named.map(|(expr, name)| Item::One(expr, name)));
    let direction = choice(
        [
            ("ASC", false),
            ("ASCENDING", false),
            ("DESC", true),
            ("DESCENDING", true),
        ]
        .map(|(word, descends)| mark(word).to(descends)),
    );
    let key = expression.clone().then(
        direction
            .labelled("DESC")
            .or_not()
            .map(Option::unwrap_or_default),
    );
    let clauses = group((
        mark("MATCH").ignore_then(between("(", node.boxed(), ")")),
        clause("WHERE"),
        mark("RETURN").ignore_then(is_there(mark("DISTINCT"))),
        with_commas(item.boxed(), 1),
        phrase("ORDER BY")
            .ignore_then(with_commas(key.boxed(), 1))
            .or_not()
            .map(Option::unwrap_or_default),
        clause("SKIP"),
        clause("LIMIT"),
    ));
    clauses
        .map(
            |(node, condition, distinct, items, order, skip, limit)| Match {
                node,
                condition,
                distinct,
                items,
                order,
                skip,
                limit,
            },
        )
        .boxed()
}
