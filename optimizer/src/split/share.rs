//! Makes the query of one share: the whole query's graph, with the other shares' rows masked out.

use super::{Handover, Split, lineage};
use crate::prune::kept_chunks;
use crate::rewrite::rewrite;
use flux_ir::{
    Bits, Flow, Graph, Node, NodeId, Op, Output, OutputLeaf, Prim, Query, Routine, Scalars, Shape,
    Ty,
};
use flux_kinds::{Capacity, Kind};
use twox_hash::XxHash3_64;

impl Split {
    /// The chunks that a share might have to read.
    fn needed_chunks(&self) -> Vec<usize> {
        let mask = |handover: &Handover| {
            if handover.rows == self.source {
                handover.mask
            } else {
                NodeId::TRUE
            }
        };
        let masks = self
            .handovers
            .iter()
            .map(mask)
            .chain(self.share_assertions.iter().map(|_| NodeId::TRUE));
        kept_chunks(&self.query.graph, self.source(), &Vec::from_iter(masks))
    }

    /// More shares than this would leave some with nothing to do.
    pub fn most_shares(&self) -> u64 {
        if self.is_by_key() {
            u64::MAX
        } else {
            self.needed_chunks().len().max(1) as u64
        }
    }

    /// It gives a table for each handover, and last a row with the size of each grouping.
    pub fn share(&self, index: u64, count: u64) -> Query {
        let mut query = Query {
            assertions: self.share_assertions.clone(),
            outputs: Vec::new(),
            ..self.query.clone()
        };
        let graph = &mut query.graph;
        let mine = if self.is_by_key() {
            self.has_my_key(graph, index, count)
        } else {
            self.is_in_my_chunks(graph, index, count)
        };
        let chunks = kept_chunks(graph, self.source(), &[mine]);
        let my_rows = chunks
            .iter()
            .map(|&chunk| &self.source().chunks()[chunk].rows)
            .map(|rows| rows.end - rows.start);
        let my_rows = Capacity::new(my_rows.sum());

        for handover in &self.handovers {
            let order = if self.is_by_key() {
                place_lanes(graph, handover.rows)
            } else {
                Vec::new()
            };
            let lanes = Vec::from_iter(
                handover
                    .lanes
                    .iter()
                    .flat_map(|&lane| sent(graph, lane))
                    .chain(order),
            );
            let capacity = handover
                .output
                .map_or(Capacity::MAX, |output| self.query.outputs[output].capacity);
            let capacity = if handover.rows == self.source {
                capacity.min(my_rows)
            } else {
                capacity
            };
            query
                .outputs
                .push(output(handover.rows, handover.mask, capacity, lanes));
        }
        let sizes = self
            .groups
            .iter()
            .map(|&groups| graph.length(groups))
            .collect();
        query
            .outputs
            .push(output(graph.range(1), NodeId::TRUE, Capacity::ONE, sizes));

        rewrite(&mut query, |graph, id, node| {
            self.restricted(graph, (id, node), (mine, count))
        });
        for output in &mut query.outputs {
            output.capacity = output.capacity.min(query.graph.capacity(output.rows));
            if output.rows == self.dealt {
                output.mask = query.graph.and(mine, output.mask);
            }
        }
        let tables = query
            .outputs
            .iter()
            .enumerate()
            .map(|(at, output)| (at.to_string().into(), shape(&query.graph, output)));
        query.shape = Shape::Record(tables.collect());
        query
    }

    fn is_in_my_chunks(&self, graph: &mut Graph, index: u64, count: u64) -> NodeId {
        let needed = self.needed_chunks();
        let position = graph.add(Op::Position, Ty::Int, &[self.source]);
        let first_row = |share: u64| match needed
            .get((needed.len() as u128 * share as u128 / count as u128) as usize)
        {
            _ if share == 0 => 0,
            Some(&chunk) => self.source().chunks()[chunk].rows.start,
            None => self.source().row_count(),
        };
        let [is_early, is_not_late] =
            [index, index + 1].map(|share| graph.apply_with(Prim::Lt, position, first_row(share)));
        graph.and_not(is_not_late, is_early)
    }

    /// The hash is one with a specification, since every machine must deal a key alike.
    fn has_my_key(&self, graph: &mut Graph, index: u64, count: u64) -> NodeId {
        let types: Vec<Ty> = self.keys.iter().map(|&key| graph.ty(key)).collect();
        let routine = Routine::new(
            format!("is_share({index} of {count}, {types:?})"),
            &types.clone(),
            Ty::Bool,
            move |key| {
                let hash = types.iter().enumerate().fold(0, |hash, (at, ty)| match ty {
                    Ty::Text if !key.bits(at).text().is_inline() => {
                        XxHash3_64::oneshot_with_seed(hash, key.str(at).as_bytes())
                    }
                    _ => XxHash3_64::oneshot_with_seed(
                        hash,
                        &(key.bits(at).0 & u128::MAX >> (128 - 8 * ty.bytes())).to_le_bytes(),
                    ),
                });
                (u128::from(hash) * u128::from(count)) >> 64 == u128::from(index)
            },
        );
        graph.call(routine, &self.keys)
    }

    /// The node as the share has it, if that takes more than its new operands.
    fn restricted(
        &self,
        graph: &mut Graph,
        (id, node): (NodeId, &Node),
        (mine, count): (NodeId, u64),
    ) -> Option<NodeId> {
        let mut op = node.op.clone();
        let mut operands = node.operands.clone();
        let is_over_dealt = operands.first() == Some(&self.dealt);
        match &mut op {
            Op::Check if graph.rows(id) == self.dealt => operands[1] = graph.and(mine, operands[1]),
            Op::Expand(_) if is_over_dealt => {
                operands[1] = graph.select(mine, operands[1], NodeId::ZERO)
            }
            Op::Sorted { .. } if is_over_dealt => operands[1] = graph.and(mine, operands[1]),
            Op::Groups { max_groups, .. } if is_over_dealt => {
                if operands[2..] == self.keys[..] {
                    *max_groups = share_of(*max_groups, count);
                }
                operands[1] = graph.and(mine, operands[1]);
            }
            // With no mask, the rows that went in were counted by their positions.
            Op::Gather if graph[operands[0]].op == Op::Destination => {
                let sorted = &graph[graph[operands[0]].operands[0]].operands;
                let went_in = Flow::ungrouped(sorted[0], sorted[1]);
                operands[1] = (went_in.rows == self.dealt).then(|| graph.ordinal(went_in))?;
            }
            op if is_over_dealt && (op.is_stateful() || matches!(op, Op::Quantile { .. })) => {
                operands[3] = graph.and(mine, operands[3])
            }
            _ => return None,
        }
        Some(graph.rebuild(op, node.ty, &operands))
    }
}

/// The most of `keys` that a hash deals to one of `count` shares. Chernoff's bound puts the odds of more below 1e-19.
fn share_of(keys: Capacity, count: u64) -> Capacity {
    let mean = keys.rows().div_ceil(count);
    keys.min(Capacity::new(mean.saturating_add(10 * mean.isqrt() + 64)))
}

/// Lanes that sort the rows, or the groups, into the order that one machine has them in.
pub(super) fn place_lanes(graph: &mut Graph, rows: NodeId) -> Vec<NodeId> {
    if let Op::Groups { .. } = graph[rows].op {
        let parent = graph[rows].operands[0];
        let mask = graph[rows].operands[1];
        let group = graph.add(Op::GroupId, Ty::Int, &[rows]);
        let places = place_lanes(graph, parent);
        let binder = graph.open_binder();
        let unset = graph.int(-1);
        let first_of = |(lane, &place): (usize, &NodeId)| {
            let held = graph.var(binder, lane, Ty::Int);
            let is_unset = graph.apply(Prim::Lt, &[held, NodeId::ZERO]);
            graph.select(is_unset, place, held)
        };
        let nexts: Vec<NodeId> = places.iter().enumerate().map(first_of).collect();
        let flow = Flow {
            rows: parent,
            groups: rows,
            group,
            mask,
        };
        let firsts = graph.recurrence(
            flow,
            binder,
            &vec![unset; nexts.len()],
            &nexts,
            NodeId::TRUE,
        );
        return (0..nexts.len())
            .map(|lane| graph.lane(Op::Final, firsts, lane))
            .collect();
    }
    let mut lanes = Vec::new();
    for rows in lineage(graph, rows).into_iter().rev() {
        let own = if lanes.is_empty() {
            Op::Position
        } else {
            Op::Repeat
        };
        lanes
            .iter_mut()
            .for_each(|lane| *lane = graph.carry(rows, &[*lane]));
        lanes.push(graph.add(own, Ty::Int, &[rows]));
    }
    lanes
}

/// A `Wide` goes as two `Int`s, because a cell whose fault is still to be raised may be no valid decimal.
fn sent(graph: &mut Graph, lane: NodeId) -> Vec<NodeId> {
    if graph.ty(lane) != Ty::Wide {
        return vec![lane];
    }
    let high = |wide: i128| (wide.wrapping_sub(i128::from(wide as i64)) >> 64) as i64;
    let routine = Routine::new("high_half", &[Ty::Wide], Ty::Int, move |x| high(x.wide(0)));
    vec![
        graph.apply(Prim::Narrow, &[lane]),
        graph.call(routine, &[lane]),
    ]
}

/// The inverse of [`sent`]. `next` gives the next column, which has that type.
pub(super) fn received(
    graph: &mut Graph,
    ty: Ty,
    next: &mut impl FnMut(&mut Graph, Ty) -> NodeId,
) -> NodeId {
    if ty != Ty::Wide {
        return next(graph, ty);
    }
    let [low, high] = [(); 2]
        .map(|()| next(graph, Ty::Int))
        .map(|half| graph.apply(Prim::Widen, &[half]));
    let unit = graph.constant(Ty::Wide, Bits(1 << 64));
    let high = graph.apply(Prim::Mul, &[high, unit]);
    graph.apply(Prim::Add, &[high, low])
}

fn output(rows: NodeId, mask: NodeId, capacity: Capacity, lanes: Vec<NodeId>) -> Output {
    Output {
        rows,
        mask,
        capacity,
        columns: lanes
            .into_iter()
            .map(|values| {
                vec![OutputLeaf {
                    values,
                    valid: None,
                }]
            })
            .collect(),
    }
}

fn shape(graph: &Graph, output: &Output) -> Shape {
    let kind = |lane: NodeId| match graph.ty(lane) {
        Ty::Bool => Kind::Signal,
        Ty::Float => Kind::NUM,
        Ty::Text => Kind::Str,
        Ty::Int | Ty::Wide => Kind::INT,
    };
    Shape::Table(
        output
            .lanes()
            .enumerate()
            .map(|(at, lane)| (at.to_string().into(), kind(lane)))
            .collect(),
        output.capacity,
    )
}
