//! `fluxc calc apply`: fields for the rows of a file, whose own columns come out as they went in.

use super::output::{READ_ROWS, show, tell};
use crate::args::Destination;
use arrow_select::concat::concat_batches;
use flux::arrow_array::RecordBatch;
use flux::arrow_schema::{Schema, SchemaRef};
use flux::front::{cannot, verbatim};
use flux::{Compiler, Control, Error, Format, Output};
use flux_calc::{Applied, Database};
use std::path::Path;
use std::sync::Arc;
use tempfile::{NamedTempFile, TempPath};

pub fn apply(
    database: &mut Database,
    table: &str,
    input: &Path,
    destination: &Destination,
) -> Result<u8, Error> {
    if !verbatim::is_columnar(input) {
        return apply_to_text(database, table, input, destination);
    }
    let (schema, batches) =
        verbatim::read(input).map_err(|fault| flux::front::error(&[], fault))?;
    let applied = database.apply(table, &schema, &batches)?;
    match destination.output(destination.format) {
        Output::Path(path) if verbatim::is_columnar(&path) => {
            verbatim::write(&path, &whole(&applied.schema, &applied.batches)?)
                .map_err(|fault| flux::front::error(&[], fault))?;
            Ok(tell(&applied.summary))
        }
        _ => show(applied, destination),
    }
}

fn apply_to_text(
    database: &mut Database,
    table: &str,
    input: &Path,
    destination: &Destination,
) -> Result<u8, Error> {
    // The rows are read more than once.
    let copy = (input == "-")
        .then(copy_of_stdin)
        .transpose()
        .map_err(|cause| cannot("read standard input", cause))?;
    let input = copy.as_deref().unwrap_or(input);
    let header = read(input, ".head(0)")?.0;
    let names = || header.fields().iter().map(|field| field.name());
    let declared = database.declared_kinds(table)?;
    let kind_of = |name: &String| {
        declared
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, kind)| *kind)
    };
    let (schema, batches) = read(
        input,
        &declaring(names().filter_map(|name| Some((name, kind_of(name)?)))),
    )?;
    let mut applied = database.apply(table, &schema, &batches)?;
    if is_separated(&destination.output(destination.format)) {
        let (schema, batches) = read(input, &declaring(names().map(|name| (name, "str"))))?;
        respell(&mut applied, &whole(&schema, &batches)?)?;
    }
    show(applied, destination)
}

fn copy_of_stdin() -> std::io::Result<TempPath> {
    let mut copy = NamedTempFile::with_prefix("stdin-")?;
    std::io::copy(&mut std::io::stdin(), &mut copy).map(|_| copy.into_temp_path())
}

fn read(input: &Path, verbs: &str) -> Result<(SchemaRef, Vec<RecordBatch>), Error> {
    let compiler = Compiler::new()
        .table_file("rows", input)
        .expression(format!("{READ_ROWS}{verbs}"));
    Ok(compiler
        .compile()?
        .run(Output::Memory, &Control::new())?
        .tables
        .remove(0))
}

/// A name that backticks cannot hold keeps the kind that it is found to have.
fn declaring<'a>(columns: impl Iterator<Item = (&'a String, &'a str)>) -> String {
    let spellable =
        columns.filter(|(name, _)| !name.is_empty() && !name.contains(['`', '\n', '\r']));
    let fields: Vec<String> = spellable
        .map(|(name, kind)| format!("`{name}`: {kind}"))
        .collect();
    if fields.is_empty() {
        String::new()
    } else {
        format!(".as({{ {} }})", fields.join(", "))
    }
}

fn is_separated(output: &Output) -> bool {
    match output {
        Output::Path(path) => path.extension().is_none_or(|own| {
            ["csv", "tsv", "tab"]
                .iter()
                .any(|known| own.eq_ignore_ascii_case(known))
        }),
        other => matches!(other, Output::Stream(_, Format::Csv)),
    }
}

fn whole(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch, Error> {
    concat_batches(schema, batches).map_err(|cause| cannot("hold the rows", cause))
}

/// Gives the raw columns the text that they had in the file.
fn respell(applied: &mut Applied, spelled: &RecordBatch) -> Result<(), Error> {
    let rows = whole(&applied.schema, &applied.batches)?;
    let raw_columns = rows.num_columns() - applied.field_count;
    let column = |at: usize| {
        let own = spelled
            .schema_ref()
            .index_of(applied.schema.field(at).name())
            .ok()
            .filter(|_| at < raw_columns);
        let (batch, at) = own.map_or((&rows, at), |own| (spelled, own));
        (
            batch.schema_ref().fields()[at].clone(),
            batch.column(at).clone(),
        )
    };
    let (fields, columns): (Vec<_>, Vec<_>) = (0..rows.num_columns()).map(column).unzip();
    applied.schema = Arc::new(Schema::new(fields));
    applied.batches = vec![
        RecordBatch::try_new(applied.schema.clone(), columns)
            .map_err(|cause| cannot("hold the rows", cause))?,
    ];
    Ok(())
}
