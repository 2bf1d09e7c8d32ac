//! Writes instructions and control flow.

use super::{Key, Lowered, Lowering};
use flux_ir::{Address, Bits, Instr, Param, Prim, Service, Ty, Var};
use std::mem::{replace, take};

impl Lowering<'_> {
    pub(super) fn var(&mut self, ty: Ty) -> Var {
        self.kernel.vars.push(ty);
        Var(self.kernel.vars.len() as u32 - 1)
    }

    /// A new variable that starts as a copy, and may then be assigned.
    pub(super) fn copy(&mut self, from: Var) -> Var {
        let to = self.var(self.kernel.ty(from));
        self.assign(to, from);
        to
    }

    pub(super) fn assign(&mut self, to: Var, from: Var) {
        self.code.push(Instr::Move(to, from));
    }

    pub(super) fn assign_all(&mut self, to: &[Var], from: &[Var]) {
        to.iter()
            .zip(from)
            .for_each(|(&to, &from)| self.assign(to, from));
    }

    pub(super) fn constant(&mut self, ty: Ty, bits: Bits) -> Var {
        if let Some(&var) = self.constants.get(&(ty, bits)) {
            return var;
        }
        let var = self.var(ty);
        self.setup.push(Instr::Const(var, bits));
        self.constants.insert((ty, bits), var);
        var
    }

    /// The truth of a variable that is one of the two constants.
    pub(super) fn truth(&self, var: Var) -> Option<bool> {
        [false, true]
            .into_iter()
            .find(|&truth| self.constants.get(&(Ty::Bool, truth.into())) == Some(&var))
    }

    pub(super) fn int(&mut self, value: u64) -> Var {
        self.constant(Ty::Int, (value as i64).into())
    }

    /// An assignable variable of zero bits.
    pub(super) fn zeroed(&mut self, ty: Ty) -> Var {
        let zero = self.constant(ty, Bits(0));
        self.copy(zero)
    }

    pub(super) fn param(&mut self, param: Param) -> Var {
        if let Some(&var) = self.params.get(&param) {
            return var;
        }
        let var = self.var(Ty::Int);
        let read = self.read_param(var, param);
        self.setup.push(read);
        self.params.insert(param, var);
        var
    }

    /// Adds a parameter to the kernel, and gives the instruction that reads it.
    pub(super) fn read_param(&mut self, to: Var, param: Param) -> Instr {
        self.kernel.params.push(param);
        Instr::Param(to, self.kernel.params.len() as u32 - 1)
    }

    pub(super) fn apply(&mut self, prim: Prim, operands: &[Var]) -> Var {
        let result = self.var(prim.result(self.kernel.ty(operands[operands.len() - 1])));
        self.code
            .push(Instr::Apply(result, prim, operands.to_vec()));
        result
    }

    pub(super) fn apply_with(&mut self, prim: Prim, operand: Var, constant: u64) -> Var {
        let constant = self.int(constant);
        self.apply(prim, &[operand, constant])
    }

    pub(super) fn cell_of(&mut self, lane: Param, index: Var, ty: Ty) -> Address {
        Address {
            base: self.param(lane),
            index: Some((index, ty.bytes() as u32)),
            offset: 0,
        }
    }

    pub(super) fn load(&mut self, place: Address, ty: Ty) -> Var {
        let var = self.var(ty);
        self.code.push(Instr::Load(var, place));
        var
    }

    pub(super) fn serve(&mut self, service: Service, operands: &[Var], ty: Ty) -> Var {
        let result = self.var(ty);
        self.code
            .push(Instr::Service(result, service, operands.to_vec()));
        result
    }

    pub(super) fn remember(&mut self, key: Key, lowered: Lowered) {
        self.undo.push((key, self.known.insert(key, lowered)));
    }

    /// The instructions that `build` writes. What it computed is forgotten afterwards, since they may not run.
    pub(super) fn block(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Instr> {
        let outer = take(&mut self.code);
        let mark = self.undo.len();
        build(self);
        for (key, earlier) in self.undo.drain(mark..).rev() {
            match earlier {
                Some(lowered) => self.known.insert(key, lowered),
                None => self.known.remove(&key),
            };
        }
        replace(&mut self.code, outer)
    }

    pub(super) fn branch(
        &mut self,
        condition: Var,
        usually: Option<bool>,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        match self.truth(condition) {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let then = self.block(then);
                let otherwise = self.block(otherwise);
                match self.code.last_mut() {
                    // Reductions of one column share a mask, and so can share its branch.
                    Some(Instr::If {
                        condition: last,
                        then: first,
                        otherwise: second,
                        ..
                    }) if *last == condition => {
                        first.extend(then);
                        second.extend(otherwise);
                    }
                    _ => self.code.push(Instr::If {
                        condition,
                        usually,
                        then,
                        otherwise,
                    }),
                }
            }
        }
    }

    pub(super) fn when(&mut self, condition: Var, then: impl FnOnce(&mut Self)) {
        self.branch(condition, None, then, |_| {});
    }

    pub(super) fn rarely(&mut self, condition: Var, then: impl FnOnce(&mut Self)) {
        self.branch(condition, Some(false), then, |_| {});
    }

    pub(super) fn repeat_while(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Var,
        body: impl FnOnce(&mut Self),
    ) {
        let mut goes_on = Var(0);
        let head = self.block(|lowering| goes_on = condition(lowering));
        let body = self.block(body);
        self.code.push(Instr::While {
            head,
            condition: goes_on,
            body,
        });
    }

    /// Runs `build` so that its instructions go before the loop over the rows.
    pub(super) fn in_setup<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let code = take(&mut self.code);
        let known = take(&mut self.known);
        let undo = take(&mut self.undo);
        let guard = self.guard.take();
        let built = build(self);
        self.setup.extend(replace(&mut self.code, code));
        (self.known, self.undo, self.guard) = (known, undo, guard);
        built
    }
}
