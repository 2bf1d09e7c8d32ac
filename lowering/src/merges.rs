//! Defines the moving reductions: the part that one row makes, and the merge of two adjacent parts.

use flux_ir::{Graph, NodeId, Prim, Scalars, formula};
use flux_logical::{Moments, Reduction, add_exactly, add_wrapping};

/// The two parts that a merge joins, and their sizes as floats.
pub struct Halves<'a> {
    pub older: &'a [NodeId],
    pub newer: &'a [NodeId],
    pub sizes: [NodeId; 2],
}

pub fn part(graph: &mut Graph, function: &Reduction<NodeId>) -> Vec<NodeId> {
    match *function {
        Reduction::Count => vec![graph.int(1)],
        Reduction::WideSum { value } => vec![value, NodeId::ZERO],
        Reduction::PreciseSum { value } => vec![value, graph.float(0.0)],
        Reduction::ExtremeBy { value, key, .. } if value != key => vec![value, key],
        Reduction::Moments { moments, x, y } => {
            // A NaN reaches every lane, so `na` needs no lane of its own.
            let mut zero_or_nan = formula!(graph, (x - x));
            if x != y {
                zero_or_nan = formula!(graph, (zero_or_nan + (y - y)));
            }
            let mut lanes = if moments.is_of_two() {
                vec![x, y]
            } else {
                vec![x]
            };
            lanes.resize(moments.lanes(), zero_or_nan);
            lanes
        }
        Reduction::Sum { value }
        | Reduction::Product { value }
        | Reduction::Any { value }
        | Reduction::All { value }
        | Reduction::First { value }
        | Reduction::AnyValue { value }
        | Reduction::Last { value }
        | Reduction::Extreme { value, .. }
        | Reduction::ExtremeBy { value, .. } => vec![value],
        Reduction::Quantile { .. } | Reduction::CountDistinct { .. } => {
            unreachable!("an order statistic has no parts")
        }
    }
}

pub fn merge(graph: &mut Graph, function: &Reduction<NodeId>, halves: Halves<'_>) -> Vec<NodeId> {
    let Halves { older, newer, .. } = halves;
    let [a, b] = [older[0], newer[0]];
    match *function {
        Reduction::Sum { .. } if graph.ty(a) == flux_ir::Ty::Float => {
            vec![graph.op2(Prim::FAdd, a, b)]
        }
        Reduction::Count | Reduction::Sum { .. } => vec![graph.op2(Prim::Add, a, b)],
        Reduction::WideSum { .. } => {
            let carried = graph.op2(Prim::Add, older[1], newer[1]);
            add_wrapping(graph, a, b, carried).to_vec()
        }
        Reduction::PreciseSum { .. } => {
            let [total, error] = add_exactly(graph, a, b);
            let lost = graph.op2(Prim::FAdd, older[1], newer[1]);
            vec![total, graph.op2(Prim::FAdd, lost, error)]
        }
        Reduction::Product { .. } => vec![graph.op2(Prim::FMul, a, b)],
        Reduction::Any { .. } => vec![graph.or(a, b)],
        Reduction::All { .. } => vec![graph.and(a, b)],
        Reduction::First { .. } | Reduction::AnyValue { .. } => vec![a],
        Reduction::Last { .. } => vec![b],
        Reduction::ExtremeBy { order, value, key } if value != key => {
            let newer_wins = graph.ordered(order, newer[1], older[1]);
            vec![
                graph.select(newer_wins, b, a),
                graph.select(newer_wins, newer[1], older[1]),
            ]
        }
        Reduction::Extreme { order, .. } | Reduction::ExtremeBy { order, .. } => {
            vec![graph.better(order, b, a)]
        }
        Reduction::Moments { moments, .. } => merge_moments(graph, moments, halves),
        Reduction::Quantile { .. } | Reduction::CountDistinct { .. } => {
            unreachable!("an order statistic has no parts")
        }
    }
}

/// Chan's formulas, extended to the higher powers by Pébay.
fn merge_moments(graph: &mut Graph, moments: Moments, halves: Halves<'_>) -> Vec<NodeId> {
    let lanes =
        |part: &[NodeId]| std::array::from_fn(|at| part.get(at).copied().unwrap_or(part[0]));
    let [a0, a1, a2, a3, a4] = lanes(halves.older);
    let [b0, b1, b2, b3, b4] = lanes(halves.newer);
    let [na, nb] = halves.sizes;
    let n = formula!(graph, (na + nb));
    let wb = formula!(graph, (nb / n));
    let weight = formula!(graph, (na * wb));
    let d = formula!(graph, (b0 - a0));
    let mean = formula!(graph, (a0 + (d * wb)));
    let square = formula!(graph, ((d * d) * weight));
    let mut merged = if moments.is_of_two() {
        let dy = formula!(graph, (b1 - a1));
        vec![
            mean,
            formula!(graph, (a1 + (dy * wb))),
            formula!(graph, ((a2 + b2) + ((d * dy) * weight))),
            formula!(graph, ((a3 + b3) + square)),
            formula!(graph, ((a4 + b4) + ((dy * dy) * weight))),
        ]
    } else {
        let wa = formula!(graph, (na / n));
        let third = formula!(
            graph,
            (((square * d) * (wa - wb)) + ((3.0 * d) * ((wa * b1) - (wb * a1))))
        );
        let own = formula!(
            graph,
            ((square * (d * d)) * (((wa * wa) - (wa * wb)) + (wb * wb)))
        );
        let from_squares = formula!(
            graph,
            ((6.0 * (d * d)) * (((wa * wa) * b1) + ((wb * wb) * a1)))
        );
        let from_cubes = formula!(graph, ((4.0 * d) * ((wa * b2) - (wb * a2))));
        vec![
            mean,
            formula!(graph, ((a1 + b1) + square)),
            formula!(graph, ((a2 + b2) + third)),
            formula!(graph, ((a3 + b3) + ((own + from_squares) + from_cubes))),
        ]
    };
    merged.truncate(moments.lanes());
    merged
}
