//! Joins on equal keys, and the cross join.
//!
//! The right side is grouped by key and stored. The left side streams past it.

use super::reorder::in_column;
use super::{Builder, Checked, Comparison, Overflow};
use crate::value::{Fields, Grouping, Scalar, Scope, Table, Value};
use flux_ir::{Flow, NodeId, Op, Prim, Ty};
use flux_kinds::{Capacity, Kind, Name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
}

/// A name on the left or in the result, and the right table's column that goes with it.
pub type Pairing = (Name, Name);

const TAKE_ANOTHER_NAME: &str =
    "choose or rename the right table's columns with `take: { newName: rightName }`";

/// Both sides of a join, lined up by key.
pub(super) struct Matched {
    /// The right rows that have a key, grouped by it.
    pub right: Flow,
    /// The left rows that have a key.
    pub left_known: NodeId,
    /// The right group with each left row's key, or -1.
    pub id: NodeId,
    pub found: NodeId,
    pub left_keys: Vec<(Name, Scalar)>,
}

impl Builder {
    /// Both sides' keys in their common kinds. `right_mask` leaves further right rows out.
    pub(super) fn match_keys(
        &mut self,
        left: &Table,
        right: &Table,
        keys: &[Pairing],
        right_mask: NodeId,
    ) -> Checked<Matched> {
        let mut sides = [
            (left.scope, left.scope.live, Vec::new()),
            (right.scope, right_mask, Vec::new()),
        ];
        for (left_name, right_name) in keys {
            let cells = [
                left.column(left_name)?.cell().clone(),
                right.column(right_name)?.cell().clone(),
            ];
            let kind = self
                .common_kind(&cells)
                .map_err(|failure| in_column(failure, left_name))?;
            for (cell, (scope, known, scalars)) in cells.iter().zip(&mut sides) {
                for scalar in self.coerce(cell, &kind)?.scalars() {
                    let scalar = self.consume(scalar, scope);
                    let is_known = self.known(&scalar);
                    *known = self.and(*known, is_known);
                    scalars.push((
                        left_name.clone(),
                        Scalar {
                            valid: NodeId::TRUE,
                            ..scalar
                        },
                    ));
                }
            }
        }
        let [(_, left_known, left_keys), (_, right_known, right_keys)] = sides;
        let Grouping {
            groups, id: group, ..
        } = self.group_freely(&right.scope, right_known, &right_keys);
        let lanes: Vec<NodeId> = left_keys
            .iter()
            .map(|(_, key)| self.key_lane(key))
            .collect();
        let id = self.add(
            Op::Lookup,
            Ty::Int,
            &[&[groups, left.scope.rows, left_known], &lanes[..]].concat(),
        );
        let right = Flow {
            rows: right.scope.rows,
            groups,
            group,
            mask: right_known,
        };
        Ok(Matched {
            right,
            left_known,
            id,
            found: self.op2(Prim::Le, NodeId::ZERO, id),
            left_keys,
        })
    }

    /// `semiJoin` if `matching`, and otherwise `antiJoin`.
    pub(crate) fn filter_by_match(
        &mut self,
        left: &Table,
        right: &Table,
        keys: &[Pairing],
        matching: bool,
    ) -> Checked<Table> {
        let found = self
            .match_keys(left, right.ungrouped("semiJoin")?, keys, right.scope.live)?
            .found;
        let live = if matching {
            self.and(left.scope.live, found)
        } else {
            self.and_not(left.scope.live, found)
        };
        Ok(left.over(Scope { live, ..left.scope }))
    }

    /// Adds the right table's `take` columns, as they are in the stored row at `index`.
    pub(super) fn take(
        &mut self,
        into: &mut Table,
        right: &Table,
        take: &[Pairing],
        [stored, index, found]: [NodeId; 3],
    ) -> Checked<()> {
        for (name, right_name) in take {
            let cell = self.fetch(right.cell(right_name)?, &right.scope, stored, index, found);
            into.fields.add(name, cell, TAKE_ANOTHER_NAME)?;
        }
        Ok(())
    }

    pub(crate) fn cross_join(
        &mut self,
        left: &Table,
        right: &Table,
        take: &[Pairing],
    ) -> Checked<Table> {
        let scope = right.ungrouped("crossJoin")?.scope;
        let runs = self.runs(scope.flow(scope.live), scope.capacity);
        let (mut joined, copy) = self.expand(
            left.ungrouped("crossJoin")?,
            runs.len,
            left.scope.capacity * scope.capacity,
        );
        self.take(&mut joined, right, take, [runs.stored, copy, NodeId::TRUE])?;
        Ok(joined)
    }

    pub(crate) fn join(
        &mut self,
        [left, right]: [&Table; 2],
        keys: &[Pairing],
        take: &[Pairing],
        kind: JoinKind,
        (max_fanout, overflow): (u64, Overflow),
    ) -> Checked<Table> {
        let (scope, right_scope) = (
            left.ungrouped("join")?.scope,
            right.ungrouped("join")?.scope,
        );
        let matched = self.match_keys(left, right, keys, right_scope.live)?;
        let counts = self.count(matched.right);
        let firsts = (max_fanout == 1).then(|| {
            self.is_first_of_group(right_scope.rows, matched.right.mask, matched.right.group)
        });
        // Where no key repeats, any count will do, and the first is always in the cache.
        let counted = firsts.map_or(matched.id, |firsts| {
            let repeats = self.and_not(matched.right.mask, firsts);
            let repeats = self.count(Flow::ungrouped(right_scope.rows, repeats));
            let has_repeats = self.op2(Prim::Lt, NodeId::ZERO, repeats);
            self.select(has_repeats, matched.id, NodeId::ZERO)
        });
        let (count, most) = (
            self.gather(counts, counted),
            self.int(max_fanout.min(i64::MAX as u64) as i64),
        );
        let too_many = self.op2(Prim::Lt, most, count);
        let mut report = overflow.diagnostic("join", "matches for a key", "maxFanout", max_fanout);
        if overflow == Overflow::Fail {
            report =
                report.help("raise `maxFanout`, or keep the first matches with `overflow: Drop`");
        }
        let capacity = scope.capacity * Capacity::new(max_fanout);
        let is_inner = kind == JoinKind::Inner;

        let (mut joined, stored, index, found);
        if let Some(firsts) = firsts {
            // No row repeats, so the join only masks. Each key's first row is stored at its group's number.
            let fits = self.require(
                NodeId::TRUE,
                too_many,
                scope.rows,
                report,
                &matched.left_keys,
            );
            let kept = self.all([
                scope.live,
                if is_inner {
                    matched.found
                } else {
                    NodeId::TRUE
                },
                fits,
            ]);
            joined = left.over(self.renumbered(&scope, kept, capacity));
            (stored, index, found) = (
                self.store(right_scope.rows, firsts, right_scope.capacity),
                matched.id,
                matched.found,
            );
        } else {
            let count = self.require(count, too_many, scope.rows, report, &matched.left_keys);
            let (count, least) = (
                self.better(Comparison::Less, count, most),
                self.int((!is_inner).into()),
            );
            let times = self.better(Comparison::Greater, count, least);
            let runs = self.runs(matched.right, right_scope.capacity);
            let start = self.value_at(matched.right.groups, runs.start, matched.id);
            let copy;
            (joined, copy) = self.expand(left, times, capacity);
            let [start, carried_found] =
                [start, matched.found].map(|node| self.carry(joined.scope.rows, &[node]));
            (stored, index, found) = (runs.stored, self.op2(Prim::Add, start, copy), carried_found);
        }
        self.take(
            &mut joined,
            right,
            take,
            [stored, index, if is_inner { NodeId::TRUE } else { found }],
        )?;
        if kind != JoinKind::Full {
            return Ok(joined);
        }
        let unmatched = self.unmatched_right(
            &scope,
            right,
            &matched,
            &joined.fields,
            &[keys, take].concat(),
        )?;
        self.concat(&joined, &unmatched)
    }

    /// The right rows that no left row matched, with the joined table's columns.
    fn unmatched_right(
        &mut self,
        left: &Scope,
        right: &Table,
        matched: &Matched,
        columns: &Fields,
        paired: &[Pairing],
    ) -> Checked<Table> {
        // Left rows are grouped by the right group that they found, so memory stays that of the right side.
        let found_ids = [("".into(), Scalar::new(Kind::INT, matched.id))];
        let within_right = Scope {
            capacity: right.scope.capacity,
            ..*left
        };
        let met = self
            .group_freely(&within_right, matched.found, &found_ids)
            .groups;
        let meeting = self.add(
            Op::Lookup,
            Ty::Int,
            &[
                met,
                right.scope.rows,
                matched.right.mask,
                matched.right.group,
            ],
        );
        let never_met = self.op2(Prim::Lt, meeting, NodeId::ZERO);
        let fields = columns.try_map(|name, _| {
            match paired.iter().find(|(left_name, _)| left_name == name) {
                Some((_, right_name)) => right.cell(right_name).cloned(),
                None => Ok(Value::NA),
            }
        })?;
        Ok(Table {
            scope: Scope {
                live: self.and(right.scope.live, never_met),
                ..right.scope
            },
            fields,
        })
    }
}
