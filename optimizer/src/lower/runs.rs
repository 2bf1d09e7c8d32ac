//! Makes a second form of a grouped kernel, for groups that come in long runs, such as days.
//!
//! In memory, each row would wait for the store of the row before. This form keeps the current
//! group's cells in registers, and goes to memory only when the group changes.

use flux_ir::{Address, Bits, Instr, Kernel, Prim, Ty, Var};
use std::collections::BTreeMap;

/// More cells than this would only be spilled.
const MAX_CELLS: usize = 10;

#[derive(Clone, Copy)]
pub struct SlotVars {
    /// The first slot.
    pub base: Var,
    /// The row's slot. It is below `base` for a row with no group, which never touches it.
    pub address: Var,
}

struct Caching {
    vars: Vec<Ty>,
    slot: SlotVars,
    /// The slot that the cells belong to, or 0 before the first row. Another thread may be in any other slot.
    current: Var,
    /// By offset.
    cells: BTreeMap<i32, Var>,
}

pub fn with_slot_in_registers(kernel: &Kernel, slot: SlotVars) -> Option<Kernel> {
    let mut caching = Caching {
        vars: kernel.vars.clone(),
        slot,
        current: slot.base,
        cells: BTreeMap::new(),
    };
    caching.current = caching.var(Ty::Int);
    let mut main = kernel.main.clone();
    caching.use_cells(&mut main);
    if !(1..=MAX_CELLS).contains(&caching.cells.len()) {
        return None;
    }
    caching.follow_slot(&mut main);
    let finish = caching
        .saving()
        .into_iter()
        .chain(kernel.finish.iter().cloned())
        .collect();
    Some(Kernel {
        params: kernel.params.clone(),
        vars: caching.vars,
        main,
        finish,
    })
}

impl Caching {
    fn var(&mut self, ty: Ty) -> Var {
        self.vars.push(ty);
        Var(self.vars.len() as u32 - 1)
    }

    /// Text is written by a service, and a ring's entries are found by index, so both stay in memory.
    fn cell(&mut self, place: Address, value: Var) -> Option<Var> {
        let ty = self.vars[value.0 as usize];
        if place.base != self.slot.address || place.index.is_some() || ty == Ty::Text {
            return None;
        }
        let cell = self
            .cells
            .get(&place.offset)
            .copied()
            .unwrap_or_else(|| self.var(ty));
        self.cells.insert(place.offset, cell);
        Some(cell)
    }

    fn use_cells(&mut self, block: &mut [Instr]) {
        for instr in block {
            let moved = match instr {
                Instr::Load(to, place) => self.cell(*place, *to).map(|cell| Instr::Move(*to, cell)),
                Instr::Store(place, from) => self
                    .cell(*place, *from)
                    .map(|cell| Instr::Move(cell, *from)),
                Instr::If {
                    then: first,
                    otherwise: second,
                    ..
                }
                | Instr::While {
                    head: first,
                    body: second,
                    ..
                } => {
                    self.use_cells(first);
                    self.use_cells(second);
                    None
                }
                _ => None,
            };
            if let Some(moved) = moved {
                *instr = moved;
            }
        }
    }

    fn place(&self, offset: i32) -> Address {
        Address {
            base: self.current,
            index: None,
            offset,
        }
    }

    fn saving(&mut self) -> Vec<Instr> {
        let zero = self.var(Ty::Int);
        let has_slot = self.var(Ty::Bool);
        let stores = self
            .cells
            .iter()
            .map(|(&offset, &cell)| Instr::Store(self.place(offset), cell));
        vec![
            Instr::Const(zero, Bits(0)),
            Instr::Apply(has_slot, Prim::Lt, vec![zero, self.current]),
            Instr::If {
                condition: has_slot,
                usually: Some(true),
                then: stores.collect(),
                otherwise: Vec::new(),
            },
        ]
    }

    fn loading(&self, slot: Var) -> impl Iterator<Item = Instr> {
        let loads = self
            .cells
            .iter()
            .map(|(&offset, &cell)| Instr::Load(cell, self.place(offset)));
        [Instr::Move(self.current, slot)].into_iter().chain(loads)
    }

    fn follow_slot(&mut self, block: &mut Vec<Instr>) {
        let SlotVars { base, address } = self.slot;
        for mut instr in std::mem::take(block) {
            let following = match &mut instr {
                Instr::Param(to, _) if *to == base => {
                    let vars = self.cells.values().chain([&self.current]);
                    vars.map(|&var| Instr::Const(var, Bits(0))).collect()
                }
                Instr::Apply(to, ..) if *to == address => {
                    let stays = self.var(Ty::Bool);
                    let has_group = self.var(Ty::Bool);
                    let then = self
                        .saving()
                        .into_iter()
                        .chain(self.loading(address))
                        .collect();
                    let otherwise = vec![
                        Instr::Apply(has_group, Prim::Le, vec![base, address]),
                        Instr::If {
                            condition: has_group,
                            usually: None,
                            then,
                            otherwise: Vec::new(),
                        },
                    ];
                    vec![
                        Instr::Apply(stays, Prim::Eq, vec![address, self.current]),
                        Instr::If {
                            condition: stays,
                            usually: Some(true),
                            then: Vec::new(),
                            otherwise,
                        },
                    ]
                }
                Instr::While { body, .. } => {
                    self.follow_slot(body);
                    Vec::new()
                }
                _ => Vec::new(),
            };
            block.push(instr);
            block.extend(following);
        }
    }
}
