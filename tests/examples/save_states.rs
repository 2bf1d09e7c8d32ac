//! Saves the states of generated programs as samples, which every later release must restore.
//!
//! Run it once for each new version of the format, with the folder to fill:
//! `cargo run -p flux-tests --example save_states tests/samples/states-N`.

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use flux_tests::{Dice, Recipe, Settings, StateSample, StateSamples, continuation, program};

const SAMPLES: usize = 300;
const TABLE_PAIRS: usize = 8;
const ROWS: [usize; 2] = [60, 25];
/// Of a state that holds nothing: its header, its progress and its checksum.
const EMPTY_STATE_BYTES: usize = 93;

/// Chains of verbs that keep sorts of state which the generator seldom or never writes.
const WRITTEN: &[&str] = &[
    "select(z: ols(x, { y, i }, 5))",
    "select(z: ols(x, { y }, 5m, on: ts, maxRows: 60, intercept: false))",
    "groupBy(b, maxGroups: 3).derive(z: foldWindow(x, 3, 0, (a, v) -> a / 2 + v * y))",
    "select(z: mergeWindow({ p: x, q: y }, 4m, (l, r) -> { p: l.p + r.q, q: r.p }, on: ts, maxRows: 60))",
    "select(z: [x, y].map((e) -> mean(e, 3)), w: map([2, 3, 5], (n) -> sum(i, n)))",
    "select(z: sum(d, 4), m: mean(d, 3m, on: ts, maxRows: 60))",
    "select(z: if b then sum(i * j, 3m, on: ts, maxRows: 60) else shift(i * j, 2))",
    "select(z: if b then countDistinct(s, 4) else cumSum(i * j))",
    "select(z: dsp.convolve(x, [0.25, 0.5, 0.25]))",
    "groupBy(b, maxGroups: 3).head(20).derive(n: rowIndex())",
    "derive(z: scan(i, { n: first(read(\"u\").j), s: \"a first state that is long\" }, (a, v) -> a with { n: v }))",
    "where(i % 3 != 0).select(z: sma(x, 3), r: shift(i), m: median(y, 4))",
    "where(i % 3 != 0).select(z: sum(i, 3m, on: ts, maxRows: 60), n: count(x, 5m, on: ts, maxRows: 60))",
    "where(i % 3 != 0).select(z: countDistinct(s, 3), f: foldWindow(x, 2, 0, (a, v) -> a + v))",
    "where(i % 3 != 0).compact().select(z: sma(x, 3), r: shift(i), e: ema(x, 3))",
];

fn recipe(seed: u64, steps: &[(u64, usize)]) -> Recipe {
    Recipe {
        seed,
        rows: ROWS,
        steps: steps.to_vec(),
        shown: vec![true],
    }
}

fn tables(seed: u64) -> [RecordBatch; 2] {
    let case = program(&recipe(seed, &[]));
    [0, 1].map(|at| {
        let table = &case.tables[at].1;
        concat_batches(&table.schema, &table.batches).unwrap()
    })
}

/// `None` unless the program can be resumed, keeps state, and takes every row without a fault.
fn sample(all: &StateSamples, program: String, dice: &mut Dice) -> Option<StateSample> {
    let tables = dice.below(TABLE_PAIRS);
    let query = all.compile(&program, tables, Settings::JUDGE).ok()?;
    let pushed = all.tables[tables][0].slice(0, 1 + dice.below(45));
    let mut stream = query.start();
    stream.push(&pushed, &flux::Control::new()).ok()?;
    let state = stream.save().ok()?;
    let digest = continuation(&query, &state, &all.tables[tables][0]).ok()?;
    (state.len() > EMPTY_STATE_BYTES).then_some(StateSample {
        program,
        tables,
        state,
        digest,
        has_holes: false,
    })
}

/// Most verbs look ahead, so each step takes the first seed whose verb does not.
fn generated(all: &StateSamples, dice: &mut Dice) -> String {
    let seed = dice.bits();
    let mut steps = Vec::new();
    for _ in 0..=dice.below(4) {
        let found = (0..20).map(|_| (dice.bits(), dice.below(4))).find(|&step| {
            let longer = program(&recipe(seed, &[&steps[..], &[step]].concat()));
            all.compile(&longer.program, 0, Settings::JUDGE).is_ok()
        });
        steps.extend(found);
    }
    program(&recipe(seed, &steps)).program
}

fn main() {
    let folder = std::env::args().nth(1).expect("name the folder to fill");
    let mut dice = Dice::new(1);
    let mut all = StateSamples {
        tables: (0..TABLE_PAIRS).map(|_| tables(dice.bits())).collect(),
        samples: Vec::new(),
    };
    // The tests get the tables back from their files, where a column may gain room for `na`, and a state with it.
    all.write(folder.as_ref());
    all = StateSamples::read(folder.as_ref());
    for verbs in WRITTEN {
        let found = (0..20).find_map(|_| sample(&all, format!("read(\"t\").{verbs}"), &mut dice));
        all.samples.push(found.expect(verbs));
    }
    while all.samples.len() < SAMPLES {
        let program = generated(&all, &mut dice);
        let found = sample(&all, program, &mut dice);
        all.samples.extend(found);
    }
    all.write(folder.as_ref());
}
