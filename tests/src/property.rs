//! Runs a property on many cases, and shrinks the first that fails.
//!
//! Every run has the same cases, unless `FLUX_SOAK=N` asks for `N` times as many from a seed that
//! follows from `N`. `FLUX_SEED` gives another seed.

use super::case::Case;
use super::dice::{Dice, hash};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use std::cell::RefCell;

/// What a case is made from. It shrinks to fewer rows, steps and columns, and to shallower expressions.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub seed: u64,
    /// Of the left and right tables.
    pub rows: [usize; 2],
    /// Each verb's seed, and the depth of its expressions.
    pub steps: Vec<(u64, usize)>,
    /// Which columns the result shows, by a hash of their names.
    pub shown: Vec<bool>,
}

impl Recipe {
    pub fn dice(&self) -> Dice {
        Dice::new(self.seed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// From 1 to 24 rows, for properties that need many programs.
    Tiny,
    Small,
    /// Past the row counts at which the engine changes its methods.
    Large,
}

fn recipes(size: Size) -> impl Strategy<Value = Recipe> {
    let small =
        || prop_oneof![1 => 0..3usize, 8 => 0..70usize, 3 => 0..700usize, 1 => 0..5000usize];
    let (rows, steps, depth) = match size {
        Size::Tiny => (
            [(1..25usize).boxed(), (1..25usize).boxed()],
            1..4,
            0..3usize,
        ),
        Size::Small => ([small().boxed(), small().boxed()], 1..6, 0..4usize),
        Size::Large => {
            let large = || 100_001..140_000usize;
            (
                [large().boxed(), prop_oneof![small(), large()].boxed()],
                1..4,
                0..2usize,
            )
        }
    };
    let seed = || any::<u64>().no_shrink();
    (
        seed(),
        vec((seed(), depth), steps),
        vec(proptest::bool::weighted(0.85), 24),
        rows,
    )
        .prop_map(|(seed, steps, shown, rows)| Recipe {
            seed,
            rows,
            steps,
            shown,
        })
}

fn variable(name: &str) -> Option<u32> {
    std::env::var(name).ok().map(|text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

/// The running test's name, its seed, and how many times its usual cases to take.
fn plan() -> (String, u64, u32) {
    let soak = variable("FLUX_SOAK");
    let name = std::thread::current()
        .name()
        .unwrap_or("case")
        .replace("::", "-");
    let seed = hash(variable("FLUX_SEED").or(soak).unwrap_or(0).into(), &name);
    (name, seed, soak.unwrap_or(1))
}

/// A seed for each case of a property that does not shrink.
pub fn seeds(cases: u32) -> impl Iterator<Item = u64> {
    let (_, seed, times) = plan();
    let mut dice = Dice::new(seed);
    (0..cases * times).map(move |_| dice.bits())
}

/// `make` gives a case, and whatever else `test` needs to judge it.
pub fn for_all<T>(
    cases: u32,
    size: Size,
    make: impl Fn(&Recipe) -> (Case, T),
    test: impl Fn(&Case, T) -> Result<(), String>,
) {
    let (name, seed, times) = plan();
    let config = Config {
        cases: cases * times,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: if size == Size::Large { 8 } else { 200 },
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&recipes(size), |recipe| {
        let (case, rest) = make(&recipe);
        test(&case, rest).map_err(TestCaseError::fail)
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Abort(reason)) => panic!("{reason}"),
        Err(TestError::Fail(reason, recipe)) => {
            let (case, _) = make(&recipe);
            let folder = crate::repository()
                .join("target/failed-cases")
                .join(format!("{name}-{:x}", recipe.seed));
            let program = &case.program;
            let rows = recipe.rows;
            let command = case.save(&folder);
            panic!(
                "{reason}\n\n{program}\n\nwith {rows:?} rows. To run it on its tables:\n  {command}\n"
            );
        }
    }
}

/// Counts how often something holds, so that a property cannot pass by testing nothing.
#[derive(Default)]
pub struct Tally {
    outcomes: RefCell<Vec<bool>>,
    reasons: RefCell<Vec<String>>,
}

impl Tally {
    pub fn add(&self, holds: bool) {
        self.outcomes.borrow_mut().push(holds);
    }

    /// Counts a miss, and keeps its reason to show.
    pub fn miss(&self, reason: String) {
        self.add(false);
        self.reasons.borrow_mut().push(reason);
    }

    pub fn expect(&self, percent: usize, what: &str) {
        let outcomes = self.outcomes.borrow();
        let held = outcomes.iter().filter(|holds| **holds).count();
        let all = outcomes.len();
        println!(
            "{held} of {all} {what}\n{}",
            self.reasons.borrow().join("\n")
        );
        assert!(
            held > 0 && 100 * held >= percent * all,
            "only {held} of {all} {what}"
        );
    }
}
