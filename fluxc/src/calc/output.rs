//! Prints what a `calc` command gives: rows to the destination, and summaries to standard error.

use crate::args::{Destination, Record};
use crate::reply::{complain, fail};
use crate::run;
use flux::arrow_array::RecordBatch;
use flux::arrow_schema::SchemaRef;
use flux::{Compiler, Error};
use flux_calc::{Applied, Summary};

pub const READ_ROWS: &str = r#"read("rows")"#;

/// Gives the exit status.
pub fn tell(summary: &Summary) -> u8 {
    let status = summary.errors.iter().map(fail).max().unwrap_or(0);
    if status == 0 || summary.rows > 0 {
        complain(&summary.to_string());
    }
    status
}

pub fn tell_all(summaries: &[Summary]) -> u8 {
    if summaries.is_empty() {
        complain("no fields are defined: add one with `fluxc calc add`\n");
    }
    summaries.iter().map(tell).max().unwrap_or(0)
}

pub fn write(
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    destination: &Destination,
) -> Result<u8, Error> {
    let query = Compiler::new()
        .table("rows", schema, batches)
        .expression(READ_ROWS)
        .compile()?;
    run::run(
        &query,
        destination.output(destination.format),
        &Record::default(),
    )
}

pub fn show(applied: Applied, destination: &Destination) -> Result<u8, Error> {
    Ok(write(applied.schema, applied.batches, destination)?.max(tell(&applied.summary)))
}
