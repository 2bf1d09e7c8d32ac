//! Sorting and concatenating tables, and comparing two of them row by row.

use super::along::Along;
use super::lift::different_fields;
use super::{Builder, Checked};
use crate::value::{Fields, Scalar, Scope, Table, Value};
use flux_ir::{Keep, NodeId, Op, Prim, Ty};
use flux_kinds::Kind;

impl Builder {
    pub fn sort(&mut self, table: &Table, keys: &[Value]) -> Checked<Table> {
        let scope = table.ungrouped("sortBy")?.scope;
        let (mut operands, mut directions) = (vec![scope.rows, scope.live], Vec::new());
        for key in keys {
            let (key, descending) = if let Value::Descending(key) = key {
                (&**key, true)
            } else {
                (key, false)
            };
            for scalar in self.cell_for(&scope, key)?.scalars() {
                let mut scalar = self.consume(scalar, &scope);
                // `na` is last in both directions.
                if scalar.valid != NodeId::TRUE {
                    operands.push(scalar.valid);
                    directions.push(true);
                }
                if scalar.kind.is_float() && descending {
                    scalar.value = self.op1(Prim::FNeg, scalar.value);
                }
                operands.push(self.key_lane(&scalar));
                directions.push(descending && !scalar.kind.is_float());
            }
        }
        let op = Op::Sorted {
            descending: directions.into(),
            keep: Keep::All,
            capacity: scope.capacity,
        };
        let sorted = self.add(op, Ty::Bool, &operands);
        Ok(self.carried(table, sorted, scope.capacity))
    }

    /// Columns are matched by name.
    pub fn concat(&mut self, first: &Table, second: &Table) -> Checked<Table> {
        let (a, b) = (
            first.ungrouped("concat")?.scope,
            second.ungrouped("concat")?.scope,
        );
        same_names(first, second)?;
        let capacity = a.capacity + b.capacity;
        let rows = self.add(
            Op::Concat(capacity),
            Ty::Bool,
            &[a.rows, a.live, b.rows, b.live],
        );
        let fields = first.fields.try_map(|name, cell| {
            let pair = [cell.clone(), second.fields[name].clone()];
            if let Some(unreadable) = pair
                .iter()
                .find(|cell| matches!(cell, Value::Unreadable(_)))
            {
                return Ok(unreadable.clone());
            }
            let kind = self
                .common_kind(&pair)
                .map_err(|failure| in_column(failure, name))?;
            let pair = [self.coerce(&pair[0], &kind)?, self.coerce(&pair[1], &kind)?];
            let mut seconds = pair[1].scalars().into_iter();
            Checked::Ok(pair[0].map_scalars(|x| {
                let (x, y) = (
                    self.consume(x, &a),
                    self.consume(seconds.next().unwrap_or(x), &b),
                );
                let (value, valid) = (
                    self.carry(rows, &[x.value, y.value]),
                    self.carry(rows, &[x.valid, y.valid]),
                );
                Scalar { value, valid, ..x }
            }))
        })?;
        Ok(Table {
            scope: Scope::whole(rows, capacity),
            fields,
        })
    }

    /// Whether two tables have the same live rows.
    pub(super) fn same_tables(&mut self, first: &Table, second: &Table) -> Checked {
        let (a, b) = (first.ungrouped("==")?.scope, second.ungrouped("==")?.scope);
        same_names(first, second)?;
        let runs = self.runs(b.flow(b.live), b.capacity);
        let place = self.ordinal(a.flow(a.live));
        let fetched: Fields = first
            .fields
            .keys()
            .map(|name| (name.clone(), second.fields[name].clone()))
            .collect();
        let fetched = self.fetch(&fetched.into(), &b, runs.stored, place, NodeId::TRUE);
        let same = self.same_cells(&[first.fields.clone().into(), fetched])?;
        let same = self.consume(&same, &a).value;
        let [all_same] = self.fold_lanes(
            Along::Rows(a),
            NodeId::TRUE,
            [NodeId::TRUE],
            |builder, [so_far]| [builder.and(so_far, same)],
        );
        let count = self.count(a.flow(a.live));
        let as_many = self.op2(Prim::Eq, count, runs.len);
        Ok(Scalar::new(Kind::Signal, self.and(all_same, as_many)).into())
    }
}

pub(super) fn in_column(failure: super::Failure, name: &str) -> super::Failure {
    failure.map(|mut diagnostic| {
        diagnostic.message = format!("in `{name}`, {}", diagnostic.message);
        diagnostic
    })
}

fn same_names(a: &Table, b: &Table) -> Checked<()> {
    if a.fields.len() == b.fields.len() && a.fields.keys().all(|name| b.fields.contains_key(name)) {
        return Ok(());
    }
    let failure = different_fields(&[a.fields.clone().into(), b.fields.clone().into()]);
    Err(failure.help("give both tables the same columns, with `select`, `rename` or `derive`"))
}
