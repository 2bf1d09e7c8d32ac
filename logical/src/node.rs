//! A node of any sort, for the passes that treat them all alike.

use crate::expr::Expr;
use crate::ids::{Id, Inputs};
use crate::rel::Rel;
use crate::tuple::Tuple;
use flux_ir::{Binder, Ty};

/// Nearly all nodes are expressions, so the larger sorts are boxed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Expr(Expr, Ty),
    Rel(Box<Rel>),
    Tuple(Box<Tuple>),
}

impl Node {
    /// Calls `visit` on each input, in the order of the fields.
    pub fn visit_inputs(&mut self, mut visit: impl FnMut(&mut Id)) {
        match self {
            Node::Expr(expr, _) => expr.visit(&mut visit),
            Node::Rel(rel) => rel.visit(&mut visit),
            Node::Tuple(tuple) => tuple.visit(&mut visit),
        }
    }

    /// The binder whose variables it gives values to.
    pub fn binder(&self) -> Option<Binder> {
        match self {
            Node::Tuple(tuple) => tuple.binder(),
            Node::Expr(..) | Node::Rel(_) => None,
        }
    }
}
