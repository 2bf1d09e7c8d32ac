//! What a query must give, and whether a run agrees.

use super::evaluator::Evaluator;
use flux::{Code, Compiler, Error};
use flux_io::{Destination, Writer, Written};
use flux_ir::{Batch, Bits, Lane, Leaf, OutputLeaf, Scalars, Sink, TextLaneBuilder, Ty};
use flux_logical::{ExprId, Output};

#[derive(Debug)]
pub struct Verdict {
    /// Of the result, with any fault passed over.
    pub digest: String,
    /// The codes of the faults in all the rows, needed or not.
    pub faults: Vec<Code>,
    pub has_rows: bool,
}

impl Verdict {
    /// A run may skip a fault in a row that it does not need, unless that is an assertion's. It may add none.
    pub fn allows(&self, outcome: &Result<String, Error>) -> bool {
        match outcome {
            Ok(digest) => *digest == self.digest && !self.faults.contains(&Code::ErrAssert),
            Err(fault) => self.faults.contains(&fault.code()),
        }
    }
}

/// Fails if the program is refused.
pub fn judge(compiler: &Compiler) -> Result<Verdict, Error> {
    let query = flux::front::logical_plan(compiler)?;
    let mut evaluator = Evaluator::new(&query);
    let writer = Writer::create(&query.shape, Destination::Digest).unwrap();
    let mut has_rows = false;
    for (number, output) in query.outputs.iter().enumerate() {
        let batch = evaluator.batch(output);
        has_rows |= number == 0 && batch.rows > 0;
        if batch.rows > 0 {
            writer.prepare(number, batch).unwrap()().unwrap();
        }
    }
    let Ok(Written::Digest(digest)) = writer.finish() else {
        unreachable!("it was asked for a digest")
    };
    Ok(Verdict {
        digest,
        faults: evaluator.faults,
        has_rows,
    })
}

impl Evaluator<'_> {
    fn batch(&mut self, output: &Output) -> Batch {
        let rows = self.rows(output.rows);
        let mut leaf = |leaf: &OutputLeaf<ExprId>| {
            let valid = leaf.valid.map(|valid| self.output_lane(valid, &rows));
            Leaf {
                values: self.output_lane(leaf.values, &rows),
                valid,
            }
        };
        let columns = output
            .columns
            .iter()
            .map(|leaves| leaves.iter().map(&mut leaf).collect());
        Batch {
            columns: columns.collect(),
            rows: rows.len(),
        }
    }

    fn output_lane(&mut self, value: ExprId, rows: &[usize]) -> Lane {
        let ty = self.plan.ty(value);
        let cells = Vec::from_iter(rows.iter().map(|&row| self.value(value, row))).into_iter();
        match ty {
            Ty::Bool => Lane::from_vec(ty, cells.map(|cell| u8::from(cell.bool())).collect()),
            Ty::Int => Lane::from_vec(ty, cells.map(Bits::int).collect()),
            Ty::Float => Lane::from_vec(ty, cells.map(Bits::float).collect()),
            Ty::Wide => Lane::from_vec(ty, cells.map(Bits::wide).collect()),
            Ty::Text => {
                let mut lane = TextLaneBuilder::default();
                cells
                    .for_each(|cell| lane.push(self.texts.get(&cell).expect("the text is pooled")));
                lane.finish()
            }
        }
    }
}
