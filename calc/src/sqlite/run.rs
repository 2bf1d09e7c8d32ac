//! One run over one table, within a transaction that holds the write lock.

use super::definitions::Stored;
use super::fault::{Fault, Result};
use super::round::Round;
use super::sql::quoted;
use super::state::{self, CURSOR_PREFIX, Memory, StateKeys};
use super::table::Table;
use super::{cells, changes, write_back};
use crate::datum::Datum;
use crate::program::Computed;
use crate::schedule::Schedule;
use crate::summary::Summary;
use flux::Compiler;
use flux_ir::Code;
use rusqlite::Connection;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub compiler: &'a Compiler,
    /// Otherwise only each round is sorted, and it is `ErrOrder` if that turns out not to be enough.
    pub sorts_all: bool,
}

/// Those that have definitions, or had some at their last run.
pub fn tables(db: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT CAST(target_table AS TEXT) COLLATE NOCASE FROM x_calc_columns WHERE target_table NOTNULL
        UNION SELECT substr(key, length(?1) + 1) FROM x_re_cursors WHERE instr(key, ?1) = 1 ORDER BY 1";
    Ok(db
        .prepare(sql)?
        .query_map([CURSOR_PREFIX], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub fn recompute(db: &Connection, name: &str, attempt: Attempt<'_>) -> Result<Summary> {
    let stored = Stored::required(db, name)?;
    let mut table = Table::required(db, name)?;
    let schedule = table.schedule(&stored);
    if schedule.fields.is_empty() {
        return run_schedule(db, table, &stored, &schedule, attempt);
    }
    // The cursor may be the damage that this is to repair.
    let had_state = state::cursor(db, name)
        .ok()
        .flatten()
        .unwrap_or_default()
        .into_keys();
    let idle =
        had_state.filter(|field| schedule.field(field).is_none() && stored.find(field).is_some());
    state::forget(db, name)?;
    let mut summary = run_schedule(db, table, &stored, &schedule, attempt)?;
    summary.warnings.extend(idle.map(|field| {
        format!(
            "`{}` did not run, and lost its state: recompute again once it runs",
            field.escape_debug()
        )
    }));
    Ok(summary)
}

/// `None` if there is nothing to tell.
pub fn run(db: &Connection, name: &str, attempt: Attempt<'_>) -> Result<Option<Summary>> {
    let stored = Stored::read(db, name)?;
    let summary = match Table::find(db, name)? {
        Some(mut table) => {
            let schedule = table.schedule(&stored);
            run_schedule(db, table, &stored, &schedule, attempt)?
        }
        None => {
            if stored.entries.is_empty() {
                changes::untrack(db, name).and_then(|()| state::forget(db, name))?;
            }
            let enabled = stored
                .entries
                .iter()
                .filter(|entry| entry.definition().map_or(true, |sound| sound.enabled));
            let errors = enabled
                .map(|entry| stored.error(&entry.name, Table::missing(name)))
                .collect();
            Summary {
                table: name.to_owned(),
                errors,
                ..Summary::default()
            }
        }
    };
    Ok(Some(summary).filter(|_| !stored.entries.is_empty()))
}

fn run_schedule(
    db: &Connection,
    mut table: Table,
    stored: &Stored,
    schedule: &Schedule,
    attempt: Attempt<'_>,
) -> Result<Summary> {
    let mut summary = schedule.summary(&table.name);
    let cursor = state::cursor(db, &table.name)?;
    let is_new = cursor.is_none() || !changes::is_tracked(db, &table)?;
    // While every field is refused, the rows wait for the correction.
    if schedule.fields.is_empty() && (is_new || !schedule.refused.is_empty()) {
        return Ok(summary);
    }
    for field in stored
        .entries
        .iter()
        .filter_map(|entry| schedule.field(&entry.name))
    {
        table.provide_column(db, &field.definition)?;
    }
    if is_new {
        let warning = "the table was rebuilt or its triggers were dropped, so all its rows were computed again";
        summary
            .warnings
            .extend(cursor.as_ref().map(|_| warning.to_owned()));
        state::forget(db, &table.name)?;
        state::set_cursor(db, &table.name, &StateKeys::new())?;
        changes::track(db, &table)?;
    }
    let old_keys = cursor.filter(|_| !is_new).unwrap_or_default();
    // A field that is disabled or refused keeps what it has.
    let keys_of = |name: &String| {
        schedule
            .field(name)
            .map(|field| &field.state_keys)
            .or(old_keys.get(name))
            .cloned()
    };
    let keys = stored
        .entries
        .iter()
        .filter_map(|entry| Some((entry.name.clone(), keys_of(&entry.name)?)));
    state::keep_only(
        db,
        &table.name,
        &old_keys,
        &keys.filter(|(_, keys)| !keys.is_empty()).collect(),
    )?;

    compute_pending(db, &table, schedule, is_new, attempt, &mut summary)?;
    // An idle run must commit nothing, or two watchers would keep waking each other.
    if summary.rows > 0 || changes::has_entries(db, &table)? {
        changes::clear(db, &table)?;
    }
    Ok(summary)
}

fn compute_pending(
    db: &Connection,
    table: &Table,
    schedule: &Schedule,
    is_new: bool,
    attempt: Attempt<'_>,
    summary: &mut Summary,
) -> Result<()> {
    let order = schedule.roles.order.as_deref();
    let inputs = schedule.inputs();
    let pending = changes::pending(db, table, is_new, order.filter(|_| attempt.sorts_all))?;
    let mut next = Some(i64::MIN);
    let mut earlier = None;
    let mut latest = Default::default();
    while let Some(first) = next {
        let round = Round::read(db, table, &schedule.roles, &pending.round(first), |name| {
            inputs.contains(name)
        })?;
        if round.handles.is_empty() {
            break;
        }
        if order.is_some_and(|order| !attempt.sorts_all && !round.follows(order, &mut latest)) {
            return Err(Fault::new(
                Code::ErrOrder,
                "the rows did not arrive in time order",
                "sort them all",
            ));
        }
        let mut memories = round
            .keys
            .iter()
            .map(|key| Memory::load(db, &table.name, key.cell()))
            .collect::<Result<Vec<_>>>()?;
        let (program, computed) =
            round.compute(earlier, schedule, &mut memories, !is_new, attempt.compiler)?;
        program.count(&computed, summary);
        write_back::write(db, table, schedule, &round, &computed, !is_new)?;
        remember(db, table, &round, &computed, memories)?;
        (next, earlier) = (round.last_position.checked_add(1), Some(program));
    }
    Ok(())
}

/// Saves each entity that moved forward, with its last row as it now stands in the table.
fn remember(
    db: &Connection,
    table: &Table,
    round: &Round,
    computed: &Computed,
    memories: Vec<Memory>,
) -> Result<()> {
    let mut last_rows = vec![None; memories.len()];
    let is_late = computed.is_late();
    for (result, &row) in round
        .order
        .iter()
        .enumerate()
        .filter(|_| !memories.is_empty())
    {
        if !is_late.value(result) {
            last_rows[round.entities[row]] = Some(round.handles[row]);
        }
    }
    let names = table.column_list();
    let mut whole_row = db.prepare(&format!(
        "SELECT {names} FROM {} WHERE {}",
        quoted(&table.name),
        changes::at_handles(table)
    ))?;
    for ((mut memory, key), handle) in memories.into_iter().zip(&round.keys).zip(last_rows) {
        let Some(handle) = handle else { continue };
        memory.prev = whole_row.query_row([handle, handle], |row| {
            let cells =
                table.columns.iter().enumerate().map(|(at, column)| {
                    (column, cells::datum(row.get_ref_unwrap(at), column.is_bool))
                });
            Ok(cells
                .filter(|(_, cell)| *cell != Datum::Nil)
                .map(|(column, cell)| (column.name.clone(), cell))
                .collect())
        })?;
        memory.save(db, &table.name, key.cell())?;
    }
    Ok(())
}
