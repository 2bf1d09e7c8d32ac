//! Parses JSON values into the leaves of a kind.

use super::survey::Survey;
use super::value;
use crate::budget::{Size, size, total};
use crate::read::text::{ColumnBuilder, ParseError, TextOptions};
use bytes::Bytes;
use flux_ir::Leaf;
use flux_kinds::Kind;
use indexmap::IndexMap;

/// What is wrong with a value, and what may help.
pub struct Problem(pub String, pub Option<&'static str>);

impl From<String> for Problem {
    fn from(problem: String) -> Problem {
        Problem(problem, None)
    }
}

pub enum Builder<'a> {
    Scalar(ColumnBuilder<'a>),
    Vector(Vec<Builder<'a>>),
    /// Each field has a flag that says whether the current object gave it.
    Record(IndexMap<&'a str, (Builder<'a>, bool), foldhash::fast::RandomState>),
}

impl<'a> Builder<'a> {
    fn new(
        kind: &'a Kind,
        survey: Option<&Survey>,
        options: &'a TextOptions,
        rows: usize,
        file: &'a Bytes,
    ) -> Self {
        match kind {
            Kind::Record(fields) => Builder::record(
                fields.iter().map(|(key, kind)| (&**key, kind)),
                survey,
                options,
                rows,
                file,
            ),
            Kind::Vector(element, len) => {
                let elements = survey.and_then(|survey| survey.elements.as_deref());
                Builder::Vector(
                    (0..*len)
                        .map(|_| Builder::new(element, elements, options, rows, file))
                        .collect(),
                )
            }
            scalar => {
                let spelling = survey
                    .unwrap_or(&Survey::default())
                    .reading(Some(scalar), options)
                    .spelling;
                Builder::Scalar(ColumnBuilder::new(scalar, spelling, options, rows, file))
            }
        }
    }

    pub fn record(
        fields: impl Iterator<Item = (&'a str, &'a Kind)>,
        survey: Option<&Survey>,
        options: &'a TextOptions,
        rows: usize,
        file: &'a Bytes,
    ) -> Self {
        let own = |key: &str| survey.and_then(|survey| survey.fields.get(key));
        Builder::Record(
            fields
                .map(|(key, kind)| {
                    (
                        key,
                        (Builder::new(kind, own(key), options, rows, file), false),
                    )
                })
                .collect(),
        )
    }

    /// The heap of the builders for a kind, without their cells.
    pub fn heap_bound(kind: &Kind) -> Size {
        // A map has room for at least three entries, and for up to twice those that it holds.
        size(4 * (size_of::<Builder>() + 64))
            + match kind {
                Kind::Vector(element, len) => Builder::heap_bound(element) * size(*len),
                Kind::Record(fields) => {
                    total(fields.iter().map(|(_, kind)| Builder::heap_bound(kind)))
                }
                _ => size(0),
            }
    }

    /// `value` is the JSON text at `key`.
    pub fn push(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        match self {
            _ if value == "null" => self.push_missing(),
            Builder::Scalar(column) => {
                let text = if value.starts_with('"') {
                    value::string(value)?
                } else {
                    value.into()
                };
                column.push(&text).map_err(|ParseError| {
                    let (problem, help) = column.explain(key, text.as_bytes());
                    Problem(problem, Some(help))
                })?;
            }
            Builder::Vector(elements) => {
                let mut slots = elements.iter_mut();
                value::elements(value, |element| match slots.next() {
                    Some(slot) => slot.push(key, element),
                    None => {
                        Err(format!("an array at `{key}` is longer than it was at binding").into())
                    }
                })?;
                slots.for_each(Builder::push_missing);
            }
            Builder::Record(fields) => {
                value::members(value, |key, value| match fields.get_mut(key) {
                    Some((field, given @ false)) => {
                        *given = true;
                        field.push(key, value)
                    }
                    _ => Ok(()),
                })?;
                for (field, given) in fields.values_mut() {
                    if !std::mem::take(given) {
                        field.push_missing();
                    }
                }
            }
        }
        Ok(())
    }

    fn push_missing(&mut self) {
        match self {
            Builder::Scalar(column) => column.push_na(),
            Builder::Vector(elements) => elements.iter_mut().for_each(Builder::push_missing),
            Builder::Record(fields) => fields
                .values_mut()
                .for_each(|(field, _)| field.push_missing()),
        }
    }

    /// The leaves of each field or element.
    pub fn finish_columns(self) -> Vec<Vec<Leaf>> {
        let leaves = |builder: Builder| builder.finish_columns().concat();
        match self {
            Builder::Scalar(column) => vec![vec![column.finish()]],
            Builder::Vector(elements) => elements.into_iter().map(leaves).collect(),
            Builder::Record(fields) => fields
                .into_values()
                .map(|(field, _)| leaves(field))
                .collect(),
        }
    }
}
