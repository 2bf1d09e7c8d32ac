//! Lanes of cells in a temporary file, each with a range of its own. They are read and written in pieces, and take no address space.

#![expect(unsafe_code, reason = "text cells are raw pointers")]

use crate::cells::{Gathered, View};
use crate::space::{Arena, Space, TempFile};
use arrow_buffer::Buffer;
use flux_ir::{Lane, Ty};
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

pub struct LaneFile {
    file: TempFile,
    pub types: Vec<Ty>,
    offsets: Vec<u64>,
    /// For each lane, the long text of its cells. A cell on disk keeps its address.
    pub texts: Vec<Arc<Arena>>,
}

impl LaneFile {
    /// With room for `rows` rows, and the cell of zeros that ends a stored lane. Only what is written takes disk.
    pub fn new(space: &Space, types: Vec<Ty>, rows: u64, texts: Vec<Arc<Arena>>) -> LaneFile {
        let mut offsets = vec![0];
        for ty in &types {
            offsets.push(
                offsets[offsets.len() - 1] + ((rows + 1) * ty.bytes() as u64).next_multiple_of(16),
            );
        }
        let file = TempFile::new(space);
        file.set_len(offsets[types.len()]);
        LaneFile {
            file,
            types,
            offsets,
            texts,
        }
    }

    pub fn row_bytes(&self) -> u64 {
        self.types.iter().map(|ty| ty.bytes() as u64).sum()
    }

    /// Notes that so many rows are about to be written for the first time.
    pub fn will_fill(&self, rows: usize) {
        self.file.will_fill(rows as u64 * self.row_bytes());
    }

    fn offset(&self, lane: usize, row: usize) -> u64 {
        self.offsets[lane] + (row * self.types[lane].bytes()) as u64
    }

    /// # Safety
    /// The cells' long text belongs to the lane's arena.
    pub unsafe fn write(&self, lane: usize, first_row: usize, cells: View<'_>) {
        self.file.write(self.offset(lane, first_row), cells.bytes());
    }

    /// Copies the long text of the cells to the lane's arena, in their order.
    ///
    /// # Safety
    /// Their text is readable.
    pub unsafe fn own_text(&self, lane: usize, cells: &mut Gathered) {
        if self.types[lane] == Ty::Text {
            // SAFETY: passed on from the caller.
            unsafe { self.texts[lane].own(bytemuck::cast_slice_mut(cells.bytes_mut())) };
        }
    }

    /// Their text is readable for as long as the file lives.
    pub fn read(&self, lane: usize, rows: Range<usize>) -> Gathered {
        let mut cells = Gathered::zeros(self.types[lane], rows.len());
        self.file
            .read(self.offset(lane, rows.start), cells.bytes_mut());
        cells
    }

    fn lane(&self, lane: usize, cells: Buffer) -> Lane {
        match self.types[lane] {
            // SAFETY: only cells whose text is in the lane's arena are written.
            Ty::Text => unsafe { Lane::text(cells, self.texts[lane].clone()) },
            ty => Lane::shared(ty, cells),
        }
    }
}

/// A stored lane that is on disk.
pub struct FileLane {
    file: Arc<LaneFile>,
    lane: usize,
    rows: Range<usize>,
    mapped: OnceLock<Lane>,
}

impl FileLane {
    /// The cell after its `rows` must be zeros.
    pub fn new(file: &Arc<LaneFile>, lane: usize, rows: Range<usize>) -> FileLane {
        FileLane {
            file: file.clone(),
            lane,
            rows,
            mapped: OnceLock::new(),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Lane {
        let rows = self.rows.start + rows.start..self.rows.start + rows.end;
        self.file
            .lane(self.lane, self.file.read(self.lane, rows).into_buffer())
    }

    /// All of it, for a kernel to index.
    pub fn whole(&self) -> &Lane {
        self.mapped.get_or_init(|| {
            let FileLane {
                file, lane, rows, ..
            } = self;
            let len = (rows.len() + 1) * file.types[*lane].bytes();
            let mapping = file.file.map(file.offset(*lane, rows.start), len);
            let start = NonNull::from(&mapping.bytes[..]).cast();
            // SAFETY: the mapping has those bytes, and nothing writes a finished lane.
            file.lane(*lane, unsafe {
                Buffer::from_custom_allocation(start, len, Arc::new(AssertUnwindSafe(mapping)))
            })
        })
    }
}
