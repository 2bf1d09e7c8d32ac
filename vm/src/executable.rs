//! Pairs a plan with machine code for the kernels that are worth compiling.

use flux_codegen::Native;
use flux_ir::{Instr, Kernel, KernelStep, Pass, Plan, Step};

/// Up to this many rows, a kernel takes less time to interpret than to compile.
const FEW_ROWS: u64 = 500;
const MANY_ROWS: u64 = 100_000;

/// A plan with its machine code. It can run many times, and from many threads at once.
pub struct Executable {
    pub plan: Plan,
    pub(crate) native: Option<Native>,
}

impl Executable {
    pub fn interpreted(plan: Plan) -> Executable {
        Executable { plan, native: None }
    }

    /// Fails only if Cranelift does not support this machine.
    pub fn native(plan: Plan, threads: usize) -> Result<Executable, String> {
        let rows = |pass: &Pass| {
            pass.feeds
                .iter()
                .map(|feed| feed.capacity)
                .fold(0, u64::saturating_add)
        };
        // Small tables alone are all compiled, so that what tests show of them holds for native code.
        let few = if plan.passes.iter().any(|pass| rows(pass) > MANY_ROWS) {
            FEW_ROWS
        } else {
            1
        };
        let mut is_brief = vec![false; plan.kernels.len()];
        for pass in plan
            .passes
            .iter()
            .filter(|pass| pass.pipelines.len() == 1 && rows(pass) <= few)
        {
            for step in &pass.pipelines[0].steps {
                if let Step::Kernel(KernelStep {
                    kernel, in_runs, ..
                }) = step
                {
                    for kernel in in_runs.iter().map(|(kernel, _)| kernel).chain([kernel]) {
                        is_brief[kernel.0] = !has_inner_loop(&plan.kernels[kernel.0]);
                    }
                }
            }
        }
        let kernels = plan
            .kernels
            .iter()
            .zip(&is_brief)
            .map(|(kernel, is_brief)| (!is_brief).then_some(kernel));
        let native = is_brief
            .contains(&false)
            .then(|| Native::compile(kernels, threads))
            .transpose()?;
        Ok(Executable { plan, native })
    }
}

fn has_inner_loop(kernel: &Kernel) -> bool {
    fn loops(block: &[Instr]) -> usize {
        let inner = |instr: &Instr| match instr {
            Instr::If {
                then, otherwise, ..
            } => loops(then) + loops(otherwise),
            Instr::While { body, .. } => 1 + loops(body),
            _ => 0,
        };
        block.iter().map(inner).sum()
    }
    loops(&kernel.main) > 1
}
