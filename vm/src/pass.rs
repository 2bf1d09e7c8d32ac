//! Runs one pass: threads read morsels and carry them through the steps, as the dispatcher directs.

use crate::dispatcher::{Dispatcher, Job, Outcome};
use crate::metering::rows_out;
use crate::morsel::{BufferPool, Ending, Morsel, RowRepeater};
use crate::origin::Rows;
use crate::parallel::lock;
use crate::reader::Reader;
use crate::steps::{Context, State};
use crate::warnings::{Warnings, merge};
use flux_ir::footprint::Lookahead;
use flux_ir::{BufferId, Diagnostic, Feed, Pass, PipelineId, Selection, Step};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};

/// Running a child pipeline recurses, and a chain of `concat`s can be thousands deep. A pass with at
/// most this many pipelines can run on the caller's stack.
const SHALLOW_PIPELINES: usize = 64;

/// What a pass keeps from one morsel to the next.
pub struct PassState {
    /// The state of each step of each pipeline, in order, or `None` for a step that takes morsels
    /// in any order. A step's index here is also the index of its turn.
    pub steps: Vec<Option<RwLock<State>>>,
    /// Where each pipeline's steps start.
    first_steps: Vec<usize>,
    pub pools: Vec<BufferPool>,
    pub warnings: Mutex<Warnings>,
}

/// How a feed went.
pub struct FeedOutcome {
    pub chunks_started: usize,
    /// Every consumer has all the rows that it wants.
    pub has_enough: bool,
}

struct Worker<'r, 'a> {
    context: &'a Context<'a>,
    pass: &'a Pass,
    state: &'a PassState,
    /// `None` if this is the only thread, which never has to wait for a turn.
    dispatcher: Option<&'r Dispatcher<'a, 'r>>,
    thread: usize,
    threads: usize,
    /// The feed's number in its pass.
    feed: usize,
    warnings: Warnings,
}

impl PassState {
    pub fn new(pass: &Pass) -> PassState {
        let mut steps = Vec::new();
        let mut first_steps = Vec::new();
        for pipeline in &pass.pipelines {
            first_steps.push(steps.len());
            steps.extend(
                pipeline
                    .steps
                    .iter()
                    .map(|step| State::of(step, pipeline).map(RwLock::new)),
            );
        }
        let pools = pass
            .pipelines
            .iter()
            .map(|_| BufferPool::default())
            .collect();
        PassState {
            steps,
            first_steps,
            pools,
            warnings: Mutex::default(),
        }
    }

    pub fn feed(
        &self,
        context: &Context<'_>,
        pass: &Pass,
        feed: &Feed,
        rows: &Rows<'_>,
        threads: usize,
    ) -> Result<FeedOutcome, Diagnostic> {
        let threads = threads.min(rows.chunks).max(1);
        let is_shallow = pass.pipelines.len() <= SHALLOW_PIPELINES;
        let number = pass.feeds.element_offset(feed).unwrap_or_default();
        let worker = |dispatcher, thread| Worker {
            feed: number,
            context,
            pass,
            state: self,
            dispatcher,
            thread,
            threads,
            warnings: Warnings::new(),
        };
        if threads == 1 && is_shallow {
            return FeedOutcome::of(worker(None, 0).work_alone(feed.pipeline, rows));
        }
        let chunk_rows = |chunk| rows.chunk_len(chunk);
        let lookahead = Lookahead::new(threads as u64, rows.chunks as u64, feed.morsels_per_chunk);
        // Gives the ordered steps to the threads in rotation, so that several large states end up
        // in the caches of different cores.
        let first_threads = self.steps.iter().scan(0, |ordered, state| {
            *ordered += usize::from(state.is_some());
            Some(*ordered % threads)
        });
        let steps = pass.pipelines[feed.pipeline.0]
            .steps
            .iter()
            .zip(&self.steps[self.first_steps[feed.pipeline.0]..]);
        let ordered_loops = steps
            .filter(|(step, state)| matches!(step, Step::Kernel { .. }) && state.is_some())
            .count();
        let dispatcher = Dispatcher::new(
            first_threads,
            ordered_loops,
            rows.chunks,
            &chunk_rows,
            lookahead,
        );
        let work =
            |thread| worker(Some(&dispatcher), thread).work(&dispatcher, feed.pipeline, rows);
        let run = || flux_pool::run(threads, work);
        let on_large_stack = || {
            std::thread::scope(|scope| {
                std::thread::Builder::new()
                    .stack_size(flux_pool::STACK_BYTES)
                    .spawn_scoped(scope, run)
                    .is_ok()
            })
        };
        if is_shallow || !on_large_stack() {
            run();
        }
        FeedOutcome::of(dispatcher.finish())
    }
}

impl FeedOutcome {
    fn of((chunks_started, ending): (usize, Option<Ending>)) -> Result<FeedOutcome, Diagnostic> {
        match ending {
            Some(Ending::Fault(fault)) => Err(fault),
            ending => Ok(FeedOutcome {
                chunks_started,
                has_enough: ending.is_some(),
            }),
        }
    }
}

impl Drop for Worker<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dispatcher.into_iter().for_each(Dispatcher::note_panic);
        } else if !self.warnings.is_empty() {
            merge(
                &mut lock(&self.state.warnings),
                std::mem::take(&mut self.warnings),
            );
        }
    }
}

impl<'a> Worker<'_, 'a> {
    /// Gives how many chunks it started, and why it ended early, if it did.
    fn work_alone(mut self, pipeline: PipelineId, rows: &Rows<'_>) -> (usize, Option<Ending>) {
        for chunk in 0..rows.chunks {
            let mut reader = Reader::new(rows, chunk, 0..rows.chunk_len(chunk));
            while !reader.unread.is_empty() {
                let mut morsel = self.load(pipeline, &mut reader);
                self.run_with_reader(pipeline, &mut morsel, &mut reader);
                self.run_through(pipeline, &mut morsel);
                morsel.free_retired_text();
                if morsel.ending.is_some() {
                    return (chunk + 1, morsel.ending.take());
                }
            }
        }
        (rows.chunks, None)
    }

    fn work(mut self, dispatcher: &Dispatcher<'a, '_>, pipeline: PipelineId, rows: &Rows<'_>) {
        let mut outcome = Outcome::Nothing;
        let mut reader = None::<Reader<'_>>;
        loop {
            reader.take_if(|reader| reader.unread.is_empty());
            let (mut morsel, has_turn) = match dispatcher.next_job(
                self.thread,
                outcome,
                reader.as_ref().map(|reader| reader.unread.start),
            ) {
                Job::Stop => return,
                Job::Resume(morsel) => (morsel, true),
                Job::Open(chunk, ordinals) => (
                    self.load(pipeline, reader.insert(Reader::new(rows, chunk, ordinals))),
                    false,
                ),
                Job::Load => (
                    self.load(
                        pipeline,
                        reader
                            .as_mut()
                            .expect("only a thread with a chunk is told to load"),
                    ),
                    false,
                ),
            };
            if let Some(reader) = reader.as_mut().filter(|_| !has_turn) {
                self.run_with_reader(pipeline, &mut morsel, reader);
            }
            outcome = self.carry(dispatcher, pipeline, morsel, has_turn);
        }
    }

    /// An empty morsel. At most `most` of the pipeline's are alive at once.
    fn morsel(&self, pipeline: PipelineId, most: u64) -> Morsel<'a> {
        Morsel::new(
            &self.pass.pipelines[pipeline.0],
            &self.state.pools[pipeline.0],
            self.thread,
            most,
        )
    }

    fn load(&self, pipeline: PipelineId, reader: &mut Reader<'_>) -> Morsel<'a> {
        let mut morsel = self.morsel(
            pipeline,
            self.dispatcher
                .map_or(1, |dispatcher| dispatcher.lookahead.morsels()),
        );
        morsel.ordinals = reader.unread.clone();
        let stopwatch = self.context.time_feed(self.feed);
        if let Err(fault) = self
            .context
            .unless_cancelled()
            .and_then(|()| reader.load(&mut morsel))
        {
            (morsel.ending, reader.unread.start) = (Some(Ending::Fault(fault)), reader.unread.end);
        }
        stopwatch.stop(|| morsel.rows());
        if reader.is_of_source() {
            self.context
                .control
                .rows_read
                .fetch_add(reader.scanned, Relaxed);
        }
        morsel
    }

    /// Takes a morsel that has just been loaded through its last step that needs the reader. None of those is ordered.
    fn run_with_reader(
        &mut self,
        pipeline: PipelineId,
        morsel: &mut Morsel<'a>,
        reader: &mut Reader<'_>,
    ) {
        let steps = &morsel.pipeline.steps;
        let fetches = steps
            .iter()
            .rposition(|step| matches!(step, Step::Fetch { .. }));
        for step in &steps[..fetches.map_or(0, |last| last + 1)] {
            match *step {
                Step::Fetch { column, positions } if morsel.rows() > 0 => {
                    let stopwatch = self.context.time_step(pipeline, morsel.next_step);
                    if let Err(fault) = reader.fetch(morsel, column, positions) {
                        (morsel.counts[0], morsel.ending) = (0, Some(Ending::Fault(fault)));
                    }
                    stopwatch.stop(|| morsel.rows());
                }
                _ => self.run(pipeline, morsel, None),
            }
            morsel.next_step += 1;
        }
    }

    /// Runs the morsel's next step. If that has a `state`, the morsel has its turn.
    fn run(
        &mut self,
        pipeline: PipelineId,
        morsel: &mut Morsel<'a>,
        state: Option<&RwLock<State>>,
    ) {
        let step = &morsel.pipeline.steps[morsel.next_step];
        let stopwatch = self.context.time_step(pipeline, morsel.next_step);
        match state {
            Some(state) => self
                .context
                .run_in_turn(step, state, morsel, &mut self.warnings),
            None => self.context.run(step, morsel, &mut self.warnings),
        }
        stopwatch.stop(|| rows_out(step, morsel));
    }

    /// Does the part of the morsel's next step that needs no turn.
    fn prepare(&self, pipeline: PipelineId, morsel: &mut Morsel<'a>, state: &RwLock<State>) {
        let stopwatch = self.context.time_step(pipeline, morsel.next_step);
        self.context
            .prepare(&morsel.pipeline.steps[morsel.next_step], state, morsel);
        stopwatch.stop(|| 0);
    }

    /// Takes a morsel of the feed's own pipeline as far as it can go without asking for a turn.
    fn carry(
        &mut self,
        dispatcher: &Dispatcher<'a, '_>,
        pipeline: PipelineId,
        mut morsel: Morsel<'a>,
        mut has_turn: bool,
    ) -> Outcome<'a> {
        while let Some(step) = morsel.pipeline.steps.get(morsel.next_step) {
            let turn = self.state.first_steps[pipeline.0] + morsel.next_step;
            match (step, &self.state.steps[turn], std::mem::take(&mut has_turn)) {
                // Child morsels block while they wait for a turn. So parents enter this step in row
                // order, which ensures that a child waits only for morsels that some thread is
                // already running.
                (Step::Forward { .. }, _, false) => {
                    return Outcome::Arrived {
                        morsel,
                        turn,
                        follows_state: false,
                    };
                }
                (Step::Forward { rows, times, child }, ..) => {
                    dispatcher.pass_on(turn, self.thread, &morsel);
                    if self
                        .forward(pipeline, &mut morsel, rows, *times, *child)
                        .and_then(|()| self.let_next_in(dispatcher, &morsel, *child))
                        .is_none()
                    {
                        return Outcome::Finished { morsel, turn: None };
                    }
                }
                (_, None, _) => self.run(pipeline, &mut morsel, None),
                (_, Some(state), false) => {
                    self.prepare(pipeline, &mut morsel, state);
                    return Outcome::Arrived {
                        follows_state: self.context.follows_state(step, &morsel),
                        morsel,
                        turn,
                    };
                }
                (_, Some(state), true) => {
                    self.run(pipeline, &mut morsel, Some(state));
                    if morsel.next_step + 1 == morsel.pipeline.steps.len() {
                        morsel.free_retired_text();
                        return Outcome::Finished {
                            morsel,
                            turn: Some(turn),
                        };
                    }
                    dispatcher.pass_on(turn, self.thread, &morsel);
                }
            }
            morsel.next_step += 1;
        }
        morsel.free_retired_text();
        Outcome::Finished { morsel, turn: None }
    }

    /// Sends the selected rows through a child pipeline, as many morsels as they fill. `None` if an earlier morsel has ended the feed.
    fn forward(
        &mut self,
        pipeline: PipelineId,
        parent: &mut Morsel<'a>,
        selected: &Selection,
        times: Option<BufferId>,
        child: PipelineId,
    ) -> Option<()> {
        let mut repeater = RowRepeater::new(selected, times);
        while repeater.has_more(parent) {
            let mut morsel = self.morsel(child, self.threads as u64);
            let stopwatch = self.context.time_step(pipeline, parent.next_step);
            repeater.fill(parent, &mut morsel);
            stopwatch.stop(|| morsel.rows());
            morsel.ending = self.context.unless_cancelled().err().map(Ending::Fault);
            self.run_through(child, &mut morsel)?;
            if let Some(dispatcher) = self.dispatcher.filter(|_| !morsel.text.retired.is_empty()) {
                self.each_turn(child, &mut |turn| {
                    dispatcher.wait_for(turn, morsel.ordinals.start).map(drop)
                })?;
            }
            morsel.free_retired_text();
            if morsel.ending.is_some() {
                parent.ending = morsel.ending.take();
                parent.counts.fill(0);
                break;
            }
        }
        Some(())
    }

    /// Takes a morsel through all its steps, and waits for each turn.
    fn run_through(&mut self, pipeline: PipelineId, morsel: &mut Morsel<'a>) -> Option<()> {
        for (turn, step) in (self.state.first_steps[pipeline.0]..)
            .zip(&morsel.pipeline.steps)
            .skip(morsel.next_step)
        {
            match (step, &self.state.steps[turn]) {
                (Step::Forward { rows, times, child }, _) => {
                    self.forward(pipeline, morsel, rows, *times, *child)?
                }
                (_, None) => self.run(pipeline, morsel, None),
                (_, Some(state)) => {
                    self.prepare(pipeline, morsel, state);
                    self.dispatcher.map_or(Some(true), |dispatcher| {
                        dispatcher.wait_for(turn, morsel.ordinals.start)
                    })?;
                    self.run(pipeline, morsel, Some(state));
                    if let Some(dispatcher) = self.dispatcher.filter(|_| morsel.is_last) {
                        dispatcher.pass_on(turn, self.thread, morsel);
                    }
                }
            }
            morsel.next_step += 1;
        }
        Some(())
    }

    /// Passes on every turn in the child pipelines that this morsel still has. If its last rows
    /// never reached a step, that step would otherwise make the next morsel wait for ever.
    fn let_next_in(
        &self,
        dispatcher: &Dispatcher<'a, '_>,
        morsel: &Morsel<'a>,
        child: PipelineId,
    ) -> Option<()> {
        if morsel.ending.is_some() {
            return Some(());
        }
        self.each_turn(child, &mut |turn| {
            let has_turn = dispatcher.wait_for(turn, morsel.ordinals.start)?;
            if has_turn {
                dispatcher.pass_on(turn, self.thread, morsel);
            }
            Some(())
        })
    }

    /// Visits the turn of each ordered step in a child pipeline and in its descendants.
    fn each_turn(
        &self,
        child: PipelineId,
        visit: &mut dyn FnMut(usize) -> Option<()>,
    ) -> Option<()> {
        for (turn, step) in
            (self.state.first_steps[child.0]..).zip(&self.pass.pipelines[child.0].steps)
        {
            if let Step::Forward { child, .. } = step {
                self.each_turn(*child, visit)?;
            } else if self.state.steps[turn].is_some() {
                visit(turn)?;
            }
        }
        Some(())
    }
}
