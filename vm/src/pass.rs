//! Runs one pass: each thread takes the next chunk and carries its morsels through every step.

use crate::morsel::{Ending, Morsel};
use crate::origin::{Reader, chunk_count};
use crate::steps::{Context, State};
use crate::turns::{Turn, Turns, lock};
use crate::{Control, Executable, Store, Warnings};
use flux_ir::{BufferId, Code, Diagnostic, Feed, Origin, Pass, PipelineId, Plan, Selection, Sink, Step};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

/// Pipelines call their children, and a chain of `concat`s can be thousands deep. The stack is only reserved.
const STACK_BYTES: usize = 64 << 20;
const SHALLOW_PIPELINES: usize = 64;

pub struct PassRun<'a> {
    context: Context<'a>,
    pass: &'a Pass,
    /// By pipeline and step. Only ordered steps have state.
    states: Vec<Vec<Option<RwLock<State>>>>,
    warnings: Mutex<Warnings>,
}

/// One feed's progress.
struct Feeding<'a> {
    feed: &'a Feed,
    chunks: usize,
    next_chunk: AtomicUsize,
    turns: Turns,
    /// By pipeline and step.
    turn_of: Vec<Vec<Turn>>,
    morsels_ahead: usize,
}

/// What a morsel does at a step whose turn has not come.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    /// An earlier morsel of its chunk is not through, so it may not even ask.
    Behind,
    Try,
    Wait,
}

#[derive(PartialEq)]
enum Progress {
    Through,
    Blocked,
    Abandoned,
}

struct Worker<'r, 'a> {
    run: &'r PassRun<'a>,
    feeding: &'r Feeding<'a>,
    chunk: usize,
    /// By pipeline.
    spare: Vec<Vec<Morsel<'a>>>,
    warnings: Warnings,
}

impl<'a> PassRun<'a> {
    pub fn new(
        executable: &'a Executable,
        pass: &'a Pass,
        store: &'a Store,
        sink: &'a dyn Sink,
        control: &'a Control,
    ) -> PassRun<'a> {
        let states = |pipeline: &'a flux_ir::Pipeline| {
            pipeline.steps.iter().map(|step| State::of(step, pipeline).map(RwLock::new)).collect()
        };
        let context = Context { executable, store, sink, control };
        PassRun { context, pass, states: pass.pipelines.iter().map(states).collect(), warnings: Mutex::default() }
    }

    /// Gives the number of chunks that were started.
    pub fn feed(&mut self, feed: &'a Feed, threads: usize) -> Result<usize, Diagnostic> {
        let morsel_rows = self.pass.pipelines[feed.pipeline.0].morsel_rows;
        let chunks = chunk_count(&feed.origin, self.context.store, morsel_rows);
        let threads = threads.min(chunks).max(1);
        let ahead = Plan::LOOKAHEAD_ROWS.div_ceil(morsel_rows as u64).min(Plan::LOOKAHEAD_MORSELS) as usize;
        let feeding = Feeding {
            feed,
            chunks,
            next_chunk: AtomicUsize::new(0),
            turns: Turns::default(),
            turn_of: self.states.iter().map(|steps| steps.iter().map(|_| Turn::default()).collect()).collect(),
            morsels_ahead: if threads == 1 { 1 } else { ahead },
        };
        let work = || {
            Worker {
                run: self,
                feeding: &feeding,
                chunk: 0,
                spare: self.states.iter().map(|_| Vec::new()).collect(),
                warnings: Warnings::new(),
            }
            .work()
        };
        std::thread::scope(|scope| {
            let is_shallow = self.pass.pipelines.len() <= SHALLOW_PIPELINES;
            // A thread that cannot be had only makes the run slower.
            let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).is_ok();
            if (usize::from(is_shallow)..threads).map(spawn).filter(|spawned| *spawned).count() == 0 || is_shallow {
                work();
            }
        });
        match feeding.turns.into_ending() {
            Some(Ending::Fault(fault)) => Err(fault),
            _ => Ok(feeding.next_chunk.into_inner().min(chunks)),
        }
    }

    pub fn into_states(self, warnings: &mut Warnings) -> Vec<Vec<Option<State>>> {
        merge(warnings, std::mem::take(&mut lock(&self.warnings)));
        let unwrap = |state: Option<RwLock<State>>| state?.into_inner().ok();
        self.states.into_iter().map(|steps| steps.into_iter().map(unwrap).collect()).collect()
    }
}

/// Keeps each site's warning from its earliest row.
fn merge(all: &mut Warnings, more: Warnings) {
    for (site, warning) in more {
        if all.get(&site).is_none_or(|(row, _)| warning.0 < *row) {
            all.insert(site, warning);
        }
    }
}

impl Drop for Worker<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The others would wait for this chunk for ever.
            self.feeding.turns.end(self.chunk, Ending::Enough);
        }
    }
}

impl<'a> Worker<'_, 'a> {
    fn work(mut self) {
        loop {
            self.chunk = self.feeding.next_chunk.fetch_add(1, Relaxed);
            if self.chunk >= self.feeding.chunks || self.feeding.turns.is_abandoned(self.chunk) {
                break;
            }
            if let Some(ending) = self.take_chunk() {
                self.feeding.turns.end(self.chunk, ending);
                break;
            }
        }
        merge(&mut lock(&self.run.warnings), std::mem::take(&mut self.warnings));
    }

    fn morsel(&mut self, pipeline: PipelineId) -> Morsel<'a> {
        self.spare[pipeline.0].pop().unwrap_or_else(|| Morsel::new(&self.run.pass.pipelines[pipeline.0]))
    }

    fn recycle(&mut self, pipeline: PipelineId, mut morsel: Morsel<'a>) -> Option<Ending> {
        let ending = morsel.ending.take();
        morsel.clear();
        self.spare[pipeline.0].push(morsel);
        ending
    }

    /// While the chunk's first morsel waits for a turn, the later ones are read and brought up to their first ordered step.
    fn take_chunk(&mut self) -> Option<Ending> {
        let (Feed { origin, pipeline }, context) = (self.feeding.feed, &self.run.context);
        let morsel_rows = self.run.pass.pipelines[pipeline.0].morsel_rows;
        let mut reader =
            match Reader::open(origin, context.store, &context.executable.plan.resources, self.chunk, morsel_rows) {
                Ok(reader) => reader,
                Err(fault) => return Some(Ending::Fault(fault)),
            };
        let mut queue = VecDeque::<Morsel<'a>>::new();
        loop {
            let has_more = !reader.rows.is_empty() && queue.back().is_none_or(|last| last.ending.is_none());
            let may_load = has_more && queue.len() < self.feeding.morsels_ahead;
            match queue
                .front_mut()
                .map(|first| self.advance(*pipeline, first, if may_load { Patience::Try } else { Patience::Wait }))
            {
                Some(Progress::Abandoned) => return None,
                Some(Progress::Through) => {
                    if let Some(ending) = queue.pop_front().and_then(|morsel| self.recycle(*pipeline, morsel)) {
                        return Some(ending);
                    }
                }
                None if !has_more => break,
                _ => {
                    let mut morsel = self.morsel(*pipeline);
                    morsel.ending =
                        context.unless_cancelled().and_then(|()| reader.load(&mut morsel)).err().map(Ending::Fault);
                    if let Origin::Source { .. } = origin {
                        context.control.rows_read.fetch_add(morsel.rows() as u64, Relaxed);
                    }
                    self.advance(*pipeline, &mut morsel, Patience::Behind);
                    queue.push_back(morsel);
                }
            }
        }
        // The steps that none of the chunk's rows reached must still let the next chunk in.
        let ordered = self
            .run
            .states
            .iter()
            .flatten()
            .zip(self.feeding.turn_of.iter().flatten())
            .filter(|(state, _)| state.is_some());
        for (_, turn) in ordered.filter(|(_, turn)| !turn.is_past(self.chunk)) {
            self.feeding.turns.wait(turn, self.chunk).then(|| self.feeding.turns.pass_on(turn, self.chunk))?;
        }
        None
    }

    fn advance(&mut self, pipeline: PipelineId, morsel: &mut Morsel<'a>, patience: Patience) -> Progress {
        let (context, turns) = (&self.run.context, &self.feeding.turns);
        while let Some(step) = morsel.pipeline.steps.get(morsel.next_step) {
            let turn = &self.feeding.turn_of[pipeline.0][morsel.next_step];
            match (step, &self.run.states[pipeline.0][morsel.next_step]) {
                (Step::Forward { .. }, _) if patience == Patience::Behind => return Progress::Blocked,
                (Step::Forward { rows, times, child }, _) => {
                    if self.forward(morsel, rows, *times, *child) == Progress::Abandoned {
                        return Progress::Abandoned;
                    }
                }
                (_, None) => context.run(step, morsel, &mut self.warnings),
                (_, Some(state)) => {
                    context.prepare(step, state, morsel);
                    if patience == Patience::Behind || (patience == Patience::Try && !turn.is_at(self.chunk)) {
                        return Progress::Blocked;
                    }
                    if !turns.wait(turn, self.chunk) {
                        return Progress::Abandoned;
                    }
                    context.run_in_turn(step, state, morsel, &mut self.warnings);
                    if morsel.ends_chunk && morsel.ending.is_none() {
                        turns.pass_on(turn, self.chunk);
                    }
                }
            }
            morsel.next_step += 1;
        }
        Progress::Through
    }

    /// Sends the selected rows through a child pipeline, as many morsels as they fill.
    fn forward(
        &mut self,
        parent: &mut Morsel<'a>,
        selected: &Selection,
        times: Option<BufferId>,
        child: PipelineId,
    ) -> Progress {
        let (count, limit) = (parent.count(selected.count), self.run.pass.pipelines[child.0].morsel_rows);
        let (mut row, mut copy, mut rows) = (0, 0, Vec::new());
        while row < count {
            let times = times.map(|times| parent.view(times, selected.count).cells::<i64>());
            let mut morsel = self.morsel(child);
            let numbers_copies = morsel.pipeline.given > selected.buffers.len();
            let mut next_copy = copy;
            rows.clear();
            rows.reserve_exact(limit);
            while row < count && rows.len() < limit {
                let wanted = times.map_or(1, |times| times[row]);
                let taken = (wanted - copy).clamp(0, (limit - rows.len()) as i64);
                rows.extend(std::iter::repeat_n(row, taken as usize));
                (row, copy) = if copy + taken >= wanted { (row + 1, 0) } else { (row, copy + taken) };
            }
            morsel.counts[0] = rows.len() as i64;
            for (lane, &from) in selected.buffers.iter().enumerate() {
                morsel.take_rows(BufferId(lane), parent.view(from, selected.count), &rows);
            }
            if numbers_copies {
                for (at, place) in
                    morsel.buffer_mut::<i64>(BufferId(selected.buffers.len()))[..rows.len()].iter_mut().enumerate()
                {
                    *place = if at > 0 && rows[at] != rows[at - 1] { 0 } else { next_copy };
                    next_copy = *place + 1;
                }
            }
            morsel.ends_chunk = parent.ends_chunk && parent.ending.is_none() && row == count;
            morsel.ending = self.run.context.unless_cancelled().err().map(Ending::Fault);
            if self.advance(child, &mut morsel, Patience::Wait) == Progress::Abandoned {
                return Progress::Abandoned;
            }
            if let Some(ending) = self.recycle(child, morsel) {
                parent.ending = Some(ending);
                parent.counts.fill(0);
                break;
            }
        }
        Progress::Through
    }
}

impl Context<'_> {
    pub fn unless_cancelled(&self) -> Result<(), Diagnostic> {
        match self.control.cancelled.load(Relaxed) {
            true => Err(Diagnostic::new(Code::ErrCancelled, "the run was cancelled")),
            false => Ok(()),
        }
    }
}
