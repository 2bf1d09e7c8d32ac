//! Turns a program's result into the outputs of a query.

use super::{Builder, Checked};
use crate::value::{Scope, Value};
use flux_ir::{NodeId, Output, OutputLeaf, Query, Shape};

impl Builder {
    /// The result's shape and outputs. [`Builder::finish`] makes them a query.
    pub fn outputs(&mut self, result: &Value) -> Checked<(Shape, Vec<Output>)> {
        let mut outputs = Vec::new();
        Ok((self.shape(result, &mut outputs)?, outputs))
    }

    pub fn finish(self, shape: Shape, outputs: Vec<Output>) -> Query {
        Query {
            graph: self.graph,
            shape,
            outputs,
            assertions: self.assertions,
            wordings: Vec::new(),
        }
    }

    fn shape(&mut self, value: &Value, outputs: &mut Vec<Output>) -> Checked<Shape> {
        Ok(match value {
            Value::Table(table) => {
                let cells: Vec<Value> = table.fields.values().cloned().collect();
                let kinds = self.output(&table.scope, &cells, outputs)?;
                Shape::Table(
                    table.fields.keys().cloned().zip(kinds).collect(),
                    table.scope.capacity,
                )
            }
            Value::Chart(chart) => Shape::Chart(
                chart.0.clone(),
                Box::new(self.shape(&chart.1.clone().into(), outputs)?),
            ),
            Value::Column(column) => {
                let kind = self
                    .output(&column.scope, std::slice::from_ref(&column.cell), outputs)?
                    .remove(0);
                Shape::Column(kind, column.scope.capacity)
            }
            Value::Sequence(sequence) => {
                let len = sequence.len;
                let (scope, position) = self.positions(len);
                let element = self.element(value, position)?;
                Shape::Vector(self.output(&scope, &[element], outputs)?.remove(0), len)
            }
            Value::Record(fields) if has_rows(value) => {
                let field = |(name, field): (&flux_kinds::Name, &Value)| {
                    Ok((name.clone(), self.shape(field, outputs)?))
                };
                Shape::Record(fields.iter().map(field).collect::<Checked<_>>()?)
            }
            Value::Grouped(_) | Value::Function(_) | Value::Descending(_) => {
                return Err(self.wrong_kind("a program's result", "values or a table", value));
            }
            _ => {
                // A fault in a single value has no row to name.
                let one_row = Scope {
                    label: NodeId::UNIT,
                    ..self.positions(1).0
                };
                Shape::Value(
                    self.output(&one_row, std::slice::from_ref(value), outputs)?
                        .remove(0),
                )
            }
        })
    }

    fn output(
        &mut self,
        scope: &Scope,
        cells: &[Value],
        outputs: &mut Vec<Output>,
    ) -> Checked<Vec<flux_kinds::Kind>> {
        let (mut kinds, mut columns) = (Vec::new(), Vec::new());
        let is_one_value = scope.label == NodeId::UNIT;
        let named = Scope {
            rows: if is_one_value {
                NodeId::UNIT
            } else {
                scope.rows
            },
            ..*scope
        };
        for cell in cells {
            let kind = self.kind_of(cell)?;
            let cell = self.coerce(cell, &kind)?;
            if cell
                .scalars()
                .iter()
                .any(|scalar| self.finer(scope.rows, self.rows(scalar.value)) != Some(scope.rows))
            {
                return Err(super::lift::different_rows());
            }
            let leaf = |scalar| {
                let scalar = self.consume(scalar, &named);
                OutputLeaf {
                    values: scalar.value,
                    valid: (scalar.valid != NodeId::TRUE).then_some(scalar.valid),
                }
            };
            columns.push(cell.scalars().into_iter().map(leaf).collect());
            kinds.push(kind);
        }
        outputs.push(Output {
            rows: scope.rows,
            mask: scope.live,
            capacity: scope.capacity,
            columns,
        });
        Ok(kinds)
    }
}

/// Whether the value is written row by row.
fn has_rows(value: &Value) -> bool {
    match value {
        Value::Record(fields) => fields.values().any(has_rows),
        Value::Constant(_) | Value::Scalar(_) | Value::Vector(_) => false,
        _ => true,
    }
}
