//! Keeps text that a source stores in a dictionary as integer codes, until something needs its bytes.
//!
//! Such a column becomes a `Gather` of the dictionary by the codes, and that `Gather` is then moved past whatever can
//! take the codes instead. A function of the text is worked out here, once for each entry.
//!
//! Invariant: a dictionary ascends from the empty text. So codes sort as their texts do, and zero bits, which is what
//! an index out of range reads, mean the same in both forms.

mod keys;
mod state;
mod tables;

use crate::rewrite::rewrite_in_order;
use flux_ir::{Bits, Graph, KeyLane, Node, NodeId, Op, Prim, Query, Scalars, Text, Ty, View};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A value that is one of some constants, chosen by a code.
#[derive(Clone)]
struct Table {
    /// The `Literal` of the `entries`.
    literal: NodeId,
    entries: Arc<[Bits]>,
    code: NodeId,
}

#[derive(Default)]
struct Coder {
    /// For each source and column that has one.
    of_column: HashMap<(u32, u32), NodeId>,
    /// The `Literal`s that keep the invariant.
    dictionaries: HashSet<NodeId>,
    /// The `Gather`s of a `Literal` by a code, which is always in range.
    coded: HashSet<NodeId>,
    /// For each old `Groups` with codes among its keys, the new one, and where each key went.
    keys: HashMap<NodeId, (NodeId, Vec<KeyLane>)>,
    /// For each old recurrence and lane that holds codes, their dictionary.
    state: HashMap<(NodeId, u32), NodeId>,
    /// The keys that must stay text, by their old `Groups` and their lane, since some look-up has no code for them.
    plain_keys: HashSet<(NodeId, usize)>,
}

pub fn use_codes(query: &mut Query) {
    // A saved state must not depend on a dictionary.
    if !query.saved.is_empty() {
        return;
    }
    let order = query.graph.reachable(&query.roots(), |_| true);
    let mut coder = Coder::default();
    coder.open_sources(&mut query.graph, &order);
    if coder.of_column.is_empty() {
        return;
    }
    loop {
        // Rewriting only adds nodes, so a copy of the roots is enough to start again.
        let graph = std::mem::take(&mut query.graph);
        let written = query.clone();
        query.graph = graph;
        let plain_keys = coder.plain_keys.len();
        rewrite_in_order(query, &order, |graph, id, node, _| {
            coder.rewrite(graph, id, node)
        });
        if coder.plain_keys.len() == plain_keys {
            break;
        }
        coder.keys.clear();
        coder.state.clear();
        *query = Query {
            graph: std::mem::take(&mut query.graph),
            ..written
        };
    }
    query.written_keys = coder.keys.into_values().collect();
}

impl Coder {
    /// Puts each source's coded form in its place.
    fn open_sources(&mut self, graph: &mut Graph, nodes: &[NodeId]) {
        let mut texts = BTreeMap::<u32, Vec<usize>>::new();
        for &id in nodes.iter().filter(|&&id| graph.ty(id) == Ty::Text) {
            if let Op::Input {
                column, leaf: 0, ..
            } = graph[id].op
                && let Op::Source { index, .. } = graph[graph.rows(id)].op
            {
                texts.entry(index).or_default().push(column as usize);
            }
        }
        for (index, mut columns) in texts {
            columns.sort_unstable();
            columns.dedup();
            let Some(coded) = graph.resources.sources[index as usize].coded(&columns) else {
                continue;
            };
            graph.resources.sources[index as usize] = coded.source;
            for (column, texts) in coded.dictionaries {
                let entry = |(code, &cell): (usize, &Text)| {
                    if cell.is_inline() {
                        cell.into()
                    } else {
                        graph.texts_mut().cell(texts.str(code))
                    }
                };
                let entries = texts.cells().iter().enumerate().map(entry).collect();
                let dictionary = self.dictionary(graph, entries);
                self.of_column.insert((index, column as u32), dictionary);
            }
        }
    }

    fn dictionary(&mut self, graph: &mut Graph, entries: Arc<[Bits]>) -> NodeId {
        let literal = graph.add(Op::Literal(entries), Ty::Text, &[]);
        self.dictionaries.insert(literal);
        literal
    }

    fn table(&self, graph: &Graph, value: NodeId) -> Option<Table> {
        match graph[value].view() {
            View::Gather { stored, index }
                if self.coded.contains(&value)
                    && let Op::Literal(entries) = &graph[stored].op =>
            {
                Some(Table {
                    literal: stored,
                    entries: entries.clone(),
                    code: index,
                })
            }
            _ => None,
        }
    }

    /// The entry of a `literal` that a code stands for.
    fn decode(&mut self, graph: &mut Graph, literal: NodeId, code: NodeId) -> NodeId {
        let value = graph.gather(literal, code);
        self.coded.insert(value);
        value
    }

    /// `old` is the node before its operands were replaced.
    fn rewrite(&mut self, graph: &mut Graph, old: NodeId, node: &Node) -> Option<NodeId> {
        match node.view() {
            View::Input { source } => {
                let (
                    &Op::Input {
                        column,
                        valid: false,
                        ..
                    },
                    &Op::Source { index, .. },
                ) = (&node.op, &graph[source].op)
                else {
                    return None;
                };
                let dictionary = *self.of_column.get(&(index, column))?;
                let code = graph.add(node.op.clone(), Ty::Int, &[source]);
                Some(self.decode(graph, dictionary, code))
            }
            // Nothing below applies unless an operand has changed.
            _ if node.operands == graph[old].operands => None,
            View::Apply { prim, arguments } => self
                .tabulate(graph, prim, arguments, node.ty)
                .or_else(|| self.apply_to_codes(graph, prim, arguments)),
            View::Check(check) => self.with_codes(graph, &[check.value], |graph, codes| {
                graph.check(codes[0], check.failed, check.site, check.row, check.details)
            }),
            View::Carry { rows, values } => {
                self.with_codes(graph, values, |graph, codes| graph.carry(rows, codes))
            }
            View::Delay { flow, .. } => {
                self.with_codes(graph, &[node.element()], |graph, codes| {
                    graph.add(node.op.clone(), Ty::Int, &flow.then(codes))
                })
            }
            View::Merged {
                merge,
                value: Some(value),
            } => self.with_codes(graph, &[value], |graph, codes| {
                graph.add(node.op.clone(), Ty::Int, &merge.then(codes))
            }),
            View::Gather { stored, index } if self.is_decoded(graph, stored) => {
                Some(self.gather(graph, stored, index))
            }
            View::Sorted { rows, mask, keys } => {
                let keys = Vec::from_iter(
                    keys.iter()
                        .map(|&key| self.coded_text(graph, key).map_or(key, |text| text.code)),
                );
                Some(graph.add(
                    node.op.clone(),
                    node.ty,
                    &[&[rows, mask], &keys[..]].concat(),
                ))
            }
            View::Groups { .. } => self.group(graph, old, node),
            View::Key { groups, lane } => {
                self.key(graph, graph[old].table(), groups, lane as usize, node.ty)
            }
            View::Lookup { groups, probe } => self.look_up(graph, old, groups, probe),
            View::Recurrence { .. } => self.recur(graph, old, node),
            View::Part { .. } | View::Before { .. } | View::Final { .. } => {
                self.read_state(graph, graph[old].tuple(), node)
            }
            _ => None,
        }
    }

    fn is_decoded(&self, graph: &Graph, stored: NodeId) -> bool {
        !graph.is_stored(stored) && self.table(graph, stored).is_some()
    }

    /// A stored value that is now worked out from stored codes, at `index`.
    fn gather(&mut self, graph: &mut Graph, value: NodeId, index: NodeId) -> NodeId {
        if graph.is_stored(value) || graph.as_const(value).is_some() {
            return graph.gather(value, index);
        }
        if let Some(table) = self.table(graph, value) {
            let code = self.gather(graph, table.code, index);
            return self.decode(graph, table.literal, code);
        }
        let Node {
            op: Op::Apply(prim),
            operands,
            ..
        } = graph[value].clone()
        else {
            return value;
        };
        let operands = Vec::from_iter(
            operands
                .into_iter()
                .map(|operand| self.gather(graph, operand, index)),
        );
        graph.apply(prim, &operands)
    }

    /// The dictionary of some texts and their codes, if they share one. A constant may be among them.
    fn shared_codes(
        &mut self,
        graph: &mut Graph,
        values: &[NodeId],
    ) -> Option<(NodeId, Vec<NodeId>)> {
        let first = values
            .iter()
            .find_map(|&value| self.coded_text(graph, value))?;
        let code = |&value: &NodeId| match graph
            .as_const(value)
            .filter(|_| graph.ty(value) == Ty::Text)
        {
            Some(text) => first
                .entries
                .iter()
                .position(|&entry| entry == text)
                .map(|code| graph.int(code as i64)),
            None => self
                .coded_text(graph, value)
                .filter(|own| own.literal == first.literal)
                .map(|own| own.code),
        };
        Some((
            first.literal,
            values.iter().map(code).collect::<Option<_>>()?,
        ))
    }

    /// An operation that gives one of some texts, or else zero bits, done on their codes.
    fn with_codes(
        &mut self,
        graph: &mut Graph,
        values: &[NodeId],
        operation: impl FnOnce(&mut Graph, &[NodeId]) -> NodeId,
    ) -> Option<NodeId> {
        let (dictionary, codes) = self.shared_codes(graph, values)?;
        let code = operation(graph, &codes);
        Some(self.decode(graph, dictionary, code))
    }

    fn apply_to_codes(
        &mut self,
        graph: &mut Graph,
        prim: &Prim,
        operands: &[NodeId],
    ) -> Option<NodeId> {
        match (prim, operands) {
            (Prim::Select, &[condition, then, otherwise]) => {
                self.with_codes(graph, &[then, otherwise], |graph, codes| {
                    graph.select(condition, codes[0], codes[1])
                })
            }
            (Prim::Call(routine), texts) if routine.name() == flux_ir::Routine::COMPARE_TEXT => {
                let (_, codes) = self.shared_codes(graph, texts)?;
                let [is_after, is_before] =
                    [[codes[1], codes[0]], [codes[0], codes[1]]].map(|sides| {
                        let is_less = graph.apply(Prim::Lt, &sides);
                        graph.op1(Prim::BoolToInt, is_less)
                    });
                Some(graph.op2(Prim::Sub, is_after, is_before))
            }
            _ => None,
        }
    }
}
