//! Finds how much of a table each node must see, and so where it can be computed.
//!
//! Invariant: a node that no rule here vouches for is blocked.

use flux_ir::{Flow, Graph, NodeId, Op, Prim, Scalars};
use foldhash::HashMap;

/// Each is further than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It needs none of the table's rows.
    Whole,
    /// One row.
    Row,
    /// The rows of one key.
    Key,
    /// The values of several groups, and no rows.
    Merged,
    /// The rows of several keys. The reason reads on from a column's name.
    Blocked(&'static str),
}

const STATE: Reach =
    Reach::Blocked("is a sum, a window or another running value over all the rows, in their order");
const ORDER: Reach = Reach::Blocked("sorts all the rows, or looks from one to another");
const FEEDBACK: Reach = Reach::Blocked("brings values from several groups back to the rows");
const LOOKUP: Reach =
    Reach::Blocked("looks rows up in the largest table, as the right side of a join does");
const CONCAT: Reach = Reach::Blocked("puts the rows of two tables end to end");
const DROPS: Reach = Reach::Blocked("keeps only the first groups, with `overflow: Drop`");

pub struct Reaches<'a> {
    graph: &'a Graph,
    source: NodeId,
    reaches: HashMap<NodeId, Reach>,
}

impl<'a> Reaches<'a> {
    pub fn new(graph: &'a Graph, source: NodeId, order: &[NodeId]) -> Reaches<'a> {
        let mut all = Reaches {
            graph,
            source,
            reaches: HashMap::default(),
        };
        for &id in order {
            let reach = all.find(id);
            all.reaches.insert(id, reach);
        }
        all
    }

    pub fn of(&self, id: NodeId) -> Reach {
        self.reaches[&id]
    }

    /// Whether these are the table's rows, or rows that are made of them one by one.
    pub fn is_streamed(&self, rows: NodeId) -> bool {
        matches!(self.of(rows), Reach::Row | Reach::Key)
            && matches!(self.graph[rows].op, Op::Source { .. } | Op::Expand(_))
    }

    pub fn as_seen_from(&self, rows: NodeId, id: NodeId) -> Reach {
        if self.is_streamed(rows) && self.of(id) == Reach::Merged {
            FEEDBACK
        } else {
            self.of(id)
        }
    }

    /// An assertion counts the rows that pass, but only its faults matter.
    pub fn of_assertion(&self, assertion: NodeId) -> Reach {
        let flow = Flow::of(&self.graph[self.graph[assertion].operands[0]].operands);
        self.of(flow.rows)
            .max(self.as_seen_from(flow.rows, flow.mask))
    }

    fn find(&self, id: NodeId) -> Reach {
        let graph = self.graph;
        let node = &self.graph[id];
        let stands_on = graph
            .per_group
            .get(&id)
            .and_then(|ground| self.reaches.get(ground));
        let furthest = node
            .operands
            .iter()
            .map(|&operand| self.of(operand))
            .max()
            .unwrap_or(Reach::Whole);
        match furthest {
            _ if id == self.source => Reach::Row,
            _ if stands_on == Some(&Reach::Key) => Reach::Key,
            _ if node.op == Op::Length && node.operands[0] == self.source => Reach::Whole,
            Reach::Whole | Reach::Blocked(_) => furthest,
            Reach::Merged => self.merged(id),
            Reach::Row | Reach::Key => self.within_share(id, furthest),
        }
    }

    /// The merge has each group's values, and nothing finer.
    fn merged(&self, id: NodeId) -> Reach {
        let is_finer = |&operand: &NodeId| {
            matches!(self.of(operand), Reach::Row | Reach::Key)
                && !matches!(self.graph[self.graph.rows(operand)].op, Op::Groups { .. })
        };
        match self.graph[id].op {
            Op::Lookup if self.of(self.graph[id].operands[0]) == Reach::Key => LOOKUP,
            _ if self.graph[id].operands.iter().any(is_finer) => FEEDBACK,
            _ => Reach::Merged,
        }
    }

    /// For a node whose operands a share has.
    fn within_share(&self, id: NodeId, furthest: Reach) -> Reach {
        let graph = self.graph;
        let node = &self.graph[id];
        let first = node.operands[0];
        let across = |why| {
            if self.merged(id) == Reach::Merged {
                Reach::Merged
            } else {
                why
            }
        };
        let is_group_id = |at: usize| {
            node.operands
                .get(at)
                .is_some_and(|&id| graph[id].op == Op::GroupId)
        };
        match &node.op {
            Op::Apply(_)
            | Op::Check
            | Op::Loop { .. }
            | Op::Dense(_)
            | Op::Part(_)
            | Op::Before(_) => furthest,
            Op::Input { .. } | Op::Repeat | Op::Key(_) | Op::GroupId => furthest,
            Op::Carry if self.of(first) != Reach::Whole => furthest,
            Op::Position if first == self.source => furthest,
            Op::Expand(_) if self.is_streamed(first) => furthest,
            Op::Groups { site, .. } if self.is_streamed(first) => {
                if !graph.resources.site(*site).is_fatal() {
                    DROPS
                } else {
                    Reach::Key
                }
            }
            // A table that each share has whole can be looked in from any row.
            Op::Lookup | Op::Search { .. } | Op::Gather if self.of(first) == Reach::Whole => {
                if node.op == Op::Gather || self.is_streamed(node.operands[1]) {
                    furthest
                } else {
                    across(LOOKUP)
                }
            }
            Op::Lookup | Op::Search { .. } => LOOKUP,
            // Only work within groups lines rows up by their group's number, and it looks no further than the group.
            Op::Sorted { .. } if self.is_streamed(first) && is_group_id(2) => Reach::Key,
            Op::Gather if matches!(graph[graph.rows(first)].op, Op::Sorted { .. }) => Reach::Key,
            Op::Gather
                if is_group_id(1) && graph[node.operands[1]].operands[0] == graph.rows(first) =>
            {
                Reach::Key
            }
            Op::Final(_) if self.of(Flow::of(&graph[first].operands).groups) == Reach::Key => {
                Reach::Key
            }
            op if op.is_stateful() || matches!(op, Op::Quantile { .. }) => {
                let flow = Flow::of(&node.operands);
                if flow.is_grouped() && self.is_streamed(flow.rows) {
                    Reach::Key
                } else {
                    across(STATE)
                }
            }
            Op::Concat(_) => across(CONCAT),
            Op::Collect(_) | Op::Final(_) => across(STATE),
            _ => across(ORDER),
        }
    }

    /// The key lanes of a `Groups`. A grouping within another has that one's too.
    fn lanes_of(&self, groups: NodeId) -> Vec<NodeId> {
        let lanes = |&lane: &NodeId| match self.graph[lane].op {
            Op::GroupId => self.lanes_of(self.graph[lane].operands[0]),
            _ => vec![lane],
        };
        self.graph[groups].operands[2..]
            .iter()
            .flat_map(lanes)
            .collect()
    }

    /// The rows that are grouped, and the lanes that all their groupings are keyed by.
    pub fn common_keys(&self, order: &[NodeId]) -> Result<(NodeId, Vec<NodeId>), &'static str> {
        let graph = self.graph;
        let mut groupings = Vec::new();
        let mut lookups = Vec::new();
        for &id in order.iter().filter(|&&id| self.of(id) == Reach::Key) {
            let node = &graph[id];
            if matches!(node.op, Op::Groups { .. }) {
                groupings.push((node.operands[0], self.lanes_of(id)));
            } else if node.op.is_stateful()
                && graph[Flow::of(&node.operands).group].op == Op::Lookup
            {
                // An as-of join keeps a state for each key that it finds on its right.
                lookups.push(&graph[Flow::of(&node.operands).group].operands[..]);
            }
        }
        let first_lookup = lookups
            .first()
            .map(|lookup| (lookup[1], lookup[3..].to_vec()));
        let Some((rows, mut keys)) = groupings.first().cloned().or(first_lookup) else {
            return Ok((self.source, Vec::new()));
        };
        keys.retain(|&key| {
            self.of(key) == Reach::Row
                && groupings
                    .iter()
                    .all(|(own_rows, lanes)| *own_rows == rows && lanes.contains(&key))
                && lookups
                    .iter()
                    .all(|lookup| lookup[1] == rows && self.looks_up(lookup, key))
        });
        if keys.is_empty() || self.of(rows) != Reach::Row {
            return Err("groups its rows in ways that have no key in common");
        }
        Ok((rows, keys))
    }

    /// A lookup takes a key as it is, because it leaves out the rows where that is `na`.
    fn looks_up(&self, lookup: &[NodeId], key: NodeId) -> bool {
        let mask = lookup[2];
        let lanes = &lookup[3..];
        let is_known = |valid: NodeId| self.graph.conjuncts(mask).contains(&valid);
        lanes.contains(&key)
            || self
                .graph
                .operands_of(key, &Prim::Select)
                .is_some_and(|choice| is_known(choice[0]) && lanes.contains(&choice[1]))
    }
}
