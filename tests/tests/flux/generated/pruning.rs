//! Skipping row groups and partitions never changes a result, whatever the statistics leave out.

use flux::{Control, Output};
use flux_tests::{
    Case, Dice, Domain, Recipe, Settings, Size, Table, Tally, Ty, for_all, plain_batch,
};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

const COLUMNS: [(&str, Ty); 8] = [
    ("i", Ty::Int),
    ("x", Ty::Float),
    ("y", Ty::Float),
    ("d", Ty::Decimal),
    ("s", Ty::Str),
    ("b", Ty::Signal),
    ("born", Ty::Date),
    ("seen", Ty::Time),
];

const NUMBERS: [&str; 20] = [
    "id",
    "id % 40",
    "div(id, 7)",
    "part",
    "i",
    "x",
    "y",
    "d",
    "-x",
    "abs(x - 100)",
    "x * y",
    "x / y",
    "id * 0.5 - x",
    "sqrt((x - 120) ^ 2 + y ^ 2)",
    "hypot(x, y)",
    "min(x, y)",
    "fill(x, 3)",
    "floor(y)",
    "(if b then x else y)",
    "year(born) - 2024",
];

const TESTS: [&str; 12] = [
    "b",
    "isNa(x)",
    "isNa(i)",
    "isNa(s)",
    "s == \"k1\"",
    "s > \"k3\"",
    "s <= \"the same long beginning, over and\"",
    "born < @2024-03-01",
    "seen >= @2024-03-31T02:00:00Z",
    "isIn(i, [0, 1, 997])",
    "same(x, y)",
    "between(id, 10, 14)",
];

fn mask(dice: &mut Dice, depth: usize) -> String {
    match dice.below(if depth == 0 { 4 } else { 9 }) {
        0 => dice.pick(&TESTS).to_owned(),
        1..=3 => {
            let comparison = dice.pick(&["<", "<=", ">", ">=", "==", "!="]);
            format!(
                "{} {comparison} {}",
                dice.pick(&NUMBERS),
                dice.pick(&["0", "1", "-1", "5", "0.5", "30", "150"])
            )
        }
        4 => format!("not ({})", mask(dice, depth - 1)),
        5 => format!("fill({}, {})", mask(dice, depth - 1), dice.percent(50)),
        _ => format!(
            "({}) {} ({})",
            mask(dice, depth - 1),
            dice.pick(&["and", "and", "or"]),
            mask(dice, depth - 1)
        ),
    }
}

fn parquet(dice: &mut Dice, rows: usize) -> Vec<u8> {
    let mut properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(dice.pick(&[1, 2, 3, 7]).max(rows / 60)))
        .set_statistics_truncate_length(dice.pick(&[None, Some(2), Some(64)]));
    let mut table = Table::numbered("id", rows);
    for (name, ty) in COLUMNS {
        let is_wild = matches!(ty, Ty::Float | Ty::Str) && dice.percent(50);
        let domain = if is_wild {
            Domain::wild(dice, ty, rows)
        } else {
            Domain::tame(dice, ty, rows)
        };
        table = table.with(name, ty, domain.cells(dice, rows));
        if dice.percent(15) {
            properties =
                properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None);
        }
    }
    let batch = plain_batch(&table, dice.percent(50));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn case(recipe: &Recipe) -> (Case, ()) {
    let mut dice = recipe.dice();
    let file = |(part, rows): (usize, usize)| {
        (
            format!("t/part={part}/data.parquet").into(),
            parquet(&mut dice.fork(), rows),
        )
    };
    let files = recipe.rows.into_iter().enumerate().map(file).collect();
    let mask = mask(&mut Dice::new(recipe.steps[0].0), recipe.steps[0].1);
    // The later forms look at rows that the mask blanks, or count them.
    let program = match dice.below(8) {
        0 => format!("read(\"t\").derive(total, cumSum(id)).where({mask})"),
        1 => format!("read(\"t\").where({mask}).select(before: shift(id), index: rowIndex())"),
        2 => format!("let t = read(\"t\")\n{{ kept: t.where({mask}).count(), all: t.id.sum() }}"),
        _ => format!("read(\"t\").where({mask})"),
    };
    (
        Case {
            program,
            files,
            ..Case::default()
        },
        (),
    )
}

#[test]
fn pruned_equals_unpruned() {
    let skipped_groups = Tally::default();
    let skipped_files = Tally::default();
    for_all(200, Size::Small, case, |case, ()| {
        let folder = tempfile::tempdir().unwrap();
        case.write_files(folder.path());
        let run = |settings| {
            let query = case
                .compiler(settings)
                .allow_files(|_| true)
                .data_dir(folder.path())
                .compile();
            query
                .and_then(|query| query.run(Output::Digest, &Control::new()))
                .map_err(|error| error.to_string())
        };
        let plain = run(Settings::JUDGE)?;
        let pruned = run(Settings {
            threads: 2,
            ..Settings::FAST
        })?;
        assert_eq!(plain.stats.row_groups_read, plain.stats.row_groups_total);
        skipped_groups.add(pruned.stats.row_groups_read < pruned.stats.row_groups_total);
        skipped_files.add(pruned.stats.files_read < plain.stats.files_read);
        if plain.digest == pruned.digest {
            Ok(())
        } else {
            Err("pruning changes the result".to_owned())
        }
    });
    skipped_groups.expect(35, "queries skipped a row group");
    skipped_files.expect(10, "queries skipped a file");
}
