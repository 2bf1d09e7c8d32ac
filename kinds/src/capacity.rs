//! The most rows that a table can hold.

use std::fmt;
use std::ops::{Add, Mul};

/// A row limit. Arithmetic saturates, because only storing that many rows can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capacity(u64);

impl Capacity {
    pub const MAX: Capacity = Capacity(1 << 63);
    pub const ONE: Capacity = Capacity(1);

    pub fn new(rows: u64) -> Capacity {
        Capacity(rows).min(Capacity::MAX)
    }

    pub fn rows(self) -> u64 {
        self.0
    }
}

impl Add for Capacity {
    type Output = Capacity;
    fn add(self, other: Capacity) -> Capacity {
        Capacity::new(self.0.saturating_add(other.0))
    }
}

impl Mul for Capacity {
    type Output = Capacity;
    fn mul(self, other: Capacity) -> Capacity {
        Capacity::new(self.0.saturating_mul(other.0))
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
