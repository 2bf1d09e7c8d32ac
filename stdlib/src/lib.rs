//! The pinned routines, and the source of the library that is written in Flux.
//!
//! Invariant: every routine gives the same bits on every machine.

pub mod calendar;
pub mod civil;
pub mod decimal;
pub mod format;
pub mod math;
pub mod parse;
mod scratch;
pub mod sliding;
#[cfg(test)]
mod test_random;
pub mod text;

/// The library's Flux source, by namespace.
pub const LIBRARY: &[(&str, &str)] = &[
    ("table", include_str!("../flux/table.flux")),
    ("math", include_str!("../flux/math.flux")),
    ("str", include_str!("../flux/str.flux")),
    ("decimal", include_str!("../flux/decimal.flux")),
    ("time", include_str!("../flux/time.flux")),
    ("stat", include_str!("../flux/stat.flux")),
    ("ta", include_str!("../flux/ta.flux")),
];
