//! A query that runs as shares, which may be on different machines, and then as a merge of their tables.

use crate::error::Sources;
use crate::{Compiler, Diagnostic, Error, Query};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;
use arrow_select::take::take_record_batch;
use flux_ir::Source;
use flux_logical::{Plan, RelId};
use std::time::Instant;

/// What a share's run to memory gives.
pub type Tables = Vec<(SchemaRef, Vec<RecordBatch>)>;

pub struct Split {
    compiler: Compiler,
    split: flux_planner::Split,
    sources: Sources,
    pub warnings: Vec<Diagnostic>,
}

/// Asks the engine's own pruning.
fn kept_chunks(plan: &Plan, source: &dyn Source, rows: RelId) -> Vec<usize> {
    let (graph, mask) = flux_lowering::lower_mask(plan, rows);
    flux_optimizer::kept_chunks(&graph, source, &[mask])
}

impl Split {
    /// It is `ErrArg` if no split gives the same bytes.
    pub fn new(compiler: &Compiler) -> Result<Split, Error> {
        let checked = compiler.check()?;
        let sources = checked.sources;
        let compiler = compiler.clone();
        let split = flux_planner::Split::new(checked.query, kept_chunks)
            .map_err(|fault| sources.error([fault]))?;
        Ok(Split {
            compiler,
            split,
            warnings: sources.diagnostics(checked.warnings),
            sources,
        })
    }

    pub fn is_by_key(&self) -> bool {
        self.split.is_by_key()
    }

    /// The name of the table that is dealt out, and its rows.
    pub fn table(&self) -> (&str, u64) {
        (self.split.source().name(), self.split.source().row_count())
    }

    pub fn most_shares(&self) -> u64 {
        self.split.most_shares()
    }

    /// Shares fit together only if they were all made with the same one.
    pub fn fingerprint(&self) -> String {
        let text = self
            .sources
            .0
            .iter()
            .map(|file| file.text.as_str())
            .collect::<String>();
        blake3::hash(
            format!(
                "{}\n{text}\n{}",
                env!("CARGO_PKG_VERSION"),
                self.split.describe()
            )
            .as_bytes(),
        )
        .to_string()
    }

    /// How many dealers a shuffle to that many `shares` can have. `None` if it would spare no reading.
    pub fn most_dealers(&self, shares: u64) -> Option<u64> {
        self.split
            .gains_from_shuffle(shares)
            .then(|| self.split.most_dealers())
    }

    /// The query of one of `count` dealers, whose result goes to [`Split::deal`].
    pub fn dealer(
        &self,
        (index, count): (u64, u64),
        shares: u64,
        adjust: impl FnOnce(Compiler) -> Compiler,
    ) -> Result<Query, Error> {
        let query = self
            .split
            .dealer(index, count, shares)
            .expect("it gains from a shuffle");
        self.build(&adjust(self.compiler.clone()), query)
    }

    /// A dealer's rows, as a table for each share.
    pub fn deal((schema, batches): (SchemaRef, Vec<RecordBatch>), shares: u64) -> Tables {
        let last = schema.fields().len() - 1;
        let lanes = SchemaRef::new(arrow_schema::Schema::new(&schema.fields()[..last]));
        let mut tables = vec![(lanes.clone(), Vec::new()); shares as usize];
        for batch in batches {
            let mut rows = vec![Vec::new(); tables.len()];
            (0u32..)
                .zip(batch.column(last).as_primitive::<Int64Type>().values())
                .for_each(|(row, &share)| rows[share as usize].push(row));
            let batch = RecordBatch::try_new(lanes.clone(), batch.columns()[..last].to_vec())
                .expect("they are its own columns");
            for ((_, batches), rows) in tables
                .iter_mut()
                .zip(rows)
                .filter(|(_, rows)| !rows.is_empty())
            {
                batches.push(
                    take_record_batch(&batch, &UInt32Array::from(rows))
                        .expect("they are its own rows"),
                );
            }
        }
        tables
    }

    /// `dealt` has the share's table from each dealer, or none if it reads its own rows. `adjust` sets the options that are the worker's own.
    pub fn share(
        &self,
        index: u64,
        count: u64,
        dealt: Tables,
        adjust: impl FnOnce(Compiler) -> Compiler,
    ) -> Result<Query, Error> {
        let batches = Vec::from_iter(
            dealt
                .iter()
                .flat_map(|(_, batches)| batches.iter().cloned()),
        );
        let table = dealt
            .first()
            .map(|(schema, _)| flux_io::source_of("shares", schema, &batches))
            .transpose();
        let query = self.split.share(
            index,
            count,
            table.map_err(|fault| self.sources.error([fault]))?,
        );
        self.build(&adjust(self.compiler.clone()), query)
    }

    /// `shares` has what each share gave, in their order. There is at least one.
    pub fn merge(&self, shares: Vec<Tables>) -> Result<Query, Error> {
        let joined = |mut all: Tables, share: Tables| {
            all.iter_mut()
                .zip(share)
                .for_each(|((_, batches), (_, more))| batches.extend(more));
            all
        };
        let mut tables = shares.into_iter().reduce(joined).unwrap_or_default();
        let (schema, counts) = tables
            .pop()
            .expect("a share's last table has the sizes of its groupings");
        let size = |column: &ArrayRef| {
            column
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .sum::<i64>() as u64
        };
        let total = |at: usize| counts.iter().map(|batch| size(batch.column(at))).sum();
        let sizes: Vec<u64> = (0..schema.fields().len()).map(total).collect();
        let sources = tables
            .iter()
            .map(|(schema, batches)| flux_io::source_of("shares", schema, batches))
            .collect::<Result<_, _>>();
        let query = sources.and_then(|sources| self.split.merge(sources, &sizes));
        self.build(
            &self.compiler,
            query.map_err(|fault| self.sources.error([fault]))?,
        )
    }

    fn build(&self, compiler: &Compiler, query: flux_logical::Query) -> Result<Query, Error> {
        query.verify("splitting");
        let checked = crate::compiler::Checked {
            query,
            sources: self.sources.clone(),
            warnings: Vec::new(),
            catalog: compiler.catalog(),
        };
        compiler.build(checked, Instant::now())
    }
}
