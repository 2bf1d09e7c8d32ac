//! What the shares hand to the merge, and the columns in which it travels.

use super::positions::row_index;
use super::reach::{Reach, Reaches};
use flux_ir::{Bits, Prim, Routine, Scalars, Ty};
use flux_logical::{Expr, ExprId, Id, Node, Over, Plan, Query, Reduction, Rel, RelId, Side, Tuple};
use std::collections::{BTreeMap, BTreeSet};

/// Some values in some rows.
pub struct Handover {
    pub rows: RelId,
    pub lanes: Vec<ExprId>,
    /// The output that these rows go straight to. Without one, they are groups or a cut.
    pub output: Option<usize>,
}

/// The query's assertions are those of the merge.
pub fn handovers(query: &Query, reaches: &Reaches<'_>) -> Vec<Handover> {
    let plan = &query.plan;
    let mut handovers = Vec::new();
    let mut merged = Vec::from_iter(query.assertions.iter().map(|&rows| Id::from(rows)));
    for (number, output) in query.outputs.iter().enumerate() {
        if reaches.is_streamed(output.rows) {
            let lanes =
                BTreeSet::from_iter(output.lanes().filter(|&lane| plan.as_const(lane).is_none()));
            handovers.push(Handover {
                rows: output.rows,
                lanes: Vec::from_iter(lanes),
                output: Some(number),
            });
        } else {
            merged.extend(output.lanes().map(Id::from).chain([output.rows.into()]));
        }
    }
    // Of a copy, only what it carries is handed over.
    let is_carried = |id: Id| matches!(plan[id], Node::Rel(_) | Node::Expr(Expr::Carry { .. }, _));
    let is_handed_over = |id: Id| {
        let is_of_copy = plan
            .domain(id)
            .is_some_and(|rows| uncopied(plan, rows) != rows);
        reaches.of(id) == Reach::Key && plan.is_closed(id) && (is_carried(id) || !is_of_copy)
    };
    let mut of_groups = BTreeMap::<RelId, Vec<ExprId>>::new();
    for id in plan.reachable(merged, |id| {
        !is_handed_over(id) && reaches.of(id) != Reach::Whole
    }) {
        if let Some(groups) = plan.domain(id).filter(|_| is_handed_over(id)) {
            of_groups
                .entry(groups)
                .or_default()
                .extend(plan.as_expr(id));
        }
    }
    handovers.extend(of_groups.into_iter().map(|(rows, lanes)| Handover {
        rows,
        lanes,
        output: None,
    }));
    handovers
}

/// The rows that a plain copy is made of, which a share hands over in its place. Any other rows stand for themselves.
pub fn uncopied(plan: &Plan, rows: RelId) -> RelId {
    match &plan[rows] {
        Rel::Sort {
            input,
            keys,
            limit: None,
            ..
        } if keys.is_empty() => *input,
        _ => rows,
    }
}

/// Values that sort the rows, or the groups, into the order that one machine has them in. The first is a position in the source.
pub fn places(plan: &mut Plan, rows: RelId) -> Vec<ExprId> {
    let rows = plan.origin(uncopied(plan, rows));
    if let Rel::Scan { .. } = plan[rows] {
        return vec![row_index(plan, rows)];
    }
    let input = plan.input(rows, Side::Left);
    let before = places(plan, input).into_iter();
    let own = match plan[rows] {
        Rel::GroupBy { .. } => {
            let over = Over {
                rows: input,
                groups: Some(rows),
            };
            let first = |value| {
                plan.parts::<1>(Tuple::Reduce {
                    over,
                    filter: ExprId::TRUE,
                    function: Reduction::First { value },
                })[0]
            };
            return before.map(first).collect();
        }
        Rel::Repeat { .. } => Some(plan.expr(Expr::CopyNumber { repeat: rows }, Ty::Int)),
        Rel::Join(ref join) if join.fanout.limit == 1 => None,
        _ => {
            let right = row_index(plan, plan.input(rows, Side::Right));
            Some(plan.carry(rows, Side::Right, right))
        }
    };
    before
        .map(|place| plan.carry(rows, Side::Left, place))
        .chain(own)
        .collect()
}

/// A `Wide` goes as two `Int`s, because a cell whose fault is still to be raised may be no valid decimal.
pub fn sent(plan: &mut Plan, lane: ExprId) -> Vec<ExprId> {
    if plan.ty(lane) != Ty::Wide {
        return vec![lane];
    }
    let high = |wide: i128| (wide.wrapping_sub(i128::from(wide as i64)) >> 64) as i64;
    let routine = Routine::new("high_half", &[Ty::Wide], Ty::Int, move |x| high(x.wide(0)));
    vec![plan.op1(Prim::Narrow, lane), plan.call(routine, &[lane])]
}

/// The inverse of [`sent`]. `next` gives the next column, which has that type.
pub fn received(plan: &mut Plan, ty: Ty, next: &mut impl FnMut(&mut Plan, Ty) -> ExprId) -> ExprId {
    if ty != Ty::Wide {
        return next(plan, ty);
    }
    let [low, high] = [(); 2]
        .map(|()| next(plan, Ty::Int))
        .map(|half| plan.op1(Prim::Widen, half));
    let unit = plan.constant(Ty::Wide, Bits(1 << 64));
    let high = plan.op2(Prim::Mul, high, unit);
    plan.op2(Prim::Add, high, low)
}
