//! A morsel: some consecutive rows on their way through a pipeline.

use crate::cells::{Cells, View, by_width};
use flux_ir::{BufferId, Commit, CountId, Diagnostic, Lane, MorselText, Pipeline};

/// Why no row after a morsel's last may go on.
pub enum Ending {
    Fault(Diagnostic),
    /// Every consumer has all the rows that it wants.
    Enough,
}

pub struct Morsel<'a> {
    pub pipeline: &'a Pipeline,
    pub first_row: u64,
    /// The lanes of an origin. A parent pipeline fills `buffers` instead.
    pub given: Vec<Lane>,
    buffers: Vec<Vec<u128>>,
    pub counts: Vec<i64>,
    pub text: MorselText,
    pub next_step: usize,
    /// An output that is prepared, and waits for its turn.
    pub prepared: Option<Commit<'a>>,
    pub ending: Option<Ending>,
    pub ends_chunk: bool,
}

impl<'a> Morsel<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Morsel<'a> {
        Morsel {
            pipeline,
            first_row: 0,
            given: Vec::new(),
            buffers: vec![Vec::new(); pipeline.buffers.len()],
            counts: vec![0; pipeline.count_slots],
            text: MorselText::default(),
            next_step: 0,
            prepared: None,
            ending: None,
            ends_chunk: false,
        }
    }

    /// Readies it for other rows. Its buffers stay.
    pub fn clear(&mut self) {
        self.given.clear();
        self.counts.fill(0);
        self.text.clear();
        (self.next_step, self.prepared, self.ending) = (0, None, None);
    }

    pub fn rows(&self) -> usize {
        self.count(CountId(0))
    }

    pub fn count(&self, count: CountId) -> usize {
        self.counts[count.0] as usize
    }

    /// A buffer, with room for a cell in each of the morsel's rows.
    pub fn buffer_mut<T: bytemuck::Pod>(&mut self, id: BufferId) -> &mut [T] {
        let words = (self.rows() * self.pipeline.buffers[id.0].bytes()).div_ceil(16);
        if self.buffers[id.0].len() < words {
            self.buffers[id.0] = Vec::new();
            self.buffers[id.0] = vec![0; words];
        }
        bytemuck::cast_slice_mut(&mut self.buffers[id.0])
    }

    /// Lends a buffer to `fill`, which may also read the others.
    pub fn fill<R>(&mut self, id: BufferId, fill: impl FnOnce(&Morsel<'a>, &mut [i64]) -> R) -> R {
        self.buffer_mut::<i64>(id);
        let mut buffer = std::mem::take(&mut self.buffers[id.0]);
        let result = fill(self, &mut bytemuck::cast_slice_mut(&mut buffer)[..self.rows()]);
        self.buffers[id.0] = buffer;
        result
    }

    pub fn address(&mut self, id: BufferId) -> u64 {
        match self.given.get(id.0) {
            Some(lane) => lane.buffer().as_ptr().expose_provenance() as u64,
            None => self.buffer_mut::<u8>(id).as_mut_ptr().expose_provenance() as u64,
        }
    }

    pub fn view(&self, id: BufferId, count: CountId) -> View<'_> {
        let ty = self.pipeline.buffers[id.0];
        let bytes =
            self.given.get(id.0).map_or(bytemuck::cast_slice(&self.buffers[id.0]), |lane| lane.buffer().as_slice());
        // SAFETY: a morsel's text points into its lanes, its own arena, its parent, the state or stored lanes, which all outlive its steps.
        unsafe { View::new(ty, &bytes[..self.count(count) * ty.bytes()]) }
    }

    pub fn views(&self, ids: &[BufferId], count: CountId) -> Vec<View<'_>> {
        ids.iter().map(|&id| self.view(id, count)).collect()
    }

    /// A lane that may outlive the morsel and the run.
    pub fn lane(&self, id: BufferId, count: CountId) -> Lane {
        if let Some(lane) = self.given.get(id.0) {
            return lane.slice(0, self.count(count));
        }
        let mut cells = Cells::sized(self.pipeline.buffers[id.0], self.count(count));
        cells.append(self.view(id, count));
        cells.into_lane()
    }

    /// Fills a buffer with those rows of a parent's.
    pub fn take_rows(&mut self, id: BufferId, from: View<'_>, rows: &[usize]) {
        by_width!(from.ty, Cell => {
            let cells = from.cells::<Cell>();
            self.buffer_mut::<Cell>(id).iter_mut().zip(rows).for_each(|(place, &row)| *place = cells[row]);
        });
    }
}
