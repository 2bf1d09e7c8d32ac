//! Lifts operations on scalars to vectors, records and columns.

use super::{Builder, Checked, Failure};
use crate::value::{Fields, Scope, Sequence, Value};
use flux_ir::Code;
use std::rc::Rc;

pub type CellFunction<'a> = &'a mut dyn FnMut(&mut Builder, &[Value]) -> Checked;

impl Builder {
    /// The rows that two columns share: live where both are.
    pub(super) fn merge(&mut self, a: Option<Scope>, b: Option<Scope>) -> Checked<Option<Scope>> {
        let (Some(a), Some(b)) = (a, b) else {
            return Ok(a.or(b));
        };
        if a.label != b.label || a.grouping.zip(b.grouping).is_some_and(|(a, b)| a != b) {
            return Err(different_rows());
        }
        Ok(Some(Scope {
            live: self.and(a.live, b.live),
            ..if a.grouping.is_some() { a } else { b }
        }))
    }

    /// Separates a value into the rows of the columns in it, and the cell that each row has.
    pub fn split(&mut self, value: &Value) -> Checked<(Option<Scope>, Value)> {
        match value {
            Value::Column(column) => Ok((Some(column.scope), column.cell.clone())),
            Value::Record(fields) => {
                let (scope, cells) =
                    self.split_all(&fields.values().cloned().collect::<Vec<_>>())?;
                Ok((
                    scope,
                    fields.keys().cloned().zip(cells).collect::<Fields>().into(),
                ))
            }
            other => Ok((None, other.clone())),
        }
    }

    pub(crate) fn split_all(&mut self, values: &[Value]) -> Checked<(Option<Scope>, Vec<Value>)> {
        let (mut shared, mut cells) = (None, Vec::with_capacity(values.len()));
        for value in values {
            let (scope, cell) = self.split(value)?;
            shared = self.merge(shared, scope)?;
            cells.push(cell);
        }
        Ok((
            shared
                .map(|scope| self.meeting(scope, values))
                .transpose()?,
            cells,
        ))
    }

    /// The cell that `value` gives the rows of `scope`: `na` where its own rows are blanked.
    pub(crate) fn adopt(&mut self, scope: &Scope, value: &Value) -> Checked {
        self.keep_apart(scope, value)?;
        match value {
            Value::Column(column) if column.scope.label != scope.label => Err(different_rows()),
            Value::Column(column) if self.implies(scope.live, column.scope.live) => {
                Ok(column.cell.clone())
            }
            Value::Column(column) => {
                let cell = self.settle(&column.cell)?;
                Ok(cell.map_scalars(|scalar| self.keep_if(scalar, column.scope.live)))
            }
            Value::Record(fields) => {
                Ok(fields.try_map(|_, field| self.adopt(scope, field))?.into())
            }
            other => Ok(other.clone()),
        }
    }

    fn implies(&self, mask: flux_ir::NodeId, weaker: flux_ir::NodeId) -> bool {
        if mask == weaker {
            return true;
        }
        let given = self.conjuncts(mask);
        self.conjuncts(weaker)
            .iter()
            .all(|conjunct| given.binary_search(conjunct).is_ok())
    }

    /// Applies `function` to each row's cells.
    pub(crate) fn by_row(&mut self, values: &[Value], function: CellFunction<'_>) -> Checked {
        let (scope, cells) = self.split_all(values)?;
        Ok(Value::over(scope, function(self, &cells)?))
    }

    /// Applies `function` to each row's scalars, element by element within vectors.
    pub fn by_element(&mut self, values: &[Value], function: CellFunction<'_>) -> Checked {
        self.by_row(values, &mut |builder, cells| {
            builder.zip(cells, false, function)
        })
    }

    /// Like [`Builder::by_element`], and field by field within records.
    pub(crate) fn by_leaf(&mut self, values: &[Value], function: CellFunction<'_>) -> Checked {
        self.by_row(values, &mut |builder, cells| {
            builder.zip(cells, true, function)
        })
    }

    /// Walks cells of one shape together. A scalar stands for each of the others' parts.
    pub(super) fn zip(
        &mut self,
        cells: &[Value],
        into_records: bool,
        function: CellFunction<'_>,
    ) -> Checked {
        let mut lens = cells.iter().filter_map(Value::vector_len);
        if let Some(len) = lens.next() {
            if let Some(other) = lens.find(|&other| other != len) {
                return Err(different_lengths(len, other));
            }
            let mut at = |builder: &mut Builder, index| {
                let elements = cells
                    .iter()
                    .map(|cell| builder.element(cell, index))
                    .collect::<Checked<Vec<_>>>()?;
                builder.zip(&elements, into_records, function)
            };
            if cells.iter().any(|cell| matches!(cell, Value::Vector(_))) {
                let element = |position| {
                    let index = self.int(position);
                    at(self, index)
                };
                return Ok(Value::Vector(
                    (0..len as i64).map(element).collect::<Checked<_>>()?,
                ));
            }
            let (binder, index) = self.fresh_index();
            return Ok(Value::Sequence(Rc::new(Sequence {
                len,
                index: binder,
                element: at(self, index)?,
            })));
        }
        let record = cells.iter().find_map(|cell| match cell {
            Value::Record(fields) if into_records => Some(fields),
            _ => None,
        });
        let Some(record) = record else {
            return function(self, cells);
        };
        let fields = record.try_map(|name, _| {
            let field = |cell: &Value| match cell {
                Value::Record(own) => own.get(name).filter(|_| own.len() == record.len()).cloned(),
                other => Some(other.clone()),
            };
            match cells.iter().map(field).collect::<Option<Vec<_>>>() {
                Some(fields) => self.zip(&fields, true, function),
                None => Err(different_fields(cells)),
            }
        })?;
        Ok(fields.into())
    }
}

pub(super) fn different_rows() -> Failure {
    Failure::new(Code::ErrRows, "these columns run over different rows")
        .help("line the tables up with `join` or `asofJoin`, or reduce one side to a single value")
}

pub(super) fn different_lengths(a: u64, b: u64) -> Failure {
    Failure::new(
        Code::ErrShape,
        format!("vectors of {a} and of {b} elements do not line up"),
    )
    .help("give them one length, padding the shorter with `na`")
}

pub(super) fn different_fields(cells: &[Value]) -> Failure {
    let names = |cell: &Value| match cell {
        Value::Record(fields) => Some(format!(
            "{{ {} }}",
            fields.keys().cloned().collect::<Vec<_>>().join(", ")
        )),
        _ => None,
    };
    let mut records: Vec<String> = cells.iter().filter_map(names).collect();
    records.dedup();
    Failure::new(
        Code::ErrField,
        format!(
            "the fields differ: {}",
            records[..records.len().min(2)].join(" and ")
        ),
    )
}
