//! `groupBy`, and everything else that tells rows apart by a key.

use super::along::Along;
use super::{Builder, Checked, Failure};
use crate::value::{Fields, Grouped, Grouping, Scalar, Scope, Table, Value};
use flux_ir::{Bits, Code, Detail, Diagnostic, Flow, NodeId, Op, Prim, Ty};
use flux_kinds::{Capacity, Kind, Name};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Overflow {
    Fail,
    Drop,
}

impl Overflow {
    /// The report that `verb` found more `things` than its `cap`.
    pub(super) fn diagnostic(self, verb: &str, things: &str, cap: &str, limit: u64) -> Diagnostic {
        match self {
            Overflow::Fail => Diagnostic::new(
                Code::ErrCap,
                format!("`{verb}` found more {things} than `{cap}: {limit}`"),
            )
            .help(format!("raise `{cap}`")),
            Overflow::Drop => Diagnostic::new(
                Code::WarnDropped,
                format!("`{verb}` began to drop the {things} past `{cap}: {limit}`"),
            ),
        }
    }
}

/// The scalars of named key cells, each under its cell's name.
pub(super) fn key_scalars(keys: &Fields) -> Vec<(Name, Scalar)> {
    keys.iter()
        .flat_map(|(name, cell)| {
            cell.scalars()
                .into_iter()
                .map(|scalar| (name.clone(), scalar.clone()))
        })
        .collect()
}

impl Builder {
    /// The scalar as a lane whose cells are equal, and ordered, as its values are. Under `na` it is constant.
    pub(super) fn key_lane(&mut self, key: &Scalar) -> NodeId {
        if key.kind.is_float() {
            return self.op1(Prim::FloatKey, key.value);
        }
        let ty = self.ty(key.value);
        let zero = self.constant(ty, Bits(0));
        self.select(key.valid, key.value, zero)
    }

    /// Groups the masked rows. `report` is for a key past `max_groups`.
    pub(super) fn group_rows(
        &mut self,
        scope: &Scope,
        mask: NodeId,
        keys: &[(Name, Scalar)],
        max_groups: Capacity,
        report: Diagnostic,
    ) -> Grouping {
        let (mut operands, mut details) = (vec![scope.rows, mask], Vec::new());
        for (name, key) in keys {
            let nullable = key.valid != NodeId::TRUE;
            details.push(Detail {
                name: name.clone(),
                kind: key.kind.clone(),
                nullable,
                keyed: key.kind.is_float(),
            });
            operands.extend(nullable.then_some(key.valid));
            operands.push(self.key_lane(key));
        }
        // The depth keeps these groups apart from equal ones whose verb is open.
        let (cap, depth) = (self.int(max_groups.rows() as i64), self.open_groups.len());
        let depth = self.int(depth as i64);
        let site = self.fault_site(&[&operands[..], &[cap, depth]].concat(), report, details);
        let groups = self.add(Op::Groups { max_groups, site }, Ty::Bool, &operands);
        Grouping {
            groups,
            id: self.add(Op::GroupId, Ty::Int, &[groups]),
            capacity: scope.whole_capacity(),
        }
    }

    /// Groups with no cap but the number of rows, which no data can break.
    pub(super) fn group_freely(
        &mut self,
        scope: &Scope,
        mask: NodeId,
        keys: &[(Name, Scalar)],
    ) -> Grouping {
        let report = Diagnostic::new(Code::ErrCap, "there are more keys than rows");
        self.group_rows(scope, mask, keys, scope.whole_capacity(), report)
    }

    /// The keys as cells of the table, without faults.
    pub(super) fn key_cells(&mut self, scope: &Scope, keys: &Fields) -> Checked<Fields> {
        keys.try_map(|_, key| match self.cell_for(scope, key)? {
            Value::Unreadable(reason) => Err((*reason).clone().into()),
            cell => Ok(cell.map_scalars(|scalar| self.consume(scalar, scope))),
        })
    }

    pub fn group_by(
        &mut self,
        table: &Rc<Table>,
        keys: &Fields,
        max_groups: u64,
        overflow: Overflow,
        verb: &str,
    ) -> Checked<Grouped> {
        let scope = table.ungrouped(verb)?.scope;
        let by = self.key_cells(&scope, keys)?;
        let mut report = overflow.diagnostic(verb, "groups", "maxGroups", max_groups);
        if verb == "groupBy" && overflow == Overflow::Fail {
            report =
                report.help("raise `maxGroups`, or keep the first groups with `overflow: Drop`");
        }
        let max_groups = Capacity::new(max_groups);
        let grouping = self.group_rows(&scope, scope.live, &key_scalars(&by), max_groups, report);
        let has_group = if overflow == Overflow::Drop {
            self.op2(Prim::Le, NodeId::ZERO, grouping.id)
        } else {
            NodeId::TRUE
        };
        let live = self.and(scope.live, has_group);
        let within = Scope {
            present: live,
            live,
            grouping: Some(grouping),
            ..scope
        };
        let mut lanes = 0..;
        let mut lane = |builder: &mut Builder, ty| {
            builder.add(
                Op::Key(lanes.next().unwrap_or_default()),
                ty,
                &[grouping.groups],
            )
        };
        let mut of_group = |key: &Scalar| {
            let valid = if key.valid == NodeId::TRUE {
                key.valid
            } else {
                lane(self, Ty::Bool)
            };
            let value = lane(
                self,
                if key.kind.is_float() {
                    Ty::Int
                } else {
                    Ty::of(&key.kind)
                },
            );
            match key.kind {
                Kind::Any => Scalar::NA,
                // `-0.0` and `0.0` are one key, which is spelled as it first appeared.
                _ if key.kind.is_float() => {
                    key.with(key.kind.clone(), self.first_row_of(&within, key.value))
                }
                _ => Scalar {
                    value,
                    valid,
                    ..key.clone()
                },
            }
        };
        let keys = by
            .iter()
            .map(|(name, cell)| (name.clone(), cell.map_scalars(&mut of_group)))
            .collect();
        Ok(Grouped {
            table: table.clone(),
            within: Rc::new(table.over(within)),
            by,
            keys,
            max_groups,
            overflow,
            alias: None,
        })
    }

    fn first_row_of(&mut self, scope: &Scope, value: NodeId) -> NodeId {
        let ty = self.ty(value);
        let inits = [self.blank(ty), NodeId::FALSE];
        self.fold_lanes(
            Along::Rows(*scope),
            NodeId::TRUE,
            inits,
            |builder, [held, started]| [builder.select(started, held, value), NodeId::TRUE],
        )[0]
    }

    /// `agg`: a row for each group, or one for the whole table.
    pub fn aggregate(&mut self, grouped: Option<&Grouped>, fields: &Fields) -> Checked<Table> {
        let (mut scope, mut columns) =
            match grouped.and_then(|grouped| Some((grouped, grouped.within.scope.grouping?))) {
                Some((grouped, grouping)) => (
                    Scope::whole(grouping.groups, grouped.max_groups),
                    grouped.keys.clone(),
                ),
                None => (self.positions(1).0, Fields::default()),
            };
        for (name, value) in fields.iter() {
            if let (Some(_), _) = self.split(value)? {
                return Err(Failure::new(
                    Code::ErrKind,
                    format!("`agg` needs one value for `{name}`, not a column"),
                )
                .help(
                    "reduce it, as with `sum`, `mean` or `last`, or use `derive` to keep the rows",
                ));
            }
            // These rows are groups, so a group's value is at home in them.
            let open_groups = std::mem::take(&mut self.open_groups);
            let cell = self.cell_for(&scope, value);
            self.open_groups = open_groups;
            let cell = cell?;
            if cell
                .scalars()
                .iter()
                .any(|scalar| self.finer(scope.rows, self.rows(scalar.value)) != Some(scope.rows))
            {
                return Err(Failure::new(
                    Code::ErrRows,
                    format!("`{name}` belongs to other groups than this `agg`"),
                ));
            }
            columns.add(
                name,
                cell,
                "the keys come out by themselves, so give this field another name",
            )?;
        }
        if grouped.is_none() {
            let cells: Vec<NodeId> = columns
                .values()
                .flat_map(Value::scalars)
                .map(|scalar| scalar.value)
                .collect();
            scope.label = self.add(Op::Label, Ty::Bool, &cells);
        }
        Ok(Table {
            scope,
            fields: columns,
        })
    }

    /// The table that a verb within groups gave, with its rows back among the others.
    pub(crate) fn ungroup(&mut self, grouped: &Grouped, result: &Table) -> Table {
        let Flow { groups, group, .. } = grouped.within.scope.flow(NodeId::TRUE);
        let has_group = self.op2(Prim::Le, NodeId::ZERO, group);
        // A group's value becomes each row's own, so that it can meet the values of other groupings.
        let spread = |builder: &mut Builder, node: NodeId| {
            if builder.rows(node) != groups {
                return node;
            }
            let ty = builder.ty(node);
            let blank = builder.blank(ty);
            builder.select(has_group, node, blank)
        };
        let mut spread_cell =
            |cell: &Value| cell.map_scalars(|scalar| self.map_nodes(scalar, spread));
        let fields = result
            .fields
            .iter()
            .map(|(name, cell)| (name.clone(), spread_cell(cell)))
            .collect();
        Table {
            scope: Scope {
                live: spread(self, result.scope.live),
                ..grouped.table.scope
            },
            fields,
        }
    }

    /// `groupBy(…).head(k)` if `first`, and otherwise `.tail(k)`.
    pub(crate) fn group_ends(&mut self, grouped: &Grouped, first: bool, rows: u64) -> Table {
        let within = &grouped.within.scope;
        let live = if first {
            self.is_in_head(within, rows)
        } else {
            self.is_in_tail(within, rows)
        };
        grouped.table.over(Scope {
            live,
            ..grouped.table.scope
        })
    }

    /// Whether a row is the first of its group. Groups are numbered as they appear, so this needs no slot for each.
    pub(super) fn is_first_of_group(&mut self, rows: NodeId, mask: NodeId, id: NodeId) -> NodeId {
        let none = self.int(-1);
        let highest = self.running(
            Flow::ungrouped(rows, mask),
            Op::Before,
            none,
            |builder, highest| builder.better(super::Comparison::Greater, id, highest),
        );
        let is_new = self.op2(Prim::Lt, highest, id);
        self.per_group.insert(is_new, id);
        self.and(mask, is_new)
    }

    pub fn distinct(&mut self, grouped: &Grouped) -> Table {
        let scope = grouped.table.scope;
        let id = grouped.within.scope.flow(NodeId::TRUE).group;
        let kept = self.is_first_of_group(scope.rows, scope.live, id);
        grouped
            .table
            .over(self.renumbered(&scope, kept, scope.capacity.min(grouped.max_groups)))
    }

    pub(super) fn count_distinct(&mut self, scope: &Scope, cell: &Value) -> Checked<Scalar> {
        let (cell, fault) = self.without_fault(scope, cell, Op::Final);
        let cell = cell.map_scalars(|scalar| self.consume(scalar, scope));
        let missing = self.is_missing(&cell);
        let mask = self.and_not(scope.live, missing);
        let mut keys = key_scalars(&[("".into(), cell)].into_iter().collect());
        if let [(_, only)] = &mut keys[..] {
            only.valid = NodeId::TRUE;
        }
        keys.extend(
            scope
                .grouping
                .map(|grouping| ("".into(), Scalar::new(Kind::INT, grouping.id))),
        );
        let values = self.group_freely(scope, mask, &keys);
        let count = if scope.grouping.is_none() {
            self.length(values.groups)
        } else {
            let firsts = scope.flow(self.is_first_of_group(scope.rows, mask, values.id));
            self.count(firsts)
        };
        Ok(Scalar {
            poison: fault,
            ..Scalar::new(Kind::INT, count)
        })
    }

    /// A cell without pointers that is equal exactly where the values are.
    pub(super) fn identity_of(&mut self, scope: &Scope, value: &Scalar) -> NodeId {
        match value.kind {
            Kind::Str => {
                self.group_freely(scope, scope.present, &[("".into(), value.clone())])
                    .id
            }
            _ => self.key_lane(value),
        }
    }
}
