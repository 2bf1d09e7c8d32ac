//! Limits that several stages of the optimizer share.

/// Fewer rows than this are not worth more kernels or steps.
pub const MANY_ROWS: u64 = 100_000;

/// Runs `work`, which recurses along the graph, growing the stack first if little of it is left.
pub fn recursing<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 8 << 20, work)
}
