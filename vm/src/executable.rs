//! Pairs a plan with machine code for the kernels that are worth compiling.

use flux_codegen::Native;
use flux_ir::{Instr, Kernel, Origin, Plan, Step};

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
    pub fn native(plan: Plan) -> Result<Executable, String> {
        let mut runs_once = vec![false; plan.kernels.len()];
        for pass in plan.passes.iter().filter(|pass| {
            pass.pipelines.len() == 1 && matches!(pass.feeds[0].origin, Origin::Range(1))
        }) {
            for step in &pass.pipelines[0].steps {
                if let Step::Kernel { kernel, .. } = step {
                    runs_once[kernel.0] = !has_inner_loop(&plan.kernels[kernel.0]);
                }
            }
        }
        // A kernel that runs once, on one row, takes less time to interpret than to compile.
        let kernels = plan
            .kernels
            .iter()
            .zip(&runs_once)
            .map(|(kernel, runs_once)| (!runs_once).then_some(kernel));
        let native = runs_once
            .contains(&false)
            .then(|| Native::compile(kernels))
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
