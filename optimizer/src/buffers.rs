//! Tracks which buffer of a morsel holds each node, as a pipeline's steps are laid out.

use flux_ir::{BufferId, CountId, NodeId, Pipeline, Ty};
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub struct Buffers {
    pub pipeline: Pipeline,
    /// The nodes that have a cell for each of the morsel's current rows.
    pub holding: HashMap<NodeId, BufferId>,
    /// Conditions that hold in every row that is left.
    pub established: HashSet<NodeId>,
    /// Where the number of each `Groups` so far is.
    pub group_counts: HashMap<NodeId, CountId>,
}

impl Buffers {
    pub fn add(&mut self, ty: Ty) -> BufferId {
        self.pipeline.buffers.push(ty);
        BufferId(self.pipeline.buffers.len() - 1)
    }

    /// The first count is always the morsel's own.
    pub fn add_count(&mut self) -> CountId {
        self.pipeline.count_slots = self.pipeline.count_slots.max(1) + 1;
        CountId(self.pipeline.count_slots - 1)
    }

    pub fn always_holds(&self, graph: &flux_ir::Graph, mask: NodeId) -> bool {
        graph.conjuncts(mask).iter().all(|conjunct| self.established.contains(conjunct))
    }
}
