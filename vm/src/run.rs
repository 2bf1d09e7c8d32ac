//! Runs a plan's passes in order, and frees each stored lane after the last pass that reads it.

use crate::control::Control;
use crate::executable::Executable;
use crate::finish::{Finishing, finish};
use crate::morsel::BufferPool;
use crate::origin::Rows;
use crate::parallel;
use crate::pass::PassState;
use crate::space::{self, Space};
use crate::steps::Context;
use crate::store::Store;
use crate::supply::Supply;
use crate::warnings::{self, Warnings};
use flux_ir::{Diagnostic, Feed, Pass, Profile, Sink, Source};

pub struct Finished {
    pub warnings: Vec<Diagnostic>,
    /// For each feed of each pass, the chunks of its source that were started.
    pub chunks_started: Vec<Vec<usize>>,
}

/// How to run a plan.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub sink: &'a dyn Sink,
    pub threads: usize,
    pub space: &'a Space,
    pub control: &'a Control,
    pub profile: Option<&'a Profile>,
}

impl Executable {
    /// `supplies` has an entry for each of the plan's sources, which is there for those that were only declared.
    pub fn run(
        &self,
        supplies: &mut [Option<Supply<'_>>],
        run: Run<'_>,
    ) -> Result<Finished, Diagnostic> {
        Ok(space::catch(|| self.run_passes(self.plan.passes.len(), supplies, run))??.1)
    }

    pub(crate) fn run_passes(
        &self,
        passes: usize,
        supplies: &mut [Option<Supply<'_>>],
        run: Run<'_>,
    ) -> Result<(Store, Finished), Diagnostic> {
        let Run {
            sink,
            threads,
            space,
            control,
            profile,
        } = run;
        let mut store = Store::new(&self.plan, supplies);
        let mut warnings = Warnings::new();
        let mut chunks_started = Vec::new();
        for (number, pass) in self.plan.passes[..passes].iter().enumerate() {
            let profile = profile.map(|profile| &profile.0[number]);
            let context = Context {
                executable: self,
                store: &store,
                sink,
                control,
                space,
                profile,
            };
            // A pass that was cancelled as it finished may have left its rows unsorted.
            if number > 0 {
                context.unless_cancelled()?;
            }
            let mut state = PassState::new(pass, space, threads);
            for feed in &pass.feeds {
                chunks_started.push(context.feed(pass, &state, feed, supplies, threads)?);
                state.pools.fill_with(|| BufferPool::new(threads));
            }
            warnings::merge(
                &mut warnings,
                std::mem::take(&mut parallel::lock(&state.warnings)),
            );
            finish(
                pass,
                state.steps,
                &mut store,
                &Finishing {
                    threads,
                    space,
                    control,
                },
                profile,
            );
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
    /// Runs one feed's rows through its pipeline. Gives the planned chunks that were
    /// started, of which there are none unless its source was bound with the plan.
    pub fn feed(
        &self,
        pass: &Pass,
        state: &PassState,
        feed: &Feed,
        supplies: &mut [Option<Supply<'_>>],
        threads: usize,
    ) -> Result<Vec<usize>, Diagnostic> {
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
                let started = state.feed(self, pass, feed, &rows, threads)?.chunks_started;
                let chunks = (0..started).take_while(|_| feed.origin.source().is_some());
                return Ok(chunks.map(|chunk| rows.source_chunk(chunk)).collect());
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
        Ok(Vec::new())
    }
}
