//! Rewrites a logical plan into a cheaper one. Each rewrite is a pass of its own. `split` divides a plan among machines.
//!
//! Invariant: no pass changes a byte of a result or the order of its rows, or adds a fault.

#![forbid(unsafe_code)]

mod bounded_sums;
mod nonempty_groups;
mod split;
mod top_k;

use flux_logical::Query;

pub use split::{Pruner, Split};

pub fn plan(query: &mut Query) {
    if top_k::limit_sorts(query) {
        query.verify("limiting sorts");
    }
    if nonempty_groups::drop_tests(query) {
        query.verify("dropping tests of groups");
    }
    if bounded_sums::drop_carries(query) {
        query.verify("bounding sums");
    }
}
