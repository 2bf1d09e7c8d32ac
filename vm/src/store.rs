//! What passes leave for later ones.

use crate::cells::Cells;
use crate::groups::Index;
use crate::sort::FileLane;
use crate::supply::Supply;
use flux_ir::{IndexId, Lane, Plan, Stored, StoredId};

/// Either ends with an extra cell of zeros.
pub enum StoredLane {
    Whole(Lane),
    OnDisk(FileLane),
}

impl From<Lane> for StoredLane {
    fn from(lane: Lane) -> StoredLane {
        StoredLane::Whole(lane)
    }
}

impl StoredLane {
    pub fn whole(&self) -> &Lane {
        match self {
            StoredLane::Whole(lane) => lane,
            StoredLane::OnDisk(lane) => lane.whole(),
        }
    }

    pub fn slice(&self, start: usize, len: usize) -> Lane {
        match self {
            StoredLane::Whole(lane) => lane.slice(start, len),
            StoredLane::OnDisk(lane) => lane.slice(start..start + len),
        }
    }
}

pub struct Store {
    pub lanes: Vec<Option<StoredLane>>,
    pub indexes: Vec<Option<Index>>,
}

impl Store {
    /// It starts with the lanes that no pass makes: the plan's constants, and its sources' lengths.
    pub fn new(plan: &Plan, supplies: &[Option<Supply<'_>>]) -> Store {
        let rows_in = |source: usize| match &supplies[source] {
            Some(Supply::Whole(supplied)) => supplied.row_count(),
            _ => plan.resources.sources[source].row_count(),
        };
        let given = |stored: &Stored| match &stored.given {
            Some(cells) => Some(Cells::constants(stored.ty, cells)),
            None => stored
                .length_of
                .map(|source| Cells::count(rows_in(source) as usize)),
        };
        Store {
            lanes: plan
                .stored
                .iter()
                .map(|stored| given(stored).map(Into::into))
                .collect(),
            indexes: (0..plan.index_count).map(|_| None).collect(),
        }
    }

    pub fn lane(&self, id: StoredId) -> &Lane {
        self.stored(id).whole()
    }

    pub fn stored(&self, id: StoredId) -> &StoredLane {
        self.lanes[id.0]
            .as_ref()
            .expect("an earlier pass stored this lane")
    }

    pub fn index(&self, id: IndexId) -> &Index {
        self.indexes[id.0]
            .as_ref()
            .expect("an earlier pass built this index")
    }
}
