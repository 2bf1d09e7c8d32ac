//! No plan changes a bit or the order of the rows, however wrong the estimates that chose it.

use flux::{Code, Control, Engine, Error, Output, Stage};
use flux_tests::{Case, Dice, Recipe, Settings, Size, Tally, for_all, join_graph, judge};

/// Each program runs with this many sets of wrong estimates.
const PLANS: usize = 4;

fn digest(case: &Case, settings: Settings) -> Result<String, Error> {
    let report = case
        .compiler(settings)
        .compile()?
        .run(Output::Digest, &Control::new())?;
    Ok(report.digest.unwrap())
}

/// Whether a chain of inner joins, whose result has that digest, would have the same one if it dropped the
/// matches past its caps. Rows of a right table that reach no result do not count towards them.
fn keeps_its_caps(case: &Case, planned: &str) -> bool {
    let loose = case.program.replace("maxFanout: ", "maxFanout: 99 * ");
    let (chain, _) = loose.rsplit_once('\n').unwrap();
    let mut dropping = case
        .program
        .replace("maxFanout: ", "overflow: Drop, maxFanout: ");
    for (name, _) in case
        .tables
        .iter()
        .filter(|(name, _)| chain.contains(&format!("\"{name}\"")))
    {
        let table = format!("read(\"{name}\")");
        dropping = dropping.replace(&table, &format!("{table}.semiJoin(all, key: {name}_id)"));
    }
    let program = format!("{}\n{dropping}", chain.replace("let rows", "let all"));
    let case = Case {
        program,
        tables: case.tables.clone(),
        files: Vec::new(),
    };
    digest(&case, Settings::JUDGE).unwrap() == planned
}

#[test]
fn planned_joins_give_the_bytes_of_unplanned_ones() {
    let [compiled, gave_rows, reordered, filtered, stored] = [(); 5].map(|()| Tally::default());
    let make = |recipe: &Recipe| {
        let graph = join_graph(recipe);
        (graph.case, (graph.is_plain, Dice::new(!recipe.seed)))
    };
    for_all(200, Size::Tiny, make, |case, (is_plain, mut dice)| {
        let verdict = match judge(&case.compiler(Settings::JUDGE)) {
            Ok(verdict) => verdict,
            Err(error) => {
                compiled.miss(format!("{:?}\n{}", error.diagnostics()[0], case.program));
                return Ok(());
            }
        };
        compiled.add(true);
        gave_rows.add(verdict.has_rows && verdict.faults.is_empty());
        let unplanned = digest(case, Settings::JUDGE);
        for plan in 0..PLANS {
            let engine = if plan == 0 && dice.percent(20) {
                Engine::Jit
            } else {
                Engine::Vm
            };
            let settings = Settings {
                engine,
                threads: dice.pick(&[1, 1, 3]),
                ..Settings::any_fast(&mut dice, 0)
            };
            let planned = digest(case, settings);
            // A fault may be skipped only with the rows that have it.
            let is_sound = match (&unplanned, &planned) {
                (Ok(expected), planned) => {
                    planned.as_ref().is_ok_and(|planned| planned == expected)
                }
                (Err(fault), Ok(planned)) if is_plain && fault.code() == Code::ErrCap => {
                    keeps_its_caps(case, planned)
                }
                (Err(_), _) => true,
            };
            if !is_sound || !verdict.allows(&planned) || !verdict.allows(&unplanned) {
                return Err(format!(
                    "the naive evaluator gives {verdict:?}\nunplanned gives {unplanned:?}\n{settings} gives {planned:?}"
                ));
            }
            if plan == 0 {
                let logical = case.compiler(settings).emit(Stage::Logical).unwrap();
                reordered.add(logical.contains("window rowIndex()"));
                filtered.add(logical.contains("semi join") && !case.program.contains("semiJoin"));
                stored.add(logical.contains("= store "));
            }
        }
        Ok(())
    });
    compiled.expect(95, "programs compiled");
    gave_rows.expect(35, "programs gave rows");
    reordered.expect(10, "plans reordered their joins");
    filtered.expect(15, "plans had a key filter");
    stored.expect(1, "plans stored shared rows");
}

#[test]
fn a_join_that_stores_its_left_side_still_says_what_cap_would_do() {
    let case = Case {
        program: "table({ k: [1, 2] })
          .join(table({ i: range(300000) }).derive(k, if i < 5 then 2 else i), key: k, maxFanout: 3)"
            .to_owned(),
        ..Case::default()
    };
    for settings in [Settings::JUDGE, Settings::FAST] {
        let error = digest(&case, settings).unwrap_err();
        let help = error.diagnostics()[0].help().unwrap();
        assert_eq!(error.code(), Code::ErrCap);
        assert!(help.starts_with("`maxFanout: 5` would do"), "{help}");
    }
}

#[test]
fn rows_are_not_stored_apart_from_the_groups_that_kept_them() {
    let case = Case {
        program: "table({ i: range(40) })
          .groupBy({ k: i % 9 }, maxGroups: 4, overflow: Drop).derive(n, cumSum(i))
          .groupBy({ j: i % 2 }, maxGroups: 2).derive(v, at(i, n % 5))"
            .to_owned(),
        ..Case::default()
    };
    let expected = digest(&case, Settings::JUDGE).unwrap();
    for seed in 0..20 {
        let settings = Settings {
            error_seed: Some(seed),
            engine: Engine::Vm,
            ..Settings::FAST
        };
        assert_eq!(digest(&case, settings).unwrap(), expected);
    }
}
