//! Generated programs give the same bytes on the naive evaluator, the unoptimized interpreter and optimized native code.

use flux::{Code, Control, Error, Output, Query};
use flux_tests::{Case, Dice, Recipe, Settings, Size, Tally, for_all, judge, program};

type Outcome = Result<String, Error>;

fn digest(query: &Query) -> Outcome {
    Ok(query.run(Output::Digest, &Control::new())?.digest.unwrap())
}

fn describe(outcome: &Outcome) -> String {
    outcome.clone().unwrap_or_else(|error| error.to_string())
}

#[derive(Default)]
struct Tallies {
    compiled: Tally,
    gave_rows: Tally,
}

fn compare(case: &Case, (mut dice, rows): (Dice, usize), tallies: &Tallies) -> Result<(), String> {
    let judged = match case.compiler(Settings::JUDGE).compile() {
        Ok(query) => digest(&query),
        Err(error) => {
            tallies
                .compiled
                .miss(format!("{:?}\n{}", error.diagnostics()[0], case.program));
            return Ok(());
        }
    };
    tallies.compiled.add(true);
    let threaded = Settings::any_fast(&mut dice, rows);
    let mut all = vec![
        threaded,
        Settings {
            threads: dice.pick(&[1, 2, 4]),
            ..Settings::FAST
        },
    ];
    // Only a fault needs the same morsels on one thread, to show that threads do not change it.
    all.extend(judged.is_err().then_some(Settings {
        threads: 1,
        ..threaded
    }));

    let mut outcomes = Vec::new();
    for settings in &all {
        let query = case
            .compiler(*settings)
            .compile()
            .map_err(|error| format!("only {settings} gives\n{error}"))?;
        let outcome = digest(&query);
        let agrees = match (&judged, &outcome) {
            (Ok(expected), found) => found.as_ref().is_ok_and(|found| found == expected),
            (Err(fault), Ok(_)) => fault.code() != Code::ErrAssert,
            (Err(_), Err(fault)) => fault.code().is_data_fault(),
        };
        if !agrees {
            return Err(format!(
                "the judge gives {}\nbut {settings} gives {}",
                describe(&judged),
                describe(&outcome)
            ));
        }
        if outcomes.is_empty() {
            let report = query.run(Output::Memory, &Control::new());
            let has_rows = report
                .is_ok_and(|report| report.tables[0].1.iter().any(|batch| batch.num_rows() > 0));
            tallies.gave_rows.add(judged.is_ok() && has_rows);
        }
        outcomes.push(outcome);
    }
    let differ = |a: usize, b: usize| {
        let first = describe(&outcomes[a]);
        let second = describe(&outcomes[b]);
        if first == second {
            Ok(())
        } else {
            Err(format!(
                "{} gives {first}\nbut {} gives {second}",
                all[a], all[b]
            ))
        }
    };
    if outcomes[0].is_ok() && outcomes[1].is_ok() {
        differ(0, 1)?;
    }
    if judged.is_err() {
        differ(0, 2)
    } else {
        Ok(())
    }
}

fn check(cases: u32, size: Size) -> Tallies {
    let tallies = Tallies::default();
    let make = |recipe: &Recipe| {
        (
            program(recipe),
            (Dice::new(!recipe.seed), recipe.rows[0].max(recipe.rows[1])),
        )
    };
    for_all(cases, size, make, |case, rest| {
        compare(case, rest, &tallies)
    });
    tallies
}

/// The naive evaluator's verdict, the interpreter and native code.
fn compare_with_naive(case: &Case, tallies: &Tallies) -> Result<(), String> {
    let verdict = match judge(&case.compiler(Settings::JUDGE)) {
        Ok(verdict) => verdict,
        Err(error) => {
            tallies
                .compiled
                .miss(format!("{:?}\n{}", error.diagnostics()[0], case.program));
            return Ok(());
        }
    };
    tallies.compiled.add(true);
    tallies
        .gave_rows
        .add(verdict.has_rows && verdict.faults.is_empty());
    for settings in [Settings::JUDGE, Settings::FAST] {
        let outcome = case
            .compiler(settings)
            .compile()
            .and_then(|query| digest(&query));
        if !verdict.allows(&outcome) {
            return Err(format!(
                "the naive evaluator gives {verdict:?}\nbut {settings} gives {}",
                describe(&outcome)
            ));
        }
    }
    Ok(())
}

fn check_with_naive(cases: u32, size: Size) {
    let tallies = Tallies::default();
    for_all(
        cases,
        size,
        |recipe| (program(recipe), ()),
        |case, ()| compare_with_naive(case, &tallies),
    );
    tallies.compiled.expect(97, "programs compiled");
    tallies.gave_rows.expect(60, "programs gave rows");
}

#[test]
fn engines_agree_with_the_naive_evaluator_on_tiny_tables() {
    check_with_naive(250, Size::Tiny);
}

#[test]
fn engines_agree_with_the_naive_evaluator_on_small_tables() {
    check_with_naive(40, Size::Small);
}

#[test]
fn engines_agree_on_small_tables() {
    let tallies = check(100, Size::Small);
    tallies.compiled.expect(97, "programs compiled");
    tallies.gave_rows.expect(60, "programs gave rows");
}

#[test]
fn engines_agree_on_large_tables() {
    check(3, Size::Large)
        .gave_rows
        .expect(50, "programs gave rows");
}

/// The later rows replace the text in state and then go nowhere, while the earlier ones are still reading it.
#[test]
fn text_that_state_has_replaced_outlives_its_readers() {
    use flux::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
    use std::sync::Arc;
    let batch = |letter: &str, kept: i64| {
        let text =
            StringArray::from_iter((0..300).map(|row| (row == 0).then(|| letter.repeat(3000))));
        RecordBatch::try_from_iter([
            ("s", Arc::new(text) as ArrayRef),
            ("k", Arc::new(Int64Array::from(vec![kept; 300]))),
        ])
        .unwrap()
    };
    let batches = vec![batch("a", 1), batch("b", 0), batch("c", 0)];
    for start in [
        "crossJoin(table({ a: [1] })).derive(f, fillForward(s))",
        "derive(f, fillForward(s)).head(450)",
    ] {
        let program = format!(
            r#"read("t").{start}.where(k == 1).select({{ f, j: [k, k, k] }}).explode(j).select(u: lower(upper(f)))"#
        );
        let compiler = flux::Compiler::new()
            .table("t", batches[0].schema(), batches.clone())
            .expression(program);
        let [plain, threaded] = [
            Settings::JUDGE,
            Settings {
                threads: 3,
                ..Settings::FAST
            },
        ]
        .map(|settings| settings.apply(compiler.clone()).compile().unwrap());
        let expected = digest(&plain).unwrap();
        assert!(
            (0..5).all(|_| digest(&threaded).unwrap() == expected),
            "{start}"
        );
    }
}
