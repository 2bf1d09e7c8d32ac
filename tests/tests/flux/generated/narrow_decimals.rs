//! Decimals that Parquet stores in 64 bits give what the same values give in 128, overflows included.

use arrow_array::{ArrayRef, Decimal128Array, RecordBatch};
use flux::{Code, Compiler, Control, Output};
use flux_tests::{Case, Dice, Recipe, Settings, Size, Tally, for_all};
use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::file::properties::WriterProperties;
use std::sync::Arc;

/// Each column's precision and scale.
const COLUMNS: [(&str, u8, i8); 4] = [("a", 2, 1), ("b", 9, 0), ("c", 18, 2), ("d", 18, 0)];

fn table(dice: &mut Dice, rows: usize) -> RecordBatch {
    let column = |(name, precision, scale): (&'static str, u8, i8)| {
        let most = 10i128.pow(precision.into()) - 1;
        let sign = dice.pick(&[1, 1, -1]);
        let cells = (0..rows).map(|_| {
            dice.pick(&[
                Some(most),
                Some(most),
                Some(most / 3),
                Some(-1),
                Some(0),
                None,
            ])
            .map(|cell| sign * cell)
        });
        (
            name,
            Arc::new(
                Decimal128Array::from_iter(cells)
                    .with_precision_and_scale(precision, scale)
                    .unwrap(),
            ) as ArrayRef,
        )
    };
    RecordBatch::try_from_iter(COLUMNS.map(column)).unwrap()
}

fn parquet(dice: &mut Dice, batch: &RecordBatch) -> Vec<u8> {
    let encoding = dice.pick(&[
        Encoding::PLAIN,
        Encoding::PLAIN,
        Encoding::DELTA_BINARY_PACKED,
    ]);
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(dice.percent(50))
        .set_encoding(encoding);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn number(dice: &mut Dice, depth: usize) -> String {
    match dice.below(if depth == 0 { 1 } else { 6 }) {
        0 => dice
            .pick(&[
                "a",
                "b",
                "c",
                "d",
                "d",
                "(1 - a)",
                "(d * 9)",
                "(c + 9223372036854775000)",
            ])
            .to_owned(),
        1 => format!(
            "(if {} < {} then a else b)",
            number(dice, depth - 1),
            number(dice, 0)
        ),
        _ => format!(
            "({} {} {})",
            number(dice, depth - 1),
            dice.pick(&["+", "-", "*", "*"]),
            number(dice, depth - 1)
        ),
    }
}

fn case(recipe: &Recipe) -> (Case, RecordBatch) {
    let mut dice = recipe.dice();
    let batch = table(&mut dice.fork(), recipe.rows[0]);
    let x = number(&mut Dice::new(recipe.steps[0].0), recipe.steps[0].1);
    let verb = match dice.below(5) {
        0 => format!("select(x: {x})"),
        1 => format!("where({x} {} b).select(d)", dice.pick(&["<", "==", ">="])),
        2 => format!("groupBy(a, maxGroups: 9).agg({{ x: sum({x}), m: mean(c) }})"),
        3 => format!("sortBy(b).select(x: cumSum({x}))"),
        _ => format!("agg({{ x: sum({x}) }})"),
    };
    let files = vec![("t".into(), parquet(&mut dice, &batch))];
    (
        Case {
            program: format!("read(\"t\").{verb}"),
            files,
            ..Case::default()
        },
        batch,
    )
}

#[test]
fn narrow_decimals_equal_wide_ones() {
    let gave_values = Tally::default();
    let overflowed = Tally::default();
    for_all(300, Size::Small, case, |case, batch| {
        let folder = tempfile::tempdir().unwrap();
        case.write_files(folder.path());
        let run = |compiler: Compiler| {
            let report = compiler
                .compile()
                .and_then(|query| query.run(Output::Digest, &Control::new()));
            report
                .map(|report| report.digest)
                .map_err(|error| error.code())
        };
        let wide = run(case
            .compiler(Settings::JUDGE)
            .table("t", batch.schema(), vec![batch]));
        let narrow = run(case
            .compiler(Settings::FAST)
            .table_file("t", folder.path().join("t")));
        gave_values.add(wide.is_ok());
        overflowed.add(wide == Err(Code::ErrOverflow));
        if wide == narrow {
            Ok(())
        } else {
            Err(format!("{wide:?} against {narrow:?}"))
        }
    });
    gave_values.expect(50, "programs gave values");
    overflowed.expect(5, "programs overflowed");
}
