//! A morsel: some consecutive rows on their way through a pipeline.

use crate::cells::{Cells, View, by_width};
use crate::groups::Asked;
use flux_ir::{BufferId, Commit, CountId, Diagnostic, Lane, MorselText, Pipeline};

/// Why no row after a morsel's last may go on.
pub enum Ending {
    Fault(Diagnostic),
    /// Every consumer has all the rows that it wants.
    Enough,
}

/// What a step has done for a morsel outside its turn.
#[derive(Default)]
pub enum Prepared<'a> {
    #[default]
    Nothing,
    Output(Commit<'a>),
    /// The rows have the groups that were known then, which were that many.
    LookedUp {
        groups: usize,
        found_all: bool,
    },
    /// The keys of the values before the morsel's.
    Recalled(Vec<i64>),
}

pub struct Morsel<'a> {
    pub pipeline: &'a Pipeline,
    pub first_row: u64,
    /// The lanes of an origin. A parent pipeline fills `own` instead.
    pub given: Vec<Lane>,
    own: Vec<u128>,
    pub counts: Vec<i64>,
    pub text: MorselText,
    pub next_step: usize,
    pub prepared: Prepared<'a>,
    pub ending: Option<Ending>,
    pub ends_chunk: bool,
}

impl<'a> Morsel<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Morsel<'a> {
        Morsel {
            pipeline,
            first_row: 0,
            given: Vec::new(),
            own: vec![0; pipeline.own_bytes.div_ceil(16)],
            counts: vec![0; pipeline.count_slots],
            text: MorselText::default(),
            next_step: 0,
            prepared: Prepared::Nothing,
            ending: None,
            ends_chunk: false,
        }
    }

    /// Readies it for other rows. Its buffers stay.
    pub fn clear(&mut self) {
        self.given.clear();
        self.counts.fill(0);
        self.text.clear();
        (self.next_step, self.prepared, self.ending) = (0, Prepared::Nothing, None);
    }

    pub fn rows(&self) -> usize {
        self.count(CountId(0))
    }

    pub fn count(&self, count: CountId) -> usize {
        self.counts[count.0] as usize
    }

    /// The cells of one of its own buffers, one for each row.
    pub fn buffer_mut<T: bytemuck::Pod>(&mut self, id: BufferId) -> &mut [T] {
        let (start, rows) = (self.pipeline.offsets[id.0] / 16, self.rows());
        &mut bytemuck::cast_slice_mut(&mut self.own[start..])[..rows]
    }

    /// Has `fill` write a cell for each row into `ids`, given the buffers of the keys and the mask, which come before it.
    pub fn fill<T: bytemuck::Pod, R>(
        &mut self,
        ids: BufferId,
        (keys, mask): (&[BufferId], Option<BufferId>),
        fill: impl FnOnce(Asked<'_>, &mut [T]) -> R,
    ) -> R {
        let rows = self.rows();
        let (earlier, rest) = self.own.split_at_mut(self.pipeline.offsets[ids.0] / 16);
        let view = |id: BufferId| view_in(self.pipeline, &self.given, earlier, id, rows);
        let keys: Vec<View<'_>> = keys.iter().copied().map(view).collect();
        fill(
            Asked { keys: &keys, mask: mask.map(|mask| view(mask).cells()) },
            &mut bytemuck::cast_slice_mut(rest)[..rows],
        )
    }

    pub fn own_address(&mut self) -> u64 {
        self.own.as_mut_ptr().expose_provenance() as u64
    }

    pub fn address(&mut self, id: BufferId) -> u64 {
        match self.given.get(id.0) {
            Some(lane) => lane.buffer().as_ptr().expose_provenance() as u64,
            None => self.own_address() + self.pipeline.offsets[id.0] as u64,
        }
    }

    pub fn view(&self, id: BufferId, count: CountId) -> View<'_> {
        view_in(self.pipeline, &self.given, &self.own, id, self.count(count))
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

fn view_in<'m>(pipeline: &Pipeline, given: &'m [Lane], own: &'m [u128], id: BufferId, rows: usize) -> View<'m> {
    let ty = pipeline.buffers[id.0];
    let bytes = match given.get(id.0) {
        _ if rows == 0 => &[],
        Some(lane) => lane.buffer().as_slice(),
        None => bytemuck::cast_slice(&own[pipeline.offsets[id.0] / 16..]),
    };
    // SAFETY: a morsel's text points into its lanes, its arena, its parent, the state or stored lanes, which all outlive its steps.
    unsafe { View::new(ty, &bytes[..rows * ty.bytes()]) }
}
