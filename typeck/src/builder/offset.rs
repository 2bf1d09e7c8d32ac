//! Values from other rows: earlier, later, at an index, and by rank.

use super::{Builder, Checked};
use crate::value::{Scalar, Scope, Value};
use flux_ir::{Code, Diagnostic, Flow, Keep, NodeId, Op, Prim, Ty};
use flux_kinds::{Capacity, Kind};

/// A flow's rows in memory, each group's side by side and in their order.
pub(super) struct Runs {
    pub stored: NodeId,
    /// Stored values: where each group's run starts, and its length.
    pub start: NodeId,
    pub len: NodeId,
}

impl Builder {
    pub(super) fn runs(&mut self, flow: Flow, capacity: Capacity) -> Runs {
        if !flow.is_grouped() {
            let stored = self.store(flow.rows, flow.mask, capacity);
            return Runs {
                stored,
                start: NodeId::ZERO,
                len: self.length(stored),
            };
        }
        let by_group = Op::Sorted {
            descending: [false].into(),
            keep: Keep::All,
            capacity,
        };
        let stored = self.add(by_group, Ty::Bool, &[flow.rows, flow.mask, flow.group]);
        let len = self.count(flow);
        let groups = Flow::ungrouped(flow.groups, NodeId::TRUE);
        let start = self.running(groups, Op::Before, NodeId::ZERO, |builder, start| {
            builder.op2(Prim::Add, start, len)
        });
        let position = self.ordinal(groups);
        let start = self.value_at(flow.groups, start, position);
        self.per_group.insert(start, len);
        Runs { stored, start, len }
    }

    /// The cell of the scope's rows, as it is in the stored row at `index`. It is `na` unless `found`.
    pub(super) fn fetch(
        &mut self,
        cell: &Value,
        scope: &Scope,
        stored: NodeId,
        index: NodeId,
        found: NodeId,
    ) -> Value {
        cell.map_scalars(|scalar| {
            let scalar = self.consume(scalar, scope);
            let fetched = self.map_nodes(&scalar, |builder, node| {
                let carried = builder.carry(stored, &[node]);
                builder.gather(carried, index)
            });
            self.keep_if(&fetched, found)
        })
    }

    /// The cell, made `na` in the rows that are holes.
    fn with_holes(&mut self, cell: &Value, scope: &Scope) -> Value {
        cell.map_scalars(|scalar| {
            let scalar = self.consume(scalar, scope);
            if scope.live == scope.present {
                scalar
            } else {
                self.keep_if(&scalar, scope.live)
            }
        })
    }

    /// `shift` if `earlier`, and otherwise `lead`.
    pub(crate) fn offset(&mut self, earlier: bool, value: &Value, rows: u64) -> Checked {
        let subject = if earlier { "`shift`" } else { "`lead`" };
        if let Value::Vector(elements) = value {
            let from = |at: u64| {
                if earlier {
                    at.checked_sub(rows)
                } else {
                    at.checked_add(rows)
                }
            };
            let moved = |at| {
                from(at)
                    .and_then(|from| elements.get(from as usize))
                    .cloned()
                    .unwrap_or(Value::NA)
            };
            let (kind, moved) = (
                self.kind_of(value)?,
                Value::Vector((0..elements.len() as u64).map(moved).collect()),
            );
            return self.coerce(&moved, &kind);
        }
        let (along, scope, cells) = self.along_rows(std::slice::from_ref(value), subject)?;
        if rows == 0 {
            return Ok(value.clone());
        }
        self.warn_of_holes(&scope, subject);
        let (cell, fault) = self.without_fault(
            &scope,
            &cells[0],
            if earlier { Op::Part } else { Op::Final },
        );
        let (flow, cell) = (scope.flow(scope.present), self.with_holes(&cell, &scope));
        let moved = if rows >= scope.capacity.rows() {
            cell.map_scalars(|scalar| self.missing(&scalar.kind))
        } else if earlier {
            cell.map_scalars(|scalar| {
                let value = self.delayed(flow, scalar.value, rows);
                let valid = if scalar.kind.is_float() {
                    NodeId::TRUE
                } else {
                    self.delayed(flow, scalar.valid, rows)
                };
                if scalar.kind == Kind::Any {
                    Scalar::NA
                } else {
                    Scalar {
                        value,
                        valid,
                        ..scalar.clone()
                    }
                }
            })
        } else {
            let ordinal = self.ordinal(flow);
            let later = self.apply_with(Prim::Add, ordinal, rows);
            self.nth(&cell, &scope, flow, &Scalar::new(Kind::INT, later))
        };
        let moved = self.poisoned(&moved, fault);
        Ok(self.back_from_rows(along, scope, moved))
    }

    /// NaN or zero bits until there is such a row.
    pub(super) fn delayed(&mut self, flow: Flow, value: NodeId, rows: u64) -> NodeId {
        let ty = self.ty(value);
        if rows > 1 {
            return self.add(Op::Delay(rows), ty, &flow.then(&[value]));
        }
        let blank = self.blank(ty);
        self.running(flow, Op::Before, blank, |_, _| value)
    }

    /// The cell in the flow's row number `index`, within the same group.
    fn nth(&mut self, cell: &Value, scope: &Scope, flow: Flow, index: &Scalar) -> Value {
        let runs = self.runs(flow, scope.whole_capacity());
        let (found, place) = (
            self.is_index(index, runs.len),
            self.op2(Prim::Add, runs.start, index.value),
        );
        self.fetch(cell, scope, runs.stored, place, found)
    }

    /// `at`: the value in the live row with that index.
    pub(crate) fn value_in_row(&mut self, value: &Value, index: &Value) -> Checked {
        let Value::Column(column) = value else {
            return self.index(value, index);
        };
        let (scope, cell) = (column.scope, self.settle(&column.cell)?);
        let (cell, fault) = self.without_fault(&scope, &cell, Op::Final);
        let index = match index {
            Value::Column(index) => Value::over(
                Some(self.meeting(index.scope, std::slice::from_ref(value))?),
                index.cell.clone(),
            ),
            single => single.clone(),
        };
        self.by_element(&[index], &mut |builder, cells| {
            let index = builder.count_operand(&cells[0], "`at`")?;
            let found = builder.nth(&cell, &scope, scope.flow(scope.live), &index);
            let fault = builder.either(index.poison, fault);
            Ok(builder.poisoned(&found, fault))
        })
    }

    pub(crate) fn fill_backward(&mut self, value: &Value) -> Checked {
        let (along, scope, cells) =
            self.along_rows(std::slice::from_ref(value), "`fillBackward`")?;
        let (cell, fault) = self.without_fault(&scope, &cells[0], Op::Final);
        let filled = cell.try_map_scalars(&mut |scalar| {
            let scalar = self.consume(scalar, &scope);
            let known = self.known(&scalar);
            let known_before = self.running(
                scope.flow(scope.live),
                Op::Before,
                NodeId::ZERO,
                |builder, seen| {
                    let one_if_known = builder.op1(Prim::BoolToInt, known);
                    builder.op2(Prim::Add, seen, one_if_known)
                },
            );
            let known_rows = scope.flow(self.and(scope.live, known));
            Ok::<_, super::Failure>(self.nth(
                &scalar.into(),
                &scope,
                known_rows,
                &Scalar::new(Kind::INT, known_before),
            ))
        })?;
        let filled = self.poisoned(&filled, fault);
        Ok(self.back_from_rows(along, scope, filled))
    }

    pub fn row_index(&mut self, scope: &Scope) -> Value {
        Value::over(
            Some(*scope),
            Scalar::new(Kind::INT, self.ordinal(scope.flow(scope.live))).into(),
        )
    }

    /// `denseRank` if `dense`. The rows are sorted, ranked in that order, and each then looks its rank up.
    pub(crate) fn rank(&mut self, dense: bool, value: &Value) -> Checked {
        let (value, descending) = if let Value::Descending(key) = value {
            (&**key, true)
        } else {
            (value, false)
        };
        let (along, scope, cells) = self.along_rows(std::slice::from_ref(value), "`rank`")?;
        let (cell, fault) = self.without_fault(&scope, &cells[0], Op::Final);
        let ranks = cell.try_map_scalars(&mut |scalar| {
            let scalar = self.consume(scalar, &scope);
            let known = self.known(&scalar);
            let flow = scope.flow(self.and(scope.live, known));
            let key = self.key_lane(&Scalar {
                valid: NodeId::TRUE,
                ..scalar
            });
            let (keys, directions) = if flow.is_grouped() {
                (vec![flow.group, key], vec![false, descending])
            } else {
                (vec![key], vec![descending])
            };
            let op = Op::Sorted {
                descending: directions.into(),
                keep: Keep::All,
                capacity: scope.whole_capacity(),
            };
            let sorted = self.add(op, Ty::Bool, &[&[flow.rows, flow.mask], &keys[..]].concat());
            let in_order = Flow::ungrouped(sorted, NodeId::TRUE);
            let position = self.ordinal(in_order);
            let is_later = self.op2(Prim::Lt, NodeId::ZERO, position);
            let [same_group, same_key] = [flow.group, key].map(|lane| {
                let lane = self.carry(sorted, &[lane]);
                let previous = self.delayed(in_order, lane, 1);
                let same = self.ordered(super::Comparison::Equal, lane, previous);
                self.and(is_later, same)
            });
            let (mut step, vars) = self.begin_step(&[NodeId::ZERO; 2]);
            let [seen, rank] =
                [vars[0], vars[1]].map(|var| self.select(same_group, var, NodeId::ZERO));
            let (seen, tied) = (
                self.apply_with(Prim::Add, seen, 1),
                self.and(same_group, same_key),
            );
            let new_rank = if dense {
                self.apply_with(Prim::Add, rank, 1)
            } else {
                seen
            };
            step.nexts = vec![seen, self.select(tied, rank, new_rank)];
            let rank = self.step_rows(in_order, step, Op::Part).0[1];
            let (destinations, ordinal) = (
                self.add(Op::Destination, Ty::Int, &[sorted]),
                self.ordinal(Flow::ungrouped(flow.rows, flow.mask)),
            );
            let place = self.gather(destinations, ordinal);
            let rank = self.value_at(sorted, rank, place);
            self.per_group
                .extend(flow.is_grouped().then_some((rank, sorted)));
            Ok::<Value, super::Failure>(
                Scalar {
                    valid: known,
                    ..Scalar::new(Kind::INT, rank)
                }
                .into(),
            )
        })?;
        let ranks = self.poisoned(&ranks, fault);
        Ok(self.back_from_rows(along, scope, ranks))
    }

    /// The key's value, after `ErrOrder` in any of the flow's rows where it is below the one before.
    pub(super) fn ascending(&mut self, flow: Flow, key: &Scalar, what: &str, name: &str) -> NodeId {
        let (previous, is_later) = (
            self.delayed(flow, key.value, 1),
            self.delayed(flow, NodeId::TRUE, 1),
        );
        let falls = self.ordered(super::Comparison::Less, key.value, previous);
        let failed = self.all([flow.mask, is_later, falls]);
        let within = if flow.is_grouped() {
            " within each group"
        } else {
            ""
        };
        let diagnostic = Diagnostic::new(
            Code::ErrOrder,
            format!("{what} must ascend{within}, but one falls"),
        )
        .help("sort the table with `sortBy` first");
        let shown = [
            (name.into(), Scalar::new(key.kind.clone(), key.value)),
            (
                "the one before".into(),
                Scalar::new(key.kind.clone(), previous),
            ),
        ];
        self.require(key.value, failed, flow.rows, diagnostic, &shown)
    }
}
