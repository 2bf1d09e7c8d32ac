//! Hands a feed's chunks out to threads, and lets morsels through each ordered step one at a time,
//! in row order.
//!
//! A row's *ordinal* is its number among the rows that the feed reads, so skipped chunks leave no
//! gaps. Each ordered step has a *turn*: the ordinal of the morsel that may enter it next.
//!
//! A morsel whose turn has not come is parked here, and its thread does something else. So a
//! thread that is slow, or has lost its core for a while, holds up only the step that it is in.

use crate::morsel::{Ending, Morsel};
use crate::parallel::lock;
use flux_ir::footprint::Lookahead;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long an idle thread spins before it sleeps. Work usually arrives within the time of a few
/// morsels, which is less than it costs to sleep and be woken.
const SPIN_TIME: Duration = Duration::from_micros(1000);
/// How long an idle thread waits, with nothing changing, before it steals another thread's morsel.
/// Moving the rows to another core's cache can cost more than the work on them.
const STEAL_DELAY: Duration = Duration::from_micros(200);

/// From this many ordered kernels on, a thread takes its whole chunk through one step before it
/// starts the next step. If it took each morsel through every step, the thread with the next chunk
/// would get its first turn only when this chunk was nearly done.
const MANY_TURNS: usize = 4;

/// What a thread has just done.
pub enum Outcome<'a> {
    Nothing,
    /// The morsel has reached an ordered step, and needs its turn. With `follows_state`, it should
    /// go to the thread that ran the step last, which has the step's state in its cache.
    Arrived {
        morsel: Morsel<'a>,
        turn: usize,
        follows_state: bool,
    },
    /// The morsel has left the pipeline. If the last step was ordered, `turn` is that step's, and
    /// has yet to be passed on.
    Finished {
        morsel: Morsel<'a>,
        turn: Option<usize>,
    },
}

#[expect(
    clippy::large_enum_variant,
    reason = "a job is taken apart at once, and a box would cost an allocation"
)]
pub enum Job<'a> {
    /// The morsel has the turn at its next step.
    Resume(Morsel<'a>),
    /// Read the next morsel of the thread's chunk.
    Load,
    /// Start the chunk with this index and these ordinals, and read its first morsel.
    Open(usize, Range<u64>),
    Stop,
}

#[derive(Clone, Copy)]
struct Turn {
    /// The first ordinal of the morsel that may enter the step next.
    at: u64,
    last_thread: usize,
}

struct Parked<'a> {
    morsel: Morsel<'a>,
    turn: usize,
    /// The thread that has the morsel's rows in its cache. `None` if the morsel should go to the
    /// thread that has the step's state instead.
    home: Option<usize>,
}

struct OpenChunk {
    ordinals: Range<u64>,
    /// The thread that reads the chunk, or `None` once its last morsel has been read.
    reader: Option<usize>,
    /// How many of its morsels are in flight.
    morsels: u64,
}

#[derive(Default)]
struct Progress<'a> {
    turns: Vec<Turn>,
    /// In row order.
    parked: Vec<Parked<'a>>,
    open: Vec<OpenChunk>,
    next_chunk: usize,
    next_ordinal: u64,
    /// Why the feed ends early, and at which ordinal. The lowest ordinal is kept, so the outcome
    /// does not depend on which thread found one first.
    ending: Option<(u64, Ending)>,
    has_panicked: bool,
    sleepers: usize,
}

pub struct Dispatcher<'a, 'c> {
    progress: Mutex<Progress<'a>>,
    chunks: usize,
    chunk_rows: &'c (dyn Fn(usize) -> u64 + Sync),
    pub lookahead: Lookahead,
    /// See [`MANY_TURNS`].
    goes_by_step: bool,
    /// Counts the changes to `progress`, so that a spinning thread can see one without the lock.
    changes: AtomicUsize,
    changed: Condvar,
}

impl<'a> Progress<'a> {
    /// Whether the feed ends before this row, so that no step may see it.
    fn is_abandoned(&self, ordinal: u64) -> bool {
        self.has_panicked || self.ending.as_ref().is_some_and(|(at, _)| *at < ordinal)
    }

    fn pass_on(&mut self, turn: usize, thread: usize, morsel: &Morsel<'_>) {
        if morsel.ending.is_none() {
            self.turns[turn] = Turn {
                at: morsel.ordinals.end,
                last_thread: thread,
            };
        }
    }

    /// Drops a morsel. If it ends the feed, the parked morsels after it are dropped too.
    fn retire(&mut self, mut morsel: Morsel<'a>) {
        let ordinal = morsel.ordinals.start;
        if let Some(ending) = morsel.ending.take().filter(|_| !self.is_abandoned(ordinal)) {
            self.ending = Some((ordinal, ending));
            let later = self
                .parked
                .partition_point(|parked| parked.morsel.ordinals.start < ordinal);
            self.parked
                .split_off(later)
                .into_iter()
                .for_each(|parked| self.retire(parked.morsel));
        }
        self.open
            .iter_mut()
            .filter(|chunk| chunk.ordinals.contains(&ordinal))
            .for_each(|chunk| chunk.morsels -= 1);
    }

    /// The index of the first parked morsel whose turn has come and that passes `suits`, which is
    /// also given the thread that the morsel would best run on.
    fn ready(&self, suits: impl Fn(&Morsel<'_>, usize) -> bool) -> Option<usize> {
        self.all_ready(suits).next()
    }

    fn all_ready(&self, suits: impl Fn(&Morsel<'_>, usize) -> bool) -> impl Iterator<Item = usize> {
        (0..self.parked.len()).filter(move |&at| {
            let Parked { morsel, turn, home } = &self.parked[at];
            let turn = self.turns[*turn];
            turn.at == morsel.ordinals.start && suits(morsel, home.unwrap_or(turn.last_thread))
        })
    }

    fn resume(&mut self, at: usize) -> Job<'a> {
        Job::Resume(self.parked.remove(at).morsel)
    }
}

impl<'a, 'c> Dispatcher<'a, 'c> {
    /// `first_threads` has, for each turn, the thread that its state starts with.
    pub fn new(
        first_threads: impl Iterator<Item = usize>,
        ordered_steps: usize,
        chunks: usize,
        chunk_rows: &'c (dyn Fn(usize) -> u64 + Sync),
        lookahead: Lookahead,
    ) -> Self {
        let turns = first_threads
            .map(|last_thread| Turn { at: 0, last_thread })
            .collect();
        let progress = Mutex::new(Progress {
            turns,
            ..Progress::default()
        });
        let goes_by_step = ordered_steps >= MANY_TURNS;
        Dispatcher {
            progress,
            chunks,
            chunk_rows,
            lookahead,
            goes_by_step,
            changes: AtomicUsize::new(0),
            changed: Condvar::new(),
        }
    }

    /// Records what `thread` has done, and waits until there is another job for it. `unread` is the
    /// ordinal of the next row in the thread's chunk, if any are left.
    pub fn next_job(&self, thread: usize, outcome: Outcome<'a>, unread: Option<u64>) -> Job<'a> {
        let mut progress = lock(&self.progress);
        match outcome {
            Outcome::Nothing => {}
            Outcome::Arrived { morsel, .. } if progress.is_abandoned(morsel.ordinals.start) => {
                progress.retire(morsel)
            }
            Outcome::Arrived {
                morsel,
                turn,
                follows_state,
            } => {
                let at = progress
                    .parked
                    .partition_point(|parked| parked.morsel.ordinals.start < morsel.ordinals.start);
                progress.parked.insert(
                    at,
                    Parked {
                        morsel,
                        turn,
                        home: (!follows_state).then_some(thread),
                    },
                );
            }
            Outcome::Finished { morsel, turn } => {
                turn.into_iter()
                    .for_each(|turn| progress.pass_on(turn, thread, &morsel));
                progress.retire(morsel);
            }
        }
        let mut has_changed = true;
        loop {
            if unread.is_none_or(|ordinal| progress.is_abandoned(ordinal)) {
                let own = progress
                    .open
                    .iter_mut()
                    .find(|chunk| chunk.reader == Some(thread));
                has_changed |= own.and_then(|chunk| chunk.reader.take()).is_some();
            }
            progress
                .open
                .retain(|chunk| chunk.reader.is_some() || chunk.morsels > 0);
            let job = self.choose(&mut progress, thread);
            if std::mem::take(&mut has_changed) || job.is_some() {
                self.announce(&progress);
            }
            if let Some(job) = job {
                return job;
            }
            let Some(at) = progress.ready(|_, _| true) else {
                progress = self.await_change(progress);
                continue;
            };
            let seen = self.changes.load(Relaxed);
            progress = self.spin(progress, STEAL_DELAY);
            if self.changes.load(Relaxed) == seen {
                self.announce(&progress);
                return progress.resume(at);
            }
        }
    }

    fn choose(&self, progress: &mut Progress<'a>, thread: usize) -> Option<Job<'a>> {
        let has_more = progress.next_chunk < self.chunks && progress.ending.is_none();
        if progress.has_panicked || (!has_more && progress.open.is_empty()) {
            return Some(Job::Stop);
        }
        let is_own = |_: &Morsel<'_>, home: usize| home == thread;
        let can_load = |chunk: &OpenChunk| {
            chunk.reader == Some(thread) && chunk.morsels < self.lookahead.morsels_per_chunk
        };
        let own = match self.goes_by_step {
            true if progress.open.iter().any(can_load) => None,
            true => progress
                .all_ready(is_own)
                .min_by_key(|&at| progress.parked[at].turn),
            false => progress.ready(is_own),
        };
        if let Some(at) = own {
            return Some(progress.resume(at));
        }
        let may_open = (progress.open.len() as u64) < self.lookahead.chunks;
        match progress
            .open
            .iter_mut()
            .find(|chunk| chunk.reader == Some(thread))
        {
            Some(chunk) if chunk.morsels < self.lookahead.morsels_per_chunk => {
                chunk.morsels += 1;
                Some(Job::Load)
            }
            None if has_more && may_open => {
                let chunk = progress.next_chunk;
                let start = progress.next_ordinal;
                let ordinals = start..start + (self.chunk_rows)(chunk);
                (progress.next_chunk, progress.next_ordinal) = (chunk + 1, ordinals.end);
                progress.open.push(OpenChunk {
                    ordinals: ordinals.clone(),
                    reader: Some(thread),
                    morsels: 1,
                });
                Some(Job::Open(chunk, ordinals))
            }
            // A morsel that has been through no step yet is cheap to take from another thread,
            // since no core has worked on its rows.
            _ => progress
                .ready(|morsel, _| morsel.next_step == 0)
                .map(|at| progress.resume(at)),
        }
    }

    fn announce(&self, progress: &Progress<'_>) {
        self.changes
            .store(self.changes.load(Relaxed).wrapping_add(1), Relaxed);
        if progress.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// Releases the lock and spins until something changes, or until `most` has passed.
    fn spin<'g>(
        &'g self,
        progress: MutexGuard<'g, Progress<'a>>,
        most: Duration,
    ) -> MutexGuard<'g, Progress<'a>> {
        let seen = self.changes.load(Relaxed);
        let start = Instant::now();
        drop(progress);
        while self.changes.load(Relaxed) == seen && start.elapsed() < most {
            std::thread::yield_now();
        }
        lock(&self.progress)
    }

    fn await_change<'g>(
        &'g self,
        progress: MutexGuard<'g, Progress<'a>>,
    ) -> MutexGuard<'g, Progress<'a>> {
        let seen = self.changes.load(Relaxed);
        let mut progress = self.spin(progress, SPIN_TIME);
        progress.sleepers += 1;
        let mut progress = self
            .changed
            .wait_while(progress, |_| self.changes.load(Relaxed) == seen)
            .unwrap_or_else(PoisonError::into_inner);
        progress.sleepers -= 1;
        progress
    }

    /// Lets the next morsel in, unless this one ends the feed.
    pub fn pass_on(&self, turn: usize, thread: usize, morsel: &Morsel<'_>) {
        let mut progress = lock(&self.progress);
        progress.pass_on(turn, thread, morsel);
        self.announce(&progress);
    }

    /// Blocks until the turn reaches `ordinal`, for the morsels of child pipelines, which cannot be
    /// parked. Gives `true` if the caller now has the turn, `false` if the turn has already moved
    /// past it, and `None` if the feed ends first.
    pub fn wait_for(&self, turn: usize, ordinal: u64) -> Option<bool> {
        let mut progress = lock(&self.progress);
        while progress.turns[turn].at < ordinal && !progress.is_abandoned(ordinal) {
            progress = self.await_change(progress);
        }
        (!progress.is_abandoned(ordinal)).then_some(progress.turns[turn].at == ordinal)
    }

    /// Stops the other threads, which would otherwise wait for ever for the turns of the thread
    /// that panicked.
    pub fn note_panic(&self) {
        let mut progress = lock(&self.progress);
        progress.has_panicked = true;
        self.announce(&progress);
    }

    /// How many chunks were started, and why the feed ended early, if it did.
    pub fn finish(self) -> (usize, Option<Ending>) {
        let progress = self
            .progress
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        (
            progress.next_chunk,
            progress.ending.map(|(_, ending)| ending),
        )
    }
}
