//! Replaces single nodes by cheaper ones with the same bits: identities, loops that need run only once, and
//! short order statistics that threads can share.

use crate::limits::MANY_ROWS;
use crate::rewrite::rewrite;
use flux_ir::{Bits, Extent, Graph, Measure, Node, NodeId, Op, Prim, Query, Scalars, Ty, View};
use flux_kinds::Capacity;

/// Past this length, shifting a sorted window costs more than two heaps do.
const MAX_TRAILING_ROWS: u64 = 2048;

pub fn simplify(query: &mut Query) {
    // A stream runs on one thread, so it gains nothing from a window that threads can share.
    let is_stream = !query.saved.is_empty();
    rewrite(query, |graph, id, node| match &node.op {
        Op::Apply(prim) => identity(graph, prim, &node.operands),
        Op::Part(_) if graph.rows(id) == NodeId::UNIT && graph.is_closed(id) => {
            Some(computed_once(graph, node))
        }
        &Op::Sliding {
            measure: Measure::Quantile(fraction),
            extent: Extent::Rows(rows @ ..=MAX_TRAILING_ROWS),
        } => {
            let flow = node.flow();
            let is_shared_out =
                !is_stream && !flow.is_grouped() && graph.capacity(flow.rows).rows() > MANY_ROWS;
            is_shared_out
                .then(|| graph.add(Op::Trailing { fraction, rows }, node.ty, &node.operands))
        }
        _ => None,
    });
}

/// A loop over single values would otherwise run again for every morsel that uses it.
fn computed_once(graph: &mut Graph, part: &Node) -> NodeId {
    let value = graph.add(part.op.clone(), part.ty, &part.operands);
    let one_row = graph.range(1);
    let stored = graph.store(one_row, NodeId::TRUE, Capacity::ONE);
    let carried = graph.add(Op::Carry, part.ty, &[stored, value]);
    graph.gather(carried, NodeId::ZERO)
}

fn identity(graph: &mut Graph, prim: &Prim, operands: &[NodeId]) -> Option<NodeId> {
    let a = *operands.first()?;
    let b = *operands.last()?;
    let float = |id: NodeId| {
        graph
            .as_const(id)
            .filter(|_| graph.ty(id) == Ty::Float)
            .map(|bits| bits.float())
    };
    let whole = |id: NodeId| graph.as_const(id).map(|bits| bits.whole(graph.ty(id)));
    let narrow = |id: NodeId| graph.operand_of(id, &Prim::Widen);
    Some(match prim {
        Prim::FMul | Prim::FDiv if float(b) == Some(1.0) => a,
        Prim::FMul if float(a) == Some(1.0) => b,
        // Only a power of two has an exact reciprocal.
        Prim::FDiv
            if float(b).is_some_and(|by| {
                by.is_normal() && (1.0 / by).is_normal() && by.to_bits() << 12 == 0
            }) =>
        {
            let reciprocal = graph.float(1.0 / float(b)?);
            graph.apply(Prim::FMul, &[a, reciprocal])
        }
        Prim::Add | Prim::Sub if whole(b) == Some(0) => a,
        Prim::Add if whole(a) == Some(0) => b,
        Prim::Mul | Prim::Div if whole(b) == Some(1) => a,
        Prim::AddOverflows | Prim::SubOverflows if whole(b) == Some(0) => NodeId::FALSE,
        Prim::MulOverflows if whole(b) == Some(1) => NodeId::FALSE,
        Prim::Mod if whole(b) == Some(1) => NodeId::ZERO,
        Prim::Narrow => narrow(a)?,
        Prim::DecimalToFloat(0) => {
            let int = narrow(a)?;
            graph.apply(Prim::IntToFloat, &[int])
        }
        // An index out of range reads a blank, and spares a cache miss.
        Prim::Select
            if let &[condition, blank, fetched] = operands
                && graph.rows(condition) == NodeId::UNIT
                && graph.as_const(blank) == Some(Bits(0))
                && let View::Gather { stored, index } = graph[fetched].view() =>
        {
            let nowhere = graph.int(-1);
            let index = graph.select(condition, nowhere, index);
            graph.gather(stored, index)
        }
        // `if isNa(x) then na else x` is `x`.
        Prim::Select
            if let &[condition, NodeId::NAN, otherwise] = operands
                && graph.operand_of(condition, &Prim::IsNan) == Some(otherwise) =>
        {
            otherwise
        }
        _ => return None,
    })
}
