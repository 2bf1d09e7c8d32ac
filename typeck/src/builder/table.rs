//! The verbs that keep their receiver's rows, or merely renumber them.

use super::{Builder, Checked, Failure, MAX_PARTS};
use crate::value::{Fields, Scalar, Scope, Table, Value};
use flux_ir::{Code, Diagnostic, NodeId, Op, Prim, Ty};
use flux_kinds::{Capacity, Kind, Name};

/// An `assert` shows this many values of the row that fails it.
const SHOWN_COLUMNS: usize = 12;
const LISTED_NAMES: usize = 12;

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = name.to_lowercase();
    let allowed = (wanted.chars().count() / 3).clamp(1, 3);
    let close = candidates.filter(|candidate| {
        candidate.len().abs_diff(name.len()) <= 4 * allowed && name.len() <= 256
    });
    let distances = close.map(|candidate| {
        (
            strsim::osa_distance(&wanted, &candidate.to_lowercase()),
            candidate,
        )
    });
    distances
        .filter(|&(distance, _)| distance <= allowed && distance < wanted.len())
        .min()
        .map(|(_, candidate)| candidate)
}

pub fn missing_field(name: &str, fields: &Fields, owner: &str) -> Failure {
    let names = || fields.keys().map(|name| &**name);
    Failure::new(Code::ErrField, format!("{owner} has no `{name}`")).help(
        match nearest(name, names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if fields.is_empty() => "it has no fields at all".to_owned(),
            None => {
                let listed: Vec<String> =
                    names().take(LISTED_NAMES).map(Kind::spell_name).collect();
                format!(
                    "it has {}{}",
                    listed.join(", "),
                    if fields.len() > LISTED_NAMES {
                        ", …"
                    } else {
                        ""
                    }
                )
            }
        },
    )
}

/// Whether a value of the kind `was` needs no change to be one of `is`, the kind that it shares with another.
fn keeps_representation(was: &Kind, is: &Kind) -> bool {
    match (was, is) {
        (Kind::Any, _) | (Kind::Vector(_, 0), _) => true,
        (Kind::Vector(was, _), Kind::Vector(is, _)) => keeps_representation(was, is),
        (Kind::Record(was), Kind::Record(is)) => was
            .iter()
            .zip(is.iter())
            .all(|((_, was), (_, is))| keeps_representation(was, is)),
        (Kind::Number(was, _), Kind::Number(is, _)) => was == is,
        _ => was == is,
    }
}

impl Fields {
    /// Adds a field whose name must be new.
    pub fn add(&mut self, name: &Name, value: Value, fix: &str) -> Checked<()> {
        if self.contains_key(name) {
            return Err(
                Failure::new(Code::ErrField, format!("there is already a `{name}`")).help(fix),
            );
        }
        if self.len() as u64 >= MAX_PARTS {
            return Err(Failure::new(
                Code::ErrLimit,
                format!("a table or record may have at most {MAX_PARTS} fields"),
            ));
        }
        self.insert(name.clone(), value);
        Ok(())
    }
}

impl Table {
    pub fn cell(&self, name: &str) -> Checked<&Value> {
        self.fields
            .get(name)
            .ok_or_else(|| missing_field(name, &self.fields, "the table"))
    }

    pub fn column(&self, name: &str) -> Checked {
        match self.cell(name)? {
            Value::Unreadable(reason) => Err((**reason).clone().into()),
            cell => Ok(Value::over(Some(self.scope), cell.clone())),
        }
    }

    pub fn over(&self, scope: Scope) -> Table {
        Table {
            scope,
            fields: self.fields.clone(),
        }
    }

    /// Refuses a verb that would need a table for each group.
    pub(crate) fn ungrouped(&self, verb: &str) -> Checked<&Table> {
        self.scope.grouping.is_none().then_some(self).ok_or_else(|| {
            Failure::new(Code::ErrArg, format!("`{verb}` does not work within a group"))
                .help("apply it before `groupBy`; a group takes row-wise verbs, `where`, `head`, `tail`, windows and reductions")
        })
    }
}

impl Builder {
    /// `value` as a cell of the table with that scope.
    pub fn cell_for(&mut self, scope: &Scope, value: &Value) -> Checked {
        let cell = self.adopt(scope, value)?;
        if let Value::Table(_) | Value::Grouped(_) | Value::Function(_) | Value::Descending(_) =
            cell
        {
            return Err(self.wrong_kind("a column", "values", &cell));
        }
        self.settle(&cell)
    }

    pub(crate) fn select_columns(&mut self, table: &Table, fields: &Fields) -> Checked<Table> {
        Ok(Table {
            scope: table.scope,
            fields: fields.try_map(|_, value| self.cell_for(&table.scope, value))?,
        })
    }

    /// `with`: `value` in the kind that the field has now.
    pub(crate) fn redefined(&mut self, name: &str, old: &Value, value: &Value) -> Checked {
        if matches!(old, Value::Table(_) | Value::Function(_))
            && std::mem::discriminant(old) == std::mem::discriminant(value)
        {
            return Ok(value.clone());
        }
        let (_, old) = self.split(old)?;
        self.by_row(std::slice::from_ref(value), &mut |builder, cells| {
            let both = [old.clone(), cells[0].clone()];
            let (was, is) = (builder.describe(&old), builder.describe(&cells[0]));
            let changed = |code| {
                Failure::new(
                    code,
                    format!(
                        "`with` keeps a field's kind, but `{name}` is {was} and would become {is}"
                    ),
                )
                .help("use `set` to replace a column with one of another kind")
            };
            let kind = builder.common_kind(&both).map_err(|failure| {
                failure
                    .0
                    .map_or(Failure::REPORTED, |cause| changed(cause.code))
            })?;
            // A constant has no kind to keep.
            let own = builder.shared_kind(&both[..1], false)?;
            match keeps_representation(&own, &kind) {
                true if own == Kind::Any => Ok(cells[0].clone()),
                true => builder.coerce(&cells[0], &kind),
                false => Err(changed(Code::ErrRepr)),
            }
        })
    }

    /// Where `mask` is true, among the scope's live rows.
    pub(super) fn mask_for(&mut self, scope: &Scope, mask: &Value, verb: &str) -> Checked<NodeId> {
        if let Value::Function(_) = mask {
            return Err(self
                .wrong_kind(verb, "a column of signals", mask)
                .help("write the condition itself, as in `where(close > 100)`"));
        }
        let cell = self.adopt(scope, mask)?;
        let signal = self.signal_operand(&cell, verb)?;
        Ok(self.consume(&signal, scope).value)
    }

    pub fn filter(&mut self, table: &Table, mask: &Value) -> Checked<Table> {
        let holds = self.mask_for(&table.scope, mask, "`where`")?;
        Ok(table.over(Scope {
            live: self.and(table.scope.live, holds),
            ..table.scope
        }))
    }

    /// `t.live`, which has no mask of its own.
    pub fn live(&mut self, scope: &Scope) -> Value {
        Value::over(
            Some(Scope {
                live: scope.present,
                ..*scope
            }),
            Scalar::new(Kind::Signal, scope.live).into(),
        )
    }

    pub fn live_count(&mut self, scope: &Scope) -> Value {
        Scalar::new(Kind::INT, self.count(scope.flow(scope.live))).into()
    }

    /// New rows without gaps: those of `scope` where `kept` holds.
    pub(super) fn renumbered(&mut self, scope: &Scope, kept: NodeId, capacity: Capacity) -> Scope {
        let rows = self.int(capacity.rows() as i64);
        let label = self.add(Op::Label, Ty::Bool, &[scope.label, kept, rows]);
        Scope {
            label,
            present: kept,
            live: kept,
            capacity,
            ..*scope
        }
    }

    pub fn compact(&mut self, table: &Table, max_rows: Option<u64>) -> Table {
        let (scope, capacity) = (
            &table.scope,
            max_rows.map_or(table.scope.capacity, Capacity::new),
        );
        let kept = if capacity < scope.capacity {
            self.capped(scope, capacity, "compact")
        } else {
            scope.live
        };
        table.over(self.renumbered(scope, kept, capacity))
    }

    /// The live rows, after `ErrCap` at the first one past `max_rows`.
    pub(super) fn capped(&mut self, scope: &Scope, max_rows: Capacity, verb: &str) -> NodeId {
        let ordinal = self.ordinal(scope.flow(scope.live));
        let fits = self.apply_with(Prim::Lt, ordinal, max_rows.rows().min(i64::MAX as u64));
        let failed = self.and_not(scope.live, fits);
        let diagnostic = Diagnostic::new(
            Code::ErrCap,
            format!("`{verb}` has more rows than `maxRows: {max_rows}`"),
        )
        .help("raise `maxRows`");
        let checked = self.require(NodeId::TRUE, failed, scope.rows, diagnostic, &[]);
        self.and(scope.live, checked)
    }

    pub(crate) fn assert(&mut self, table: &Table, mask: &Value, message: &str) -> Checked<()> {
        let scope = &table.scope;
        let holds = self.mask_for(scope, mask, "`assert`")?;
        let failed = self.and_not(scope.live, holds);
        let readable = |(name, cell): (&Name, &Value)| match cell {
            Value::Scalar(scalar) if scalar.poison.is_none() => {
                Some((name.clone(), scalar.clone()))
            }
            _ => None,
        };
        let shown: Vec<(Name, Scalar)> = table
            .fields
            .iter()
            .filter_map(readable)
            .take(SHOWN_COLUMNS)
            .collect();
        let checked = self.require(
            NodeId::TRUE,
            failed,
            scope.rows,
            Diagnostic::new(Code::ErrAssert, message),
            &shown,
        );
        let passed = self.count(flux_ir::Flow::ungrouped(scope.rows, checked));
        if failed != NodeId::FALSE && self.is_closed(passed) {
            self.assertions.push(passed);
        }
        Ok(())
    }

    /// Whether a live row is among the first `rows` of its table or group.
    pub(super) fn is_in_head(&mut self, scope: &Scope, rows: u64) -> NodeId {
        // An ungrouped scope that was already cut this short needs no second count.
        if scope.grouping.is_none() && scope.label != scope.rows && rows >= scope.capacity.rows() {
            return scope.live;
        }
        let ordinal = self.ordinal(scope.flow(scope.live));
        let early = self.apply_with(Prim::Lt, ordinal, rows.min(i64::MAX as u64));
        let early = if scope.grouping.is_none() {
            self.op1(Prim::While, early)
        } else {
            early
        };
        self.and(scope.live, early)
    }

    pub(super) fn is_in_tail(&mut self, scope: &Scope, rows: u64) -> NodeId {
        let flow = scope.flow(scope.live);
        let (count, ordinal) = (self.count(flow), self.ordinal(flow));
        let left = self.op2(Prim::Sub, count, ordinal);
        let late = self.apply_with(Prim::Le, left, rows.min(i64::MAX as u64));
        self.and(scope.live, late)
    }

    pub fn head(&mut self, table: &Table, rows: u64) -> Table {
        let kept = self.is_in_head(&table.scope, rows);
        table.over(self.renumbered(
            &table.scope,
            kept,
            table.scope.capacity.min(Capacity::new(rows)),
        ))
    }

    pub(crate) fn tail(&mut self, table: &Table, rows: u64) -> Checked<Table> {
        let (scope, capacity) = (&table.scope, table.scope.capacity.min(Capacity::new(rows)));
        let kept = if rows >= scope.capacity.rows() {
            scope.live
        } else if scope.grouping.is_some() {
            self.is_in_tail(scope, rows)
        } else if scope.live == NodeId::TRUE && self.has_positions(scope.rows) {
            self.is_among_last(scope, rows)
        } else {
            let op = Op::Sorted {
                descending: [].into(),
                keep: flux_ir::Keep::Last(rows),
                capacity: scope.capacity,
            };
            let stored = self.add(op, Ty::Bool, &[scope.rows, scope.live]);
            return Ok(self.carried(table, stored, capacity));
        };
        Ok(table.over(self.renumbered(scope, kept, capacity)))
    }

    /// The table's columns, seen from `rows` that were made out of its live rows.
    pub(super) fn carried(&mut self, table: &Table, rows: NodeId, capacity: Capacity) -> Table {
        let carry = |(name, cell): (&Name, &Value)| {
            (name.clone(), self.carry_cell(cell, &table.scope, rows))
        };
        Table {
            scope: Scope::whole(rows, capacity),
            fields: table.fields.iter().map(carry).collect(),
        }
    }

    pub(super) fn carry_cell(&mut self, cell: &Value, from: &Scope, rows: NodeId) -> Value {
        cell.map_scalars(|scalar| {
            let scalar = self.consume(scalar, from);
            self.map_nodes(&scalar, |builder, node| builder.carry(rows, &[node]))
        })
    }
}
