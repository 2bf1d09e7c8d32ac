//! The pinned routines, and the source of the library that is written in Flux.
//!
//! Invariant: every routine gives the same bits on every machine.

#![deny(unsafe_code)]

pub mod calendar;
pub mod civil;
pub mod decimal;
pub mod format;
pub mod fourier;
pub mod linalg;
pub mod math;
pub mod parse;
pub mod random;
pub mod regression;
mod scratch;
pub mod sliding;
#[cfg(test)]
mod test_random;
pub mod text;

use std::borrow::Cow;

/// The library's Flux source, by namespace.
pub const LIBRARY: &[(&str, &str)] = &[
    ("table", include_str!("../flux/table.flux")),
    ("math", include_str!("../flux/math.flux")),
    ("str", include_str!("../flux/str.flux")),
    ("decimal", include_str!("../flux/decimal.flux")),
    ("time", include_str!("../flux/time.flux")),
    ("stat", include_str!("../flux/stat.flux")),
    ("ta", include_str!("../flux/ta.flux")),
    ("linalg", include_str!("../flux/linalg.flux")),
    ("dsp", include_str!("../flux/dsp.flux")),
    ("rand", include_str!("../flux/rand.flux")),
    ("opt", include_str!("../flux/opt.flux")),
    ("fin", include_str!("../flux/fin.flux")),
    ("geom", include_str!("../flux/geom.flux")),
    ("viz", include_str!("../flux/viz.flux")),
];

/// What a program calls a def of that namespace. The first few namespaces need no prefix, and nor does a private name.
pub fn full_name<'a>(namespace: &str, name: &'a str) -> Cow<'a, str> {
    let is_bare = name.starts_with('_')
        || matches!(
            namespace,
            "table" | "math" | "str" | "decimal" | "time" | "stat" | "ta"
        );
    if is_bare {
        name.into()
    } else {
        format!("{namespace}.{name}").into()
    }
}
mod vectorized;

pub use vectorized::{prefetch, vectorized};
