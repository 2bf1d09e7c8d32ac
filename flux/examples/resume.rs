//! Pushes prices through a moving average, and keeps its state in a file from one process to the next.
//!
//! ```sh
//! cargo run -p flux --example resume -- average.state 10 11
//! cargo run -p flux --example resume -- average.state 15 13
//! ```

use flux::arrow_array::cast::AsArray;
use flux::arrow_array::types::Float64Type;
use flux::arrow_array::{Float64Array, RecordBatch};
use flux::arrow_schema::{DataType, Field, Schema};
use flux::{Compiler, Control};
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = PathBuf::from(
        arguments
            .next()
            .ok_or("give a state file, and then some prices")?,
    );
    let prices = arguments
        .map(|price| price.parse())
        .collect::<Result<Vec<f64>, _>>()?;

    let schema = Arc::new(Schema::new(vec![Field::new(
        "close",
        DataType::Float64,
        false,
    )]));
    let query = Compiler::new()
        .schema("prices", schema.clone(), u64::MAX)
        .expression(r#"read("prices").select(average: ema(close, 3))"#)
        .compile_resumable()?;
    let mut stream = if path.try_exists()? {
        query.restore(&std::fs::read(&path)?)?
    } else {
        query.start()
    };

    let batch = RecordBatch::try_new(schema, vec![Arc::new(Float64Array::from(prices))])?;
    for rows in stream.push(&batch, &Control::new())? {
        rows["average"]
            .as_primitive::<Float64Type>()
            .iter()
            .for_each(|average| println!("{average:?}"));
    }

    // A rename replaces the old state whole, so a crash cannot leave half of one.
    let unfinished = path.with_added_extension("new");
    std::fs::write(&unfinished, stream.save()?)?;
    std::fs::rename(unfinished, path)?;
    println!("{} prices so far", stream.rows_pushed());
    Ok(())
}
