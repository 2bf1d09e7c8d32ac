//! `count`, `sum`, `avg`, `min` and `max`, over all the rows or over each group.

use super::arity::check_count;
use super::{Lowering, whole};
use crate::syntax::ast::{Expr, Form};
use flux_ir::Code;
use flux_kinds::Kind;
use flux_typeck::builder::{Checked, Comparison, Failure, Overflow, Reduction};
use flux_typeck::level::Scope;
use flux_typeck::value::{Fields, Grouped, Scalar, Table, Value};

pub const NAMES: [&str; 5] = ["count", "sum", "avg", "min", "max"];

pub fn is_aggregate(name: &str) -> bool {
    NAMES.contains(&name)
}

pub fn aggregates_in(expr: &Expr) -> Vec<&Expr> {
    expr.find(|form| matches!(form, Form::Call { name, .. } if is_aggregate(&name.value)))
}

/// Fields whose names matter to no one.
pub fn numbered(prefix: &str, cells: impl IntoIterator<Item = Value>) -> Fields {
    cells
        .into_iter()
        .enumerate()
        .map(|(at, cell)| (format!("{prefix} {}", at + 1).into(), cell))
        .collect()
}

/// The rows that are aggregated, and their groups.
pub struct Rows {
    pub scope: Scope,
    pub keys: Vec<Value>,
    /// The most distinct values that the rows may have.
    pub cap: u64,
}

impl Lowering<'_> {
    pub(super) fn group(&mut self, scope: Scope, keys: &[Value], cap: u64) -> Checked<Grouped> {
        let table = Table {
            scope,
            fields: Fields::default(),
        };
        self.b.group_by(
            &table,
            &numbered("key", keys.iter().cloned()),
            cap,
            Overflow::Fail,
            "RETURN",
        )
    }

    /// A row for each group: its keys, then the `calls`.
    pub(super) fn aggregate(
        &mut self,
        rows: &Rows,
        max_groups: u64,
        calls: &[&Expr],
    ) -> Checked<Table> {
        let grouped = (!rows.keys.is_empty())
            .then(|| self.group(rows.scope, &rows.keys, max_groups))
            .transpose()?;
        let within = grouped.as_ref().map_or(rows.scope, |grouped| {
            self.b.within(&grouped.table.scope, grouped.groups, false)
        });
        let cells = calls
            .iter()
            .map(|call| self.at(call.span, |l| l.reduce(call, rows, within)))
            .collect::<Checked<Vec<_>>>()?;
        let fields = numbered("aggregate", cells);
        match grouped {
            Some(grouped) => self.b.aggregate(&grouped, &within, &fields),
            None => self.b.aggregate_all(&fields),
        }
    }

    fn reduce(&mut self, call: &Expr, rows: &Rows, within: Scope) -> Checked {
        let Form::Call {
            name,
            distinct,
            arguments,
        } = &call.value
        else {
            unreachable!("an aggregate is a call")
        };
        let (name, is_node) = (
            name.value.as_str(),
            |form: &Form| matches!((form, &self.node), (Form::Name(name), Some((own, _))) if name == own),
        );
        match &arguments[..] {
            [] if name == "count" && !distinct => return self.b.live_count(&within),
            // Each row is a node of its own.
            [node] if name == "count" && is_node(&node.value) => {
                return self.b.live_count(&within);
            }
            [_, _] if matches!(name, "min" | "max") => {
                return Err(Failure::new(
                    Code::ErrArg,
                    format!("`{name}` is an aggregate, and takes 1 argument"),
                )
                .help("choose between two values with `CASE`"));
            }
            _ => check_count(name, arguments.len(), &(1..=1))?,
        }
        let mut cell = self
            .cell(&arguments[0])
            .and_then(|cell| self.b.settle(&cell))?;
        if *distinct {
            let values = self.group(
                rows.scope,
                &[&rows.keys[..], &[cell.clone()]].concat(),
                rows.cap,
            )?;
            let firsts = self.b.distinct(&values).scope.rows;
            let is_first = Scalar::new(Kind::Signal, self.b.live(firsts));
            cell = self.b.choose(&is_first.into(), &cell, &Value::NA)?;
        }
        let reduction = match name {
            "count" => {
                let is_null = self.is_null(&cell)?;
                cell = self.b.choose(&is_null, &Value::NA, &is_null)?;
                Reduction::Count
            }
            "sum" => Reduction::Sum,
            "avg" => Reduction::Mean,
            "min" => Reduction::Extreme(Comparison::Less),
            _ => Reduction::Extreme(Comparison::Greater),
        };
        let result = self.b.reduce(
            reduction,
            &format!("`{name}`"),
            &[Value::column(within, cell)],
        )?;
        if name == "sum" {
            self.b.fill(&result, &whole(0))
        } else {
            Ok(result)
        }
    }
}
