//! Work that a writer puts off, so that the next batch can be committed while other threads do it.

use super::sync::lock;
use flux_pool::span::{self, Mark};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Jobs start in the order in which they came.
pub struct Backlog<Job> {
    /// Each with the chain of work that made it.
    jobs: Mutex<VecDeque<(Job, Mark)>>,
    /// So that asking for a job takes no lock when there is none.
    len: AtomicUsize,
    most: usize,
}

impl<Job> Backlog<Job> {
    /// A job may wait for each thread, unless there is only one.
    pub fn new(threads: usize) -> Backlog<Job> {
        Backlog {
            jobs: Mutex::default(),
            len: 0.into(),
            most: if threads > 1 { threads } else { 0 },
        }
    }

    /// The most jobs that are waiting or being done at once.
    pub fn most_jobs(threads: usize) -> usize {
        Backlog::<Job>::new(threads).most + threads
    }

    pub fn is_shared(&self) -> bool {
        self.most > 0
    }

    /// If too many are waiting, gives the oldest, for the caller to do now.
    pub fn push(&self, job: Job) -> Option<Job> {
        let mut jobs = lock(&self.jobs);
        jobs.push_back((job, span::now()));
        let oldest = (jobs.len() > self.most).then(|| jobs.pop_front()).flatten();
        self.len.store(jobs.len(), Relaxed);
        oldest.map(|(job, _)| job)
    }

    /// Does the oldest job, if there is one.
    pub fn help<T>(&self, work: impl FnOnce(Job) -> T) -> Option<T> {
        (self.len.load(Relaxed) > 0).then_some(())?;
        let mut jobs = lock(&self.jobs);
        let (job, mark) = jobs.pop_front()?;
        self.len.store(jobs.len(), Relaxed);
        drop(jobs);
        span::resume(mark);
        let outcome = work(job);
        span::now();
        Some(outcome)
    }

    /// The jobs that no thread has taken.
    pub fn drain(&self) -> Vec<Job> {
        lock(&self.jobs).drain(..).map(|(job, _)| job).collect()
    }
}
