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

/// Enough to share among threads. Their statuses are then counted and dropped, so that the next rows can use that memory.
const PUSHED_ROWS: usize = 1 << 18;

/// Rows with their calculated fields.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The columns that went in, and then one for each field that ran. A field replaces a column of its name.
    pub schema: SchemaRef,
    /// The rows, in the order that they had.
    pub batches: Vec<RecordBatch>,
    /// How many of the columns, from the last, were added.
    pub field_count: usize,
    /// What failed, and which definitions were refused.
    pub summary: Summary,
}

pub fn arrow_fault(cause: ArrowError) -> Error {
    let fault = Diagnostic::new(
        Code::ErrData,
        format!("the rows cannot be computed: {cause}"),
    );
    flux::front::error(
        &[],
        fault.help(
            "give batches that have the schema, and use `LargeUtf8` for more than 2 GiB of text",
        ),
    )
}

pub fn batch_of(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch, Error> {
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
    apply_with(
        &Control::new(),
        table,
        definitions,
        (schema, batches),
        compiler,
    )
}

/// [`apply`], which `control` can cancel. Any release may change it.
pub fn apply_with(
    control: &Control,
    table: &str,
    definitions: &[Definition],
    (schema, batches): (&SchemaRef, &[RecordBatch]),
    compiler: &Compiler,
) -> Result<Applied, Error> {
    let names: Vec<String> = schema
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect();
    let mut schedule = Schedule::new(table, definitions, &names);
    if !schedule.fields.iter().any(|field| field.is_stateful) {
        schedule.roles = Roles::default();
    }
    let kept: Vec<usize> = (0..names.len())
        .filter(|&at| schedule.field(&names[at]).is_none())
        .collect();
    let Roles {
        key, order, mark, ..
    } = &schedule.roles;
    let inputs = schedule.inputs();
    let is_used = |at: &usize| {
        inputs.contains(&names[*at])
            || [key, order]
                .iter()
                .any(|role| role.as_ref() == Some(&names[*at]))
    };
    let used: Vec<usize> = kept.iter().copied().filter(is_used).collect();
    let place = |role: &Option<String>| {
        used.iter()
            .position(|&at| Some(&names[at]) == role.as_ref())
    };
    let feed = Feed {
        schema: Arc::new(schema.project(&used).map_err(arrow_fault)?),
        key: place(key),
        parts: used
            .iter()
            .enumerate()
            .map(|(part, &at)| (names[at].clone(), vec![part]))
            .collect(),
    };
    let rows = batches
        .iter()
        .map(|batch| batch.project(&used))
        .collect::<Result<Vec<_>, _>>()
        .map_err(arrow_fault)?;

    let program = Program::compile(
        &schedule,
        &feed,
        Default::default(),
        rows.iter().map(RecordBatch::num_rows).sum(),
        compiler,
    )?;
    // The columns come out as they were defined, not as they ran.
    let place_of = |definition: &Definition| {
        schedule
            .fields
            .iter()
            .position(|field| field.definition == *definition)
    };
    let fields: Vec<usize> = definitions.iter().filter_map(place_of).collect();
    let blank = Computed(RecordBatch::new_empty(program.query.schema()));
    let added = fields.iter().map(|&at| {
        Field::new(
            schedule.fields[at].name(),
            blank.values(at).data_type().clone(),
            true,
        )
    });
    let runner = Runner {
        program: &program,
        compiler,
        control,
        fields: &fields,
        schema: Arc::new(Schema::new(Vec::from_iter(added))),
    };

    let mut summary = schedule.summary(table);
    let mut values = runner.run(&rows, &mut summary)?;
    // If each entity's times only rose, its rows were in order already.
    if let Some(order) = place(order).filter(|_| mark != order || summary.late_rows > 0) {
        summary = schedule.summary(table);
        values = vec![runner.run_sorted(
            &concat_batches(&feed.schema, &rows).map_err(arrow_fault)?,
            order,
            &mut summary,
        )?];
    }
    let all = kept
        .iter()
        .map(|&at| &schema.fields()[at])
        .chain(runner.schema.fields());
    let schema = Arc::new(Schema::new_with_metadata(
        Vec::from_iter(all.cloned()),
        schema.metadata().clone(),
    ));
    let batches = beside(batches.to_vec(), values).map(|[rows, values]| {
        let columns = kept
            .iter()
            .map(|&at| rows.column(at))
            .chain(values.columns());
        batch_of(&schema, columns.cloned().collect(), rows.num_rows())
    });
    Ok(Applied {
        batches: batches.collect::<Result<_, _>>()?,
        schema,
        field_count: fields.len(),
        summary,
    })
}

/// Gives just the values of `fields`.
struct Runner<'a> {
    program: &'a Program,
    compiler: &'a Compiler,
    control: &'a Control,
    fields: &'a [usize],
    schema: SchemaRef,
}

impl Runner<'_> {
    fn run(
        &self,
        batches: &[RecordBatch],
        summary: &mut Summary,
    ) -> Result<Vec<RecordBatch>, Error> {
        let mut stream = self.program.query.start();
        let mut values = Vec::new();
        for batch in batches {
            for start in (0..batch.num_rows()).step_by(PUSHED_ROWS) {
                let slice = batch.slice(start, PUSHED_ROWS.min(batch.num_rows() - start));
                for computed in flux::front::push(&mut stream, &slice, self.compiler, self.control)?
                    .into_iter()
                    .map(Computed)
                {
                    self.program.count(&computed, summary);
                    let columns = self
                        .fields
                        .iter()
                        .map(|&field| computed.values(field).clone());
                    values.push(batch_of(
                        &self.schema,
                        columns.collect(),
                        computed.0.num_rows(),
                    )?);
                }
            }
        }
        Ok(values)
    }

    /// Takes the rows by the column `order`, and puts the values back in the rows' own order.
    fn run_sorted(
        &self,
        rows: &RecordBatch,
        order: usize,
        summary: &mut Summary,
    ) -> Result<RecordBatch, Error> {
        let times = rows.column(order);
        let compare = arrow_ord::ord::make_comparator(times, times, Default::default())
            .map_err(arrow_fault)?;
        let mut sources = Vec::from_iter(0..rows.num_rows() as u64);
        let mut places = vec![0; rows.num_rows()];
        sources.sort_by(|&a, &b| compare(a as usize, b as usize));
        sources
            .iter()
            .zip(0..)
            .for_each(|(&source, place)| places[source as usize] = place);
        let values = self.run(
            &[take_record_batch(rows, &UInt64Array::from(sources)).map_err(arrow_fault)?],
            summary,
        )?;
        let values = concat_batches(&self.schema, &values);
        values
            .and_then(|values| take_record_batch(&values, &UInt64Array::from(places)))
            .map_err(arrow_fault)
    }
}

/// Cuts both lists wherever either has a boundary.
fn beside(
    left: Vec<RecordBatch>,
    right: Vec<RecordBatch>,
) -> impl Iterator<Item = [RecordBatch; 2]> {
    let mut sides = [left, right].map(|side| {
        side.into_iter()
            .filter(|batch| batch.num_rows() > 0)
            .peekable()
    });
    let mut taken = [0, 0];
    std::iter::from_fn(move || {
        let rows =
            (sides[0].peek()?.num_rows() - taken[0]).min(sides[1].peek()?.num_rows() - taken[1]);
        let [left, right] = [0, 1].map(|side| {
            let piece = sides[side].peek()?.slice(taken[side], rows);
            taken[side] += rows;
            if sides[side]
                .next_if(|batch| batch.num_rows() == taken[side])
                .is_some()
            {
                taken[side] = 0;
            }
            Some(piece)
        });
        Some([left?, right?])
    })
}
