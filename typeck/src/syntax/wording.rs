//! Remembers what the user wrote for each mask and each set of rows, so that `explain` can quote it.

use super::Checker;
use super::modules::Module;
use crate::value::{Scalar, Value};
use flux_ir::{NodeId, Span};
use flux_kinds::Kind;

/// Longer source is cut short.
const LONGEST_QUOTE: usize = 80;

/// The rows of a table or of its groups, and the mask over them.
fn rows_and_mask(value: &Value) -> Option<(NodeId, NodeId)> {
    match value {
        Value::Table(table) => Some((table.scope.rows, table.scope.live)),
        Value::Column(column) => Some((column.scope.rows, column.scope.live)),
        Value::Grouped(grouped) => Some((
            grouped.within.scope.grouping?.groups,
            grouped.within.scope.live,
        )),
        _ => None,
    }
}

impl Checker<'_> {
    /// Notes the source of a condition, in case it becomes part of a mask.
    pub(super) fn word_condition(&mut self, condition: &Value, span: Span) {
        if let Value::Scalar(Scalar {
            kind: Kind::Signal,
            value,
            ..
        }) = condition.cell()
        {
            self.wordings.push((*value, span));
        }
    }

    /// Notes the call being checked as the source of the rows and the mask that it made.
    pub(super) fn word_verb(&mut self, receiver: Option<&Value>, result: &Value) {
        let Some((rows, mask)) = rows_and_mask(result) else {
            return;
        };
        let (old_rows, old_mask) = receiver.and_then(rows_and_mask).unzip();
        let within_groups = matches!(receiver, Some(Value::Grouped(_)));
        self.wordings
            .extend((old_rows != Some(rows) && !within_groups).then_some((rows, self.builder.at)));
        self.wordings
            .extend((old_mask != Some(mask)).then_some((mask, self.builder.at)));
    }
}

/// The source at `span`, on one line.
pub fn quote(modules: &[Module], span: Span) -> String {
    let source = &modules[span.file as usize].file.text[span.start as usize..span.end as usize];
    let words = source
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()));
    let mut letters = words.skip(1);
    let quoted: String = letters.by_ref().take(LONGEST_QUOTE).collect();
    if letters.next().is_some() {
        quoted + "…"
    } else {
        quoted
    }
}
