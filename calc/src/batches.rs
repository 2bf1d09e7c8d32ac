//! Runs definitions over record batches, from empty state.

use crate::definition::Definition;
use crate::program::{Computed, Feed, Program};
use crate::schedule::{Roles, Schedule};
use crate::summary::Summary;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use flux::{Compiler, Control, Error};
use flux_ir::{Code, Diagnostic};
use std::sync::Arc;

/// Rows with their calculated fields.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The columns that went in, and then one for each field that ran. A field replaces a column of its name.
    pub schema: SchemaRef,
    /// The rows, in the order that they had.
    pub batches: Vec<RecordBatch>,
    /// What failed, and which definitions were refused.
    pub summary: Summary,
}

pub fn arrow_fault(cause: ArrowError) -> Error {
    let fault = Diagnostic::new(Code::ErrData, format!("the rows cannot be computed: {cause}"));
    flux::front::error(
        &[],
        fault.help("give batches that have the schema, and use `LargeUtf8` for more than 2 GiB of text"),
    )
}

pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, Error> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(arrow_fault)
}

/// Computes the fields of `table` over some batches, as a first run over them would. `compiler` gives the engine's options.
pub fn apply(
    table: &str,
    definitions: &[Definition],
    schema: &SchemaRef,
    batches: &[RecordBatch],
    compiler: &Compiler,
) -> Result<Applied, Error> {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut schedule = Schedule::new(table, definitions, &names);
    if !schedule.fields.iter().any(|field| field.is_stateful) {
        schedule.roles = Roles::default();
    }
    let kept: Vec<usize> = (0..names.len()).filter(|&at| schedule.field(&names[at]).is_none()).collect();
    let Roles { key, order, mark, .. } = &schedule.roles;
    let inputs = schedule.inputs();
    let is_used =
        |at: &usize| inputs.contains(&names[*at]) || [key, order].iter().any(|role| role.as_ref() == Some(&names[*at]));
    let used: Vec<usize> = kept.iter().copied().filter(is_used).collect();
    let place = |role: &Option<String>| used.iter().position(|&at| Some(&names[at]) == role.as_ref());
    let feed = Feed {
        schema: Arc::new(schema.project(&used).map_err(arrow_fault)?),
        key: place(key),
        parts: used.iter().enumerate().map(|(part, &at)| (names[at].clone(), vec![part])).collect(),
    };
    let rows = batches.iter().map(|batch| batch.project(&used)).collect::<Result<Vec<_>, _>>().map_err(arrow_fault)?;

    let program = Program::compile(&schedule, &feed, Default::default(), compiler)?;
    let mut computed = run(&program, &rows)?;
    // If each entity's times only rose, its rows were in order already.
    let is_doubtful = mark != order || computed.iter().any(|computed| computed.is_late().true_count() > 0);
    if let Some(order) = place(order).filter(|_| is_doubtful) {
        computed = run_sorted(&program, &feed.schema, &rows, order)?;
    }

    let mut summary = schedule.summary(table);
    computed.iter().for_each(|computed| program.count(computed, &mut summary));
    // The columns come out as they were defined, not as they ran.
    let place_of = |definition: &Definition| schedule.fields.iter().position(|field| field.definition == *definition);
    let fields: Vec<usize> = definitions.iter().filter_map(place_of).collect();
    let blank = Computed(RecordBatch::new_empty(program.query.schema()));
    let added =
        fields.iter().map(|&at| Field::new(schedule.fields[at].name(), blank.values(at).data_type().clone(), true));
    let all = kept.iter().map(|&at| schema.field(at).clone()).chain(added);
    let schema = Arc::new(Schema::new_with_metadata(all.collect::<Vec<_>>(), schema.metadata().clone()));
    let batches = beside(batches, &computed).map(|(rows, computed)| {
        let columns = kept.iter().map(|&at| rows.column(at)).chain(fields.iter().map(|&at| computed.values(at)));
        batch_of(&schema, columns.cloned().collect(), rows.num_rows())
    });
    Ok(Applied { batches: batches.collect::<Result<_, _>>()?, schema, summary })
}

fn run(program: &Program, batches: &[RecordBatch]) -> Result<Vec<Computed>, Error> {
    let (mut stream, control, mut computed) = (program.query.start(), Control::new(), Vec::new());
    for batch in batches {
        computed.extend(stream.push(batch, &control)?.into_iter().map(Computed));
    }
    Ok(computed)
}

/// Takes the rows by the column `order`, and puts the results back in the batches' order.
fn run_sorted(
    program: &Program,
    schema: &SchemaRef,
    batches: &[RecordBatch],
    order: usize,
) -> Result<Vec<Computed>, Error> {
    let rows = concat_batches(schema, batches).map_err(arrow_fault)?;
    let times = rows.column(order);
    let compare = arrow_ord::ord::make_comparator(times, times, Default::default()).map_err(arrow_fault)?;
    let (mut sources, mut places) = (Vec::from_iter(0..rows.num_rows() as u64), vec![0; rows.num_rows()]);
    sources.sort_by(|&a, &b| compare(a as usize, b as usize));
    sources.iter().zip(0..).for_each(|(&source, place)| places[source as usize] = place);
    let computed = run(program, &[take_record_batch(&rows, &UInt64Array::from(sources)).map_err(arrow_fault)?])?;
    let computed = concat_batches(&program.query.schema(), computed.iter().map(|computed| &computed.0));
    let restored = computed.and_then(|computed| take_record_batch(&computed, &UInt64Array::from(places)));
    Ok(vec![Computed(restored.map_err(arrow_fault)?)])
}

/// Cuts both lists wherever either has a boundary.
fn beside(batches: &[RecordBatch], computed: &[Computed]) -> impl Iterator<Item = (RecordBatch, Computed)> {
    let mut sides = [batches.to_vec(), computed.iter().map(|computed| computed.0.clone()).collect()].map(|mut side| {
        side.retain(|batch| batch.num_rows() > 0);
        side.reverse();
        side
    });
    std::iter::from_fn(move || {
        let rows = sides[0].last()?.num_rows().min(sides[1].last()?.num_rows());
        let [given, computed] = sides.each_mut().map(|side| {
            let batch = side.pop()?;
            side.extend((batch.num_rows() > rows).then(|| batch.slice(rows, batch.num_rows() - rows)));
            Some(batch.slice(0, rows))
        });
        given.zip(computed.map(Computed))
    })
}
