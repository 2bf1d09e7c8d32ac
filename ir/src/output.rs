//! The form of a result, and what the engine needs from a place that takes it.

use crate::{Batch, Diagnostic, TextSize};
use flux_kinds::{Capacity, Kind, Name};
use std::fmt;

/// A result is a tree with one or more outputs. They are numbered depth first, and each is a stream of batches.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// One column and one row. A record of values is one value.
    Value(Kind),
    /// One column, with a row for each element.
    Vector(Kind, u64),
    /// One column, with its live rows.
    Column(Kind, Capacity),
    Table(Vec<(Name, Kind)>, Capacity),
    /// A record that holds a table, a column or a long vector.
    Record(Vec<(Name, Shape)>),
}

impl Shape {
    /// The shapes that are not records, in the order of their outputs.
    pub fn outputs(&self) -> Vec<&Shape> {
        match self {
            Shape::Record(fields) => fields.iter().flat_map(|(_, shape)| shape.outputs()).collect(),
            output => vec![output],
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shape::Value(kind) => kind.fmt(f),
            Shape::Vector(kind, len) => write!(f, "vec({kind}, {len})"),
            Shape::Column(kind, rows) => write!(f, "Col({kind}, {rows})"),
            Shape::Table(fields, rows) => write!(f, "Table<{}>[{rows}]", Kind::Record(fields[..].into())),
            Shape::Record(fields) => {
                let field = |(name, shape): &(Name, Shape)| format!("{}: {shape}", Kind::spell_name(name));
                write!(f, "{{ {} }}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// The ordered half of writing a batch.
pub type Commit<'a> = Box<dyn FnOnce() -> Result<(), Diagnostic> + Send + 'a>;

/// Takes a result. The outputs of a record may arrive interleaved, and in any order.
pub trait Sink: Sync {
    /// Does the work that needs no order, such as encoding, on any thread. The engine then calls
    /// each output's commits one at a time, in row order. A batch is never empty.
    fn prepare(&self, output: usize, batch: Batch) -> Result<Commit<'_>, Diagnostic>;
}

/// What the planner knows about one output, for a sink to bound its memory with.
#[derive(Clone, Debug)]
pub struct OutputSize {
    pub rows: Capacity,
    /// The most rows in one batch.
    pub batch_rows: u64,
    /// For each column, bounds on its text.
    pub text: Vec<TextSize>,
}
