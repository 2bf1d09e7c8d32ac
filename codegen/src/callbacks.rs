//! The Rust functions that generated code calls.

#![expect(unsafe_code, reason = "generated code calls in with raw pointers")]

use flux_ir::{Bits, Direct, Frame, Prim, Service, Ty};
use std::sync::Arc;

pub enum Callee {
    /// With the type of its last operand.
    Prim(Prim, Ty),
    Service(Service),
}

/// The function that takes a direct routine and its operands, and the routine's address.
pub fn direct_call(direct: &Direct) -> [i64; 2] {
    extern "C" fn of_float(function: &Arc<dyn Fn(f64) -> f64 + Send + Sync>, x: f64) -> f64 {
        function(x)
    }
    extern "C" fn of_ints(function: &fn(i64, i64) -> f64, a: i64, b: i64) -> f64 {
        function(a, b)
    }
    let addresses = match direct {
        Direct::OfFloat(function) => [of_float as *const (), std::ptr::from_ref(function).cast()],
        Direct::OfInts(function) => [of_ints as *const (), std::ptr::from_ref(function).cast()],
    };
    addresses.map(|address| address.expose_provenance() as i64)
}

/// Operands go in an array of cells, and the result comes back in its first.
///
/// # Safety
/// `cells` holds `count` operands that suit the callee, and at least one.
pub unsafe extern "C" fn call(
    frame: &mut Frame<'_>,
    callee: &Callee,
    cells: *mut Bits,
    count: usize,
) {
    // SAFETY: the kernel passes its own stack slot, filled with cells that the planner typed.
    unsafe {
        let operands = std::slice::from_raw_parts(cells, count);
        *cells = match callee {
            Callee::Prim(Prim::Call(routine), _) => routine.call(operands, &mut frame.text.arena),
            Callee::Prim(prim, ty) => prim.eval(operands, *ty, &mut frame.text.arena),
            Callee::Service(service) => frame.serve(service, operands),
        };
    }
}
