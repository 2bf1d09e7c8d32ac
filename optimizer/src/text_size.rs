//! Bounds the bytes of text that a node's cells point at.

use crate::limits::recursing;
use crate::work::body_and_inputs;
use flux_ir::{Diagnostic, Graph, NodeId, Op, Plan, Prim, Scalars, Text, TextSize, Ty, View};
use foldhash::HashMap;

const INLINE: u64 = Text::INLINE_BYTES as u64;

#[derive(Default)]
pub struct TextSizes {
    /// By node and, for an open node, the longest text in the state that it reads.
    known: HashMap<(NodeId, u64), TextSize>,
    pub failure: Option<Diagnostic>,
}

/// The size of text whose cells may repeat any number of times, so that only the longest is bounded.
fn repeating(longest: u64) -> TextSize {
    TextSize {
        longest,
        total: if longest <= INLINE { 0 } else { u64::MAX },
    }
}

fn either(a: TextSize, b: TextSize) -> TextSize {
    TextSize {
        longest: a.longest.max(b.longest),
        total: a.total.saturating_add(b.total),
    }
}

fn in_rows(size: TextSize, rows: u64) -> u64 {
    if size.longest <= INLINE {
        0
    } else {
        size.total.min(size.longest.saturating_mul(rows))
    }
}

impl TextSizes {
    /// The bytes outside the cells, for any `rows` of the node's rows. 0 unless it is text.
    pub fn bytes(&mut self, graph: &Graph, node: NodeId, rows: u64) -> u64 {
        in_rows(self.of(graph, node, 0), rows)
    }

    /// The same for `owner`, or a node of its body.
    pub fn bytes_within(&mut self, graph: &Graph, owner: NodeId, node: NodeId, rows: u64) -> u64 {
        let state = if owner == node || graph.ty(node) != Ty::Text {
            0
        } else {
            self.longest_in_state(graph, owner)
        };
        in_rows(self.of(graph, node, state), rows)
    }

    pub fn of_all(
        &mut self,
        graph: &Graph,
        nodes: impl Iterator<Item = NodeId>,
        rows: u64,
    ) -> TextSize {
        let size = |node| {
            let size = self.of(graph, node, 0);
            TextSize {
                total: in_rows(size, rows),
                ..size
            }
        };
        nodes.map(size).fold(TextSize::default(), either)
    }

    /// The size of a key in its table of groups. One that `is_alone` there never repeats.
    pub fn of_key(&mut self, graph: &Graph, key: NodeId, is_alone: bool) -> TextSize {
        match self.of(graph, key, 0) {
            size if is_alone && size.total == u64::MAX => TextSize {
                total: self.distinct_bytes(graph, key),
                ..size
            },
            size => size,
        }
    }

    /// The longest text that a node with a body or a ring can hold.
    pub fn longest_in_state(&mut self, graph: &Graph, owner: NodeId) -> u64 {
        let (body, inputs) = body_and_inputs(graph, owner);
        let makes_text = |id: &NodeId| {
            graph.ty(*id) == Ty::Text && matches!(graph[*id].op, Op::Apply(Prim::Call(_)))
        };
        let fetched = body.iter().filter_map(|&id| match graph[id].view() {
            View::Gather { stored, .. } => Some(stored),
            _ => None,
        });
        let read = fetched
            .chain(inputs)
            .map(|input| self.of(graph, input, 0).longest)
            .max()
            .unwrap_or(0);
        read.max(if body.iter().any(makes_text) {
            Plan::STATE_TEXT_BYTES
        } else {
            0
        })
    }

    /// The bytes of all the text that goes into a node's state, if it only chooses among its rows' texts. Otherwise there is no bound.
    pub fn total_into_state(&mut self, graph: &Graph, owner: NodeId) -> u64 {
        let (body, inputs) = body_and_inputs(graph, owner);
        let brings_text = |&id: &NodeId| {
            graph.ty(id) == Ty::Text
                && matches!(graph[id].op, Op::Apply(Prim::Call(_)) | Op::Gather)
        };
        if body.iter().any(brings_text) {
            return u64::MAX;
        }
        let total = |input: NodeId| match self.of(graph, input, 0) {
            size if graph.rows(input) == graph.rows(owner) && size.longest > INLINE => size.total,
            size => repeating(size.longest).total,
        };
        inputs.into_iter().map(total).fold(0, u64::saturating_add)
    }

    /// The bytes of a node's different texts: at most those of the columns, constants and routines that they all come from.
    pub fn distinct_bytes(&mut self, graph: &Graph, node: NodeId) -> u64 {
        let passes_text_on = |id: NodeId| match graph[id].op {
            Op::Input { .. } | Op::Apply(Prim::Call(_)) => false,
            Op::Groups { .. } => true,
            ref op => graph.ty(id) == Ty::Text || op.binder().is_some(),
        };
        let bytes = |id: NodeId| match &graph[id].op {
            _ if graph.ty(id) != Ty::Text => 0,
            Op::Const(cell) => cell.text().len() as u64,
            Op::Literal(cells) => cells.iter().map(|cell| cell.text().len() as u64).sum(),
            _ if passes_text_on(id) => 0,
            _ if graph.is_closed(id) => {
                self.bytes(graph, id, graph.capacity(graph.rows(id)).rows())
            }
            _ => u64::MAX,
        };
        graph
            .reachable(&[node], passes_text_on)
            .into_iter()
            .map(bytes)
            .fold(0, u64::saturating_add)
    }

    fn of(&mut self, graph: &Graph, node: NodeId, state: u64) -> TextSize {
        if graph.ty(node) != Ty::Text {
            return TextSize::default();
        }
        let key = (node, if graph.is_closed(node) { 0 } else { state });
        if let Some(&size) = self.known.get(&key) {
            return size;
        }
        let size = recursing(|| self.measure(graph, node, state));
        self.known.insert(key, size);
        size
    }

    fn measure(&mut self, graph: &Graph, node: NodeId, state: u64) -> TextSize {
        let operands = &graph[node].operands[..];
        let mut seen_here = |operand: NodeId| match self.of(graph, operand, state) {
            size if graph.rows(operand) == graph.rows(node) => size,
            size => repeating(size.longest),
        };
        match &graph[node].op {
            Op::Const(cell) => repeating(cell.text().len() as u64),
            Op::Literal(cells) => repeating(
                cells
                    .iter()
                    .map(|cell| cell.text().len() as u64)
                    .max()
                    .unwrap_or(0),
            ),
            Op::Input { column, .. } => {
                let Op::Source { index, capacity } = graph[graph.rows(node)].op else {
                    unreachable!("an input reads a source")
                };
                let source = &graph.resources.sources[index as usize];
                let size = source
                    .text_size(*column as usize)
                    .unwrap_or_else(|failure| {
                        self.failure = Some(failure);
                        TextSize::default()
                    });
                if capacity.rows() > source.row_count() {
                    repeating(size.longest)
                } else {
                    size
                }
            }
            Op::Apply(Prim::Call(routine)) => {
                let rows = graph.capacity(graph.rows(node)).rows();
                let sizes: Vec<TextSize> =
                    operands.iter().map(|&operand| seen_here(operand)).collect();
                let longest = routine
                    .longest_result(&sizes.iter().map(|size| size.longest).collect::<Vec<_>>());
                let totals: Vec<u64> = sizes
                    .iter()
                    .map(|size| size.total.saturating_add(rows.saturating_mul(INLINE)))
                    .collect();
                let fixed = routine
                    .longest_result(&vec![0; operands.len()])
                    .saturating_mul(rows);
                let total = if graph.is_closed(node) {
                    routine.longest_result(&totals).saturating_add(fixed)
                } else {
                    u64::MAX
                };
                TextSize {
                    longest: longest.min(Text::MAX_BYTES as u64),
                    total,
                }
            }

            Op::Apply(_) => operands
                .iter()
                .map(|&operand| seen_here(operand))
                .fold(TextSize::default(), either),
            _ => match graph[node].view() {
                View::Check(check) => seen_here(check.value),
                View::Key { groups, lane } => self.of_key(
                    graph,
                    graph[groups].keyed().keys[lane as usize],
                    graph[groups].keyed().keys.len() == 1,
                ),
                View::Carry {
                    rows,
                    values: &[value],
                } if matches!(graph[rows].op, Op::Expand(_)) => {
                    repeating(self.of(graph, value, 0).longest)
                }
                View::Carry { rows, values } => {
                    let sides = values
                        .iter()
                        .zip(graph.parents(rows))
                        .map(|(&value, parent)| match self.of(graph, value, 0) {
                            size if graph.rows(value) == parent => size,
                            size => repeating(size.longest),
                        });
                    sides.fold(TextSize::default(), either)
                }
                View::Gather { stored, .. }
                | View::Merged {
                    value: Some(stored),
                    ..
                } => repeating(self.of(graph, stored, 0).longest),
                _ if !graph.is_closed(node) => repeating(state),
                View::Delay { .. } => TextSize {
                    longest: self.longest_in_state(graph, node),
                    total: self.total_into_state(graph, node),
                },
                // Each group ends with a text of its own rows.
                View::Final { tuple, .. } => TextSize {
                    longest: self.longest_in_state(graph, tuple),
                    total: self.total_into_state(graph, tuple),
                },
                _ => repeating(self.longest_in_state(graph, graph[node].tuple())),
            },
        }
    }
}
