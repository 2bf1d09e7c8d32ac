//! Runs a plan: morsels through pipelines, on threads, with native or interpreted kernels.
//!
//! Invariant: a step that keeps state sees the rows in order, however they are cut up and
//! whichever thread brings them. So threads and morsels change neither a result nor a fault.

mod cells;
mod groups;
mod interpreter;
mod morsel;
mod origin;
mod parallel;
mod pass;
mod quantile;
mod search;
mod slots;
mod sort;
mod steps;
mod trailing;
mod turns;

use flux_codegen::Native;
use flux_ir::{Diagnostic, Instr, Kernel, Lane, Origin, Plan, Sink, SiteId, Step};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// A plan with its machine code. It can run many times, and from many threads at once.
pub struct Executable {
    pub plan: Plan,
    native: Option<Native>,
}

/// What a host can see of a run, and do to it, while it goes on.
#[derive(Default)]
pub struct Control {
    pub cancelled: AtomicBool,
    /// From sources, over all passes.
    pub rows_read: AtomicU64,
}

pub struct Finished {
    pub warnings: Vec<Diagnostic>,
    /// For each feed of each pass, how many of its chunks were started.
    pub chunks_started: Vec<usize>,
}

/// What passes leave for later ones.
struct Store {
    lanes: Vec<Option<Lane>>,
    indexes: Vec<Option<groups::Index>>,
}

type Warnings = BTreeMap<SiteId, (i64, Diagnostic)>;

impl Executable {
    pub fn interpreted(plan: Plan) -> Executable {
        Executable { plan, native: None }
    }

    /// Fails only if Cranelift does not support this machine.
    pub fn native(plan: Plan) -> Result<Executable, String> {
        let mut runs_once = vec![false; plan.kernels.len()];
        for pass in plan
            .passes
            .iter()
            .filter(|pass| pass.pipelines.len() == 1 && matches!(pass.feeds[0].origin, Origin::Range(1)))
        {
            for step in &pass.pipelines[0].steps {
                if let Step::Kernel { kernel, .. } = step {
                    runs_once[kernel.0] = !has_inner_loop(&plan.kernels[kernel.0]);
                }
            }
        }
        // Code that runs once is interpreted sooner than it is compiled.
        let kernels = plan.kernels.iter().zip(&runs_once).map(|(kernel, runs_once)| (!runs_once).then_some(kernel));
        let native = runs_once.contains(&false).then(|| Native::compile(kernels)).transpose()?;
        Ok(Executable { plan, native })
    }

    pub fn run(&self, sink: &dyn Sink, threads: usize, control: &Control) -> Result<Finished, Diagnostic> {
        let given =
            |stored: &flux_ir::Stored| stored.given.as_ref().map(|given| cells::Cells::constants(stored.ty, given));
        let lanes = self.plan.stored.iter().map(given).collect();
        let mut store = Store { lanes, indexes: (0..self.plan.index_count).map(|_| None).collect() };
        let (mut warnings, mut chunks_started) = (Warnings::new(), Vec::new());
        for (number, pass) in self.plan.passes.iter().enumerate() {
            let mut run = pass::PassRun::new(self, pass, &store, sink, control);
            for feed in &pass.feeds {
                chunks_started.push(run.feed(feed, threads)?);
            }
            let states = run.into_states(&mut warnings);
            steps::finish(pass, states, &mut store, threads);
            for (lane, stored) in store.lanes.iter_mut().zip(&self.plan.stored) {
                lane.take_if(|_| stored.last_use == number);
            }
        }
        Ok(Finished { warnings: warnings.into_values().map(|(_, warning)| warning).collect(), chunks_started })
    }
}

fn has_inner_loop(kernel: &Kernel) -> bool {
    fn loops(block: &[Instr]) -> usize {
        let inner = |instr: &Instr| match instr {
            Instr::If { then, otherwise, .. } => loops(then) + loops(otherwise),
            Instr::While { body, .. } => 1 + loops(body),
            _ => 0,
        };
        block.iter().map(inner).sum()
    }
    loops(&kernel.main) > 1
}
