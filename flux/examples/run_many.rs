//! Compiles one query against a schema, and runs it on several threads, each with rows of its own.
//!
//! `cargo run -p flux --example run_many`

use flux::arrow_array::cast::AsArray;
use flux::arrow_array::types::Float64Type;
use flux::arrow_array::{ArrayRef, Float64Array, RecordBatch};
use flux::arrow_schema::{DataType, Field, Schema};
use flux::{Compiler, Control, Input, Output};
use std::error::Error;
use std::sync::Arc;

const PROGRAM: &str = r#"
read("prices")
  .derive({ trend: ema(close, 20) })
  .agg({ widestGap: highest(abs(close - trend)) })
"#;

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let schema = Arc::new(Schema::new(vec![Field::new(
        "close",
        DataType::Float64,
        false,
    )]));
    let query = Compiler::new()
        .schema("prices", schema.clone(), 1_000_000)
        .expression(PROGRAM)
        .threads(1)
        .compile()?;
    println!(
        "{}, in at most {} bytes",
        query.kind(),
        query.memory_bound(&Output::Memory)?
    );

    let widest_gap = |period: u32| -> Result<f64, Box<dyn Error + Send + Sync>> {
        let close: ArrayRef = Arc::new(Float64Array::from_iter_values(
            (0..100_000).map(|row| f64::from(100 + row % period)),
        ));
        let batches = [RecordBatch::try_new(schema.clone(), vec![close])?];
        let report = query.run_on(
            [("prices", Input::Batches(&batches))],
            Output::Memory,
            &Control::new(),
        )?;
        let (_schema, result) = &report.tables[0];
        Ok(result[0]["widestGap"]
            .as_primitive::<Float64Type>()
            .value(0))
    };
    std::thread::scope(|scope| {
        for (period, run) in
            [5, 50, 500].map(|period| (period, scope.spawn(move || widest_gap(period))))
        {
            println!(
                "a cycle of {period} rows: {:.2}",
                run.join().expect("a run does not panic")?
            );
        }
        Ok(())
    })
}
