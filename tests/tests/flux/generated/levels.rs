//! Two spellings of one program give the same answer. This judges the checker, whose plan the other properties take as given.

use flux::{Control, Error, Output};
use flux_tests::{
    Case, Recipe, Settings, Size, Tally, for_all, program, with_literal_tables, written_out,
};

fn digest(case: &Case, program: &str) -> Result<String, Error> {
    let query = case
        .compiler(Settings::JUDGE)
        .expression(program)
        .compile()?;
    Ok(query.run(Output::Digest, &Control::new())?.digest.unwrap())
}

/// Either may miss a fault in a value that it folds away, or in a row that it does not need.
fn compare(case: &Case, other: &str, agreed: &Tally) -> Result<(), String> {
    let outcomes = [&case.program[..], other].map(|program| digest(case, program));
    agreed.add(outcomes.iter().all(Result::is_ok));
    match &outcomes {
        [Ok(own), Ok(theirs)] if own == theirs => Ok(()),
        [Err(_), Err(_)] => Ok(()),
        [Ok(_), Err(fault)] | [Err(fault), Ok(_)] if fault.code().is_data_fault() => Ok(()),
        [own, theirs] => {
            let [own, theirs] = [own, theirs]
                .map(|outcome| outcome.clone().unwrap_or_else(|error| error.to_string()));
            Err(format!("it gives {own}\nbut this gives {theirs}:\n{other}"))
        }
    }
}

#[test]
fn literal_tables_give_what_bound_tables_give() {
    let agreed = Tally::default();
    let make = |recipe: &Recipe| {
        // Tables of one length share their rows in the plan, and short ones often have a constant column.
        let rows = 1 + recipe.rows[0] % 5;
        let recipe = Recipe {
            rows: [
                rows,
                if recipe.seed.is_multiple_of(2) {
                    rows
                } else {
                    recipe.rows[1]
                },
            ],
            ..recipe.clone()
        };
        (program(&recipe), with_literal_tables(&recipe))
    };
    for_all(150, Size::Tiny, make, |case, other| {
        compare(case, &other, &agreed)
    });
    agreed.expect(75, "programs gave a result");
}

#[test]
fn loops_give_what_their_steps_give_when_written_out() {
    let agreed = Tally::default();
    for_all(
        600,
        Size::Tiny,
        |recipe| (program(recipe), ()),
        |case, ()| match written_out(&case.program) {
            same if same == case.program => Ok(()),
            other => compare(case, &other, &agreed),
        },
    );
    agreed.expect(70, "programs with a loop gave a result");
}
