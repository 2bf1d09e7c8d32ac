//! Keeps codes in the state of a recurrence that only chooses among texts, as `first`, `last` and `shift` do.

use super::Coder;
use flux_ir::{Binder, Graph, Node, NodeId, Op, Prim, Scalars, Ty};

/// Choices that nest deeper stay text.
const MAX_DEPTH: usize = 8;

struct Lane {
    binder: Binder,
    text: NodeId,
    code: NodeId,
    dictionary: Option<NodeId>,
}

impl Lane {
    fn is_read_by(&self, graph: &Graph, nodes: &[NodeId]) -> bool {
        graph.reading(nodes, self.binder).contains(&self.text)
    }
}

impl Coder {
    /// The code of a lane's next value, if that is a choice between its last one and texts of one dictionary.
    fn next_code(
        &mut self,
        graph: &mut Graph,
        lane: &mut Lane,
        next: NodeId,
        depth: usize,
    ) -> Option<NodeId> {
        if next == lane.text {
            return Some(lane.code);
        }
        if next == NodeId::EMPTY_TEXT {
            return Some(NodeId::ZERO);
        }
        if let Some(text) = self
            .coded_text(graph, next)
            .filter(|_| graph.is_closed(next))
        {
            return (*lane.dictionary.get_or_insert(text.literal) == text.literal)
                .then_some(text.code);
        }
        let &[condition, then, otherwise] = graph.operands_of(next, &Prim::Select)? else {
            return None;
        };
        (depth < MAX_DEPTH && !lane.is_read_by(graph, &[condition])).then_some(())?;
        let then = self.next_code(graph, lane, then, depth + 1)?;
        let otherwise = self.next_code(graph, lane, otherwise, depth + 1)?;
        Some(graph.select(condition, then, otherwise))
    }

    pub(super) fn recur(&mut self, graph: &mut Graph, old: NodeId, node: &Node) -> Option<NodeId> {
        let body = node.body()?;
        let mut inits = body.inits.to_vec();
        let mut nexts = body.nexts.to_vec();

        for at in (0..inits.len()).filter(|&at| body.inits[at] == NodeId::EMPTY_TEXT) {
            let [text, code] = [Ty::Text, Ty::Int].map(|ty| graph.var(body.binder, at, ty));
            let mut lane = Lane {
                binder: body.binder,
                text,
                code,
                dictionary: None,
            };
            if let Some(next) = self.next_code(graph, &mut lane, nexts[at], 0)
                && let Some(dictionary) = lane.dictionary
                && !lane.is_read_by(
                    graph,
                    &[&nexts[..at], &nexts[at + 1..], &[body.check]].concat(),
                )
            {
                (inits[at], nexts[at]) = (NodeId::ZERO, next);
                self.state.insert((old, at as u32), dictionary);
            }
        }
        (inits != body.inits).then(|| {
            graph.add(
                node.op.clone(),
                node.ty,
                &node
                    .flow()
                    .then(&[&inits[..], &nexts, &[body.check]].concat()),
            )
        })
    }

    pub(super) fn read_state(
        &mut self,
        graph: &mut Graph,
        old_tuple: NodeId,
        node: &Node,
    ) -> Option<NodeId> {
        let (Op::Part(lane) | Op::Before(lane) | Op::Final(lane), Ty::Text) = (&node.op, node.ty)
        else {
            return None;
        };
        let dictionary = *self.state.get(&(old_tuple, *lane))?;
        let code = graph.add(node.op.clone(), Ty::Int, &node.operands);
        Some(self.decode(graph, dictionary, code))
    }
}
