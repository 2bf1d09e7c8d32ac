//! Saved states of many programs, with the tables that they ran on and the rows that must follow.

use super::case::Settings;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray, UInt64Array};
use flux::{Compiler, Control, Error, Output, Resumable};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

pub struct StateSample {
    /// It reads the pushed table `t`, and the fixed table `u`.
    pub program: String,
    /// Which pair of tables it ran on.
    pub tables: usize,
    pub state: Vec<u8>,
    /// Of the rows that the rest of `t` gave.
    pub digest: String,
    /// A window saw blanked rows as holes, which only version 1 did.
    pub has_holes: bool,
}

pub struct StateSamples {
    /// Each pair is `t` and `u`.
    pub tables: Vec<[RecordBatch; 2]>,
    pub samples: Vec<StateSample>,
}

/// The digest of the rows that come out when a saved stream is given the rest of `table`.
pub fn continuation(query: &Resumable, state: &[u8], table: &RecordBatch) -> Result<String, Error> {
    let mut stream = query.restore(state)?;
    let pushed = stream.rows_pushed() as usize;
    let rest = table.slice(pushed, table.num_rows() - pushed);
    let rows = stream.push(&rest, &Control::new())?;
    let report = Compiler::new()
        .table("rows", query.schema(), rows)
        .expression(r#"read("rows")"#)
        .compile()?
        .run(Output::Digest, &Control::new())?;
    Ok(report.digest.unwrap())
}

fn write_batch(path: &Path, batch: &RecordBatch) {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(19).unwrap()))
        .build();
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn read_batch(path: &Path) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    let rows = reader.metadata().file_metadata().num_rows() as usize;
    let empty = RecordBatch::new_empty(reader.schema().clone());
    reader
        .with_batch_size(rows)
        .build()
        .unwrap()
        .next()
        .map_or(empty, Result::unwrap)
}

impl StateSamples {
    pub fn compile(
        &self,
        program: &str,
        tables: usize,
        settings: Settings,
    ) -> Result<Resumable, Error> {
        let [t, u] = &self.tables[tables];
        settings
            .apply(Compiler::new().expression(program))
            .longest_text(1 << 12)
            .schema("t", t.schema(), 150_000)
            .table("u", u.schema(), vec![u.clone()])
            .compile_resumable()
    }

    pub fn write(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        for (number, [t, u]) in self.tables.iter().enumerate() {
            write_batch(&folder.join(format!("t{number}.parquet")), t);
            write_batch(&folder.join(format!("u{number}.parquet")), u);
        }
        let all = || self.samples.iter();
        let programs = StringArray::from_iter_values(all().map(|sample| &sample.program));
        let tables = UInt64Array::from_iter_values(all().map(|sample| sample.tables as u64));
        let states = BinaryArray::from_iter_values(all().map(|sample| &sample.state));
        let digests = StringArray::from_iter_values(all().map(|sample| &sample.digest));
        let holes = BooleanArray::from_iter(all().map(|sample| Some(sample.has_holes)));
        let batch = RecordBatch::try_from_iter([
            ("program", Arc::new(programs) as ArrayRef),
            ("tables", Arc::new(tables)),
            ("state", Arc::new(states)),
            ("digest", Arc::new(digests)),
            ("has_holes", Arc::new(holes)),
        ]);
        write_batch(&folder.join("states.parquet"), &batch.unwrap());
    }

    pub fn read(folder: &Path) -> StateSamples {
        let batch = read_batch(&folder.join("states.parquet"));
        let sample = |row: usize| StateSample {
            program: batch["program"].as_string::<i32>().value(row).to_owned(),
            tables: batch["tables"].as_primitive::<UInt64Type>().value(row) as usize,
            state: batch["state"].as_binary::<i32>().value(row).to_vec(),
            digest: batch["digest"].as_string::<i32>().value(row).to_owned(),
            has_holes: batch["has_holes"].as_boolean().value(row),
        };
        let samples: Vec<StateSample> = (0..batch.num_rows()).map(sample).collect();
        let pairs = (0..).take_while(|number| folder.join(format!("t{number}.parquet")).exists());
        let pair = |number: usize| {
            ["t", "u"].map(|name| read_batch(&folder.join(format!("{name}{number}.parquet"))))
        };
        StateSamples {
            tables: pairs.map(pair).collect(),
            samples,
        }
    }
}
