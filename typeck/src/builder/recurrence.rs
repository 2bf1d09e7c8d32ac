//! `scan`, `fold` and `iterate`: state whose kind is inferred from its first value and its step.

use super::along::{Along, Lanes, Step};
use super::{Builder, Checked, Failure, MAX_PARTS, state_in_column};
use crate::value::{Poison, Scalar, Value};
use flux_ir::{Binder, Code, Diagnostic, NodeId, Op, Plan, Prim, Ty};
use flux_kinds::{Axis, Kind};
use indexmap::IndexSet;

/// A front end that can check a step function while the builder is in the middle of a recurrence.
pub trait Host {
    fn builder(&mut self) -> &mut Builder;

    /// Runs a check whose failure is no fault of the program's.
    fn attempt<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T>;
}

/// A field takes one round to learn from another, so a longer chain of fields counts as never settling.
const MAX_ROUNDS: usize = 24;
/// After this many rounds, every leaf is taken to be nullable.
const EXACT_NULLABLE_ROUNDS: usize = 4;
/// Placing a leaf on the price axis checks the step again, so a larger state stays as it was learned.
const MAX_PLACED_LEAVES: usize = 32;

/// The state's kind, and which of its leaves can be `na` without being floats.
pub(super) struct Layout {
    kind: Kind,
    nullable: Vec<bool>,
}

/// Variables that stand for a row's own nodes.
struct StandIns {
    binder: Binder,
    nodes: IndexSet<NodeId>,
}

type StepFunction<'a, H> = &'a mut dyn FnMut(&mut H, Value) -> Checked;

/// `scan` if `each_row`, and otherwise `fold`. `next` takes the state and the element.
pub fn recur<H: Host>(
    host: &mut H,
    each_row: bool,
    elements: &Value,
    init: &Value,
    next: &mut dyn FnMut(&mut H, Value, Value) -> Checked,
) -> Checked {
    let subject = if each_row { "`scan`" } else { "`fold`" };
    let builder = host.builder();
    let elements = match elements {
        Value::Table(table) => Value::over(Some(table.scope), table.fields.clone().into()),
        other => other.clone(),
    };
    let (along, element) = builder.along_whole(&elements, subject)?;
    // Along a vector, a state that reads a column is stepped afresh in each row.
    let (init_scope, init) = builder.split(init)?;
    if init_scope.is_some() && matches!(along, Along::Rows(_)) {
        return Err(Failure::new(
            Code::ErrArg,
            format!("the first state of {subject} is one value, not a column"),
        )
        .help("to start from the first row, write `first(x)`"));
    }
    let along = match along {
        Along::Rows(scope) => Along::Rows(builder.meeting(scope, std::slice::from_ref(&init))?),
        elements => elements,
    };
    let mut row_scope = init_scope;
    let (element, stand_ins) = match along {
        Along::Rows(_) => builder.disguise(&element),
        Along::Elements { index, .. } => (
            element,
            StandIns {
                binder: index,
                nodes: IndexSet::new(),
            },
        ),
    };
    let (layout, step) = settle(host, &init, &mut |host, state| {
        let next = next(host, Value::over(init_scope, state), element.clone())?;
        if let Along::Rows(scope) = along {
            let next = host.builder().adopt(&scope, &next)?;
            return Ok(host.builder().reveal(&next, &stand_ins));
        }
        let (own, cell) = host.builder().split(&next)?;
        row_scope = host.builder().merge(row_scope, own)?;
        Ok(cell)
    })?;
    if row_scope.is_some() && host.builder().held_for.contains(&step.binder) {
        return Err(state_in_column());
    }
    let result = host
        .builder()
        .step_along(along, each_row, &layout, &init, step)?;
    Ok(if row_scope.is_some() {
        Value::over(row_scope, result)
    } else {
        result
    })
}

/// `next` takes the state and the step's number. If it `ends_early`, the state's last leaf is a signal that says when.
pub fn iterate<H: Host>(
    host: &mut H,
    times: u64,
    ends_early: bool,
    init: &Value,
    next: &mut dyn FnMut(&mut H, Value, Value) -> Checked,
) -> Checked {
    let (mut scope, init) = host.builder().split(init)?;
    let (binder, index) = host.builder().fresh_index();
    let init_scope = scope;
    let (layout, step) = settle(host, &init, &mut |host, state| {
        let next = next(
            host,
            Value::over(init_scope, state),
            Scalar::new(Kind::INT, index).into(),
        )?;
        let (own, cell) = host.builder().split(&next)?;
        scope = host.builder().merge(scope, own)?;
        Ok(cell)
    })?;
    let builder = host.builder();
    let is_done = if ends_early {
        builder.var(step.binder, step.inits.len() - 1, Ty::Bool)
    } else {
        NodeId::FALSE
    };
    let lanes = builder.step_loop(times, binder, step, is_done);
    let (state, init_fault) = (builder.state(&layout, lanes), builder.poison_of(&init));
    Ok(Value::over(scope, builder.poisoned(&state, init_fault)))
}

/// Checks the step until the state's kind and nullability stop changing.
pub(super) fn settle<H: Host>(
    host: &mut H,
    init: &Value,
    next: StepFunction<'_, H>,
) -> Checked<(Layout, Step)> {
    let mut layout = Layout {
        kind: infer(host, init, next)?,
        nullable: Vec::new(),
    };
    let mut last_kind = layout.kind.clone();
    for round in 0..MAX_ROUNDS {
        let builder = host.builder();
        let first = builder.coerce(init, &layout.kind)?;
        layout.nullable.resize(first.scalars().len(), false);
        layout.allow_na_of(&first);
        let (mut step, vars) = builder.begin_step(&layout.lanes(&first));
        let state = builder.state(&layout, (vars, Poison::NONE));
        let stepped = next(host, state.clone())?;
        let builder = host.builder();
        let kind = builder
            .common_kind(&[state, stepped.clone()])
            .map_err(keeps_changing)?;
        if kind != layout.kind {
            last_kind = std::mem::replace(&mut layout.kind, kind);
            continue;
        }
        let stepped = builder.coerce(&stepped, &kind)?;
        if layout.allow_na_of(&stepped) {
            // Finding the nullable leaves one round at a time could take a round for each.
            layout
                .nullable
                .iter_mut()
                .for_each(|nullable| *nullable |= round >= EXACT_NULLABLE_ROUNDS);
            continue;
        }
        (step.nexts, step.poison) = (layout.lanes(&stepped), builder.poison_of(&stepped));
        builder.bound_text(&mut step);
        return Ok((layout, step));
    }
    Err(Failure::new(
        Code::ErrRepr,
        format!(
            "the state's kind keeps changing: {last_kind} becomes {}",
            layout.kind
        ),
    )
    .help("keep a decimal's places fixed with `rescale`, or compute with `.as(f64)`"))
}

fn keeps_changing(failure: Failure) -> Failure {
    failure.map(|mut diagnostic| {
        diagnostic.message = format!("the state's kind keeps changing: {}", diagnostic.message);
        diagnostic
            .help("each step must give the kind that it took; `.as(…)` on the first state names it")
    })
}

/// Learns the kinds of the leaves that start as constants or `na`, by stepping with them unknown.
fn infer<H: Host>(host: &mut H, init: &Value, next: StepFunction<'_, H>) -> Checked<Kind> {
    let mut kind = host
        .builder()
        .shared_kind(std::slice::from_ref(init), false)?;
    if kind.leaf_count() > MAX_PARTS {
        return Err(Failure::new(
            Code::ErrLimit,
            format!("a state may have at most {MAX_PARTS} parts"),
        ));
    }
    for _ in 0..MAX_ROUNDS {
        if !kind.leaves().contains(&&Kind::Any) {
            break;
        }
        let unknown = host.builder().unknown(&kind)?;
        let stepped = next(host, unknown.clone())?;
        let learned = host
            .builder()
            .shared_kind(&[unknown, stepped], false)
            .map_err(keeps_changing)?;
        if learned.leaf_count() > MAX_PARTS {
            return Err(keeps_changing(Failure::new(
                Code::ErrDim,
                "it grows with each step",
            )));
        }
        if std::mem::replace(&mut kind, learned) == kind {
            break;
        }
        host.builder().starting_from(&kind, init)?;
    }
    let kind = host.builder().starting_from(&kind, init)?;
    place_on_axis(host, kind, init, next)
}

/// A price that was learned from `state + x` can stand for a point or a distance, since the state could
/// have been either. It is the one that a step gives back unchanged, if there is one.
fn place_on_axis<H: Host>(
    host: &mut H,
    mut kind: Kind,
    init: &Value,
    next: StepFunction<'_, H>,
) -> Checked<Kind> {
    let given = host
        .builder()
        .shared_kind(std::slice::from_ref(init), false)?;
    let (given, leaves): (_, Vec<Kind>) =
        (given.leaves(), kind.leaves().into_iter().cloned().collect());
    for (at, leaf) in leaves
        .iter()
        .enumerate()
        .filter(|_| leaves.len() <= MAX_PLACED_LEAVES)
    {
        let Kind::Number(repr, dim) = leaf else {
            continue;
        };
        if dim.axis() != Axis::Either || given.len() != leaves.len() || *given[at] != Kind::Any {
            continue;
        }
        for axis in [Axis::Distance, Axis::Point] {
            let (placed, mut places) = (Kind::Number(*repr, dim.with_axis(axis)), 0..);
            let state = host.builder().unknown(&kind)?.map_scalars(|scalar| {
                match places.next() == Some(at) {
                    true => scalar.with(placed.clone(), scalar.value),
                    false => scalar.clone(),
                }
            });
            let stepped = host.attempt(|host| {
                let stepped = next(host, state.clone())?;
                let builder = host.builder();
                Ok((
                    builder.kind_of(&stepped)?,
                    builder.common_kind(&[state, stepped])?,
                ))
            });
            if let Some((_, common)) =
                stepped.filter(|(own, _)| own.leaves().get(at) == Some(&&placed))
            {
                kind = common;
                break;
            }
        }
    }
    Ok(kind)
}

impl Layout {
    /// Whether a leaf newly became nullable.
    fn allow_na_of(&mut self, state: &Value) -> bool {
        let mut changed = false;
        for (nullable, scalar) in self.nullable.iter_mut().zip(state.scalars()) {
            changed |= !*nullable && scalar.valid != NodeId::TRUE;
            *nullable |= scalar.valid != NodeId::TRUE;
        }
        changed
    }

    fn has_validity_lane(kind: &Kind, nullable: bool) -> bool {
        nullable && !kind.is_float() && *kind != Kind::Any
    }

    fn lanes(&self, state: &Value) -> Vec<NodeId> {
        let lanes = |(scalar, &nullable): (&Scalar, &bool)| {
            [scalar.value]
                .into_iter()
                .chain(Layout::has_validity_lane(&scalar.kind, nullable).then_some(scalar.valid))
        };
        state
            .scalars()
            .into_iter()
            .zip(&self.nullable)
            .flat_map(lanes)
            .collect()
    }
}

impl Builder {
    /// A step's element is one row's value. As a variable, it cannot be mistaken for its column by a reduction in the step.
    fn disguise(&mut self, element: &Value) -> (Value, StandIns) {
        let (binder, mut nodes) = (self.open_binder(), IndexSet::new());
        let mut stand_in = |builder: &mut Builder, node: NodeId| {
            if builder.rows(node) == NodeId::UNIT || !builder.is_closed(node) {
                return node;
            }
            let ty = builder.ty(node);
            let var = builder.var(binder, nodes.insert_full(node).0, ty);
            builder
                .hints
                .extend(builder.hints.get(&node).cloned().map(|hint| (var, hint)));
            var
        };
        (
            element.map_scalars(|scalar| self.map_nodes(scalar, &mut stand_in)),
            StandIns { binder, nodes },
        )
    }

    fn reveal(&mut self, cell: &Value, stand_ins: &StandIns) -> Value {
        self.substitute_in(cell, stand_ins.binder, |var| stand_ins.nodes[var])
    }

    /// The state after each step if `each_row`, and otherwise after the last.
    fn step_along(
        &mut self,
        along: Along,
        each_row: bool,
        layout: &Layout,
        init: &Value,
        step: Step,
    ) -> Checked {
        let init_fault = self.poison_of(init);
        let state = |builder: &mut Builder, lanes: Lanes| {
            let state = builder.state(layout, lanes);
            builder.poisoned(&state, init_fault)
        };
        match along {
            _ if !each_row => {
                let lanes = self.fold_step(along, NodeId::TRUE, step);
                Ok(state(self, lanes))
            }
            Along::Rows(scope) => {
                let lanes = self.step_rows(scope.flow(scope.live), step, Op::Part);
                Ok(Value::over(Some(scope), state(self, lanes)))
            }
            Along::Elements { len, index } if self.can_be_rows(&step, index) => {
                let (scope, position) = self.positions(len);
                let body = self.substitute(
                    &[&step.poison.nodes(), &step.nexts[..]].concat(),
                    index,
                    |_, _, _| position,
                );
                let step = Step {
                    poison: Poison::from_nodes(&body),
                    nexts: body[Poison::NODES..].to_vec(),
                    ..step
                };
                let lanes = self.step_rows(scope.flow(NodeId::TRUE), step, Op::Part);
                let cell = state(self, lanes);
                Ok(self.back_from_rows(along, scope, cell))
            }
            Along::Elements { len, .. } if len > MAX_PARTS => Err(Failure::new(
                Code::ErrLimit,
                format!("a scan within a step or a row may have at most {MAX_PARTS} elements"),
            )),
            Along::Elements { len, index } => {
                let states = self.step_unrolled(len, index, step);
                Ok(Value::Vector(
                    states.into_iter().map(|lanes| state(self, lanes)).collect(),
                ))
            }
        }
    }

    /// Like `along`, but a table's unreadable columns may come along unused.
    fn along_whole(&mut self, elements: &Value, subject: &str) -> Checked<(Along, Value)> {
        if let (Some(scope), cell) = self.split(elements)? {
            return Ok((Along::Rows(scope), cell));
        }
        let Value::Record(fields) = elements else {
            let (along, cells) = self.along(std::slice::from_ref(elements), subject)?;
            return Ok((along, cells[0].clone()));
        };
        let vectors: Vec<Value> = fields.values().cloned().collect();
        let (along, cells) = self.along(
            if vectors.is_empty() {
                std::slice::from_ref(elements)
            } else {
                &vectors
            },
            subject,
        )?;
        Ok((
            along,
            fields
                .keys()
                .cloned()
                .zip(cells)
                .collect::<crate::value::Fields>()
                .into(),
        ))
    }

    pub(super) fn state(&mut self, layout: &Layout, (lanes, poison): Lanes) -> Value {
        let (mut lanes, mut nullable) = (lanes.into_iter(), layout.nullable.iter());
        let shape = self.coerce(&Value::NA, &layout.kind).unwrap_or(Value::NA);
        shape.map_scalars(|leaf| {
            let value = lanes.next().unwrap_or(leaf.value);
            let has_validity =
                Layout::has_validity_lane(&leaf.kind, nullable.next() == Some(&true));
            let valid = if has_validity {
                lanes.next().unwrap_or(leaf.valid)
            } else {
                NodeId::TRUE
            };
            if leaf.kind == Kind::Any {
                Scalar::NA
            } else {
                Scalar {
                    kind: leaf.kind.clone(),
                    value,
                    valid,
                    poison,
                }
            }
        })
    }

    /// The kind of a state that starts as `init` and steps to `kind`.
    fn starting_from(&mut self, kind: &Kind, init: &Value) -> Checked<Kind> {
        let learned = self.coerce(&Value::NA, kind)?;
        self.common_kind(&[learned, init.clone()])
            .map_err(keeps_changing)
    }

    /// A state of `kind` about whose value nothing is known.
    fn unknown(&mut self, kind: &Kind) -> Checked {
        let binder = self.open_binder();
        let valid = self.var(binder, 0, Ty::Bool);
        self.coerce(
            &Scalar {
                valid,
                ..Scalar::NA
            }
            .into(),
            kind,
        )
    }

    /// Whether a step along a vector is the same in every row and every enclosing step.
    fn can_be_rows(&self, step: &Step, index: Binder) -> bool {
        let nodes = step
            .inits
            .iter()
            .chain(&step.nexts)
            .copied()
            .chain(step.poison.nodes());
        nodes.into_iter().all(|node| {
            self.rows(node) == NodeId::UNIT
                && self
                    .free(node)
                    .iter()
                    .all(|free| [index, step.binder].contains(free))
        })
    }

    /// Text that a step builds from its own state could grow without end, so it has a fixed allowance.
    fn bound_text(&mut self, step: &mut Step) {
        for next in step.nexts.clone() {
            if self.ty(next) == Ty::Text && self.builds_text(&[next], step.binder) {
                let len = self.op1(Prim::TextLen, next);
                let limit = self.int(Plan::STATE_TEXT_BYTES as i64);
                let too_long = self.op2(Prim::Lt, limit, len);
                let message = format!(
                    "text in a state is longer than {} bytes",
                    Plan::STATE_TEXT_BYTES
                );
                let own = self.poison(
                    too_long,
                    Diagnostic::new(Code::ErrCap, message).help("keep its end with `slice`"),
                    None,
                );
                step.poison = self.either(step.poison, own);
            }
        }
    }
}
