//! Reductions over a trailing window.
//!
//! Each is a merge of two adjacent parts, so a value that has left the window has no effect at all.

use super::along::Along;
use super::temporal::step_nanos;
use super::{Builder, Checked, Comparison, Failure, Reduction};
use crate::value::{Poison, Scalar, Scope, Value};
use flux_ir::{Code, Diagnostic, Extent, Measure, NodeId, Op, Prim, Ty};
use flux_kinds::{Kind, Repr};

pub enum Window {
    Rows(u64),
    Time {
        nanos: i128,
        on: Value,
        max_rows: u64,
    },
}

/// A window placed on some rows.
pub(super) struct Frame {
    /// The operands of its flow and extent.
    pub head: Vec<NodeId>,
    pub extent: Extent,
    /// No blanked row's own time lies in the window.
    is_clear: NodeId,
}

/// A window, with the operands that it goes over.
pub(super) struct Placed {
    along: Along,
    pub scope: Scope,
    pub cells: Vec<Value>,
    pub frame: Frame,
    /// The row is no hole, whatever its cells hold.
    solid: NodeId,
    can_fill: bool,
    /// The operands' first fault so far, if it is put off.
    fault: Poison,
}

type Merge<'a> = &'a mut dyn FnMut(&mut Builder, &[NodeId], &[NodeId], [NodeId; 2]) -> Vec<NodeId>;

impl Builder {
    pub(super) fn place_window(
        &mut self,
        subject: &str,
        operands: &[Value],
        window: &Window,
    ) -> Checked<Placed> {
        let mut values = operands.to_vec();
        values.extend(if let Window::Time { on, .. } = window {
            Some(on.clone())
        } else {
            None
        });
        let (along, scope, mut cells) = self.along_rows(&values, subject)?;
        self.warn_of_holes(&scope, subject);
        let mut fault = Poison::NONE;
        for cell in &mut cells {
            let (sound, own) = self.without_fault(&scope, cell, Op::Part);
            (*cell, fault) = (sound, self.either(fault, own));
        }
        let flow = scope.flow(scope.present);
        let (frame, can_fill) = match *window {
            Window::Rows(rows) => {
                let can_fill = rows <= scope.capacity.rows();
                let extent = Extent::Rows(if can_fill { rows } else { 1 });
                (
                    Frame {
                        head: flow.then(&[]),
                        extent,
                        is_clear: NodeId::TRUE,
                    },
                    can_fill,
                )
            }
            Window::Time {
                nanos, max_rows, ..
            } => (
                self.time_frame(&scope, &cells[operands.len()], nanos, max_rows)?,
                true,
            ),
        };
        // A row with no time is a hole, like a blanked one.
        let timed = cells
            .get(operands.len())
            .map_or(NodeId::TRUE, |time| time.scalars()[0].valid);
        let solid = if scope.live == scope.present {
            timed
        } else {
            self.and(scope.live, timed)
        };
        cells.truncate(operands.len());
        Ok(Placed {
            along,
            scope,
            cells,
            frame,
            solid,
            can_fill,
            fault,
        })
    }

    /// A window's result as a column or a vector, with `na` unless the window is full of rows that are `known`.
    pub(super) fn where_solid(&mut self, placed: &Placed, known: NodeId, cell: &Value) -> Value {
        let (known, can_fill) = (
            self.and(known, placed.solid),
            self.constant(Ty::Bool, placed.can_fill),
        );
        let conditions = [
            self.is_solid(&placed.frame, known),
            placed.frame.is_clear,
            can_fill,
        ];
        let is_there = self.all(conditions);
        let cell = cell.map_scalars(|scalar| self.keep_if(scalar, is_there));
        let cell = self.poisoned(&cell, placed.fault);
        self.back_from_rows(placed.along, placed.scope, cell)
    }

    pub(crate) fn reduce_window(
        &mut self,
        reduction: Reduction,
        subject: &str,
        operands: &[Value],
        window: &Window,
    ) -> Checked {
        let Placed {
            along,
            scope,
            cells,
            frame,
            solid,
            can_fill,
            fault,
        } = self.place_window(subject, operands, window)?;
        let cell = self.zip(&cells, true, &mut |builder, leaves| {
            let mut scalars = Vec::new();
            for leaf in leaves {
                let scalar = builder.reduction_operand(reduction, leaf, subject)?;
                let scalar = builder.consume(&scalar, &scope);
                scalars.push(builder.keep_if(&scalar, solid));
            }
            let result = builder.window_of(reduction, &frame, &scope, &scalars)?;
            Ok(if can_fill {
                builder.keep_if(&result, frame.is_clear)
            } else {
                builder.missing(&result.kind)
            }
            .into())
        })?;
        let cell = self.poisoned(&cell, fault);
        Ok(self.back_from_rows(along, scope, cell))
    }

    pub(super) fn warn_of_holes(&mut self, scope: &Scope, subject: &str) {
        if scope.live != scope.present {
            let warning = Diagnostic::new(
                Code::WarnHoles,
                format!("{subject} sees each blanked row as a hole, and gives `na` there"),
            )
            .at(self.at)
            .help(match scope.grouping {
                Some(_) => "put `where` before `groupBy`, so that the blanked rows belong to no group",
                None => "call `compact()` after `where` to close the gaps, or compute this before `where`",
            });
            self.warnings.push(warning);
        }
    }

    fn time_frame(
        &mut self,
        scope: &Scope,
        on: &Value,
        nanos: i128,
        max_rows: u64,
    ) -> Checked<Frame> {
        let on = self.moment_operand(on, "`on`")?;
        let on = self.consume(&on, scope);
        let (flow, has_time) = (scope.flow(scope.present), self.and(scope.live, on.valid));
        let checked = self.ascending(scope.flow(has_time), &on, "the times of a window", "on");
        let earliest = self.int(i64::MIN);
        let latest = self.running(flow, Op::Part, earliest, |builder, last| {
            builder.select(has_time, checked, last)
        });
        let steps = (nanos as u128)
            .div_ceil(step_nanos(&on.kind) as u128)
            .min(i64::MAX as u128) as i64;
        let (cutoff, wraps) = (
            self.apply_with(Prim::Sub, latest, steps),
            self.apply_with(Prim::SubOverflows, latest, steps),
        );
        let cutoff = self.select(wraps, earliest, cutoff);
        let diagnostic = Diagnostic::new(
            Code::ErrCap,
            format!("a window of time holds more rows than `maxRows: {max_rows}`"),
        )
        .help("raise `maxRows`, or shorten the window");
        let time = flux_ir::Detail {
            name: "".into(),
            kind: on.kind.clone(),
            nullable: false,
            keyed: false,
        };
        let cap = self.int(max_rows as i64);
        let site = self.fault_site(&[cutoff, cap], diagnostic, vec![time]);
        let extent = Extent::Time {
            max_rows: max_rows.min(scope.capacity.rows().max(1)),
            site,
        };
        let mut is_clear = self.is_clear_of_holes(scope, has_time, cutoff, latest);
        if scope.live != scope.present {
            let of_blanks = self.is_clear_of_blanks(scope, &on, cutoff, latest);
            is_clear = self.and(is_clear, of_blanks);
        }
        Ok(Frame {
            head: scope
                .flow(has_time)
                .then(&[latest, cutoff, self.fault_row(scope.rows)]),
            extent,
            is_clear,
        })
    }

    /// A hole takes no room in the window. It counts at the time of the row before it, because its own may be missing or out of order.
    fn is_clear_of_holes(
        &mut self,
        scope: &Scope,
        has_time: NodeId,
        cutoff: NodeId,
        latest: NodeId,
    ) -> NodeId {
        if has_time == scope.present {
            return NodeId::TRUE;
        }
        let earliest = self.int(i64::MIN);
        let hole_time = self.running(
            scope.flow(scope.present),
            Op::Part,
            earliest,
            |builder, last| builder.select(has_time, last, latest),
        );
        let has_left = self.op2(Prim::Le, hole_time, cutoff);
        self.and(has_time, has_left)
    }

    /// A blanked row is a hole at its own time too.
    fn is_clear_of_blanks(
        &mut self,
        scope: &Scope,
        on: &Scalar,
        cutoff: NodeId,
        latest: NodeId,
    ) -> NodeId {
        let (is_timed_blank, earliest) = (self.and_not(on.valid, scope.live), self.int(i64::MIN));
        let blank_time = self.running(
            scope.flow(scope.present),
            Op::Part,
            earliest,
            |builder, last| builder.select(is_timed_blank, on.value, last),
        );
        let (has_left, is_later) = (
            self.op2(Prim::Le, blank_time, cutoff),
            self.op2(Prim::Lt, latest, blank_time),
        );
        self.or(has_left, is_later)
    }

    pub(super) fn merged(
        &mut self,
        frame: &Frame,
        elements: &[NodeId],
        merge: Merge<'_>,
    ) -> Vec<NodeId> {
        let lanes = elements.len();
        let (step, vars) = self.begin_step(&[elements, elements, &[NodeId::NAN; 2]].concat());
        let merged = merge(
            self,
            &vars[..lanes],
            &vars[lanes..2 * lanes],
            [vars[2 * lanes], vars[2 * lanes + 1]],
        );
        let tuple = self.window(&frame.head, frame.extent, step.binder, elements, &merged);
        (0..lanes)
            .map(|lane| self.lane(Op::Part, tuple, lane))
            .collect()
    }

    fn merged_by(&mut self, frame: &Frame, element: NodeId, prim: Prim) -> NodeId {
        self.merged(frame, &[element], &mut |builder, a, b, _| {
            vec![builder.op2(prim.clone(), a[0], b[0])]
        })[0]
    }

    /// Whether the window is full and has no hole.
    fn is_solid(&mut self, frame: &Frame, known: NodeId) -> NodeId {
        let Extent::Rows(rows) = frame.extent else {
            return if known == NodeId::TRUE {
                known
            } else {
                self.merged_by(frame, known, Prim::And)
            };
        };
        let run = self.running(
            flux_ir::Flow::of(&frame.head),
            Op::Part,
            NodeId::ZERO,
            |builder, run| {
                let longer = builder.apply_with(Prim::Add, run, 1);
                builder.select(known, longer, NodeId::ZERO)
            },
        );
        let rows = self.int(rows as i64);
        self.op2(Prim::Le, rows, run)
    }

    /// The number of rows in a window that is full.
    fn size(&mut self, frame: &Frame) -> NodeId {
        let one = self.int(1);
        match frame.extent {
            Extent::Rows(rows) => self.int(rows as i64),
            Extent::Time { .. } => self.merged_by(frame, one, Prim::Add),
        }
    }

    fn window_of(
        &mut self,
        reduction: Reduction,
        frame: &Frame,
        scope: &Scope,
        operands: &[Scalar],
    ) -> Checked<Scalar> {
        let known: Vec<NodeId> = operands.iter().map(|operand| self.known(operand)).collect();
        let (known, x, key) = (
            self.all(known),
            &operands[0],
            operands[operands.len() - 1].value,
        );
        let like = |value: NodeId| Scalar::new(x.kind.clone(), value);
        let result = match reduction {
            Reduction::Count => Scalar::new(Kind::INT, self.size(frame)),
            _ if x.kind == Kind::Any => Scalar::NA,
            Reduction::PreciseSum if x.kind.is_float() => {
                let zero = self.float(0.0);
                let lanes = self.merged(frame, &[x.value, zero], &mut |builder, a, b, _| {
                    let ((sum, error), (lost_a, lost_b)) =
                        (builder.add_exactly(a[0], b[0]), (a[1], b[1]));
                    vec![sum, formula!(builder, ((lost_a + lost_b) + error))]
                });
                return Ok(like(self.compensated(lanes[0], lanes[1])));
            }
            Reduction::Sum | Reduction::PreciseSum | Reduction::Mean => {
                let mut total = self.window_total(frame, x, known);
                if let Reduction::Mean = reduction {
                    let size = self.size(frame);
                    return self.mean_of(&total, size, &x.kind);
                }
                if x.kind.repr() == Some(Repr::Int) {
                    let (narrow, overflows) = self.narrowed(total.value);
                    total = self.unless_overflow(total.with(x.kind.clone(), narrow), overflows);
                }
                return Ok(total);
            }
            Reduction::Product => return Ok(like(self.merged_by(frame, x.value, Prim::FMul))),
            Reduction::Moment(moment) => {
                let elements = self.moment_element(moment, operands);
                let lanes = self.merged(frame, &elements, &mut |builder, a, b, sizes| {
                    builder.merge_moments(moment, a, b, sizes)
                });
                let size = self.size(frame);
                let size = self.op1(Prim::IntToFloat, size);
                return self.finish_moment(moment, size, &lanes, operands);
            }
            Reduction::Decided(deciding) => {
                like(self.merged_by(frame, x.value, if deciding { Prim::Or } else { Prim::And }))
            }
            Reduction::Last => like(x.value),
            Reduction::First => {
                like(self.merged(frame, &[x.value], &mut |_, a, _, _| a.to_vec())[0])
            }
            Reduction::Extreme(op) => like(self.window_extreme(frame, op, x.value, key)),
            Reduction::Quantile(fraction) => {
                let (value, zero) = (self.quantile_operand(x), self.float(0.0));
                let value = self.select(known, value, zero);
                let quantile =
                    self.sliding(frame, Measure::Quantile(fraction), value, Ty::Float)?;
                self.quantile_result(&x.kind, quantile)
            }
            Reduction::CountDistinct => {
                let key = self.identity_of(scope, x);
                Scalar::new(
                    Kind::INT,
                    self.sliding(frame, Measure::Distinct, key, Ty::Int)?,
                )
            }
        };
        let solid = self.is_solid(frame, known);
        Ok(self.keep_if(&result, solid))
    }

    /// A float total is NaN at a hole by itself. An `int` total comes back wide.
    fn window_total(&mut self, frame: &Frame, x: &Scalar, known: NodeId) -> Scalar {
        if x.kind.is_float() {
            return Scalar::new(x.kind.clone(), self.merged_by(frame, x.value, Prim::FAdd));
        }
        let valid = self.is_solid(frame, known);
        if x.kind.repr() == Some(Repr::Int) {
            let wide = self.as_whole_decimal(x);
            return Scalar {
                valid,
                ..Scalar::new(wide.kind, self.merged_by(frame, wide.value, Prim::Add))
            };
        }
        let lanes = self.merged(frame, &[x.value, NodeId::FALSE], &mut |builder, a, b, _| {
            let sum = builder.op2(Prim::Add, a[0], b[0]);
            let (overflows, earlier) = (
                builder.op1(Prim::DecimalOverflows, sum),
                builder.or(a[1], b[1]),
            );
            vec![sum, builder.or(overflows, earlier)]
        });
        self.unless_overflow(
            Scalar {
                valid,
                ..Scalar::new(x.kind.clone(), lanes[0])
            },
            lanes[1],
        )
    }

    fn window_extreme(
        &mut self,
        frame: &Frame,
        op: Comparison,
        value: NodeId,
        key: NodeId,
    ) -> NodeId {
        if value == key {
            return self.merged(frame, &[key], &mut |builder, a, b, _| {
                vec![builder.better(op, b[0], a[0])]
            })[0];
        }
        self.merged(frame, &[value, key], &mut |builder, a, b, _| {
            let newer_wins = builder.ordered(op, b[1], a[1]);
            vec![
                builder.select(newer_wins, b[0], a[0]),
                builder.select(newer_wins, b[1], a[1]),
            ]
        })[0]
    }

    fn sliding(
        &mut self,
        frame: &Frame,
        measure: Measure,
        value: NodeId,
        ty: Ty,
    ) -> Checked<NodeId> {
        if frame.extent.max_rows() >= u32::MAX.into() {
            return Err(Failure::new(
                Code::ErrLimit,
                "a window of an order statistic may hold at most 4 billion rows",
            ));
        }
        Ok(self.add(
            Op::Sliding {
                measure,
                extent: frame.extent,
            },
            ty,
            &[&frame.head[..], &[value]].concat(),
        ))
    }
}
