//! Defines the reductions as folds: a first state and a step.
//!
//! The checker steps these along a vector's elements, and lowering along a table's rows, so a sum of
//! either has the same bits.

use crate::reduction::{Moments, Reduction};
use flux_ir::{Binder, Comparison, Prim, Scalars, Ty, formula};

/// The state's first lanes are the reduction's results.
pub struct Steps<E> {
    pub binder: Binder,
    pub inits: Vec<E>,
    pub nexts: Vec<E>,
}

impl<E: Copy> Steps<E> {
    /// `next` takes the variables that stand for the state.
    pub fn new<S: Scalars<Id = E>>(
        arena: &mut S,
        inits: &[E],
        next: impl FnOnce(&mut S, &[E]) -> Vec<E>,
    ) -> Steps<E> {
        let binder = arena.open_binder();
        let var = |(lane, &init): (usize, &E)| arena.var(binder, lane, arena.ty(init));
        let vars: Vec<E> = inits.iter().enumerate().map(var).collect();
        Steps {
            binder,
            inits: inits.to_vec(),
            nexts: next(arena, &vars),
        }
    }
}

/// The rounded sum of two floats, and what the rounding lost.
pub fn add_exactly<S: Scalars>(arena: &mut S, a: S::Id, b: S::Id) -> [S::Id; 2] {
    let sum = formula!(arena, (a + b));
    let b_part = formula!(arena, (sum - a));
    [sum, formula!(arena, ((a - (sum - b_part)) + (b - b_part)))]
}

/// The wrapped sum of two `Wide`s, and `carry` with 1 added if it wrapped past the top, or -1 past the bottom.
pub fn add_wrapping<S: Scalars>(arena: &mut S, a: S::Id, b: S::Id, carry: S::Id) -> [S::Id; 2] {
    let is_negative = arena.apply_with(Prim::Lt, b, 0);
    let [down, up] = [-1, 1].map(|turn| arena.int(turn));
    let turn = arena.select(is_negative, down, up);
    let turned = arena.op2(Prim::Add, carry, turn);
    // As a choice, it costs a kernel one branch that is never taken.
    let wraps = arena.op2(Prim::WideAddOverflows, a, b);
    [
        arena.op2(Prim::Add, a, b),
        arena.select(wraps, turned, carry),
    ]
}

impl<E: Copy> Reduction<E> {
    /// `None` if it [`is_holistic`](Reduction::is_holistic).
    pub fn steps<S: Scalars<Id = E>>(&self, arena: &mut S) -> Option<Steps<E>> {
        let combining = |arena: &mut S, init: E, prim: Prim, value: E| {
            Steps::new(arena, &[init], |arena, state| {
                vec![arena.op2(prim, state[0], value)]
            })
        };
        let zero = arena.float(0.0);
        Some(match *self {
            Reduction::Count => {
                let [none, one] = [0, 1].map(|count| arena.int(count));
                combining(arena, none, Prim::Add, one)
            }
            Reduction::Sum { value } if arena.ty(value) == Ty::Float => {
                combining(arena, zero, Prim::FAdd, value)
            }
            Reduction::Sum { value } => {
                let none = arena.blank_like(value);
                combining(arena, none, Prim::Add, value)
            }
            Reduction::WideSum { value } => {
                let inits = [arena.wide(0), arena.int(0)];
                Steps::new(arena, &inits, |arena, state| {
                    add_wrapping(arena, state[0], value, state[1]).to_vec()
                })
            }
            Reduction::PreciseSum { value } => Steps::new(arena, &[zero; 2], |arena, state| {
                let [total, error] = add_exactly(arena, state[0], value);
                vec![total, arena.op2(Prim::FAdd, state[1], error)]
            }),
            Reduction::Product { value } => {
                let one = arena.float(1.0);
                combining(arena, one, Prim::FMul, value)
            }
            Reduction::Any { value } => combining(arena, S::FALSE, Prim::Or, value),
            Reduction::All { value } => combining(arena, S::TRUE, Prim::And, value),
            Reduction::First { value } | Reduction::AnyValue { value } => {
                let inits = [arena.blank_like(value), S::FALSE];
                Steps::new(arena, &inits, |arena, state| {
                    vec![arena.select(state[1], state[0], value), S::TRUE]
                })
            }
            Reduction::Last { value } => {
                let blank = arena.blank_like(value);
                Steps::new(arena, &[blank], |_, _| vec![value])
            }
            Reduction::Extreme { order, value } => extreme(arena, order, value),
            Reduction::ExtremeBy { order, value, key } => extreme_by(arena, order, value, key),
            Reduction::Moments { moments, x, y } => welford(arena, moments, x, y),
            Reduction::Quantile { .. } | Reduction::CountDistinct { .. } => return None,
        })
    }
}

/// A type that has a worst value starts from it, and so needs no flag for the first row.
fn extreme<S: Scalars>(arena: &mut S, order: Comparison, value: S::Id) -> Steps<S::Id> {
    let worst = match (arena.ty(value), order) {
        (Ty::Float, Comparison::Less) => arena.float(f64::INFINITY),
        (Ty::Float, _) => arena.float(f64::NEG_INFINITY),
        (Ty::Int, Comparison::Less) => arena.int(i64::MAX),
        (Ty::Int, _) => arena.int(i64::MIN),
        (Ty::Bool | Ty::Wide | Ty::Text, _) => return extreme_by(arena, order, value, value),
    };
    Steps::new(arena, &[worst], |arena, best| {
        vec![arena.better(order, value, best[0])]
    })
}

fn extreme_by<S: Scalars>(
    arena: &mut S,
    order: Comparison,
    value: S::Id,
    key: S::Id,
) -> Steps<S::Id> {
    let inits = [arena.blank_like(value), arena.blank_like(key), S::FALSE];
    Steps::new(arena, &inits, |arena, state| {
        let &[held, best, started] = state else {
            unreachable!("there are three lanes")
        };
        let wins = arena.ordered(order, key, best);
        let keeps = arena.and_not(started, wins);
        vec![
            arena.select(keeps, held, value),
            arena.select(keeps, best, key),
            S::TRUE,
        ]
    })
}

/// Welford's updates, extended to the higher powers by Terriberry.
fn welford<S: Scalars>(arena: &mut S, moments: Moments, x: S::Id, y: S::Id) -> Steps<S::Id> {
    let zero = arena.float(0.0);
    let sums = moments.lanes();
    Steps::new(arena, &vec![zero; sums + 1], |arena, state| {
        let lane = |at: usize| state[..sums].get(at).copied().unwrap_or(zero);
        let seen = state[sums];
        let mean = lane(0);
        let n = formula!(arena, (seen + 1.0));
        let d = formula!(arena, (x - mean));
        let e = formula!(arena, (d / n));
        let next_mean = formula!(arena, (mean + e));
        let square = formula!(arena, (d * (x - next_mean)));
        let mut nexts = vec![next_mean];
        if moments.is_of_two() {
            let [mean_y, products, squares_x, squares_y] = [1, 2, 3, 4].map(lane);
            let next_mean_y = formula!(arena, (mean_y + ((y - mean_y) / n)));
            nexts.extend([
                next_mean_y,
                formula!(arena, (products + (d * (y - next_mean_y)))),
                formula!(arena, (squares_x + square)),
                formula!(arena, (squares_y + ((y - mean_y) * (y - next_mean_y)))),
            ]);
        } else {
            let [m2, m3, m4] = [1, 2, 3].map(lane);
            let own = formula!(arena, ((square * (e * e)) * (((n * n) - (3.0 * n)) + 3.0)));
            let fourth = formula!(arena, (own + ((6.0 * (e * e)) * m2)));
            nexts.extend([
                formula!(arena, (m2 + square)),
                formula!(
                    arena,
                    (m3 + (((square * e) * (n - 2.0)) - ((3.0 * e) * m2)))
                ),
                formula!(arena, (m4 + (fourth - ((4.0 * e) * m3)))),
            ]);
        }
        nexts.truncate(sums);
        nexts.push(n);
        nexts
    })
}
