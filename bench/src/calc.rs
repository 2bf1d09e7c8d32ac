//! The race of calculated fields: compiled, in Lua 5.4, and against a plain `UPDATE`.

use crate::types::{Outcome, Table};
use arrow_array::builder::{BooleanBuilder, Float64Builder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use flux_calc::{Database, Definition};
use mlua::{Function, Lua, Variadic};
use serde_json::Value;
use std::sync::Arc;

/// `request` has the contender's name, and what it needs.
pub fn run(request: &Value, events: Option<&Table>, threads: usize) -> Outcome<Table> {
    let text = |key: &str| {
        request[key]
            .as_str()
            .ok_or(format!("the request needs `{key}`"))
    };
    let fields = || serde_json::from_value::<Vec<[String; 3]>>(request["fields"].clone());
    match (text("contender")?, events) {
        ("apply", Some((schema, batches))) => {
            let define = |[name, field_type, script]: [String; 3]| {
                Ok(Definition::new(name, field_type.parse()?, script))
            };
            let definitions = fields()?
                .into_iter()
                .map(define)
                .collect::<Outcome<Vec<_>>>()?;
            let applied = flux_calc::apply(
                "events",
                &definitions,
                schema,
                batches,
                &flux::Compiler::new().threads(threads),
            )?;
            return Ok((applied.schema, applied.batches));
        }
        ("lua", Some((_, batches))) => return in_lua(&fields()?, batches),
        ("run", _) => Database::open(text("database")?)?
            .run()?
            .into_iter()
            .flat_map(|summary| summary.errors)
            .try_for_each(Err)?,
        _ => rusqlite::Connection::open(text("database")?)?.execute_batch(text("sql")?)?,
    }
    Ok((Arc::new(arrow_schema::Schema::empty()), Vec::new()))
}

/// One call for each row runs all four fields.
fn in_lua(fields: &[[String; 3]], batches: &[RecordBatch]) -> Outcome<Table> {
    let lua = Lua::new();
    let load = |[.., script]: &[String; 3]| {
        lua.load(format!("{script}\nreturn compute"))
            .eval::<Function>()
    };
    let scripts = fields
        .iter()
        .map(load)
        .collect::<Result<Variadic<_>, _>>()?;
    let step: Function = lua
        .load(include_str!("../calculated_fields.lua"))
        .call(scripts)?;
    let (mut idle, mut band, mut rising, mut smooth) = (
        BooleanBuilder::new(),
        StringBuilder::new(),
        BooleanBuilder::new(),
        Float64Builder::new(),
    );
    for batch in batches {
        let [ts, rpm] = ["ts", "rpm"].map(|name| batch[name].as_primitive::<Int64Type>());
        let [speed, p00] = ["speed", "p00"].map(|name| batch[name].as_primitive::<Float64Type>());
        let entity = batch["entity"].as_string::<i32>();
        for row in 0..batch.num_rows() {
            let cells = (
                entity.value(row),
                ts.value(row),
                speed.value(row),
                rpm.is_valid(row).then(|| rpm.value(row)),
                p00.value(row),
            );
            let results: (_, Option<mlua::String>, _, _) = step.call(cells)?;
            idle.append_option(results.0);
            band.append_option(results.1.as_ref().map(mlua::String::to_str).transpose()?);
            rising.append_option(results.2);
            smooth.append_option(results.3);
        }
    }
    let columns: [ArrayRef; 4] = [
        Arc::new(idle.finish()),
        Arc::new(band.finish()),
        Arc::new(rising.finish()),
        Arc::new(smooth.finish()),
    ];
    let batch = RecordBatch::try_from_iter(fields.iter().map(|[name, ..]| name).zip(columns))?;
    Ok((batch.schema(), vec![batch]))
}
