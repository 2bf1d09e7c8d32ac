//! Sources that the checker can already tell will not be read.

use flux_ir::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub enum SourceError<'a> {
    TooManyRows {
        source: &'a str,
        rows: u64,
        max_rows: u64,
    },
    CellTooLarge {
        column: &'a str,
        limit: u64,
    },
}

impl From<SourceError<'_>> for Diagnostic {
    fn from(error: SourceError<'_>) -> Diagnostic {
        match error {
            SourceError::TooManyRows {
                source,
                rows,
                max_rows,
            } => Diagnostic::new(
                Code::ErrCap,
                format!("`read` found {rows} rows in {source}, more than `maxRows: {max_rows}`"),
            )
            .help("raise `maxRows`, or leave it out to plan for the rows that are there"),
            SourceError::CellTooLarge { column, limit } => Diagnostic::new(
                Code::ErrData,
                format!("the cells of `{column}` have more than {limit} parts"),
            ),
        }
    }
}
