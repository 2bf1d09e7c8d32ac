//! Runs a kernel one instruction at a time. Tests compare the native code's results with these.

#![expect(unsafe_code, reason = "kernels load and store through raw addresses")]

use flux_ir::{Address, Bits, Frame, Instr, Kernel, Service, Var};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicBool, Ordering};

struct Interpreter<'a, 'f> {
    kernel: &'a Kernel,
    params: &'a [u64],
    frame: &'a mut Frame<'f>,
    cancelled: &'a AtomicBool,
    vars: Vec<Bits>,
    operands: Vec<Bits>,
}

/// Gives whether the kernel exited before its last row.
///
/// # Safety
/// As for calling the kernel's native code: `params` are the live addresses that it asks for.
pub unsafe fn interpret(
    kernel: &Kernel,
    params: &[u64],
    frame: &mut Frame<'_>,
    cancelled: &AtomicBool,
) -> bool {
    let mut interpreter = Interpreter {
        kernel,
        params,
        frame,
        cancelled,
        vars: vec![Bits(0); kernel.vars.len()],
        operands: Vec::new(),
    };
    // SAFETY: passed on from the caller.
    unsafe {
        let exited = interpreter.block(&kernel.main).is_break();
        _ = interpreter.block(&kernel.finish);
        exited
    }
}

impl Interpreter<'_, '_> {
    fn get(&self, var: Var) -> Bits {
        self.vars[var.0 as usize]
    }

    fn gather(&mut self, operands: &[Var]) {
        self.operands.clear();
        self.operands
            .extend(operands.iter().map(|operand| self.vars[operand.0 as usize]));
    }

    fn address(&self, place: &Address) -> *mut u8 {
        let index = place.index.map_or(0, |(index, stride)| {
            self.get(index).int() * i64::from(stride)
        });
        std::ptr::with_exposed_provenance_mut(
            (self.get(place.base).int() + index + i64::from(place.offset)) as usize,
        )
    }

    unsafe fn block(&mut self, block: &[Instr]) -> ControlFlow<()> {
        for instr in block {
            // SAFETY: the planner sized and aligned all that the kernel addresses, and its text outlives the morsel.
            let (to, value) = unsafe {
                match instr {
                    Instr::Param(to, index) => (to, Bits(self.params[*index as usize].into())),
                    Instr::Const(to, bits) => (to, *bits),
                    Instr::Table(to, table) => {
                        (to, Bits(table.as_ptr().expose_provenance() as u128))
                    }
                    Instr::Move(to, from) => (to, self.get(*from)),
                    Instr::Apply(to, prim, operands) => {
                        self.gather(operands);
                        (
                            to,
                            prim.eval(
                                &self.operands,
                                self.kernel.ty(operands[operands.len() - 1]),
                                &mut self.frame.text.arena,
                            ),
                        )
                    }
                    Instr::Load(to, place) => {
                        match (self.address(place), self.kernel.ty(*to).bytes()) {
                            (address, 1) => (to, Bits(address.read().into())),
                            (address, 8) => (to, Bits(address.cast::<u64>().read().into())),
                            (address, _) => (to, address.cast::<Bits>().read()),
                        }
                    }
                    Instr::Store(place, from) => {
                        match (
                            self.address(place),
                            self.kernel.ty(*from).bytes(),
                            self.get(*from),
                        ) {
                            (address, 1, bits) => address.write(bits.0 as u8),
                            (address, 8, bits) => address.cast::<u64>().write(bits.0 as u64),
                            (address, _, bits) => address.cast::<Bits>().write(bits),
                        }
                        continue;
                    }
                    Instr::Service(to, service, operands) => {
                        self.gather(operands);
                        (to, self.frame.serve(service, &self.operands))
                    }
                    Instr::If {
                        condition,
                        then,
                        otherwise,
                        ..
                    } => {
                        self.block(if self.get(*condition).bool() {
                            then
                        } else {
                            otherwise
                        })?;
                        continue;
                    }
                    Instr::While {
                        head,
                        condition,
                        body,
                    } => {
                        self.block(head)?;
                        while self.get(*condition).bool() {
                            self.block(body)?;
                            self.block(head)?;
                        }
                        continue;
                    }
                    Instr::Fail(operands) => {
                        self.gather(operands);
                        self.frame.serve(&Service::Report, &self.operands);
                        return Break(());
                    }
                    Instr::Poll if !self.cancelled.load(Ordering::Relaxed) => continue,
                    Instr::Poll | Instr::Exit => return Break(()),
                }
            };
            self.vars[to.0 as usize] = value;
        }
        Continue(())
    }
}
