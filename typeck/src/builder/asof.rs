//! The as-of join: a cursor into the stored right side, which moves as the left side streams past.

use super::offset::Runs;
use super::reorder::in_column;
use super::{Arithmetic, Builder, Checked, Comparison, Failure, Pairing};
use crate::value::{Poison, Scalar, Table, Value};
use flux_ir::{Code, Flow, NodeId, Op, Prim, Ty};
use flux_kinds::{Kind, Repr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Backward,
    Forward,
    Nearest,
}

pub struct AsOf {
    pub key: Pairing,
    pub by: Vec<Pairing>,
    pub take: Vec<Pairing>,
    pub tolerance: Option<Value>,
    pub direction: Direction,
    pub strict: bool,
}

/// The right side as one left row sees it.
struct Search {
    flow: Flow,
    key: Scalar,
    /// Stored.
    right_keys: NodeId,
    start: NodeId,
    len: NodeId,
    max_len: u64,
}

/// A right row that may be the match.
struct Candidate {
    index: NodeId,
    exists: NodeId,
    /// The greater key and the lesser.
    keys: [Value; 2],
}

impl Builder {
    pub(crate) fn asof_join(
        &mut self,
        left: &Table,
        right: &Table,
        options: &AsOf,
    ) -> Checked<Table> {
        let (scope, right_scope) = (
            left.ungrouped("asofJoin")?.scope,
            right.ungrouped("asofJoin")?.scope,
        );
        let (name, right_name) = &options.key;
        let (key, right_key) = self
            .alike(left.column(name)?.cell(), right.column(right_name)?.cell())
            .map_err(|failure| in_column(failure, name))?;
        let (key, right_key) = (
            self.consume(&key, &scope),
            self.consume(&right_key, &right_scope),
        );
        let (known, right_known) = (self.known(&key), self.known(&right_key));
        let (mask, right_mask) = (
            self.and(scope.live, known),
            self.and(right_scope.live, right_known),
        );
        let (mut flow, mut right_flow) = (scope.flow(mask), right_scope.flow(right_mask));
        if !options.by.is_empty() {
            let matched = self.match_keys(left, right, &options.by, right_mask)?;
            let mask = self.all([mask, matched.left_known, matched.found]);
            (flow, right_flow) = (
                Flow {
                    rows: scope.rows,
                    groups: matched.right.groups,
                    group: matched.id,
                    mask,
                },
                matched.right,
            );
        }

        let checked = self.ascending(
            right_flow,
            &right_key,
            "the right keys of `asofJoin`",
            right_name,
        );
        let Runs { stored, start, len } = self.runs(right_flow, right_scope.capacity);
        let [start, len] =
            [start, len].map(|of_group| self.value_at(flow.groups, of_group, flow.group));
        let key = Scalar::new(
            key.kind.clone(),
            self.ascending(flow, &key, "the left keys of `asofJoin`", name),
        );
        let right_keys = self.carry(stored, &[checked]);
        let search = Search {
            flow,
            key,
            right_keys,
            start,
            len,
            max_len: right_scope.capacity.rows(),
        };

        let mut poison = Poison::NONE;
        let best = match options.direction {
            Direction::Nearest => {
                let [before, after] =
                    [true, false].map(|backward| self.candidate(&search, backward, options.strict));
                let (behind, ahead) = (self.distance(&before)?, self.distance(&after)?);
                let closer = self.compare_scalars(Comparison::Less, &ahead, &behind)?;
                let stays = self.and_not(before.exists, closer.value);
                let stays = Scalar::new(closer.kind, stays);
                poison = closer.poison;
                Candidate {
                    index: self.select(stays.value, before.index, after.index),
                    exists: self.or(before.exists, after.exists),
                    keys: [
                        self.choose(&stays.clone().into(), &before.keys[0], &after.keys[0])?,
                        self.choose(&stays.into(), &before.keys[1], &after.keys[1])?,
                    ],
                }
            }
            direction => self.candidate(&search, direction == Direction::Backward, options.strict),
        };
        let mut found = best.exists;
        if let Some(tolerance) = &options.tolerance {
            if self.is_negative(tolerance) {
                return Err(Failure::new(
                    Code::ErrArg,
                    "`tolerance` is a distance, so it cannot be negative",
                ));
            }
            let mut distance = self.distance(&best)?;
            if let (
                Value::Scalar(own),
                Value::Scalar(Scalar {
                    kind: Kind::Number(Repr::Float, _),
                    ..
                }),
            ) = (&distance, tolerance)
                && let Kind::Number(Repr::Decimal(0), dim) = &own.kind
            {
                let float = self.op1(Prim::DecimalToFloat(0), own.value);
                distance = self
                    .derived(own, Kind::Number(Repr::Float, dim.clone()), float)
                    .into();
            }
            let near = self
                .compare_scalars(Comparison::LessOrEqual, &distance, tolerance)
                .map_err(|failure| in_column(failure, "tolerance"))?;
            (found, poison) = (
                self.and(found, near.value),
                self.either(poison, near.poison),
            );
        }
        let (found, mut joined) = (
            self.raise(found, poison, scope.rows, flow.mask),
            left.clone(),
        );
        self.take(
            &mut joined,
            right,
            &options.take,
            [stored, best.index, found],
        )?;
        Ok(joined)
    }

    fn is_negative(&self, constant: &Value) -> bool {
        match self.known_const(constant) {
            Some((scalar, bits)) if self.ty(scalar.value) == Ty::Float => bits.float() < 0.0,
            Some((scalar, bits)) if self.ty(scalar.value) == Ty::Int => bits.int() < 0,
            Some((scalar, bits)) => self.ty(scalar.value) == Ty::Wide && bits.wide() < 0,
            None => self
                .exact(constant)
                .is_some_and(|exact| exact.is_negative()),
        }
    }

    fn distance(&mut self, candidate: &Candidate) -> Checked {
        // Two `int`s can lie further apart than an `int` holds.
        let [greater, lesser] = candidate.keys.each_ref().map(|key| {
            key.map_scalars(|key| match &key.kind {
                Kind::Number(Repr::Int, dim) => key.with(
                    Kind::Number(Repr::Decimal(0), dim.clone()),
                    self.op1(Prim::Widen, key.value),
                ),
                _ => key.clone(),
            })
        });
        self.combine(Arithmetic::Subtract, &greater, &lesser)
    }

    /// How many of the row's right keys lie before its own key. The equal ones count if `passes_equal`.
    fn passed(&mut self, search: &Search, passes_equal: bool) -> NodeId {
        let Search {
            flow, right_keys, ..
        } = *search;
        if !flow.is_grouped() && self.ty(right_keys) == Ty::Int && self.is_stored(right_keys) {
            return self.add(
                Op::Search { passes_equal },
                Ty::Int,
                &[right_keys, flow.rows, flow.mask, search.key.value],
            );
        }
        let passes = if passes_equal {
            Comparison::LessOrEqual
        } else {
            Comparison::Less
        };
        self.running(flow, Op::Part, NodeId::ZERO, |builder, passed| {
            let (step, vars) = builder.begin_step(&[passed]);
            let index = builder.op2(Prim::Add, search.start, vars[0]);
            let next_key = builder.gather(right_keys, index);
            let tests = [
                builder.op2(Prim::Lt, vars[0], search.len),
                builder.ordered(passes, next_key, search.key.value),
            ];
            let body = [
                builder.all(tests),
                builder.apply_with(Prim::Add, vars[0], 1),
                NodeId::TRUE,
            ];
            let cursor = builder.repeat(step.binder, search.max_len, &step.inits, &body);
            builder.lane(Op::Part, cursor, 0)
        })
    }

    fn candidate(&mut self, search: &Search, backward: bool, strict: bool) -> Candidate {
        let passed = self.passed(search, backward != strict);
        let offset = self.apply_with(Prim::Sub, passed, i64::from(backward));
        let exists = if backward {
            self.op2(Prim::Lt, NodeId::ZERO, passed)
        } else {
            self.op2(Prim::Lt, passed, search.len)
        };
        let (index, exists) = (
            self.op2(Prim::Add, search.start, offset),
            self.and(search.flow.mask, exists),
        );
        let right_key = search.key.with(
            search.key.kind.clone(),
            self.gather(search.right_keys, index),
        );
        let mut keys = [
            search.key.clone().into(),
            self.keep_if(&right_key, exists).into(),
        ];
        if !backward {
            keys.reverse();
        }
        Candidate {
            index,
            exists,
            keys,
        }
    }
}
