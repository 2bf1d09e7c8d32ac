//! What an expression is to the checker: graph nodes, with the kinds and rows that they have.

use crate::builder::{Constant, Overflow};
use flux_ir::{Binder, Chart, Diagnostic, Flow, NodeId};
use flux_kinds::{Capacity, Kind, Name};
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// A fault that a value carries with it. It is raised only where the value is used, which is how
/// blanked rows and arms that are not taken stay free of faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Poison {
    pub failed: NodeId,
    pub site: NodeId,
    /// The text that would not convert, for the sites that show it.
    pub text: NodeId,
}

impl Poison {
    pub const NONE: Poison = Poison {
        failed: NodeId::FALSE,
        site: NodeId::ZERO,
        text: NodeId::EMPTY_TEXT,
    };

    pub(crate) const NODES: usize = 3;

    pub fn is_none(self) -> bool {
        self.failed == NodeId::FALSE
    }

    pub fn nodes(self) -> [NodeId; Poison::NODES] {
        [self.failed, self.site, self.text]
    }

    pub(crate) fn from_nodes(nodes: &[NodeId]) -> Poison {
        Poison {
            failed: nodes[0],
            site: nodes[1],
            text: nodes[2],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub kind: Kind,
    /// A signal's is false where it is `na`, so it can serve as a mask as it stands.
    pub value: NodeId,
    /// Always `TRUE` for `f64`, whose `na` is NaN.
    pub valid: NodeId,
    pub poison: Poison,
}

impl Scalar {
    pub const NA: Scalar = Scalar {
        kind: Kind::Any,
        value: NodeId::FALSE,
        valid: NodeId::FALSE,
        poison: Poison::NONE,
    };

    pub fn new(kind: Kind, value: NodeId) -> Scalar {
        Scalar {
            kind,
            value,
            valid: NodeId::TRUE,
            poison: Poison::NONE,
        }
    }

    /// Another value that is `na` and faulty wherever this one is.
    pub fn with(&self, kind: Kind, value: NodeId) -> Scalar {
        Scalar {
            kind,
            value,
            ..*self
        }
    }

    /// State whose kind is still being inferred: of any kind, but not known to be `na`.
    pub(crate) fn is_unknown(&self) -> bool {
        self.kind == Kind::Any && self.valid != NodeId::FALSE
    }

    pub fn nodes(&self) -> [NodeId; 5] {
        [
            self.value,
            self.valid,
            self.poison.failed,
            self.poison.site,
            self.poison.text,
        ]
    }
}

/// Named values in order.
#[derive(Clone, Default)]
pub struct Fields(IndexMap<Name, Value, FixedState>);

impl std::ops::Deref for Fields {
    type Target = IndexMap<Name, Value, FixedState>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl std::ops::DerefMut for Fields {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<(Name, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(fields: I) -> Fields {
        Fields(fields.into_iter().collect())
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Fields) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl Eq for Fields {}

impl Hash for Fields {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

impl Fields {
    pub fn try_map<E>(
        &self,
        mut change: impl FnMut(&Name, &Value) -> Result<Value, E>,
    ) -> Result<Fields, E> {
        self.iter()
            .map(|(name, value)| Ok((name.clone(), change(name, value)?)))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grouping {
    pub groups: NodeId,
    pub id: NodeId,
    /// The most rows of all the groups together.
    pub capacity: Capacity,
}

/// The rows that a column or table runs over. Verbs such as `head` and `compact` move no data:
/// they give the same physical rows a new label and fewer present rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub rows: NodeId,
    /// Columns combine only under one label.
    pub label: NodeId,
    /// The rows that exist. One that is present but not live is blanked, and a hole to a window.
    pub present: NodeId,
    pub live: NodeId,
    pub capacity: Capacity,
    pub grouping: Option<Grouping>,
}

impl Scope {
    pub fn whole(rows: NodeId, capacity: Capacity) -> Scope {
        Scope {
            rows,
            label: rows,
            present: NodeId::TRUE,
            live: NodeId::TRUE,
            capacity,
            grouping: None,
        }
    }

    /// Within groups, `capacity` may be that of each one.
    pub(crate) fn whole_capacity(&self) -> Capacity {
        self.grouping
            .map_or(self.capacity, |grouping| grouping.capacity)
    }

    pub fn flow(&self, mask: NodeId) -> Flow {
        match self.grouping {
            Some(Grouping { groups, id, .. }) => Flow {
                rows: self.rows,
                groups,
                group: id,
                mask,
            },
            None => Flow::ungrouped(self.rows, mask),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Column {
    pub scope: Scope,
    pub cell: Value,
}

/// Its fields are cells, with no constants left in them.
#[derive(Clone, PartialEq, Eq)]
pub struct Table {
    pub scope: Scope,
    pub fields: Fields,
}

impl Hash for Table {
    // A wide table is passed to many calls, so hashing it must not visit every column.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.scope, self.fields.len(), self.fields.last()).hash(state);
    }
}

/// What `groupBy` gives.
#[derive(PartialEq, Eq, Hash)]
pub struct Grouped {
    pub table: Rc<Table>,
    /// The same columns as each group sees them.
    pub within: Rc<Table>,
    /// The keys over the rows, and over the groups.
    pub by: Fields,
    pub keys: Fields,
    pub max_groups: Capacity,
    pub overflow: Overflow,
    /// The name that the table went by, which means the group's rows in the verb that follows.
    pub alias: Option<Name>,
}

/// A vector given by a formula of its index, so that its length costs nothing.
#[derive(PartialEq, Eq, Hash)]
pub struct Sequence {
    pub len: u64,
    pub index: Binder,
    pub element: Value,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Constant(Rc<Constant>),
    Scalar(Scalar),
    Record(Rc<Fields>),
    Vector(Rc<[Value]>),
    Sequence(Rc<Sequence>),
    Column(Rc<Column>),
    Table(Rc<Table>),
    Grouped(Rc<Grouped>),
    /// It can only be a result.
    Chart(Rc<(Chart, Table)>),
    /// `desc(x)`.
    Descending(Rc<Value>),
    /// An index that only the front end understands.
    Function(usize),
    /// A column of a type that Flux lacks.
    Unreadable(Rc<Diagnostic>),
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Value {
        Value::Scalar(scalar)
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Value {
        Value::Constant(Rc::new(constant))
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Value {
        Value::Record(Rc::new(fields))
    }
}

impl From<Table> for Value {
    fn from(table: Table) -> Value {
        Value::Table(Rc::new(table))
    }
}

impl Value {
    pub const NA: Value = Value::Scalar(Scalar::NA);

    /// A column if there is a scope, and otherwise the cell itself.
    pub fn over(scope: Option<Scope>, cell: Value) -> Value {
        match scope {
            Some(scope) => Value::Column(Rc::new(Column { scope, cell })),
            None => cell,
        }
    }

    pub fn cell(&self) -> &Value {
        match self {
            Value::Column(column) => &column.cell,
            other => other,
        }
    }

    pub fn vector_len(&self) -> Option<u64> {
        match self {
            Value::Vector(elements) => Some(elements.len() as u64),
            Value::Sequence(sequence) => Some(sequence.len),
            _ => None,
        }
    }

    /// The scalars of a cell, depth first.
    pub fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Value::Scalar(scalar) => vec![scalar],
            Value::Record(fields) => fields.values().flat_map(Value::scalars).collect(),
            Value::Vector(elements) => elements.iter().flat_map(Value::scalars).collect(),
            Value::Sequence(sequence) => sequence.element.scalars(),
            _ => Vec::new(),
        }
    }

    /// The same cell with each scalar replaced, in the order of [`Value::scalars`].
    pub(crate) fn try_map_scalars<E>(
        &self,
        change: &mut dyn FnMut(&Scalar) -> Result<Value, E>,
    ) -> Result<Value, E> {
        Ok(match self {
            Value::Scalar(scalar) => change(scalar)?,
            Value::Record(fields) => fields
                .try_map(|_, field| field.try_map_scalars(change))?
                .into(),
            Value::Vector(elements) => Value::Vector(
                elements
                    .iter()
                    .map(|element| element.try_map_scalars(change))
                    .collect::<Result<_, E>>()?,
            ),
            Value::Sequence(sequence) => {
                let element = sequence.element.try_map_scalars(change)?;
                Value::Sequence(Rc::new(Sequence {
                    element,
                    ..**sequence
                }))
            }
            other => other.clone(),
        })
    }

    pub fn map_scalars(&self, mut change: impl FnMut(&Scalar) -> Scalar) -> Value {
        let Ok(changed) = self
            .try_map_scalars::<std::convert::Infallible>(&mut |scalar| Ok(change(scalar).into()));
        changed
    }

    /// Counts its parts into `size`, and gives up with `false` past either limit.
    pub fn measure(&self, size: &mut u64, max_size: u64, max_depth: u32) -> bool {
        *size += 1;
        if *size > max_size {
            return false;
        }
        let mut part = |part: &Value| max_depth > 0 && part.measure(size, max_size, max_depth - 1);
        match self {
            Value::Record(fields) => fields.values().all(part),
            Value::Vector(elements) => elements.iter().all(part),
            Value::Sequence(sequence) => part(&sequence.element),
            Value::Column(column) => column.cell.measure(size, max_size, max_depth),
            Value::Descending(key) => part(key),
            _ => true,
        }
    }
}
