//! The ids of a plan's nodes, and the one way to visit the ids that a node holds.

use smallvec::SmallVec;

/// A node of any sort. Inputs come before their users, so ascending order is an evaluation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Something that refers to nodes.
pub(crate) trait Inputs {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Id));
}

macro_rules! typed_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) Id);

        impl From<$name> for Id {
            fn from(id: $name) -> Id {
                id.0
            }
        }

        impl Inputs for $name {
            fn visit(&mut self, visit: &mut impl FnMut(&mut Id)) {
                visit(&mut self.0);
            }
        }
    )*};
}

typed_ids! {
    /// A scalar expression.
    ExprId;
    /// A set of rows.
    RelId;
    /// An operator with several results.
    TupleId;
}

impl ExprId {
    pub const FALSE: ExprId = ExprId(Id(0));
    pub const TRUE: ExprId = ExprId(Id(1));
    /// The `Int` 0.
    pub const ZERO: ExprId = ExprId(Id(2));
    pub const NAN: ExprId = ExprId(Id(3));
    pub const EMPTY_TEXT: ExprId = ExprId(Id(4));
}

impl<T: Inputs> Inputs for Option<T> {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Id)) {
        self.iter_mut().for_each(|own| own.visit(visit));
    }
}

impl<T: Inputs> Inputs for Vec<T> {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Id)) {
        self.iter_mut().for_each(|own| own.visit(visit));
    }
}

impl Inputs for SmallVec<[ExprId; 4]> {
    fn visit(&mut self, visit: &mut impl FnMut(&mut Id)) {
        self.iter_mut().for_each(|own| own.visit(visit));
    }
}

/// Visits each of the fields, in order.
macro_rules! visit {
    ($visit:ident: $($field:expr),+) => {{ $($field.visit($visit);)+ }};
}

pub(crate) use visit;
