//! Skipping partitions, row groups, pages and cells never changes a result, whatever the statistics leave out.

use flux::{Control, Output, Query, Report};
use flux_tests::{
    Case, Dice, Domain, Recipe, Settings, Size, Table, Tally, Ty, for_all, plain_batch,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};
use std::path::Path;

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

fn small_groups(dice: &mut Dice, rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(dice.pick(&[1, 2, 3, 7]).max(rows / 60)))
        .set_statistics_truncate_length(dice.pick(&[None, Some(2), Some(64)]))
}

/// A small dictionary fills up, so that a column's later pages are plain.
fn small_pages(dice: &mut Dice) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(dice.pick(&[150, 700, 5000])))
        .set_write_batch_size(dice.pick(&[7, 64]))
        .set_data_page_row_count_limit(dice.pick(&[7, 100, 1000]))
        .set_dictionary_enabled(dice.percent(70))
        .set_dictionary_page_size_limit(dice.pick(&[100, 1 << 20]))
        .set_compression(dice.pick(&[
            Compression::SNAPPY,
            Compression::SNAPPY,
            Compression::UNCOMPRESSED,
            Compression::LZ4_RAW,
        ]))
        .set_writer_version(dice.pick(&[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
}

fn parquet(dice: &mut Dice, rows: usize, mut properties: WriterPropertiesBuilder) -> Vec<u8> {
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
        let mut dice = dice.fork();
        let properties = small_groups(&mut dice, rows);
        (
            format!("t/part={part}/data.parquet").into(),
            parquet(&mut dice, rows, properties),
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

fn run(case: &Case, folder: &Path, settings: Settings) -> Result<(Query, Report), String> {
    let compiler = case
        .compiler(settings)
        .allow_files(|_| true)
        .data_dir(folder);
    let query = compiler.compile().map_err(|error| error.to_string())?;
    let report = query
        .run(Output::Digest, &Control::new())
        .map_err(|error| error.to_string())?;
    Ok((query, report))
}

/// The cap makes a small file look large enough for the plans that pay only on many rows.
fn selective_case(recipe: &Recipe) -> (Case, Dice) {
    let mut dice = recipe.dice();
    let files = [
        ("t/part=0/data.parquet", 1500),
        ("t/part=1/data.parquet", recipe.rows[0]),
        ("u.parquet", 600),
    ]
    .map(|(path, rows)| {
        let properties = small_pages(&mut dice);
        (path.into(), parquet(&mut dice, rows, properties))
    });
    let key = dice.pick(&["id", "id", "id", "i", "s", "born", "d"]);
    let few = format!(
        "read(\"u.parquet\").where(between(id, {0}, {0} + {1})).select({key}, other: id)",
        dice.below(600),
        dice.pick(&[0, 3, 40])
    );
    let join = match dice.below(4) {
        0 => String::new(),
        1 => format!(".semiJoin({few}, key: {key})"),
        _ => format!(".join({few}, key: {key}, maxFanout: 50)"),
    };
    let mask = mask(&mut Dice::new(recipe.steps[0].0), recipe.steps[0].1.min(1));
    let program = format!(
        "read(\"t\", maxRows: 1000000){join}.where(({mask}) and id % {} == 0)",
        dice.pick(&[1, 2, 9])
    );
    (
        Case {
            program,
            files: files.into(),
            ..Case::default()
        },
        dice,
    )
}

#[test]
fn reading_only_the_rows_that_pass_equals_reading_all() {
    let [decoded_late, skipped_by_keys, gave_rows] = [(); 3].map(|()| Tally::default());
    for_all(100, Size::Small, selective_case, |case, mut dice| {
        let folder = tempfile::tempdir().unwrap();
        case.write_files(folder.path());
        let (query, plain) = run(case, folder.path(), Settings::JUDGE)?;
        gave_rows.add(
            flux_tests::printed(&query, flux::Format::Csv)
                .unwrap()
                .0
                .lines()
                .count()
                > 1,
        );
        let settings = Settings::any_fast(&mut dice, 1500);
        let (query, fast) = run(case, folder.path(), settings)?;
        let plan = query.explain(&Output::Digest).unwrap();
        decoded_late.add(plan.contains(" for those rows"));
        skipped_by_keys.add(plan.contains("skipped as it runs") && fast.stats.rows_read < 1500);
        if plain.digest == fast.digest {
            Ok(())
        } else {
            Err(format!("{settings} changes the result"))
        }
    });
    decoded_late.expect(40, "queries decoded a column late");
    skipped_by_keys.expect(10, "queries skipped rows by their keys");
    gave_rows.expect(25, "queries gave rows");
}

#[test]
fn pruned_equals_unpruned() {
    let skipped_groups = Tally::default();
    let skipped_files = Tally::default();
    for_all(200, Size::Small, case, |case, ()| {
        let folder = tempfile::tempdir().unwrap();
        case.write_files(folder.path());
        let run = |settings| run(case, folder.path(), settings).map(|(_, report)| report);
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
