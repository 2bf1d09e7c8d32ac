//! What the stages of Flux hand to each other: the graph, the plan, kernels, batches and diagnostics.

mod batch;
mod construct;
mod dense;
mod diagnostic;
pub mod footprint;
mod frame;
mod graph;
mod kernel;
mod node;
mod output;
mod plan;
mod prim;
mod query;
mod routine;
mod site;
mod source;
mod text;
mod verify;

pub use batch::{Batch, Lane, Leaf, TextLaneBuilder, TextOwner, Ty};
pub use dense::Dense;
pub use diagnostic::{Code, Diagnostic, Span};
pub use frame::{Entry, Frame, MorselText, StateText};
pub use graph::{Graph, Resources};
pub use kernel::{Instr, Kernel, Param, Place, Service, SlidingCall, Var};
pub use node::{Binder, Body, Extent, Flow, Fraction, Keep, Measure, Node, NodeId, Op};
pub use output::{Chart, ChartStyle, Commit, OutputSize, Shape, Sink};
pub use plan::*;
pub use prim::{Bits, Prim, float_key, float_of_key};
pub use query::{Output, OutputLeaf, Query};
pub use routine::{Direct, Operands, Routine};
pub use site::{Detail, Site, SiteId, spell_cell};
pub use source::{
    Batches, Bounds, Chunk, Field, Limit, ReadOptions, SLICE_ROWS, Source, SourceRequest, TextSize,
};
pub use text::{Text, TextArena};
