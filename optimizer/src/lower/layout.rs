//! Where a kernel's state lives: in registers, or in a block with a slot for each group.

use flux_ir::{Address, NodeId, StatePart, Ty, Var};

/// A number of cells of state, by the sort of register that they take.
pub struct Registers {
    pub floats: usize,
    pub others: usize,
}

/// What a kernel keeps in registers. More would only be spilled.
pub const STATE_REGISTERS: Registers = Registers {
    floats: 7,
    others: 3,
};

/// The slots of one grouping.
pub struct Block {
    pub groups: NodeId,
    pub base: Var,
    /// Holds the size of a slot, which is known only once the kernel is complete.
    pub stride: Var,
    /// The slot of the row's group, by the node that gave the group.
    pub address: (NodeId, Var),
    /// How many times the kernel computes a slot's address.
    pub addresses: usize,
    pub size: u64,
    pub align: u64,
    pub parts: Vec<StatePart>,
    /// Variables that stand for cells of the one slot.
    pub resident: Vec<(Var, u64)>,
    /// For all the slots together: their long text, the most of it that is ever copied in, and their growing windows.
    pub text_bytes: u64,
    pub copied_text_bytes: u64,
    pub window_bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Cell {
    Resident(Var),
    Memory(Address, Ty),
}
