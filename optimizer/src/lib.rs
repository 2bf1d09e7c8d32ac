//! Turns a lowered query into a plan: simplifies it, fuses it into passes, and bounds its memory.
//!
//! Invariant: no choice made here changes a byte of a result, or adds a fault.

#![forbid(unsafe_code)]

mod batch_steps;
mod buffers;
mod effort;
mod explain;
mod fuse_windows;
mod limits;
mod lower;
mod magnitudes;
mod memory;
mod morsel_size;
mod odds;
mod options;
mod passes;
mod phases;
mod pipeline;
mod planner;
mod prune;
mod rewrite;
mod schedule;
mod simplify;
mod text_size;
mod work;

use flux_ir::{Diagnostic, Query};

pub use effort::Effort;
pub use explain::{Explanation, list_plan};
pub use memory::{MemoryPlan, format_bytes};
pub use options::Options;
pub use passes::Planned;
pub use prune::{MaskTest, kept_chunks};

/// Rewrites the graph into an equal one that is cheaper to run.
pub fn optimize(query: &mut Query) {
    simplify::simplify(query);
    query.verify("simplification");
    magnitudes::use_magnitudes(query);
    query.verify("using magnitudes");
    fuse_windows::fuse_windows(query);
    query.verify("fusing windows");
}

/// Fails only if a source cannot tell the size of its text.
pub fn plan(query: Query, options: Options) -> Result<Planned, Diagnostic> {
    planner::Planner::new(query, options).plan()
}
