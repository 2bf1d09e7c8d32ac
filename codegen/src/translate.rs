//! Translates a kernel's variables, memory accesses and control flow to Cranelift's IR.

use crate::callbacks::{self, Callee};
use crate::linked::Linked;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64, I128};
use cranelift_codegen::ir::{
    AbiParam, Block, Function, InstBuilder, MemFlagsData, SigRef, Signature, StackSlot,
    StackSlotData, StackSlotKind, Type, Value,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use flux_ir::{Address, Bits, Instr, Kernel, Prim, Service, Ty, Var};

const CELL_BYTES: usize = size_of::<Bits>();
/// Offsets in the `context` slot.
const FRAME_AT: i32 = 0;
const CANCELLED_AT: i32 = 8;
/// The argument of the `finish` block when the loop reached its last row. After an early exit, the
/// argument is the number of cells to report.
const RAN_THROUGH: i64 = -1;
/// The most instructions in a loop's test that is written twice.
const SHORT_TEST: usize = 8;

pub struct Translator<'a> {
    pub builder: FunctionBuilder<'a>,
    kernel: &'a Kernel,
    linked: Linked,
    /// A copy of its words, which takes no register to reach.
    words: StackSlot,
    variables: Vec<Variable>,
    /// The variables that only ever hold one constant.
    constants: Vec<Option<Bits>>,
    params: Value,
    /// Holds the frame and the cancellation flag, which are rarely needed and so get no registers.
    context: StackSlot,
    cells: StackSlot,
    callback: SigRef,
    /// Takes how the loop ended.
    finish: Block,
    /// Within an arm that rarely runs, whose code is kept out of the way.
    is_cold: bool,
}

pub fn machine_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool => I8,
        Ty::Int => I64,
        Ty::Float => F64,
        Ty::Wide | Ty::Text => I128,
    }
}

fn visit<'k>(block: &'k [Instr], each: &mut impl FnMut(&'k Instr)) {
    for instr in block {
        each(instr);
        if let Instr::If {
            then: first,
            otherwise: second,
            ..
        }
        | Instr::While {
            head: first,
            body: second,
            ..
        } = instr
        {
            visit(first, each);
            visit(second, each);
        }
    }
}

/// The constant of each variable that is assigned nothing else, and the most cells that a call takes.
fn survey(kernel: &Kernel) -> (Vec<Option<Bits>>, usize) {
    let mut constants = vec![None; kernel.vars.len()];
    let mut assignments = vec![0u32; kernel.vars.len()];
    let mut most_cells = 1;
    visit(&kernel.main, &mut |instr| {
        if let Instr::Const(to, bits) = instr {
            constants[to.0 as usize] = Some(*bits);
        }
        if let Instr::Const(to, _)
        | Instr::Move(to, _)
        | Instr::Apply(to, ..)
        | Instr::Load(to, _) = instr
        {
            assignments[to.0 as usize] += 1;
        }
        if let Instr::Apply(_, _, operands)
        | Instr::Service(_, _, operands)
        | Instr::Fail(operands) = instr
        {
            most_cells = most_cells.max(operands.len());
        }
    });
    (
        constants
            .into_iter()
            .zip(assignments)
            .map(|(bits, count)| bits.filter(|_| count == 1))
            .collect(),
        most_cells,
    )
}

pub fn translate(
    kernel: &Kernel,
    isa: &dyn TargetIsa,
    function: &mut Function,
    scratch: &mut FunctionBuilderContext,
) -> Linked {
    let signature = |words: usize| Signature {
        params: vec![AbiParam::new(I64); words],
        ..Signature::new(isa.default_call_conv())
    };
    function.signature = Signature {
        returns: vec![AbiParam::new(I8).uext()],
        ..signature(3)
    };
    let mut builder = FunctionBuilder::new(function, scratch);
    let entry = builder.create_block();
    let finish = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    let ending = builder.append_block_param(finish, I64);
    builder.switch_to_block(entry);
    let (constants, most_cells) = survey(kernel);
    let mut slot = |bytes: usize| {
        builder.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            bytes as u32,
            4,
        ))
    };
    let context = slot(16);
    let words = slot(0);
    let cells = slot(CELL_BYTES * most_cells);
    let arguments = builder.block_params(entry).to_vec();
    builder
        .ins()
        .stack_store(I64, arguments[1], context, FRAME_AT);
    builder
        .ins()
        .stack_store(I64, arguments[2], context, CANCELLED_AT);
    let variables = kernel
        .vars
        .iter()
        .map(|&ty| builder.declare_var(machine_type(ty)))
        .collect();
    let callback = builder.import_signature(signature(4));
    // The words are copied first, but that code is written last, once they are known.
    let [prologue, main] = [(); 2].map(|()| builder.create_block());
    builder.ins().jump(prologue, &[]);
    builder.switch_to_block(main);

    let mut translator = Translator {
        builder,
        kernel,
        linked: Linked::default(),
        words,
        variables,
        constants,
        params: arguments[0],
        context,
        cells,
        callback,
        finish,
        is_cold: false,
    };
    translator.block(&kernel.main);
    translator.leave(RAN_THROUGH);
    translator.builder.switch_to_block(finish);
    translator.block(&kernel.finish);
    translator.report_and_return(ending);
    translator.builder.switch_to_block(prologue);
    translator.copy_words();
    translator.builder.ins().jump(main, &[]);
    translator.builder.seal_all_blocks();
    translator.builder.finalize(isa.frontend_config());
    translator.linked
}

impl Translator<'_> {
    pub fn constant_of(&self, var: Var) -> Option<Bits> {
        self.constants[var.0 as usize]
    }

    fn copy_words(&mut self) {
        let count = self.linked.words.len() as i32;
        self.builder.func.sized_stack_slots[self.words].size = 8 * count as u32;
        let first = self.kernel.params.len() as i32;
        for word in 0..count {
            let value = self.builder.ins().load(
                I64,
                MemFlagsData::trusted(),
                self.params,
                8 * (first + word),
            );
            self.builder
                .ins()
                .stack_store(I64, value, self.words, 8 * word);
        }
    }

    fn linked_word(&mut self, ty: Type, offset: i32) -> Value {
        self.builder.ins().stack_load(I64, ty, self.words, offset)
    }

    /// Like [`Translator::get`], but the code does not hold a constant that another query is likely to change.
    pub fn operand(&mut self, var: Var) -> Value {
        let ty = self.kernel.ty(var);
        let is_usual = |bits: &Bits| match ty {
            Ty::Float => [0.0, 1.0].contains(&bits.float()) || !bits.float().is_finite(),
            Ty::Text => bits.0 == 0,
            _ => (-1..=1).contains(&bits.whole(ty)),
        };
        let Some(bits) = self.constant_of(var).filter(|bits| !is_usual(bits)) else {
            return self.get(var);
        };
        let offset = self.linked.constant(var, ty, bits);
        if ty.bytes() < CELL_BYTES {
            return self.linked_word(machine_type(ty), offset);
        }
        let [low, high] = [offset, offset + 8].map(|offset| self.linked_word(I64, offset));
        self.builder.ins().iconcat(low, high)
    }

    pub fn get(&mut self, var: Var) -> Value {
        match self.constant_of(var) {
            Some(bits) => self.constant(self.kernel.ty(var), bits),
            None => self.builder.use_var(self.variables[var.0 as usize]),
        }
    }

    fn set(&mut self, var: Var, value: Value) {
        self.builder.def_var(self.variables[var.0 as usize], value);
    }

    pub fn constant(&mut self, ty: Ty, bits: Bits) -> Value {
        match ty {
            Ty::Bool | Ty::Int => self.builder.ins().iconst(machine_type(ty), bits.int()),
            Ty::Float => self.builder.ins().f64const(bits.float()),
            Ty::Wide | Ty::Text => {
                let [low, high] =
                    [bits.0, bits.0 >> 64].map(|half| self.builder.ins().iconst(I64, half as i64));
                self.builder.ins().iconcat(low, high)
            }
        }
    }

    fn address(&mut self, place: &Address) -> Value {
        let base = self.get(place.base);
        let Some((index, stride)) = place.index else {
            return base;
        };
        let index = self.get(index);
        let offset = match stride.is_power_of_two() {
            true => self
                .builder
                .ins()
                .ishl_imm_u(index, i64::from(stride.ilog2())),
            false => self.builder.ins().imul_imm_u(index, i64::from(stride)),
        };
        self.builder.ins().iadd(base, offset)
    }

    fn block(&mut self, block: &[Instr]) {
        block.iter().for_each(|instr| self.instr(instr));
    }

    fn instr(&mut self, instr: &Instr) {
        let trusted = MemFlagsData::trusted();
        let (to, value) = match instr {
            Instr::Const(to, _) if self.constant_of(*to).is_some() => return,
            Instr::Const(to, bits) => (to, self.constant(self.kernel.ty(*to), *bits)),
            Instr::Param(to, index) => (
                to,
                self.builder
                    .ins()
                    .load(I64, trusted, self.params, 8 * *index as i32),
            ),
            Instr::Table(to, table) => {
                let offset = self.linked.table(table);
                (to, self.linked_word(I64, offset))
            }
            Instr::Move(to, from) => (to, self.operand(*from)),
            Instr::Apply(to, prim, operands) => (
                to,
                self.apply(prim, operands, self.kernel.ty(operands[operands.len() - 1])),
            ),
            Instr::Load(to, place) => {
                let address = self.address(place);
                (
                    to,
                    self.builder.ins().load(
                        machine_type(self.kernel.ty(*to)),
                        trusted,
                        address,
                        place.offset,
                    ),
                )
            }
            Instr::Store(place, from) => {
                let address = self.address(place);
                let value = self.operand(*from);
                self.builder
                    .ins()
                    .store(trusted, value, address, place.offset);
                return;
            }
            Instr::Service(to, service, operands) => (
                to,
                self.call(
                    Callee::Service(service.clone()),
                    operands,
                    self.kernel.ty(*to),
                ),
            ),
            Instr::If {
                condition,
                usually,
                then,
                otherwise,
            } => {
                return self.branch(*condition, *usually, then, otherwise);
            }
            Instr::While {
                head,
                condition,
                body,
            } => return self.repeat(head, *condition, body),
            Instr::Exit => return self.exit(&[]),
            Instr::Fail(operands) => return self.exit(operands),
            Instr::Poll => {
                let flag = self
                    .builder
                    .ins()
                    .stack_load(I64, I64, self.context, CANCELLED_AT);
                let cancelled = self.builder.ins().atomic_load(I8, trusted, flag);
                return self.exit_if(cancelled);
            }
        };
        self.set(*to, value);
    }

    fn branch(
        &mut self,
        condition: Var,
        usually: Option<bool>,
        then: &[Instr],
        otherwise: &[Instr],
    ) {
        let [first, second, after] = [(); 3].map(|()| self.builder.create_block());
        let condition = self.get(condition);
        let is_cold = self.is_cold;
        self.builder.ins().brif(condition, first, &[], second, &[]);
        for (block, arm, holds) in [(first, then, true), (second, otherwise, false)] {
            self.is_cold = is_cold || usually == Some(!holds);
            self.builder.seal_block(block);
            self.enter(block);
            self.block(arm);
            self.builder.ins().jump(after, &[]);
        }
        self.is_cold = is_cold;
        self.builder.seal_block(after);
        self.enter(after);
    }

    fn enter(&mut self, block: Block) {
        if self.is_cold {
            self.builder.set_cold_block(block);
        }
        self.builder.switch_to_block(block);
    }

    /// A short test is emitted twice, before the loop and at its end (loop inversion), so that each
    /// iteration takes one branch instead of two.
    fn repeat(&mut self, head: &[Instr], condition: Var, body: &[Instr]) {
        let [test, top, after] = [(); 3].map(|()| self.builder.create_block());
        let is_short = head.len() <= SHORT_TEST
            && head
                .iter()
                .all(|instr| matches!(instr, Instr::Apply(..) | Instr::Load(..)));
        let run_test = |translator: &mut Self| {
            translator.block(head);
            let goes_on = translator.get(condition);
            translator.builder.ins().brif(goes_on, top, &[], after, &[]);
        };
        self.builder.ins().jump(test, &[]);
        self.builder.switch_to_block(test);
        run_test(self);
        self.builder.switch_to_block(top);
        self.block(body);
        if is_short {
            run_test(self);
        } else {
            self.builder.ins().jump(test, &[]);
        }
        [test, top, after]
            .into_iter()
            .for_each(|block| self.builder.seal_block(block));
        self.builder.switch_to_block(after);
    }

    fn leave(&mut self, ending: i64) {
        let ending = self.builder.ins().iconst(I64, ending);
        self.builder.ins().jump(self.finish, &[ending.into()]);
    }

    fn exit(&mut self, reported: &[Var]) {
        self.fill_cells(reported);
        self.leave(reported.len() as i64);
        let unreachable = self.builder.create_block();
        self.builder.seal_block(unreachable);
        self.builder.switch_to_block(unreachable);
    }

    fn exit_if(&mut self, condition: Value) {
        let [exit, after] = [(); 2].map(|()| self.builder.create_block());
        self.builder.ins().brif(condition, exit, &[], after, &[]);
        [exit, after]
            .into_iter()
            .for_each(|block| self.builder.seal_block(block));
        self.builder.set_cold_block(exit);
        self.builder.switch_to_block(exit);
        self.leave(0);
        self.builder.switch_to_block(after);
    }

    fn report_and_return(&mut self, ending: Value) {
        let [report, done] = [(); 2].map(|()| self.builder.create_block());
        let has_fault = self
            .builder
            .ins()
            .icmp_imm_s(IntCC::SignedGreaterThan, ending, 0);
        self.builder.ins().brif(has_fault, report, &[], done, &[]);
        self.builder.switch_to_block(report);
        self.call_with_cells(Callee::Service(Service::Report), ending);
        self.builder.ins().jump(done, &[]);
        self.builder.switch_to_block(done);
        let exited = self
            .builder
            .ins()
            .icmp_imm_s(IntCC::SignedGreaterThanOrEqual, ending, 0);
        self.builder.ins().return_(&[exited]);
    }

    fn fill_cells(&mut self, operands: &[Var]) {
        for (at, &operand) in operands.iter().enumerate() {
            let mut value = self.operand(operand);
            let offset = (CELL_BYTES * at) as i32;
            if self.kernel.ty(operand) == Ty::Bool {
                value = self.builder.ins().uextend(I64, value);
            }
            self.builder
                .ins()
                .stack_store(I64, value, self.cells, offset);
            if self.kernel.ty(operand).bytes() < CELL_BYTES {
                let zero = self.builder.ins().iconst(I64, 0);
                self.builder
                    .ins()
                    .stack_store(I64, zero, self.cells, offset + 8);
            }
        }
    }

    fn call_for_float(&mut self, function: Value, routine: Value, operands: &[Var]) -> Value {
        let arguments: Vec<Value> = [routine]
            .into_iter()
            .chain(operands.iter().map(|&operand| self.operand(operand)))
            .collect();
        let params = arguments
            .iter()
            .map(|&argument| AbiParam::new(self.builder.func.dfg.value_type(argument)))
            .collect();
        let call_conv = self.builder.func.signature.call_conv;
        let signature = self.builder.import_signature(Signature {
            params,
            returns: vec![AbiParam::new(F64)],
            call_conv,
        });
        let call = self
            .builder
            .ins()
            .call_indirect(signature, function, &arguments);
        self.builder.inst_results(call)[0]
    }

    fn call_with_cells(&mut self, callee: Callee, count: Value) {
        let function = self
            .builder
            .ins()
            .iconst(I64, callbacks::call as *const () as i64);
        let frame = self
            .builder
            .ins()
            .stack_load(I64, I64, self.context, FRAME_AT);
        let callee = self.linked.callee(callee);
        let callee = self.linked_word(I64, callee);
        let cells = self.builder.ins().stack_addr(I64, self.cells, 0);
        self.builder
            .ins()
            .call_indirect(self.callback, function, &[frame, callee, cells, count]);
    }

    pub fn call(&mut self, callee: Callee, operands: &[Var], result: Ty) -> Value {
        if let Callee::Prim(Prim::Call(routine), _) = &callee
            && let Some(direct) = &routine.direct
        {
            let [function, routine] = callbacks::direct_call(direct);
            let function = self.builder.ins().iconst(I64, function);
            let routine = self.linked.word(routine as u64);
            let routine = self.linked_word(I64, routine);
            self.linked.keep(callee);
            return self.call_for_float(function, routine, operands);
        }
        self.fill_cells(operands);
        let count = self.builder.ins().iconst(I64, operands.len() as i64);
        self.call_with_cells(callee, count);
        self.builder
            .ins()
            .stack_load(I64, machine_type(result), self.cells, 0)
    }
}
