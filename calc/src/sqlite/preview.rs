//! Looks at definitions, and at what they would compute, without writing.

use super::changes::Selection;
use super::definitions::Stored;
use super::edit::schedule_with;
use super::fault::Result;
use super::round::Round;
use super::run;
use super::sql::quoted;
use super::state::Memory;
use super::table::{Identity, Table};
use crate::batches::{Applied, arrow_fault};
use crate::definition::Definition;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use flux::Compiler;
use rusqlite::Connection;
use std::sync::Arc;

const LISTED: [&str; 9] = [
    "table", "field", "type", "enabled", "version", "triggers", "events", "problem", "script",
];

/// Why a run would refuse the field.
pub fn problem(refused: &[(String, flux::Error)], field: &str) -> Option<String> {
    refused
        .iter()
        .find(|(name, _)| name == field)
        .map(|(_, error)| error.diagnostics()[0].message().to_owned())
}

pub fn list(db: &Connection, only: Option<&str>) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for name in only.map_or_else(|| run::tables(db), |name| Ok(vec![name.to_owned()]))? {
        let stored = Stored::read(db, &name)?;
        let refused = match Table::find(db, &name)? {
            Some(mut table) => table.schedule(&stored).refused,
            None if only.is_some() && stored.entries.is_empty() => {
                return Err(flux::front::error(&[], Table::missing(&name)).into());
            }
            None => Vec::from_iter(stored.entries.iter().map(|entry| {
                (
                    entry.name.clone(),
                    stored.error(&entry.name, Table::missing(&name)),
                )
            })),
        };
        for entry in stored.entries {
            let problem = problem(&refused, &entry.name);
            let enabled = entry
                .definition()
                .map_or(entry.enabled, |sound| sound.enabled.to_string());
            let problem = problem.unwrap_or_default();
            let table = name.clone();
            rows.push([
                table,
                entry.name,
                entry.field_type,
                enabled,
                entry.version,
                entry.triggers,
                entry.events,
                problem,
                entry.script,
            ]);
        }
    }
    let column = |at: usize| {
        StringArray::from_iter(
            rows.iter()
                .map(|row| Some(&row[at]).filter(|cell| !cell.is_empty())),
        )
    };
    let columns = LISTED
        .iter()
        .enumerate()
        .map(|(at, name)| (name, Arc::new(column(at)) as ArrayRef));
    Ok(RecordBatch::try_from_iter(columns).map_err(arrow_fault)?)
}

/// The rows that arrived last, oldest first.
pub fn latest(table: &Table, order: Option<&String>, rows: usize) -> Selection {
    let identity: Vec<String> = match &table.identity {
        Identity::Rowid(rowid) => vec![(*rowid).to_owned()],
        Identity::PrimaryKey(key) => order
            .into_iter()
            .chain(key.iter().map(|(name, _)| name))
            .map(|name| quoted(name))
            .collect(),
    };
    let name = quoted(&table.name);
    let rows = rows.min(i64::MAX as usize);
    let backwards = identity.join(" DESC, ");
    let rows = format!(
        "(SELECT *, row_number() OVER () AS x_calc_age FROM (SELECT * FROM {name} ORDER BY {backwards} DESC LIMIT {rows})) AS t ORDER BY x_calc_age DESC"
    );
    Selection {
        handle: "0".to_owned(),
        position: None,
        rows,
        most_text: usize::MAX,
    }
}

pub fn preview(
    db: &Connection,
    name: &str,
    draft: Option<&Definition>,
    rows: usize,
    compiler: &Compiler,
) -> Result<Applied> {
    let mut table = Table::required(db, name)?;
    let (schedule, stored) = match draft {
        Some(draft) => {
            let mut stored = Stored::read(db, name)?;
            (schedule_with(&mut table, &mut stored, draft)?, stored)
        }
        None => Stored::required(db, name).map(|stored| (table.schedule(&stored), stored))?,
    };
    let is_given = |name: &String| schedule.field(name).is_none();
    let round = Round::read(
        db,
        &table,
        &schedule.roles,
        &latest(&table, schedule.roles.order.as_ref(), rows),
        is_given,
    )?;
    let (program, computed) = round.compute(
        None,
        &schedule,
        &mut vec![Memory::default(); round.keys.len()],
        false,
        compiler,
    )?;
    let mut summary = schedule.summary(&table.name);
    program.count(&computed, &mut summary);

    let errors = (0..round.order.len()).map(|row| {
        let failures = (0..schedule.fields.len())
            .filter_map(|field| program.failure(field, computed.statuses(field)[row]));
        Some(
            Vec::from_iter(
                failures.map(|failure| format!("{}: {}", failure.field, failure.reason())),
            )
            .join("; "),
        )
        .filter(|all| !all.is_empty())
    });
    let given = table.columns.iter().filter_map(|column| {
        Some((
            &*column.name,
            round.columns.get(&column.name)?.shown(&round.order),
        ))
    });
    let fields = stored.entries.iter().filter_map(|entry| {
        Some((
            &*entry.name,
            computed
                .values(
                    schedule
                        .fields
                        .iter()
                        .position(|field| field.name() == entry.name)?,
                )
                .clone(),
        ))
    });
    let columns = given.chain(fields).chain([(
        "x_error",
        Arc::new(StringArray::from_iter(errors)) as ArrayRef,
    )]);
    let batch = RecordBatch::try_from_iter(columns).map_err(arrow_fault)?;
    Ok(Applied {
        field_count: schedule.fields.len() + 1,
        schema: batch.schema(),
        batches: vec![batch],
        summary,
    })
}
