//! Queries that are compiled against schemas, and given their rows at each run.

use super::refusal;
use arrow_array::{RecordBatch, RecordBatchIterator, record_batch};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use flux::{Code, Compiler, Control, Error, Input, Output, Query};
use flux_tests::{Dice, Recipe, Settings, Size, Tally, for_all, program};
use std::sync::Arc;

fn digest<'a>(
    query: &'a Query,
    inputs: impl IntoIterator<Item = (&'a str, Input<'a>)>,
) -> Result<String, Error> {
    Ok(query
        .run_on(inputs, Output::Digest, &Control::new())?
        .digest
        .unwrap())
}

fn reader(batches: &[RecordBatch]) -> Input<'_> {
    Input::Reader(Box::new(RecordBatchIterator::new(
        batches.iter().cloned().map(Ok),
        batches[0].schema(),
    )))
}

fn declare(like: &RecordBatch, max_rows: u64, program: &str) -> Query {
    Compiler::new()
        .schema("t", like.schema(), max_rows)
        .expression(program)
        .compile()
        .unwrap()
}

#[test]
fn supplied_rows_give_what_bound_rows_give() {
    let agreed = Tally::default();
    let streamed = Tally::default();
    let make = |recipe: &Recipe| {
        (
            program(recipe),
            (Dice::new(!recipe.seed), recipe.rows[0].max(recipe.rows[1])),
        )
    };
    for_all(60, Size::Small, make, |case, (mut dice, rows)| {
        let judged = case
            .compiler(Settings::JUDGE)
            .compile()
            .and_then(|query| digest(&query, []));
        agreed.add(judged.is_ok());
        let Ok(expected) = judged else { return Ok(()) };
        let settings = Settings::any_fast(&mut dice, rows);
        let max_rows = (rows + dice.pick(&[0, 1, 200_000])) as u64;
        let compiler = case.compiler(settings).longest_text(1 << 12);
        let compiler = case
            .tables
            .iter()
            .fold(compiler, |compiler, (name, table)| {
                compiler.schema(*name, table.schema.clone(), max_rows)
            });
        let query = compiler.compile().map_err(|error| error.to_string())?;
        let whole = digest(
            &query,
            case.tables
                .iter()
                .map(|(name, table)| (*name, Input::Batches(&table.batches))),
        );
        let read = digest(
            &query,
            case.tables
                .iter()
                .map(|(name, table)| (*name, reader(&table.batches))),
        );
        let read = Some(read).filter(|read| {
            !read
                .as_ref()
                .is_err_and(|error| error.to_string().contains("a reader cannot"))
        });
        streamed.add(read.is_some());
        match read
            .into_iter()
            .chain([whole])
            .find(|found| found.as_ref().ok() != Some(&expected))
        {
            Some(found) => Err(format!(
                "{settings}, declared with {max_rows} rows, gives {found:?}"
            )),
            None => Ok(()),
        }
    });
    agreed.expect(70, "programs ran");
    streamed.expect(30, "programs took readers");
}

#[test]
fn one_query_runs_on_many_threads_at_once() {
    let rows = |first: i64| {
        RecordBatch::try_from_iter([(
            "x",
            Arc::new(arrow_array::Int64Array::from_iter_values(
                first..first + 50_000,
            )) as _,
        )])
        .unwrap()
    };
    let query = declare(
        &rows(0),
        50_000,
        r#"read("t").agg({ total: last(cumSum(x)) })"#,
    );
    std::thread::scope(|scope| {
        for first in 0..8 {
            let query = &query;
            let batches = [rows(first)];
            let expected =
                record_batch!(("total", Int64, [(first..first + 50_000).sum::<i64>()])).unwrap();
            scope.spawn(move || {
                for _ in 0..5 {
                    let report = query.run_on(
                        [("t", Input::Batches(&batches))],
                        Output::Memory,
                        &Control::new(),
                    );
                    assert_eq!(report.unwrap().tables[0].1[0].columns(), expected.columns());
                }
            });
        }
    });
}

#[test]
fn a_column_that_passes_through_is_not_copied() {
    let batch = RecordBatch::try_from_iter([(
        "x",
        Arc::new(arrow_array::Float64Array::from(vec![1.5; 2000])) as _,
    )])
    .unwrap();
    let query = declare(&batch, 2000, r#"read("t").derive({ y: x * 2 })"#);
    let report = query
        .run_on(
            [("t", Input::Batches(std::slice::from_ref(&batch)))],
            Output::Memory,
            &Control::new(),
        )
        .unwrap();
    let address = |batch: &RecordBatch| batch["x"].to_data().buffers()[0].as_ptr();
    assert_eq!(address(&report.tables[0].1[0]), address(&batch));
}

#[test]
fn rows_that_break_the_declaration_are_refused() {
    let batch = record_batch!(
        ("k", Int64, [Some(1), None]),
        ("s", Utf8, ["short", "rather longer than that"])
    )
    .unwrap();
    let batches = [batch.clone(), batch.clone()];
    let run = |compiler: Compiler| {
        digest(
            &compiler.expression(r#"read("t")"#).compile()?,
            [("t", Input::Batches(&batches))],
        )
    };
    let declared = |max_rows| Compiler::new().schema("t", batch.schema(), max_rows);
    assert!(run(declared(4).longest_text(23)).is_ok());
    assert_eq!(
        refusal(run(declared(3)), Code::ErrCap),
        "`t` has more than the 3 rows that the query was compiled for"
    );
    assert_eq!(
        refusal(run(declared(4).longest_text(22)), Code::ErrCap),
        "`t`, row 2: column `s` has 23 bytes of text, and the query was compiled for 22"
    );
    let with_key = |key: Field| {
        Compiler::new().schema(
            "t",
            Arc::new(Schema::new(vec![key, batch.schema().field(1).clone()])),
            4,
        )
    };
    assert_eq!(
        refusal(
            run(with_key(Field::new("k", DataType::Int64, false))),
            Code::ErrData
        ),
        "`t`, row 2: column `k` is null"
    );
    assert_eq!(
        refusal(
            run(with_key(Field::new("k", DataType::Float64, true))),
            Code::ErrSource
        ),
        "a batch of `t` has `k: Int64` as column 1, but the schema has `k: Float64`"
    );
}

#[test]
fn inputs_must_match_the_declared_tables() {
    let batches = [record_batch!(("x", Int64, [1, 2])).unwrap()];
    let query = declare(&batches[0], 10, r#"read("t").select(y: x - mean(x))"#);
    let whole = |name| (name, Input::Batches(&batches));
    assert!(
        refusal(query.run(Output::Digest, &Control::new()), Code::ErrArg)
            .starts_with("no rows were given for `t`")
    );
    assert!(
        refusal(digest(&query, [whole("t"), whole("u")]), Code::ErrArg)
            .contains("`u`, which was not declared")
    );
    assert!(refusal(digest(&query, [whole("t"), whole("t")]), Code::ErrArg).contains("twice"));
    assert!(
        refusal(digest(&query, [("t", reader(&batches))]), Code::ErrArg)
            .contains("a reader cannot")
    );

    let failing = [
        Ok(batches[0].clone()),
        Err(ArrowError::ComputeError("the line dropped".into())),
    ];
    let failing = Input::Reader(Box::new(RecordBatchIterator::new(
        failing,
        batches[0].schema(),
    )));
    let query = declare(&batches[0], 10, r#"read("t")"#);
    assert!(
        refusal(digest(&query, [("t", failing)]), Code::ErrSource).contains("the line dropped")
    );
}
