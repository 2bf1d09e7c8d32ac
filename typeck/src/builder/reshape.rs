//! Verbs that turn columns into rows, rows into columns, or gaps into rows.

use super::along::Along;
use super::group::key_scalars;
use super::reorder::in_column;
use super::temporal::step_nanos;
use super::{Builder, Checked, Comparison, Failure, Moment, Reduction};
use crate::value::{Fields, Grouped, Scalar, Scope, Table, Value};
use flux_ir::{Code, Fraction, NodeId, Op, Prim, Ty};
use flux_kinds::{Capacity, Kind, Name, Repr};

const RENAME_FIRST: &str = "rename that column first";

impl Builder {
    /// Each live row `times` times, and which copy each new row is.
    pub(super) fn expand(
        &mut self,
        table: &Table,
        times: NodeId,
        capacity: Capacity,
    ) -> (Table, NodeId) {
        let times = self.select(table.scope.live, times, NodeId::ZERO);
        let rows = self.add(Op::Expand(capacity), Ty::Bool, &[table.scope.rows, times]);
        (
            self.carried(table, rows, capacity),
            self.add(Op::Repeat, Ty::Int, &[rows]),
        )
    }

    fn expand_evenly(&mut self, table: &Table, times: usize) -> (Table, NodeId) {
        let count = self.int(times as i64);
        self.expand(
            table,
            count,
            table.scope.capacity * Capacity::new(times as u64),
        )
    }

    pub(crate) fn explode(&mut self, table: &Table, name: &Name) -> Checked<Table> {
        let cell = table.ungrouped("explode")?.cell(name)?;
        let Some(len) = cell.vector_len() else {
            return Err(self.wrong_kind("`explode`", "a column of vectors", cell));
        };
        let (mut exploded, copy) = self.expand_evenly(table, len as usize);
        exploded.fields[name] = self.element(&exploded.fields[name], copy)?;
        Ok(exploded)
    }

    pub(crate) fn unpivot(&mut self, table: &Table, names: &[Name]) -> Checked<Table> {
        let (mut long, copy) = self.expand_evenly(table.ungrouped("unpivot")?, names.len());
        let cells = names
            .iter()
            .map(|name| long.cell(name).cloned())
            .collect::<Checked<Vec<_>>>()?;
        let labels: Vec<Value> = names.iter().map(|name| self.string(name)).collect();
        let mut dropped = foldhash::HashSet::<&Name>::default();
        if let Some(name) = names.iter().find(|name| !dropped.insert(name)) {
            return Err(
                Failure::new(Code::ErrField, format!("`{name}` is listed twice"))
                    .help("list each column once"),
            );
        }
        long.fields.retain(|name, _| !dropped.contains(name));
        long.fields
            .add(&"name".into(), self.pick(&labels, copy)?, RENAME_FIRST)?;
        long.fields.add(
            &"value".into(),
            self.pick(&cells, copy)
                .map_err(|failure| in_column(failure, "value"))?,
            RENAME_FIRST,
        )?;
        Ok(long)
    }

    pub(crate) fn pivot(
        &mut self,
        grouped: &Grouped,
        on: &Value,
        values: &Value,
        labels: &[Value],
    ) -> Checked<Table> {
        let scope = grouped.within.scope;
        let (on, values) = (self.cell_for(&scope, on)?, self.cell_for(&scope, values)?);
        let mut fields = Fields::default();
        for label in labels {
            let name = self.convert(label, &super::Spec::Exactly(Kind::Str), false)?;
            let name = self.constant_text(&name, "a label")?;
            let is_it = self.compare_scalars(Comparison::Equal, &on, label)?;
            let is_it = self.consume(&is_it, &scope).value;
            let cell = values.map_scalars(|scalar| {
                let (scalar, blank) = (self.consume(scalar, &scope), self.missing(&scalar.kind));
                let [value, valid] = self.fold_lanes(
                    Along::Rows(scope),
                    is_it,
                    [blank.value, blank.valid],
                    |_, _| [scalar.value, scalar.valid],
                );
                if scalar.kind.is_float() {
                    Scalar { value, ..blank }
                } else {
                    Scalar {
                        value,
                        valid,
                        ..blank
                    }
                }
            });
            fields.add(&name.into(), cell, "list each label once")?;
        }
        self.aggregate(Some(grouped), &fields)
    }

    /// Before each row, adds one for every step that is missing since the group's previous row.
    pub(crate) fn fill_gaps(
        &mut self,
        table: &Table,
        on: &Name,
        every: &Value,
        by: &[Name],
        max_rows: u64,
    ) -> Checked<Table> {
        let mut scope = table.ungrouped("fillGaps")?.scope;
        let key = self.scalar(table.cell(on)?)?;
        let (key, step) = (self.consume(&key, &scope), self.gap_step(&key.kind, every)?);
        let timed = self.and(scope.live, key.valid);
        let capacity = Capacity::new(max_rows);
        if !by.is_empty() {
            let keys = by
                .iter()
                .map(|name| Ok((name.clone(), table.column(name)?)))
                .collect::<Checked<Fields>>()?;
            let keys = key_scalars(&self.key_cells(&scope, &keys)?);
            let report = super::Overflow::Fail.diagnostic("fillGaps", "rows", "maxRows", max_rows);
            scope.grouping = Some(self.group_rows(&scope, timed, &keys, capacity, report));
        }
        let flow = scope.flow(timed);
        let now = self.ascending(flow, &key, "the keys of `fillGaps`", on);
        let (previous, is_later) = (
            self.delayed(flow, now, 1),
            self.delayed(flow, NodeId::TRUE, 1),
        );
        let first = self.running(flow, Op::Part, NodeId::ZERO, |builder, first| {
            builder.select(is_later, first, now)
        });
        // Steps are counted from the group's first key, in 128 bits because a span of `int`s may not fit 64.
        let [first, previous, now] = [first, previous, now].map(|node| self.op1(Prim::Widen, node));
        let (step, just_before) = (self.wide(step.into()), self.apply_with(Prim::Sub, now, 1));
        let [done, due] = [previous, just_before].map(|end| {
            let span = self.op2(Prim::Sub, end, first);
            self.shifted_quotient(span, step, 0, flux_stdlib::decimal::Rounding::Floor)
        });
        let (missing, zero, most) = (
            self.op2(Prim::Sub, due, done),
            self.wide(0),
            self.wide(i128::from(max_rows.min(1 << 62))),
        );
        let missing = self.better(Comparison::Greater, missing, zero);
        let missing = self.better(Comparison::Less, missing, most);
        let (missing, has_gap) = (self.op1(Prim::Narrow, missing), self.and(timed, is_later));
        let missing = self.select(has_gap, missing, NodeId::ZERO);
        let offset = self.op2(Prim::Mul, done, step);
        let last_step = self.op2(Prim::Add, first, offset);
        let (last_step, step) = (
            self.op1(Prim::Narrow, last_step),
            self.op1(Prim::Narrow, step),
        );

        let times = self.apply_with(Prim::Add, missing, 1);
        // The row after the last that fits ends the run.
        let (mut filled, copy) =
            self.expand(table, times, Capacity::new(max_rows.saturating_add(1)));
        let [missing, last_step] =
            [missing, last_step].map(|node| self.carry(filled.scope.rows, &[node]));
        let is_real = self.op2(Prim::Eq, copy, missing);
        for (name, cell) in filled
            .fields
            .iter_mut()
            .filter(|(name, _)| !by.contains(name))
        {
            *cell = cell.map_scalars(|scalar| {
                if name != on {
                    return self.keep_if(scalar, is_real);
                }
                let steps = self.apply_with(Prim::Add, copy, 1);
                let offset = self.op2(Prim::Mul, steps, step);
                let gap = self.op2(Prim::Add, last_step, offset);
                scalar.with(scalar.kind.clone(), self.select(is_real, scalar.value, gap))
            });
        }
        let kept = self.capped(&filled.scope, capacity, "fillGaps");
        Ok(filled.over(self.renumbered(&filled.scope, kept, capacity)))
    }

    /// `every`, in the units of the key's cells.
    fn gap_step(&mut self, kind: &Kind, every: &Value) -> Checked<i64> {
        match kind {
            Kind::Date | Kind::Time(_) => {
                let (nanos, step) = (
                    self.constant_duration(every, "`every`")?,
                    i128::from(step_nanos(kind)),
                );
                i64::try_from(nanos / step)
                    .ok()
                    .filter(|_| nanos % step == 0)
                    .ok_or_else(|| {
                        Failure::new(
                            Code::ErrArg,
                            format!("`every` must be a whole number of a {kind}'s steps"),
                        )
                        .help("convert the key with `.as(time)` for steps under a day")
                    })
            }
            Kind::Number(Repr::Int, _) | Kind::Any => Ok(self
                .constant_count(every, "`every`", 1)?
                .min(i64::MAX as u64)
                as i64),
            _ => Err(Failure::new(
                Code::ErrKind,
                format!("`fillGaps` needs a date, a time or an `int` for `on`, not {kind}"),
            )),
        }
    }

    /// A row of statistics for each column. Those that need numbers are `na` for other kinds.
    pub(crate) fn describe_table(&mut self, table: &Table) -> Checked<Table> {
        let quartile = |fraction| Reduction::Quantile(Fraction::new(fraction));
        let statistics = [
            ("mean", Reduction::Mean),
            ("stdev", Reduction::Moment(Moment::Stdev(1))),
            ("lowest", Reduction::Extreme(Comparison::Less)),
            ("p25", quartile(0.25)),
            ("median", quartile(0.5)),
            ("p75", quartile(0.75)),
            ("highest", Reduction::Extreme(Comparison::Greater)),
        ];
        let scope: Scope = table.ungrouped("describe")?.scope;
        let mut columns: Vec<Vec<Value>> = vec![Vec::new(); 3 + statistics.len()];
        for (name, cell) in table.fields.iter() {
            let missing = self.is_missing(table.column(name)?.cell());
            let counts = [
                self.and_not(scope.live, missing),
                self.and(scope.live, missing),
            ]
            .map(|live| self.live_count(&Scope { live, ..scope }));
            let mut row = [&[self.string(name)], &counts[..]].concat();
            for (_, reduction) in statistics {
                row.push(match cell {
                    Value::Scalar(
                        number @ Scalar {
                            kind: Kind::Number(..),
                            ..
                        },
                    ) => {
                        let plain = Value::over(Some(scope), self.widen(number, &Kind::NUM).into());
                        self.reduce(reduction, "`describe`", &[plain])?
                    }
                    _ => self.missing(&Kind::NUM).into(),
                });
            }
            columns
                .iter_mut()
                .zip(row)
                .for_each(|(column, value)| column.push(value));
        }
        let names = ["name", "count", "missing"]
            .into_iter()
            .chain(statistics.map(|(name, _)| name));
        self.table_of(
            &names
                .zip(columns)
                .map(|(name, values)| (name.into(), Value::Vector(values.into())))
                .collect(),
        )
    }
}
