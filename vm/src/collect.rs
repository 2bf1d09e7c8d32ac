//! Gathers rows of floats for a routine that needs them all at once.

use crate::cells::{Cells, View};
use crate::space::Space;
use flux_ir::{CollectStep, Lane, Ty};

/// Holds the operands interleaved: all those of the first row, then of the second, and so on.
pub struct Collector(Cells);

impl Collector {
    pub fn new(step: &CollectStep) -> Collector {
        // The routine itself needs the heap, so the plan counts these with it.
        Collector(Cells::new(&Space::UNLIMITED, Ty::Float, step.operands))
    }

    pub fn add(&mut self, lanes: &[View<'_>]) {
        match lanes {
            [only] => self.0.append(*only),
            _ => {
                let cell = |at: usize| lanes[at % lanes.len()].cells::<f64>()[at / lanes.len()];
                self.0.push_all((0..lanes.len() * lanes[0].len()).map(cell));
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    pub fn finish(self, step: &CollectStep, space: &Space) -> Lane {
        let results = step.routine.call(self.0.view().cells());
        drop(self);
        let mut lane = Cells::sized(space, Ty::Float, results.len());
        lane.push_all(results.into_iter());
        lane.into_stored()
    }
}
