//! Parses a file item by item.
//!
//! Invariant: the grammar reports at most one error for an item, and the next item starts afresh.

use flux_lexer::Token;

use crate::ast::{Module, Span};
use crate::explain::explain;
use crate::item::{Entry, Grammar};
use crate::layout::{item_limit, may_follow_item, resume_point};
use crate::tokens::Tokens;
use crate::{MAX_ERRORS, MAX_SOURCE_BYTES, SyntaxError};

/// The tree and the errors, in source order. Past a limit, the tree is empty and that is the only error.
pub fn parse(source: &str) -> (Module, Vec<SyntaxError>) {
    let mut errors = Vec::new();
    match parse_within_limits(source, &mut errors) {
        Ok(module) => {
            errors.sort_by_key(|error| error.labels[0].0.start);
            (module, errors)
        }
        Err(past_limit) => (Module::default(), vec![past_limit]),
    }
}

fn parse_within_limits(source: &str, errors: &mut Vec<SyntaxError>) -> Result<Module, SyntaxError> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!(
            "the source text is longer than {} MiB",
            MAX_SOURCE_BYTES >> 20
        );
        return Err(SyntaxError::limit(
            message,
            Span { start: 0, end: 0 },
            "keep data in a file, and `read` it",
        ));
    }
    // Unoptimized, the lexer's one function has a larger frame than `with_stack` leaves room for.
    let tokens = stacker::maybe_grow(512 << 10, 1 << 20, || Tokens::new(source, errors))?;
    let grammar = Grammar::new(&tokens);
    let mut module = Module::default();
    // After an error, what looks like the result may be the rest of a broken item.
    let mut has_failed = false;
    let mut sure_result = None;
    let mut start = 0;
    while start < tokens.list.len() && errors.len() < MAX_ERRORS {
        if tokens.list[start] == Token::Semicolon {
            start += 1;
            continue;
        }
        let limit = item_limit(&tokens, start);
        let (entry, end) = match grammar.entry(start, limit) {
            (Some((entry, end)), progress)
                if progress.error.is_none() && may_follow_item(&tokens, end) =>
            {
                let span = tokens.span(start).to(tokens.span(end - 1));
                if let Some(result) = sure_result.take() {
                    errors.push(misplaced(&entry, span, result));
                    has_failed = true;
                } else if matches!(entry, Entry::Result(_)) && !has_failed {
                    sure_result = Some(span);
                }
                // Skipping the rest of a run of results keeps `a a a …` from being scanned once for each.
                let is_repeated = matches!(entry, Entry::Result(_)) && module.result.is_some();
                (
                    Some(entry),
                    if is_repeated {
                        resume_point(&tokens, start, end)
                    } else {
                        end
                    },
                )
            }
            (parsed, mut progress) => {
                progress.reach(parsed.map_or(start, |(_, end)| end));
                let error = progress
                    .error
                    .take()
                    .unwrap_or_else(|| explain(&progress, limit));
                if error.past_limit {
                    return Err(error);
                }
                errors.push(error);
                has_failed = true;
                sure_result = None;
                let end = resume_point(&tokens, start, progress.furthest);
                (
                    grammar.salvage(start, limit, tokens.span(start).to(tokens.span(end - 1))),
                    end,
                )
            }
        };
        match entry {
            Some(Entry::Item(item)) => module.items.push(item),
            Some(Entry::Result(result)) => module.result = Some(result),
            None => {}
        }
        start = end;
    }
    Ok(module)
}

fn misplaced(entry: &Entry, span: Span, result: Span) -> SyntaxError {
    match entry {
        Entry::Item(_) => SyntaxError::new("an item cannot come after the result", span, "this item")
            .label(result, "the program's result")
            .help("move the result to the end, or name it with `let`"),
        Entry::Result(_) => SyntaxError::new("a program has one result, but this has two", span, "the second")
            .label(result, "the first")
            .help("put an operator between them, name the first with `let`, or return both: `{ a: …, b: … }`"),
    }
}
