//! `map`. Its function sees bare cells, so the rows that they belong to are tracked here.

use super::vector::SHORT;
use super::{Builder, Checked, Host};
use crate::value::{Scalar, Scope, Sequence, Value};
use flux_ir::{NodeId, Op};
use std::rc::Rc;

fn nodes_of(cell: &Value) -> Vec<NodeId> {
    cell.scalars().into_iter().flat_map(Scalar::nodes).collect()
}

impl Builder {
    /// Applies `function` to each element of a vector, or of a column's cells.
    pub(crate) fn map<H: Host>(
        host: &mut H,
        vector: &Value,
        function: &mut dyn FnMut(&mut H, Value) -> Checked,
    ) -> Checked {
        let (scope, cell) = host.builder().split(vector)?;
        let Some(len) = cell.vector_len() else {
            return match scope {
                Some(_) => function(host, vector.clone()),
                None => Err(host.builder().wrong_kind("`map`", "a vector", vector)),
            };
        };
        let mut apply = |host: &mut H, element: &Value| {
            let depth = host.builder().mapped_rows.len();
            host.builder().mapped_rows.extend(scope);
            let mapped = function(host, element.clone());
            host.builder().mapped_rows.truncate(depth);
            host.builder().back_in_rows(scope, element, &mapped?)
        };
        let is_long_table = len > SHORT && host.builder().is_constant(&cell);
        if let (Value::Vector(elements), false) = (&cell, is_long_table) {
            let mapped = elements
                .iter()
                .map(|element| apply(host, element))
                .collect::<Checked<Vec<_>>>()?;
            return if mapped.is_empty() {
                Ok(vector.clone())
            } else {
                host.builder().vector(&mapped)
            };
        }
        let (binder, index) = host.builder().fresh_index();
        let element = host.builder().element(&cell, index)?;
        let element = apply(host, &element)?;
        host.builder().by_row(&[element], &mut |builder, cells| {
            builder.kind_of(&cells[0])?;
            Ok(Value::Sequence(Rc::new(Sequence {
                len,
                index: binder,
                element: cells[0].clone(),
            })))
        })
    }

    /// The rows of the element that bare `cells` were computed from, if they were.
    pub(crate) fn mapped_scope(&self, cells: &[Value]) -> Option<Scope> {
        let runs_along = |scope: &&Scope| {
            cells
                .iter()
                .flat_map(nodes_of)
                .any(|node| self.rows(node) == scope.rows)
        };
        self.mapped_rows.iter().rev().find(runs_along).copied()
    }

    /// What the function made of an `element`, as a column over the element's rows.
    fn back_in_rows(&mut self, scope: Option<Scope>, element: &Value, mapped: &Value) -> Checked {
        let Some(scope) = scope else {
            return Ok(mapped.clone());
        };
        let (own, cell) = self.split(mapped)?;
        if !self.open_groups.is_empty() {
            let given = [
                nodes_of(element),
                vec![scope.rows, scope.live, scope.present],
            ]
            .concat();
            let mut read = self.reachable(&nodes_of(&cell), |node| !given.contains(&node));
            read.retain(|node| !given.contains(node));
            read.retain(|&node| {
                matches!(
                    self[node].op,
                    Op::Final(_) | Op::Key(_) | Op::Quantile { .. }
                )
            });
            self.keep_nodes_apart(&scope, &read)?;
        }
        Ok(Value::over(self.merge(own, Some(scope))?, cell))
    }
}
