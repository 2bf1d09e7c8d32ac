//! What a cell needs in order to run its formula: the number of a shape, and the inputs to feed it.

use crate::address::Reference;
use crate::array::Array;
use crate::value::Value;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Row,
    Column,
    Rows,
    Columns,
}

#[derive(Clone)]
pub enum Source {
    Cells(Reference),
    List(Arc<Array>),
    /// An expression over ranges, which is computed for each of their cells.
    Computed(Box<Plan>),
}

#[derive(Clone)]
pub enum Input {
    Constant(Value),
    /// One value: the element of the moment in an array expression, and otherwise the one in the formula's row or column.
    Element(Source),
    Whole(Source),
    /// It needs no cell's value, so it may refer to the formula's own.
    Geometry(Measure, Reference),
}

#[derive(Clone)]
pub struct Plan {
    /// The shape's number.
    pub shape: usize,
    pub inputs: Vec<Input>,
}
