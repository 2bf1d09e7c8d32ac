//! Levels: what a value varies with.
//!
//! They form a tree. The run is its root, and under it lie each table's rows and each grouping's groups,
//! with the groups' own rows under those. Two values combine only if one's level lies under the other's.
//!
//! Invariant: a level is kept beside its value and is never read off the plan, whose folding and sharing
//! can make a column look like a constant, or one table's rows look like another's.

use flux_ir::Binder;
use flux_kinds::Capacity;
use flux_logical::{Over, Poison, RelId};

/// Tells sets of rows apart. Verbs that only blank rows keep it, and the others make a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) u32);

/// The groups of one verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grouping {
    /// Tells this verb from another over the same groups, such as one in its own arguments.
    pub(crate) verb: u32,
    pub groups: RelId,
    /// The rows that have a group.
    pub(crate) rows: RelId,
    pub(crate) label: Label,
    /// The verb leaves the rows in place, as `derive` does and `agg` does not.
    pub(crate) keeps_rows: bool,
}

/// What a reduction or a window over some rows covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Partition {
    Whole,
    Groups(Grouping),
    /// The rows were named from outside a grouped verb over them, so either could be meant.
    Ambiguous,
}

/// Faults of the verbs that made some rows, which wait to see whether their arm is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Deferred {
    /// It spoils its own row and the later ones, even if that row is blanked.
    pub in_row: Poison,
    /// A single value, which spoils every row.
    pub overall: Poison,
}

impl Deferred {
    pub const NONE: Deferred = Deferred {
        in_row: Poison::NONE,
        overall: Poison::NONE,
    };
}

/// The rows that a column or a table runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The live ones.
    pub rows: RelId,
    pub(crate) label: Label,
    /// Within groups, it may be that of each one.
    pub capacity: Capacity,
    pub(crate) partition: Partition,
    /// They are within groups only because a def gave them a group's value. Its author may have meant them all.
    pub(crate) is_grouped_by_def: bool,
    pub(crate) deferred: Deferred,
}

impl Scope {
    pub fn grouping(&self) -> Option<Grouping> {
        match self.partition {
            Partition::Groups(grouping) => Some(grouping),
            Partition::Whole | Partition::Ambiguous => None,
        }
    }

    pub fn over(&self) -> Over {
        Over {
            rows: self.rows,
            groups: self.grouping().map(|grouping| grouping.groups),
        }
    }

    /// The level of a reduction of these rows.
    pub fn parent(&self) -> Level {
        self.grouping().map_or(Level::Run, Level::Groups)
    }
}

/// A loop's state and a vector's index have no level of their own, because where their loop runs is
/// known only once its step is checked. They are variables, and the plan knows what reads each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// One value for the whole run. A constant is one too.
    Run,
    /// What `scan` or `map` hands its function from one row. The binder's variables stand for it.
    Element(Binder),
    Groups(Grouping),
    Rows(Scope),
}

impl Level {
    pub fn scope(self) -> Option<Scope> {
        match self {
            Level::Rows(scope) => Some(scope),
            Level::Run | Level::Element(_) | Level::Groups(_) => None,
        }
    }
}
