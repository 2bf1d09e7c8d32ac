//! The constants and addresses that a kernel's code is given with each call, so that the code holds none and
//! can serve other queries.

use crate::callbacks::Callee;
use flux_ir::{Bits, Ty, Var};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Linked {
    pub words: Vec<u64>,
    places: HashMap<Var, i32>,
    /// What the addresses among the words point at.
    callees: Vec<Arc<Callee>>,
    tables: Vec<Arc<[f64]>>,
}

/// Each method gives the offset of what it adds, in bytes.
impl Linked {
    pub fn word(&mut self, word: u64) -> i32 {
        self.words.push(word);
        8 * (self.words.len() as i32 - 1)
    }

    pub fn constant(&mut self, var: Var, ty: Ty, bits: Bits) -> i32 {
        *self.places.entry(var).or_insert_with(|| {
            let offset = 8 * self.words.len() as i32;
            self.words
                .extend(&[bits.0 as u64, (bits.0 >> 64) as u64][..ty.bytes().div_ceil(8)]);
            offset
        })
    }

    pub fn table(&mut self, table: &Arc<[f64]>) -> i32 {
        self.tables.push(table.clone());
        self.word(table.as_ptr().expose_provenance() as u64)
    }

    pub fn callee(&mut self, callee: Callee) -> i32 {
        let callee = Arc::new(callee);
        let address = Arc::as_ptr(&callee).expose_provenance();
        self.callees.push(callee);
        self.word(address as u64)
    }

    /// Keeps a callee alive, for an address within it.
    pub fn keep(&mut self, callee: Callee) {
        self.callees.push(Arc::new(callee));
    }
}
