//! The flag and the counter through which a host cancels a run and follows its progress.

use std::sync::atomic::{AtomicBool, AtomicU64};

/// What a host can see of a run, and do to it, while it goes on.
#[derive(Default)]
pub struct Control {
    pub cancelled: AtomicBool,
    /// From sources, over all passes.
    pub rows_read: AtomicU64,
    pub measures_work: bool,
}
