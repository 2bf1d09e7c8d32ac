//! Tracks which buffer of a morsel holds each node, as a pipeline's steps are laid out.

use flux_ir::{BufferId, CountId, NodeId, Pipeline, Scalars, Ty};
use foldhash::{HashMap, HashSet};

/// Buffers that are a power of two apart would compete for the same sets of the cache.
const SPACING: usize = 192;

#[derive(Clone, Copy)]
pub struct Held {
    pub buffer: BufferId,
    /// The selection vector. A filter leaves the cells in place, and lists the surviving rows' indices here.
    pub via: Option<BufferId>,
}

impl Held {
    /// Stands for a buffer of the rows' positions, which are worked out where they are needed.
    pub const POSITIONS: BufferId = BufferId(usize::MAX);

    /// The buffer, if it can be read without a selection vector.
    pub fn direct(self) -> Option<BufferId> {
        (self.via.is_none() && self.buffer != Held::POSITIONS).then_some(self.buffer)
    }
}

#[derive(Default)]
pub struct Buffers {
    pub pipeline: Pipeline,
    /// The nodes that have a cell for each of the morsel's current rows.
    pub holding: HashMap<NodeId, Held>,
    /// Conditions that hold in every row that is left.
    pub established: HashSet<NodeId>,
    /// For each `Groups`, the count that holds how many groups it has so far.
    pub group_counts: HashMap<NodeId, CountId>,
}

impl Buffers {
    pub fn add(&mut self, ty: Ty) -> BufferId {
        let id = self.add_lane(ty);
        self.pipeline.own_bytes +=
            (self.pipeline.morsel_rows * ty.bytes()).next_multiple_of(16) + SPACING;
        id
    }

    /// A buffer that an origin owns.
    pub fn add_lane(&mut self, ty: Ty) -> BufferId {
        self.pipeline.offsets.push(self.pipeline.own_bytes);
        self.pipeline.buffers.push(ty);
        BufferId(self.pipeline.buffers.len() - 1)
    }

    pub fn hold(&mut self, node: NodeId, buffer: BufferId) {
        self.holding.insert(node, Held { buffer, via: None });
    }

    /// The first count is always the morsel's own.
    pub fn add_count(&mut self) -> CountId {
        self.pipeline.count_slots = self.pipeline.count_slots.max(1) + 1;
        CountId(self.pipeline.count_slots - 1)
    }

    pub fn always_holds(&self, graph: &flux_ir::Graph, mask: NodeId) -> bool {
        graph
            .conjuncts(mask)
            .iter()
            .all(|conjunct| self.established.contains(conjunct))
    }
}
