//! What every contender takes and gives.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use std::error::Error;

pub type Table = (SchemaRef, Vec<RecordBatch>);
pub type Outcome<T> = Result<T, Box<dyn Error>>;
