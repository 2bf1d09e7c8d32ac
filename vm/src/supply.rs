//! The rows that a host gives a run, for a table that was compiled from its schema alone.

use flux_ir::{Diagnostic, Source};

/// The rows of a source that was only declared when the plan was made.
pub enum Supply<'a> {
    Whole(Box<dyn Source + 'a>),
    /// The pieces can be read only once, so the plan may have only one feed from them, and must not
    /// ask for their total length.
    Pieces(Box<dyn Iterator<Item = Result<Box<dyn Source + 'a>, Diagnostic>> + 'a>),
}
