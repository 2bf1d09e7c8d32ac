//! What each step of a run did, for `explain --analyze`.

use crate::plan::Plan;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Any thread may add to it.
#[derive(Default)]
pub struct Meter {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
    bytes: AtomicU64,
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// That came out.
    pub rows: u64,
    /// Of all the threads together.
    pub time: Duration,
    /// That it held when its pass ended.
    pub bytes: u64,
}

pub struct PassProfile {
    pub feeds: Vec<Meter>,
    /// By pipeline, and then by step.
    pub steps: Vec<Vec<Meter>>,
}

pub struct Profile(pub Vec<PassProfile>);

impl Meter {
    pub fn add(&self, reading: Reading) {
        self.rows.fetch_add(reading.rows, Relaxed);
        self.nanoseconds
            .fetch_add(reading.time.as_nanos() as u64, Relaxed);
        self.bytes.fetch_add(reading.bytes, Relaxed);
    }

    pub fn read(&self) -> Reading {
        Reading {
            rows: self.rows.load(Relaxed),
            time: Duration::from_nanos(self.nanoseconds.load(Relaxed)),
            bytes: self.bytes.load(Relaxed),
        }
    }
}

impl Profile {
    pub fn new(plan: &Plan) -> Profile {
        let meters =
            |count: usize| Vec::from_iter(std::iter::repeat_with(Meter::default).take(count));
        let passes = plan.passes.iter().map(|pass| PassProfile {
            feeds: meters(pass.feeds.len()),
            steps: pass
                .pipelines
                .iter()
                .map(|pipeline| meters(pipeline.steps.len()))
                .collect(),
        });
        Profile(passes.collect())
    }
}
