//! Tests one flat column of a row group as it is decoded.

use super::decoder::{Cells, Selection};
use super::flat::{FlatReader, unsound};
use super::picker::with_its_row;
use super::{ParquetPart, Reader};
use crate::fault::{Result, contain};
use crate::read::part::{Part, Wanted};
use arrow_buffer::Buffer;
use flux_ir::{Batch, CellTest, Picks, Selector};
use std::ops::Range;

struct Tested<'a> {
    part: &'a ParquetPart,
    chunk: usize,
    wanted: Wanted<'a>,
    test: &'a CellTest<'a>,
    reader: FlatReader,
    found: Selection,
}

pub fn open<'a>(
    part: &'a ParquetPart,
    chunk: usize,
    wanted: Wanted<'a>,
    test: &'a CellTest<'a>,
) -> Result<Option<Box<dyn Selector + 'a>>> {
    let Reader::Flat(mut reader) = part.reader(&part.input.bytes()?, chunk, wanted)? else {
        return Ok(None);
    };
    if reader.of_ints(wanted.kind).is_none() {
        return Ok(None);
    }
    Ok(Some(Box::new(Tested {
        part,
        chunk,
        wanted,
        test,
        reader,
        found: Selection::default(),
    })))
}

impl Selector for Tested<'_> {
    fn select(&mut self, span: Range<u64>, rows: &mut Vec<u64>) -> Result<()> {
        let decoder = self
            .reader
            .of_ints(self.wanted.kind)
            .expect("`open` saw to that");
        let converter = self.part.converter(self.chunk, self.wanted);
        contain(self.part.name(), || {
            decoder
                .select(span, self.test, &mut self.found, rows)
                .map_err(|cause| unsound(&converter, &cause))
        })
    }

    /// The cells are checked even if they are not wanted, since one that its kind cannot hold may have passed.
    fn finish(&mut self, rows: Picks<'_>, wanted: bool) -> Result<Option<Batch>> {
        let cells = Cells {
            values: Buffer::from_vec(std::mem::take(&mut self.found.cells)),
            valid: Vec::new(),
            pages: Vec::new(),
        };
        let leaves = self.reader.leaves(
            cells,
            0,
            rows.count(),
            &self.part.converter(self.chunk, self.wanted),
        );
        let leaves = leaves.map_err(|fault| {
            with_its_row(fault, self.part, self.chunk, self.wanted, rows.count())
        })?;
        Ok(wanted.then(|| Batch {
            rows: rows.count(),
            columns: vec![leaves],
        }))
    }
}
