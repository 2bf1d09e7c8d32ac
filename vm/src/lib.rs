//! Runs a plan: morsels through pipelines, on threads, with native or interpreted kernels.
//!
//! Start at `run`, which takes the passes in order. In `pass`, worker threads get jobs from the
//! `dispatcher`, fill a `morsel` from its `origin`, and carry it through the `steps`. What a pass
//! leaves for later ones goes in the `store`.
//!
//! Invariant: a step that keeps state sees the rows in order, however they are cut up and
//! whichever thread brings them. So threads and morsels change neither a result nor a fault.

#![deny(unsafe_code)]

mod cells;
mod collect;
mod control;
mod counting_sort;
mod dispatcher;
mod executable;
mod finish;
mod function;
mod golden_ratio;
mod groups;
mod held;
mod interpreter;
mod key_ranges;
mod merge;
mod metering;
mod morsel;
mod origin;
mod parallel;
mod pass;
mod quantile;
mod reader;
mod resume;
mod row_tests;
mod run;
mod saved;
mod search;
mod slots;
mod sort;
mod steps;
mod store;
mod supply;
mod trailing;
mod warnings;

pub use control::Control;
pub use executable::Executable;
pub use function::Function;
pub use resume::{Progress, Resumable, Snapshot, Stream};
pub use run::Finished;
pub use saved::Pieces;
pub use supply::Supply;
