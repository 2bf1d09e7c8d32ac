//! Runs a plan: morsels through pipelines, on threads, with native or interpreted kernels.
//!
//! Invariant: a step that keeps state sees the rows in order, however they are cut up and
//! whichever thread brings them. So threads and morsels change neither a result nor a fault.

#![deny(unsafe_code)]

mod board;
mod cells;
mod collect;
mod function;
mod groups;
mod interpreter;
mod morsel;
mod origin;
mod parallel;
mod pass;
mod quantile;
mod resume;
#[allow(unsafe_code, reason = "text cells are raw pointers")]
mod saved;
mod search;
mod slots;
mod sort;
mod steps;
mod store;
mod trailing;

use flux_codegen::Native;
use flux_ir::{Diagnostic, Feed, Instr, Kernel, Origin, Pass, Plan, Sink, SiteId, Source, Step};
pub use function::Function;
use origin::Rows;
use pass::PassState;
pub use resume::{Resumable, Stream};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use steps::Context;
use store::Store;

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

/// Its fraction, in 64 bits. Multiples of it spread evenly, whatever pattern the multipliers have.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The rows of a source that was only declared when the plan was made.
pub enum Supply<'a> {
    Whole(Box<dyn Source + 'a>),
    /// They come once, so the plan may have only one feed from them, and not ask for their length.
    Pieces(Box<dyn Iterator<Item = Result<Box<dyn Source + 'a>, Diagnostic>> + 'a>),
}

type Warnings = BTreeMap<SiteId, (i64, Diagnostic)>;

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
        // Code that runs once is interpreted sooner than it is compiled.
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

    /// `supplies` has an entry for each of the plan's sources, which is there for those that were only declared.
    pub fn run(
        &self,
        supplies: &mut [Option<Supply<'_>>],
        sink: &dyn Sink,
        threads: usize,
        control: &Control,
    ) -> Result<Finished, Diagnostic> {
        Ok(self
            .run_passes(self.plan.passes.len(), supplies, sink, threads, control)?
            .1)
    }

    fn run_passes(
        &self,
        passes: usize,
        supplies: &mut [Option<Supply<'_>>],
        sink: &dyn Sink,
        threads: usize,
        control: &Control,
    ) -> Result<(Store, Finished), Diagnostic> {
        let mut store = Store::new(&self.plan, supplies);
        let (mut warnings, mut chunks_started) = (Warnings::new(), Vec::new());
        for (number, pass) in self.plan.passes[..passes].iter().enumerate() {
            let (context, mut state) = (
                Context {
                    executable: self,
                    store: &store,
                    sink,
                    control,
                },
                PassState::new(pass),
            );
            for feed in &pass.feeds {
                chunks_started.push(context.feed(pass, &state, feed, supplies, threads)?);
                state.rooms.fill_with(Default::default);
            }
            pass::merge(
                &mut warnings,
                std::mem::take(&mut parallel::lock(&state.warnings)),
            );
            steps::finish(pass, state.steps, &mut store, threads);
            for (lane, stored) in store.lanes.iter_mut().zip(&self.plan.stored) {
                lane.take_if(|_| stored.last_use == number);
            }
        }
        Ok((
            store,
            Finished {
                warnings: warnings.into_values().map(|(_, warning)| warning).collect(),
                chunks_started,
            },
        ))
    }
}

impl Context<'_> {
    /// Gives how many of the planned chunks were started.
    fn feed(
        &self,
        pass: &Pass,
        state: &PassState,
        feed: &Feed,
        supplies: &mut [Option<Supply<'_>>],
        threads: usize,
    ) -> Result<usize, Diagnostic> {
        let morsel_rows = pass.pipelines[feed.pipeline.0].morsel_rows;
        let feed_piece = |piece: &dyn Source, first_row: u64| {
            state.feed(
                self,
                pass,
                feed,
                &Rows::supplied(&feed.origin, self.store, piece, first_row, morsel_rows)?,
                threads,
            )
        };
        match feed
            .origin
            .source()
            .and_then(|source| supplies[source].as_mut())
        {
            None => {
                let rows = Rows::planned(
                    &feed.origin,
                    self.store,
                    &self.executable.plan.resources.sources,
                    morsel_rows,
                );
                return Ok(state.feed(self, pass, feed, &rows, threads)?.chunks_started);
            }
            Some(Supply::Whole(source)) => _ = feed_piece(&**source, 0)?,
            Some(Supply::Pieces(pieces)) => {
                let mut first_row = 0;
                for piece in pieces {
                    let piece = self.unless_cancelled().and(piece)?;
                    if feed_piece(&*piece, first_row)?.has_enough {
                        break;
                    }
                    first_row += piece.row_count();
                }
            }
        }
        Ok(0)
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
