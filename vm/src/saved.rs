//! Turns a stream's state into bytes and back. `docs/embedding.md` states the format.
//!
//! Invariant: the order of the bytes follows the graph, not the plan, so no option changes their
//! meaning. Whatever is read, a kernel stays within its slots.

use crate::cells::{Cells, View, by_width};
use crate::groups::{GroupTable, Probe};
use crate::resume::{Progress, Resumable, Stream};
use crate::steps::{State, slot_count};
use flux_ir::{Bits, GroupStep, Holds, Measure, Pass, StateBlock, StatePart, Step, Text, Ty};
use std::sync::{PoisonError, RwLockWriteGuard};

const PROGRESS: [Progress; 3] = [Progress::New, Progress::Going, Progress::Done];

/// A step's place among all those of a pass, and its pipeline.
#[derive(Clone, Copy)]
struct At {
    step: usize,
    pipeline: usize,
}

struct Table<'p> {
    at: At,
    step: &'p GroupStep,
    types: Vec<Ty>,
}

struct Part<'p> {
    at: At,
    block: (usize, &'p StateBlock),
    part: &'p StatePart,
}

/// The group tables and the parts, each in the order of their nodes.
fn contents(pass: &Pass) -> (Vec<Table<'_>>, Vec<Part<'_>>) {
    let (mut tables, mut parts) = (Vec::new(), Vec::new());
    let steps = pass
        .pipelines
        .iter()
        .enumerate()
        .flat_map(|(number, own)| own.steps.iter().map(move |step| (number, step)));
    for (number, (pipeline, step)) in steps.enumerate() {
        let at = At {
            step: number,
            pipeline,
        };
        match step {
            Step::Group(step) => {
                let types = step
                    .keys
                    .iter()
                    .map(|key| pass.pipelines[pipeline].buffers[key.0])
                    .collect();
                tables.push(Table { at, step, types });
            }
            Step::Kernel { state, .. } => {
                for block in state.iter().enumerate() {
                    parts.extend(block.1.parts.iter().map(|part| Part { at, block, part }));
                }
            }
            _ => {}
        }
    }
    tables.sort_by_key(|table| table.step.groups);
    parts.sort_by_key(|part| part.part.owner);
    (tables, parts)
}

fn type_mark(ty: Ty) -> char {
    match ty {
        Ty::Bool => 'b',
        Ty::Int => 'i',
        Ty::Float => 'f',
        Ty::Wide => 'w',
        Ty::Text => 't',
    }
}

pub fn layout(pass: &Pass) -> Vec<u8> {
    let (tables, parts) = contents(pass);
    let table = |table: &Table<'_>| {
        format!(
            "({})",
            table
                .types
                .iter()
                .copied()
                .map(type_mark)
                .collect::<String>()
        )
    };
    let part = |Part { part, .. }: &Part<'_>| match part.holds {
        Holds::Values => format!("{}{}", type_mark(part.ty), part.repeat),
        Holds::UpTo(most) => format!("c{most}"),
        Holds::Sliding(_, capacity) => format!("s{capacity}"),
    };
    tables
        .iter()
        .map(table)
        .chain(parts.iter().map(part))
        .collect::<String>()
        .into_bytes()
}

fn state_at(stream: &Stream, at: At) -> RwLockWriteGuard<'_, State> {
    stream.state.steps[at.step]
        .as_ref()
        .expect("the step keeps state")
        .write()
        .unwrap_or_else(PoisonError::into_inner)
}

/// Calls `visit` with each part's bytes in each of its slots, until it gives `None`.
fn visit_parts(
    query: &Resumable,
    stream: &Stream,
    mut visit: impl FnMut(&StatePart, &mut [u8], &mut flux_ir::StateText) -> Option<()>,
) -> Option<()> {
    let (tables, parts) = contents(query.pass());
    for Part {
        at,
        block: (number, block),
        part,
    } in parts
    {
        let slots = slot_count(block.slots, &query.store, |seen| {
            let table = tables
                .iter()
                .find(|table| (table.at.pipeline, table.step.seen) == (at.pipeline, seen));
            match &*state_at(stream, table.expect("a count of groups has a table").at) {
                State::Groups(table) => table.len(),
                _ => unreachable!("a group step keeps a table"),
            }
        });
        let State::Kernel(arrays, text) = &mut *state_at(stream, at) else {
            unreachable!("a kernel keeps slots")
        };
        arrays[number].grow_to(slots, block);
        (0..slots)
            .try_for_each(|slot| visit(part, arrays[number].part(block, part, slot), text))?;
    }
    Some(())
}

fn write_count(count: usize, out: &mut Vec<u8>) {
    out.extend((count as u64).to_le_bytes());
}

fn write_cells(cells: View<'_>, out: &mut Vec<u8>) {
    for row in 0..cells.len() {
        if cells.ty == Ty::Text {
            write_count(cells.str(row).len(), out);
            out.extend(cells.str(row).as_bytes());
        } else {
            out.extend(&cells.bits(row).0.to_le_bytes()[..cells.ty.bytes()]);
        }
    }
}

pub fn write(query: &Resumable, stream: &Stream, out: &mut Vec<u8>) {
    out.extend(
        PROGRESS
            .iter()
            .position(|progress| *progress == stream.progress)
            .map(|mark| mark as u8),
    );
    for table in contents(query.pass()).0 {
        let State::Groups(table) = &*state_at(stream, table.at) else {
            unreachable!("a group step keeps a table")
        };
        write_count(table.len(), out);
        table
            .keys()
            .into_iter()
            .for_each(|lane| write_cells(lane, out));
    }
    visit_parts(query, stream, |part, bytes, _| {
        if let Holds::Sliding(measure, capacity) = part.holds {
            let held = measure.held(bytemuck::cast_slice_mut(bytes), capacity);
            write_count(held.len(), out);
            held.into_iter()
                .for_each(|value| out.extend(value.0.to_le_bytes()));
        } else {
            // SAFETY: a slot's long text belongs to its step's state, which is locked, or to the plan.
            write_cells(unsafe { View::new(part.ty, bytes) }, out);
        }
        Some(())
    });
}

struct Reader<'b>(&'b [u8]);

impl<'b> Reader<'b> {
    /// Of at most `most` things, each of which takes a byte or more.
    fn count(&mut self, most: u64) -> Option<usize> {
        let count = self.number(Ty::Int)?.0 as u64;
        (count <= most.min(self.0.len() as u64)).then_some(count as usize)
    }

    fn number(&mut self, ty: Ty) -> Option<Bits> {
        let mut bytes = [0; 16];
        bytes[..ty.bytes()].copy_from_slice(self.0.split_off(..ty.bytes())?);
        Some(Bits(u128::from_le_bytes(bytes))).filter(|bits| ty != Ty::Bool || bits.0 <= 1)
    }

    fn cell(&mut self, ty: Ty, mut keep: impl FnMut(&'b str) -> Text) -> Option<Bits> {
        if ty != Ty::Text {
            return self.number(ty);
        }
        let len = self.count(Text::MAX_BYTES as u64)?;
        Some(Bits(
            keep(std::str::from_utf8(self.0.split_off(..len)?).ok()?).0,
        ))
    }

    fn table(&mut self, types: &[Ty], most: u64, table: &mut GroupTable) -> Option<()> {
        // Without a key there is at most one group, and it takes no bytes.
        let len = if types.is_empty() {
            self.number(Ty::Int).filter(|len| len.0 <= 1)?.0 as usize
        } else {
            self.count(most)?
        };
        let mut lanes = Vec::new();
        for &ty in types {
            let cells = (0..len)
                .map(|_| self.cell(ty, Text::borrowing))
                .collect::<Option<Vec<Bits>>>()?;
            let mut lane = Cells::sized(ty, len);
            // SAFETY: the long cells point into the bytes that are being read.
            by_width!(ty, Cell => unsafe { lane.copy_in(cells.iter().map(|cell| cell.0 as Cell)) });
            lanes.push(lane);
        }
        let keys: Vec<View<'_>> = lanes.iter().map(Cells::view).collect();
        table.insert(
            Probe {
                keys: &keys,
                mask: None,
            },
            false,
            &mut vec![0; len],
        );
        (table.len() == len).then_some(())
    }
}

pub fn read(query: &Resumable, bytes: &[u8]) -> Option<Stream> {
    let (mut stream, (mark, bytes)) = (query.start(), bytes.split_first()?);
    stream.progress = *PROGRESS.get(usize::from(*mark))?;
    let mut reader = Reader(bytes);
    for Table { at, step, types } in contents(query.pass()).0 {
        let State::Groups(table) = &mut *state_at(&stream, at) else {
            unreachable!("a group step keeps a table")
        };
        reader.table(&types, step.max_groups, table)?;
    }
    visit_parts(query, &stream, |part, bytes, text| {
        if let Holds::Sliding(measure, capacity) = part.holds {
            for _ in 0..reader.count(capacity)? {
                let value = reader
                    .number(Ty::Wide)
                    .filter(|value| measure == Measure::Distinct || !value.float().is_nan())?;
                measure.push(bytemuck::cast_slice_mut(bytes), capacity, value);
            }
            return Some(());
        }
        by_width!(part.ty, Cell => for cell in bytemuck::cast_slice_mut::<u8, Cell>(bytes) {
            let is_sound = |bits: &Bits| !matches!(part.holds, Holds::UpTo(most) if bits.0 > u128::from(most));
            *cell = reader.cell(part.ty, |own| text.keep(own)).filter(is_sound)?.0 as Cell;
        });
        Some(())
    })?;
    reader.0.is_empty().then_some(stream)
}
