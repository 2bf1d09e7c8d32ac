//! The choices that a caller makes about planning.

use crate::limits::MANY_ROWS;

#[derive(Clone, Copy)]
pub struct Options {
    /// Without it, the plan is the plainest reading of the graph.
    pub optimize: bool,
    /// Chosen for each pipeline if there is none.
    pub morsel_rows: Option<usize>,
    /// A limit on the ones that are chosen, for a tight budget.
    pub most_morsel_rows: usize,
    /// The most that will run the plan.
    pub threads: usize,
}

impl Options {
    pub const PLAIN: Options = Options {
        optimize: false,
        morsel_rows: None,
        most_morsel_rows: usize::MAX,
        threads: 1,
    };

    /// The threads that may share the state of a pipeline over that many rows. Small morsels make a small table count as large.
    pub(crate) fn sharing_threads(self, rows: u64) -> usize {
        let few = self.morsel_rows.map_or(MANY_ROWS, |morsel_rows| {
            MANY_ROWS.min(2 * morsel_rows as u64)
        });
        if self.optimize && rows > few {
            self.threads
        } else {
            1
        }
    }
}
