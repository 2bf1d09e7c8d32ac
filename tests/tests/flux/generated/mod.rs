//! Properties of generated programs. `FLUX_SOAK=50` runs fifty times as many, from another seed.

mod degenerate;
mod differential;
mod kind_laws;
mod model;
mod narrow_decimals;
mod pruning;
mod splitting;
mod staging;
