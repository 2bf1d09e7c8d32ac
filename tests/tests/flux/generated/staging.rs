//! A program gives the same result when one of its tables is computed first, and read back as data.
//!
//! This judges how the checker puts verbs together. Data has no blanked rows, so it also shows that none can be seen.

use flux::{Control, Format, Output};
use flux_tests::{Case, Recipe, Settings, Size, Tally, for_all, printed, program};

fn compare(case: &Case, cut: u64, compared: &Tally) -> Result<(), String> {
    let lines: Vec<&str> = case.program.lines().collect();
    let defs = lines
        .iter()
        .take_while(|line| line.starts_with("def "))
        .count();
    let cut = defs + cut as usize % (lines.len() - defs - 1);
    let (name, table) = lines[cut]
        .strip_prefix("let ")
        .and_then(|line| line.split_once(" = "))
        .unwrap();
    let before = lines[..cut].join("\n");
    let after = lines[cut + 1..].join("\n");

    let compiler = case.compiler(Settings::JUDGE);
    let first = compiler
        .clone()
        .expression(format!("{before}\n{table}"))
        .compile();
    let Ok(mut report) = first.and_then(|query| query.run(Output::Memory, &Control::new())) else {
        compared.add(false);
        return Ok(());
    };
    let (schema, batches) = report.tables.remove(0);
    let compiler = compiler.table("staged", schema, batches);
    let [at_once, staged] = [table, r#"read("staged")"#].map(|table| {
        let query = compiler
            .clone()
            .expression(format!("{before}\nlet {name} = {table}\n{after}"))
            .compile();
        query
            .and_then(|query| printed(&query, Format::Json))
            .map(|(text, _)| text)
            .map_err(|error| error.code())
    });
    compared.add(at_once.is_ok() && staged.is_ok());
    match (at_once, staged) {
        (Ok(at_once), Ok(staged)) if at_once != staged => {
            let (a, b) = at_once
                .lines()
                .zip(staged.lines())
                .find(|(a, b)| a != b)
                .unwrap_or_default();
            Err(format!(
                "at once it gives\n{a}\nbut with `{name}` computed first it gives\n{b}"
            ))
        }
        (Ok(_), Err(code)) | (Err(code), Ok(_)) => Err(format!(
            "only one way gives {code}, with `{name}` computed first"
        )),
        _ => Ok(()),
    }
}

#[test]
fn computing_a_table_first_changes_nothing() {
    let compared = Tally::default();
    let make = |recipe: &Recipe| (program(recipe), recipe.seed >> 8);
    for_all(100, Size::Small, make, |case, cut| {
        compare(case, cut, &compared)
    });
    compared.expect(60, "programs ran both ways");
}
