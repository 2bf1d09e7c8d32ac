//! Hashes a result's kinds and values. `docs/files.md` states the encoding, which never changes.

use super::sheet::Load;
use super::sync::{lock, unlock};
use crate::budget::{Size, size, total};
use crate::cell::{Column, Value};
use crate::fault::Result;
use blake3::Hasher;
use flux_ir::{Batch, Commit, SLICE_ROWS, Shape, Source, Ty};
use flux_kinds::{Capacity, Kind};
use std::sync::Mutex;

const PREFIX: &[u8] = b"flux digest 1\n";

pub struct Digest {
    description: String,
    outputs: Vec<Output>,
}

struct Output {
    /// Each has a hash of its own, so that a record's fields hash alike as one output or as several.
    parts: Vec<Kind>,
    counts_rows: bool,
    state: Mutex<(Vec<Hasher>, u64)>,
}

/// The shape as it is displayed, without its capacities.
pub fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Value(_) | Shape::Vector(..) => shape.to_string(),
        Shape::Column(kind, _) => format!("Col({kind})"),
        Shape::Table(fields, _) => format!("Table<{}>", Kind::Record(fields[..].into())),
        Shape::Chart(_, table) => describe(table),
        Shape::Record(fields) if fields.is_empty() => "{}".to_owned(),
        Shape::Record(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(name, shape)| format!("{}: {}", Kind::spell_name(name), describe(shape)))
                .collect();
            format!("{{ {} }}", fields.join(", "))
        }
    }
}

/// The digest of some of a source's columns, which ascend.
pub fn digest_of(source: &dyn Source, columns: &[usize]) -> Result<String> {
    let fields = columns.iter().map(|&column| &source.fields()[column]);
    let digest = Digest::new(&Shape::Table(
        fields
            .map(|field| (field.name.clone(), field.kind.clone()))
            .collect(),
        Capacity::MAX,
    ));
    for chunk in 0..source.chunks().len() {
        source
            .read(chunk, columns, SLICE_ROWS)?
            .try_for_each(|batch| digest.prepare(0, &source.widen(columns, batch?))())?;
    }
    Ok(digest.finish())
}

fn parts(output: &Shape) -> Vec<Kind> {
    match output {
        Shape::Value(Kind::Record(fields)) => fields
            .iter()
            .flat_map(|(_, kind)| parts(&Shape::Value(kind.clone())))
            .collect(),
        Shape::Value(kind) | Shape::Vector(kind, _) | Shape::Column(kind, _) => vec![kind.clone()],
        Shape::Table(fields, _) => vec![Kind::Record(fields[..].into())],
        Shape::Record(_) | Shape::Chart(..) => unreachable!("it holds outputs, and is not one"),
    }
}

/// The most bytes of one row, beside its text.
fn row_bytes(kind: &Kind) -> Size {
    crate::budget::sum_leaves(kind, &|leaf| {
        1 + if *leaf == Kind::Str {
            8
        } else {
            Ty::of(leaf).bytes() as u64
        }
    })
}

impl Digest {
    pub fn new(shape: &Shape) -> Digest {
        let output = |output: &Shape| {
            let parts = parts(output);
            let state = Mutex::new((vec![Hasher::new(); parts.len()], 0));
            Output {
                parts,
                counts_rows: matches!(output, Shape::Column(..) | Shape::Table(..)),
                state,
            }
        };
        Digest {
            description: describe(shape),
            outputs: shape.outputs().into_iter().map(output).collect(),
        }
    }

    pub fn heap_bound(output: &Shape, load: &Load, threads: Size) -> Size {
        let parts = parts(output);
        let rows = if matches!(output, Shape::Value(_)) {
            size(1)
        } else {
            load.batch_rows
        };
        let columns =
            total(parts.iter().map(|part| size(part.leaf_count()))) * size(4 * size_of::<Column>());
        let batch = rows * total(parts.iter().map(row_bytes))
            + load.batch_text
            + columns
            + size(64 * parts.len());
        batch * threads + size(parts.len() * (size_of::<Hasher>() + 4 * size_of::<Kind>()))
    }

    pub fn prepare(&self, output: usize, batch: &Batch) -> Commit<'_> {
        let output = &self.outputs[output];
        let rows = batch.rows;
        let mut leaves = batch.columns.iter().flatten();
        let encode = |part: &Kind| {
            let columns = Column::all([part].into_iter(), leaves.by_ref());
            let text_bytes: usize = columns.iter().map(Column::text_bytes).sum();
            let mut out = Vec::with_capacity(rows * row_bytes(part).0 as usize + text_bytes);
            (0..rows).for_each(|row| {
                columns
                    .iter()
                    .for_each(|column| write_value(column.value(row), &mut out))
            });
            out
        };
        let encoded: Vec<Vec<u8>> = output.parts.iter().map(encode).collect();
        Box::new(move || {
            let (hashers, total_rows) = &mut *lock(&output.state);
            for (hasher, bytes) in hashers.iter_mut().zip(&encoded) {
                hasher.update(bytes);
            }
            *total_rows += rows as u64;
            Ok(())
        })
    }

    pub fn finish(self) -> String {
        let mut whole = Hasher::new();
        whole
            .update(PREFIX)
            .update(&(self.description.len() as u64).to_le_bytes())
            .update(self.description.as_bytes());
        for output in self.outputs {
            let (hashers, rows) = unlock(output.state);
            if output.counts_rows {
                whole.update(&rows.to_le_bytes());
            }
            for hasher in hashers {
                whole.update(hasher.finalize().as_bytes());
            }
        }
        whole.finalize().to_hex().to_string()
    }
}

#[inline(always)]
fn write_value(value: Value, out: &mut Vec<u8>) {
    out.push(u8::from(!matches!(value, Value::Na)));
    match value {
        Value::Na => {}
        Value::Signal(signal) => out.push(signal.into()),
        Value::Int(int) | Value::Date(int) | Value::Time(int, _) => {
            out.extend_from_slice(&int.to_le_bytes())
        }
        Value::Float(float) => out.extend_from_slice(&float.to_le_bytes()),
        Value::Decimal(wide, _) | Value::Duration(wide) => {
            out.extend_from_slice(&wide.to_le_bytes())
        }
        Value::Text(text) => {
            out.extend_from_slice(&(text.len() as u64).to_le_bytes());
            out.extend_from_slice(text.as_bytes());
        }
    }
}
