//! Lays out the step that stores rows: as they come, sorted, or in a hash table's buckets.

use crate::memory::Item;
use crate::planner::Planner;
use flux_ir::{Buckets, Keep, NodeId, Op, Scalars, Selection, SortStep, footprint};

/// A sort that keeps at most this many rows stays on the heap, since on disk it would take all its rows.
const FEW_KEPT_ROWS: u64 = 1 << 16;

impl Planner {
    pub fn sort_purpose(&mut self, sorted: NodeId) -> String {
        let graph = &self.query.graph;
        let out = graph.capacity(sorted).rows();
        let description = match graph[sorted].op {
            _ if graph.buckets(sorted).is_some() => format!("a hash table of {out} rows"),
            _ if graph[sorted].keyed().keys.is_empty() => format!("a stored table of {out} rows"),
            Op::Sorted {
                keep: Keep::All, ..
            } => format!("a sort of {out} rows"),
            _ => format!("the top {out} rows of a sort"),
        };
        self.purpose(sorted, description)
    }

    /// `nodes` are what to keep of it, and `values` the lanes that go in.
    pub fn sort_step(
        &mut self,
        (sorted, purpose): (NodeId, &str),
        nodes: &[NodeId],
        values: &[NodeId],
        rows: Selection,
        morsel_rows: u64,
    ) -> SortStep {
        let graph = &self.query.graph;
        let Op::Sorted {
            descending,
            keep,
            capacity,
        } = graph[sorted].op.clone()
        else {
            unreachable!("only sorts were gathered here")
        };
        let capacity = capacity.min(graph.capacity(graph.parent(sorted)));
        let threads = self.sharing_threads(graph.parent(sorted));
        let held = footprint::held_rows(keep, capacity.rows(), morsel_rows);
        let few = self
            .options
            .morsel_rows
            .map_or(FEW_KEPT_ROWS, |rows| rows as u64);
        let may_spill = !matches!(keep, Keep::First(rows) | Keep::Last(rows) if rows <= few);
        // The rows on disk are counted below, for all their lanes together.
        let item = |bytes: u64, disk: u64| Item {
            disk: may_spill.then(|| footprint::disk_bytes(disk)),
            ..Item::table(purpose, bytes)
        };
        let out = graph.capacity(sorted).rows();
        let groups = graph
            .buckets(sorted)
            .map(|groups| graph.capacity(groups).rows());
        let mut step = SortStep {
            rows,
            descending,
            keep,
            capacity: capacity.rows(),
            kept: Vec::new(),
            length: None,
            may_spill,
            buckets: groups.map(|_| Buckets {
                are_sorted: threads > footprint::FEW_THREADS,
                ..Buckets::default()
            }),
        };
        let lane_of: foldhash::HashMap<NodeId, usize> = values.iter().copied().zip(0..).collect();
        for &node in nodes {
            match self.query.graph[node].op {
                Op::Length => step.length = Some(self.store(node, 1, purpose)),
                Op::RunStart => {
                    step.buckets.get_or_insert_default().starts =
                        Some(self.store(node, groups.unwrap_or(out).saturating_add(1), purpose))
                }
                Op::LongestRun => {
                    step.buckets.get_or_insert_default().longest =
                        Some(self.store(node, 1, purpose))
                }
                _ => {
                    let value = self.query.graph[node]
                        .carried(0)
                        .expect("a sort keeps only carried values");
                    let id = self.stored(node);
                    let bytes = self.lane_bytes(node, held);
                    self.memory.stored(item(bytes, 0), Some(id));
                    step.kept.push((lane_of[&value], id));
                }
            }
        }
        let lanes = values
            .iter()
            .map(|&lane| self.lane_bytes(lane, capacity.rows()));
        let on_disk = lanes.fold(0, u64::saturating_add);
        if may_spill {
            self.memory.stored(item(0, on_disk), None);
            let widths = values
                .iter()
                .map(|&lane| self.query.graph.ty(lane).bytes() as u64);
            let work = footprint::disk_sort_bytes(
                morsel_rows.min(footprint::DISK_SORT_ROWS),
                widths.sum(),
            );
            self.memory
                .for_each_spilling_thread(work + 16 * morsel_rows);
        }
        let mut lane_bytes = |lane: usize| self.lane_bytes(values[lane], held);
        let only_keys =
            (0..step.descending.len()).filter(|key| !step.kept.iter().any(|(lane, _)| lane == key));
        let mut bytes = only_keys.map(&mut lane_bytes).fold(0, u64::saturating_add);
        if !step.descending.is_empty() || keep != Keep::All {
            // Lanes are put in order one at a time, each into a new copy.
            let copy = (0..values.len()).map(lane_bytes).max().unwrap_or(0);
            let order = match groups {
                Some(groups) if threads <= footprint::FEW_THREADS => {
                    footprint::bucket_bytes(held, groups)
                }
                _ => footprint::sort_bytes(held),
            };
            // While sorting, the memory for that copy holds the row numbers of a long run of equal keys.
            bytes = bytes
                .saturating_add(order)
                .saturating_add(copy.max(held.saturating_mul(8)));
        }
        // A sort on disk moves its rows from one file to another.
        self.memory.item(item(
            bytes,
            if step.descending.is_empty() {
                0
            } else {
                on_disk
            },
        ));
        self.memory.for_each_morsel(if keep == Keep::All {
            0
        } else {
            8 * morsel_rows
        });
        step
    }
}
