//! Splits a query into shares of its largest table, which run apart, and a merge of what they give.
//!
//! Invariant: the merge gives the bytes of the whole query. A share computes a value only if
//! it sees every row that the value depends on, in the same order.

mod cuts;
mod division;
mod handover;
mod keys;
mod merge;
mod positions;
mod reach;
mod share;
mod shuffle;

pub use division::{Pruner, Split};
