//! The pinned routines, and the source of the library that is written in Flux.
//!
//! Invariant: every routine gives the same bits on every machine.

pub mod civil;
pub mod format;
pub mod parse;
