//! Reductions: one value for a column, a group or a vector. Each visits its rows in order and skips `na`.

use super::along::Along;
use super::{Arithmetic, Builder, Checked, Comparison, Moment};
use crate::value::{Poison, Scalar, Value};
use flux_ir::{Fraction, NodeId, Op, Prim, Ty};
use flux_kinds::{Kind, Repr};

#[derive(Clone, Copy)]
pub enum Reduction {
    Count,
    Sum,
    PreciseSum,
    Mean,
    Product,
    /// `any` for true, and `all` for false: the value that decides it.
    Decided(bool),
    First,
    Last,
    /// `lowest` for `Less`. With a second operand, the first where the second is lowest.
    Extreme(Comparison),
    CountDistinct,
    Moment(Moment),
    Quantile(Fraction),
}

impl Builder {
    pub fn reduce(&mut self, reduction: Reduction, subject: &str, operands: &[Value]) -> Checked {
        let (along, cells) = match reduction {
            Reduction::CountDistinct | Reduction::Quantile(_) => {
                let (_, scope, cells) = self.along_rows(operands, subject)?;
                (Along::Rows(scope), cells)
            }
            _ => self.along(operands, subject)?,
        };
        if let (Reduction::CountDistinct, Along::Rows(scope)) = (reduction, along) {
            return Ok(self.count_distinct(&scope, &cells[0])?.into());
        }
        let present = self.presence_of_whole(reduction, along, &cells);
        if let (Reduction::Count, Some(present), Value::Record(_)) = (reduction, present, &cells[0])
        {
            let counted = Scalar {
                valid: present,
                poison: self.poison_of(&cells[0]),
                ..Scalar::new(Kind::INT, NodeId::ZERO)
            };
            return self.reduce_cells(reduction, along, subject, &[counted.into()], None);
        }
        let present = present.filter(|_| !matches!(reduction, Reduction::Count));
        self.reduce_cells(reduction, along, subject, &cells, present)
    }

    /// Where a record or vector cell is there at all, for the reductions that take such a cell whole.
    fn presence_of_whole(
        &mut self,
        reduction: Reduction,
        along: Along,
        cells: &[Value],
    ) -> Option<NodeId> {
        let takes_whole = match reduction {
            Reduction::Count | Reduction::First | Reduction::Last => true,
            Reduction::Extreme(_) => matches!(cells, [_, Value::Scalar(_)]),
            _ => false,
        };
        (takes_whole && !matches!(cells[0], Value::Scalar(_))).then_some(())?;
        let spelled_out = self
            .spelled_out(&cells[0])
            .ok()
            .filter(|_| matches!(along, Along::Rows(_)) || matches!(cells[0], Value::Record(_)))?;
        let missing = self.is_missing(&spelled_out);
        Some(self.not(missing))
    }

    pub(super) fn spelled_out(&mut self, cell: &Value) -> Checked {
        Ok(match cell {
            Value::Record(fields) => fields.try_map(|_, field| self.spelled_out(field))?.into(),
            _ if cell.vector_len().is_none() => cell.clone(),
            _ => Value::Vector(
                self.elements(cell)?
                    .iter()
                    .map(|element| self.spelled_out(element))
                    .collect::<Checked<_>>()?,
            ),
        })
    }

    fn reduce_cells(
        &mut self,
        reduction: Reduction,
        along: Along,
        subject: &str,
        cells: &[Value],
        present: Option<NodeId>,
    ) -> Checked {
        self.zip(cells, true, &mut |builder, leaves| {
            let (mut scalars, mut fault) = (Vec::new(), Poison::NONE);
            for leaf in leaves {
                let scalar = builder.reduction_operand(reduction, leaf, subject)?;
                let (scalar, own) = builder.take_fault(along, &scalar);
                fault = builder.either(fault, own);
                scalars.push(scalar);
            }
            let result = match present {
                Some(present) if scalars[0].kind != Kind::Any => {
                    builder.part_of_picked(reduction, along, present, &scalars)
                }
                _ => builder.reduce_scalars(reduction, along, &scalars)?,
            };
            Ok(builder.poisoned(&result.into(), fault))
        })
    }

    /// The operand in the representation that the reduction works in.
    pub(super) fn reduction_operand(
        &mut self,
        reduction: Reduction,
        leaf: &Value,
        subject: &str,
    ) -> Checked<Scalar> {
        let scalar = self.scalar(leaf)?;
        match reduction {
            Reduction::Sum | Reduction::Mean | Reduction::PreciseSum => {
                self.summable_scalar(&scalar, subject)
            }
            Reduction::Decided(_) => self.signal_operand(leaf, subject),
            Reduction::Product => self.plain_float(leaf, subject),
            Reduction::Quantile(_) if scalar.kind == Kind::Duration => Ok(scalar),
            Reduction::Moment(_) | Reduction::Quantile(_) => {
                Ok(self.float_operand(leaf, subject)?.0)
            }
            _ => Ok(scalar),
        }
    }

    /// A number or a duration as it is, and a signal as 0 or 1.
    pub fn summable(&mut self, value: &Value, subject: &str) -> Checked {
        self.by_element(std::slice::from_ref(value), &mut |builder, cells| {
            let scalar = builder.scalar(&cells[0])?;
            Ok(builder.summable_scalar(&scalar, subject)?.into())
        })
    }

    fn summable_scalar(&mut self, scalar: &Scalar, subject: &str) -> Checked<Scalar> {
        match scalar.kind {
            Kind::Duration => Ok(scalar.clone()),
            Kind::Signal => Ok(scalar.with(Kind::INT, self.op1(Prim::BoolToInt, scalar.value))),
            _ => self.number_operand(&scalar.clone().into(), subject),
        }
    }

    fn reduce_scalars(
        &mut self,
        reduction: Reduction,
        along: Along,
        operands: &[Scalar],
    ) -> Checked<Scalar> {
        let known: Vec<NodeId> = operands.iter().map(|operand| self.known(operand)).collect();
        let (known, x) = (self.all(known), &operands[0]);
        let value = x.value;
        let [count] = self.fold_lanes(along, known, [NodeId::ZERO], |builder, [seen]| {
            [builder.apply_with(Prim::Add, seen, 1)]
        });
        let any_known = self.op2(Prim::Lt, NodeId::ZERO, count);
        let result = match reduction {
            Reduction::Count | Reduction::CountDistinct => {
                return Ok(Scalar::new(Kind::INT, count));
            }
            Reduction::Decided(deciding) => {
                let (prim, start) = if deciding {
                    (Prim::Or, NodeId::FALSE)
                } else {
                    (Prim::And, NodeId::TRUE)
                };
                let [result] = self.fold_lanes(along, known, [start], |builder, [so_far]| {
                    [builder.op2(prim, so_far, value)]
                });
                return Ok(Scalar::new(Kind::Signal, result));
            }
            _ if x.kind == Kind::Any => return Ok(self.unknown_like(x, along)),
            Reduction::PreciseSum if x.kind.is_float() => self.precise_total(along, known, x),
            Reduction::Sum | Reduction::PreciseSum => self.total(along, known, x),
            Reduction::Mean => {
                let exact = if x.kind.repr() == Some(Repr::Int) {
                    self.as_whole_decimal(x)
                } else {
                    x.clone()
                };
                let total = self.total(
                    along,
                    known,
                    &Scalar {
                        valid: NodeId::TRUE,
                        ..exact
                    },
                );
                self.mean_of(&total, count, &x.kind)?
            }
            Reduction::Product => {
                let one = self.float(1.0);
                let [product] = self.fold_lanes(along, known, [one], |builder, [so_far]| {
                    [formula!(builder, (so_far * value))]
                });
                Scalar::new(Kind::NUM, product)
            }
            Reduction::First | Reduction::Last | Reduction::Extreme(_) => {
                self.picked(reduction, along, known, operands)
            }
            Reduction::Moment(moment) => return self.moment_of(moment, along, known, operands),
            Reduction::Quantile(fraction) => {
                let Along::Rows(scope) = along else {
                    return Ok(Scalar::NA);
                };
                let flow = scope.flow(self.and(scope.live, known));
                let value = self.quantile_operand(x);
                let quantile = self.add(
                    Op::Quantile {
                        fraction,
                        capacity: scope.whole_capacity(),
                    },
                    Ty::Float,
                    &flow.then(&[value]),
                );
                return Ok(self.quantile_result(&x.kind, quantile));
            }
        };
        Ok(self.keep_if(&result, any_known))
    }

    /// The reduction of `na` is `na`, and that of unknown state is unknown.
    fn unknown_like(&mut self, na: &Scalar, along: Along) -> Scalar {
        match along {
            Along::Elements { index, .. } => self.map_nodes(na, |builder, node| {
                builder.substitute(&[node], index, |_, _, _| NodeId::ZERO)[0]
            }),
            Along::Rows(_) => Scalar::NA,
        }
    }

    pub(super) fn quantile_operand(&mut self, x: &Scalar) -> NodeId {
        if x.kind == Kind::Duration {
            self.op1(Prim::DecimalToFloat(0), x.value)
        } else {
            x.value
        }
    }

    pub(super) fn quantile_result(&mut self, kind: &Kind, quantile: NodeId) -> Scalar {
        if *kind != Kind::Duration {
            return Scalar::new(kind.clone(), quantile);
        }
        let nanosecond = Scalar::new(Kind::Duration, self.wide(1));
        self.scaled_by_float(
            Arithmetic::Multiply,
            &nanosecond,
            &Scalar::new(Kind::NUM, quantile),
        )
    }

    /// An `int` with room to be added up 2^63 times.
    pub(super) fn as_whole_decimal(&mut self, x: &Scalar) -> Scalar {
        x.with(Kind::decimal(0), self.op1(Prim::Widen, x.value))
    }

    /// The left fold from zero.
    fn total(&mut self, along: Along, known: NodeId, x: &Scalar) -> Scalar {
        let zero = self.constant_as(&0.into(), &x.kind).value;
        let (mut step, vars) = self.begin_step(&[zero]);
        let next = self.combine_alike(
            Arithmetic::Add,
            &Scalar::new(x.kind.clone(), vars[0]),
            &Scalar::new(x.kind.clone(), x.value),
        );
        let cannot_overflow = self
            .operands_of(x.value, &Prim::BoolToInt)
            .or(self.operands_of(x.value, &Prim::Widen))
            .is_some();
        (step.nexts, step.poison) = (
            vec![next.value],
            if cannot_overflow {
                Poison::NONE
            } else {
                next.poison
            },
        );
        let (lanes, poison) = self.fold_step(along, known, step);
        Scalar {
            poison,
            ..Scalar::new(x.kind.clone(), lanes[0])
        }
    }

    /// `total` over `count`, for values of `kind`.
    pub(super) fn mean_of(
        &mut self,
        total: &Scalar,
        count: NodeId,
        kind: &Kind,
    ) -> Checked<Scalar> {
        let count = Scalar::new(Kind::INT, count);
        let Kind::Number(repr, dim) = kind else {
            return self.scaled_duration(Arithmetic::Divide, total, &count.into());
        };
        let total = if *repr == Repr::Int {
            self.widen(total, &Kind::NUM)
        } else {
            total.clone()
        };
        let mean = self.combine_numbers(Arithmetic::Divide, &total, &count)?;
        Ok(mean.with(
            Kind::Number(mean.kind.repr().unwrap_or(*repr), dim.clone()),
            mean.value,
        ))
    }

    /// Neumaier's sum.
    fn precise_total(&mut self, along: Along, known: NodeId, x: &Scalar) -> Scalar {
        let zero = self.float(0.0);
        let [total, lost] = self.fold_lanes(along, known, [zero; 2], |builder, [total, lost]| {
            let (next, error) = builder.add_exactly(total, x.value);
            [next, formula!(builder, (lost + error))]
        });
        Scalar::new(x.kind.clone(), self.compensated(total, lost))
    }

    /// The rounded sum, and what the rounding lost.
    pub(super) fn add_exactly(&mut self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let sum = formula!(self, (a + b));
        let b_part = formula!(self, (sum - a));
        (sum, formula!(self, ((a - (sum - b_part)) + (b - b_part))))
    }

    pub(super) fn compensated(&mut self, total: NodeId, lost: NodeId) -> NodeId {
        // Beside an infinity the error is NaN, and the plain total is the answer.
        let (corrected, is_infinite) =
            (formula!(self, (total + lost)), self.op1(Prim::IsNan, lost));
        self.select(is_infinite, total, corrected)
    }

    /// One leaf of the picked row's cell, even if that leaf is `na`.
    fn part_of_picked(
        &mut self,
        reduction: Reduction,
        along: Along,
        present: NodeId,
        operands: &[Scalar],
    ) -> Scalar {
        let (leaf, key) = (&operands[0], &operands[1..]);
        let known: Vec<NodeId> = key
            .iter()
            .map(|key| self.known(key))
            .chain([present])
            .collect();
        let known = self.all(known);
        let [value, is_there] = [leaf.clone(), Scalar::new(Kind::Signal, leaf.valid)]
            .map(|lane| self.picked(reduction, along, known, &[&[lane], key].concat()));
        // With no row to pick, the signal keeps its blank, which is false.
        self.keep_if(&value, is_there.value)
    }

    /// The reductions that give the value of one row.
    fn picked(
        &mut self,
        reduction: Reduction,
        along: Along,
        known: NodeId,
        operands: &[Scalar],
    ) -> Scalar {
        let (x, key) = (operands[0].value, operands[operands.len() - 1].value);
        let [blank, blank_key] = [x, key].map(|node| {
            let ty = self.ty(node);
            self.blank(ty)
        });
        let picked = match reduction {
            Reduction::Last => self.fold_lanes(along, known, [blank], |_, _| [x])[0],
            Reduction::Extreme(op) if operands.len() == 1 && self.ty(x) == Ty::Float => {
                let start = self.float(if op == Comparison::Less {
                    f64::INFINITY
                } else {
                    f64::NEG_INFINITY
                });
                self.fold_lanes(along, known, [start], |builder, [best]| {
                    [builder.better(op, x, best)]
                })[0]
            }
            Reduction::Extreme(op) if operands.len() == 1 && self.ty(x) == Ty::Int => {
                let start = self.int(if op == Comparison::Less {
                    i64::MAX
                } else {
                    i64::MIN
                });
                self.fold_lanes(along, known, [start], |builder, [best]| {
                    [builder.better(op, x, best)]
                })[0]
            }
            Reduction::Extreme(op) => self.fold_lanes(
                along,
                known,
                [blank, blank_key, NodeId::FALSE],
                |builder, [held, best, started]| {
                    let wins = builder.ordered(op, key, best);
                    let keeps = builder.and_not(started, wins);
                    [
                        builder.select(keeps, held, x),
                        builder.select(keeps, best, key),
                        NodeId::TRUE,
                    ]
                },
            )[0],
            _ => self.fold_lanes(
                along,
                known,
                [blank, NodeId::FALSE],
                |builder, [held, started]| [builder.select(started, held, x), NodeId::TRUE],
            )[0],
        };
        Scalar::new(operands[0].kind.clone(), picked)
    }

    /// Adds up the elements within each vector cell, with `na` passing on. Other values add up as `sum` does.
    pub(crate) fn sum_within_cells(&mut self, value: &Value) -> Checked {
        if value.cell().vector_len().is_none() {
            return self.reduce(
                Reduction::Sum,
                "a vector function",
                std::slice::from_ref(value),
            );
        }
        self.by_row(std::slice::from_ref(value), &mut |builder, cells| {
            let total = builder.reduce(Reduction::Sum, "a vector function", cells)?;
            let missing = builder.is_na(&cells[0])?;
            let any_missing =
                builder.reduce(Reduction::Decided(true), "a vector function", &[missing])?;
            builder.choose(&any_missing, &Value::NA, &total)
        })
    }
}
