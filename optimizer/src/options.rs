//! The choices that a caller makes about planning.

#[derive(Clone, Copy)]
pub struct Options {
    /// Without it, the plan is the plainest reading of the graph.
    pub optimize: bool,
    /// Chosen for each pipeline if there is none.
    pub morsel_rows: Option<usize>,
}
