//! What the stages of Flux hand to each other: the graph, the plan, kernels, batches and diagnostics.

mod batch;
mod diagnostic;
mod output;
mod source;
mod text;

pub use batch::{Batch, Lane, Leaf, TextLaneBuilder, TextOwner, Ty};
pub use diagnostic::{Code, Diagnostic, Span};
pub use output::{Commit, OutputSize, Shape, Sink};
pub use source::{Batches, Bounds, Chunk, Field, Limit, ReadOptions, Source, SourceRequest, TextSize};
pub use text::{Text, TextArena};
