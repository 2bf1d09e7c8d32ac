//! A rough ceiling on a query's work, by which a host can tell a run that will be over at once.

use flux_ir::{Binder, Op, Query};

#[derive(Clone, Copy)]
pub struct Effort {
    steps_per_row: u64,
    /// Those that the query makes itself, and the cells of its windows.
    own_rows: u64,
}

impl Effort {
    pub fn of(query: &Query) -> Effort {
        let graph = &query.graph;
        let mut steps = 0u64;
        let mut own_rows = 0u64;
        let mut most_trips = 1;
        let mut depth = 0;
        for id in graph.reachable(&query.roots(), |_| true) {
            let node = &graph[id];
            let mut cost = 1;
            match node.op {
                Op::Loop { trips, binder, .. }
                | Op::Sweep {
                    rows: trips,
                    binder,
                    ..
                } => {
                    let (Binder::Closed(height) | Binder::Open(height)) = binder;
                    (most_trips, depth) = (trips.max(most_trips), depth.max(height + 1));
                }
                Op::Range(_) | Op::Expand(_) => {
                    own_rows = own_rows.saturating_add(graph.capacity(id).rows())
                }
                Op::Window { extent, .. } | Op::Sliding { extent, .. } => {
                    own_rows = own_rows.saturating_add(extent.max_rows())
                }
                Op::Dense(_) => cost = (node.operands.len() as u64).saturating_pow(2),
                Op::Collect(_) => cost = graph.capacity(node.flow().rows).rows(),
                _ => {}
            }
            steps = steps.saturating_add(cost);
        }
        Effort {
            steps_per_row: steps.saturating_mul(most_trips.saturating_pow(depth)),
            own_rows,
        }
    }

    /// For a run that reads `rows` rows.
    pub fn steps(self, rows: u64) -> u64 {
        self.steps_per_row
            .saturating_mul(rows.saturating_add(self.own_rows).max(1))
    }
}
