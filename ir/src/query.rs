//! A lowered program: a graph and the values that it must produce.

use crate::{Graph, NodeId, Op, SavedState, Scalars, Shape, Wording};
use flux_kinds::Capacity;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OutputLeaf<T> {
    pub values: T,
    pub valid: Option<T>,
}

impl<T: Copy> OutputLeaf<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> OutputLeaf<U> {
        OutputLeaf {
            values: change(self.values),
            valid: self.valid.map(change),
        }
    }

    pub fn lanes(self) -> impl Iterator<Item = T> {
        [self.values].into_iter().chain(self.valid)
    }
}

/// One of a result's outputs: its columns in the rows where `mask` holds.
#[derive(Clone, Debug)]
pub struct Output {
    pub rows: NodeId,
    pub mask: NodeId,
    pub capacity: Capacity,
    pub columns: Vec<Vec<OutputLeaf<NodeId>>>,
}

impl Output {
    pub fn lanes(&self) -> impl Iterator<Item = NodeId> {
        self.columns.iter().flatten().flat_map(|leaf| leaf.lanes())
    }
}

#[derive(Clone)]
pub struct Query {
    pub graph: Graph,
    pub shape: Shape,
    pub outputs: Vec<Output>,
    /// Stored values that are computed for their faults, whether or not an output needs them.
    pub assertions: Vec<NodeId>,
    /// What the user wrote for some masks and rows, a part before the whole. No result depends on it.
    pub wordings: Vec<(NodeId, Wording)>,
    /// The share of rows that some conditions are guessed to pass, by which to order them.
    pub shares: Vec<(NodeId, f64)>,
    /// The keys that each `Groups` had before some became codes. No rewrite may follow the one that fills this.
    pub written_keys: Vec<(NodeId, Vec<crate::KeyLane>)>,
    /// Where the graph keeps each piece of the state that a stream saves. Empty unless the query is resumable.
    pub saved: Vec<SavedState>,
}

impl Query {
    pub fn roots(&self) -> Vec<NodeId> {
        let outputs = self
            .outputs
            .iter()
            .flat_map(|output| [output.rows, output.mask].into_iter().chain(output.lanes()));
        outputs.chain(self.assertions.iter().copied()).collect()
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = &self.graph;
        let mut shown = graph.reachable(&self.roots(), |_| true);
        shown.retain(|&id| graph.as_const(id).is_none() && id != NodeId::UNIT);
        let name = |id: NodeId| match shown.binary_search(&id) {
            Ok(number) => format!("%{number}"),
            Err(_) => graph.spell_const(id).unwrap_or_else(|| "unit".to_owned()),
        };
        let list =
            |ids: &mut dyn Iterator<Item = NodeId>| ids.map(name).collect::<Vec<_>>().join(", ");
        for &id in &shown {
            let node = &graph[id];
            let op = match &node.op {
                Op::Apply(prim) => prim.to_string(),
                Op::Literal(cells) => format!("Literal({} cells)", cells.len()),
                Op::Source { index, .. } => format!(
                    "Source({:?})",
                    graph.resources.sources[*index as usize].name()
                ),
                op => format!("{op:?}").replace("Capacity", ""),
            };
            let is_value = !node.op.is_rows()
                && node.op.binder().is_none()
                && !matches!(node.op, Op::Dense(_));
            let ty = if is_value {
                format!(": {:?}", node.ty)
            } else {
                String::new()
            };
            let line = format!(
                "{}{ty} = {op} {}",
                name(id),
                list(&mut node.operands.iter().copied())
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        for output in &self.outputs {
            writeln!(
                f,
                "output {} where {}: {}",
                name(output.rows),
                name(output.mask),
                list(&mut output.lanes())
            )?;
        }
        self.assertions
            .iter()
            .try_for_each(|&id| writeln!(f, "assert {}", name(id)))
    }
}
