//! A morsel's turn at an ordered step, as the step sees it.
//!
//! A step starts with one turn. If it holds the other threads up, it may *divide* its state into parts, each with a turn of its
//! own. Every morsel then takes those in the same order, so threads follow each other through the parts as on an assembly line.

use crate::dispatcher::Dispatcher;
use crate::morsel::Morsel;
use std::ops::Range;

pub struct Turn<'t, 'a> {
    /// `None` if this is the only thread.
    pub dispatcher: Option<&'t Dispatcher<'a>>,
    pub thread: usize,
    /// All the step's turns.
    pub all: Range<usize>,
    /// This one's number among them.
    pub number: usize,
    /// False if a later morsel could free text that this one has yet to read.
    pub may_pass_early: bool,
    pub is_passed: bool,
}

/// What a morsel needs after a turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Turn,
    Step,
}

impl Turn<'_, '_> {
    /// Lets the next morsel in, unless this one ends the feed or its parent has more rows.
    pub fn pass(&mut self, morsel: &Morsel<'_>) {
        let has_turn = !std::mem::replace(&mut self.is_passed, true);
        if let Some(dispatcher) = self
            .dispatcher
            .filter(|_| has_turn && morsel.is_last && morsel.ending.is_none())
        {
            dispatcher.pass_on(
                self.all.start + self.number,
                self.thread,
                morsel.ordinals.end,
            );
        }
    }

    /// The same before the step has done with the morsel's text.
    pub fn pass_early(&mut self, morsel: &Morsel<'_>) {
        if self.may_pass_early {
            self.pass(morsel);
        }
    }

    /// The next of the step's turns, if there is one.
    pub fn onward(&self) -> Next {
        if self.number + 1 < self.all.len() {
            Next::Turn
        } else {
            Next::Step
        }
    }

    /// In the first turn: whether the step is divided, or should be.
    pub fn should_divide(&self) -> bool {
        let first = self.all.start;
        self.all.len() > 1
            && self.dispatcher.is_some_and(|dispatcher| {
                dispatcher.is_open(first + 1) || dispatcher.is_bottleneck(first)
            })
    }

    /// In the first turn: has this morsel and all later ones take the other turns.
    pub fn divide(&self, morsel: &Morsel<'_>) {
        let others = self.all.start + 1..self.all.end;
        if let Some(dispatcher) = self
            .dispatcher
            .filter(|dispatcher| !dispatcher.is_open(others.start))
        {
            dispatcher.open(others, self.thread, morsel.ordinals.start);
        }
    }

    /// For a step that could divide, when it has done all its work in the first turn.
    pub fn note_idleness(&self) {
        self.dispatcher
            .into_iter()
            .for_each(|dispatcher| dispatcher.note_idleness(self.all.start));
    }
}
