//! Adding, replacing, renaming and removing a field.

use super::definitions::{Entry, Stored};
use super::fault::{Fault, Result};
use super::sql::quoted;
use super::state;
use super::table::Table;
use crate::definition::Definition;
use crate::schedule::{Field, Schedule, check_name};
use flux_ir::{Code, Diagnostic};
use rusqlite::Connection;
use std::collections::BTreeMap;

/// The table's schedule with a draft in it, unless a run would refuse the draft.
pub fn schedule_with(
    table: &mut Table,
    stored: &mut Stored,
    draft: &Definition,
) -> Result<Schedule> {
    stored.put(draft);
    let schedule = table.schedule(stored);
    match schedule
        .refused
        .iter()
        .find(|(name, _)| *name == draft.name)
    {
        Some((_, error)) => Err(error.clone().into()),
        None => Ok(schedule),
    }
}

pub fn define(
    db: &Connection,
    name: &str,
    definition: &Definition,
    replaces: bool,
) -> Result<Vec<String>> {
    let mut table = Table::required(db, name)?;
    let mut stored = Stored::read(db, &table.name)?;
    if let Some(old) = stored
        .find(&definition.name)
        .filter(|old| !replaces || old.name != definition.name)
    {
        let reason = Diagnostic::new(Code::ErrField, "it is defined already")
            .help("give its exact name with `--replace`, or choose another");
        return Err(stored.error(&old.name, reason).into());
    }
    let old = stored
        .find(&definition.name)
        .and_then(|old| old.definition().ok());
    let mut schedule = schedule_with(&mut table, &mut stored, definition)?;
    let lost = old.iter().flat_map(|old| {
        let triggers = definition.triggers.is_empty() && !old.triggers.is_empty();
        [
            (triggers, "triggers", "--triggers"),
            (
                definition.events.is_empty() && !old.events.is_empty(),
                "events",
                "--on",
            ),
        ]
    });
    schedule.warnings.extend(
        lost.filter(|(is_lost, ..)| *is_lost)
            .map(|(_, what, flag)| {
                format!(
                    "`{}` is no longer limited by its {what}: to keep them, give `{flag}` again",
                    definition.name.escape_debug()
                )
            }),
    );
    table.provide_column(db, definition)?;
    stored.write(db, definition)?;
    Ok(schedule.warnings)
}

fn required<'a>(stored: &'a Stored, field: &str) -> Result<&'a Entry> {
    stored.find(field).ok_or_else(|| {
        let message = format!(
            "`{}` has no calculated field `{}`",
            stored.table.escape_debug(),
            field.escape_debug()
        );
        Fault::new(Code::ErrName, message, "`fluxc calc list` shows the fields")
    })
}

fn move_entry<T>(map: &mut BTreeMap<String, T>, old: &str, new: &str) {
    let moved = map.remove(old);
    map.remove(new);
    map.extend(moved.map(|value| (new.to_owned(), value)));
}

pub fn rename(db: &Connection, name: &str, field: &str, new: &str) -> Result<()> {
    let table = Table::required(db, name)?;
    let mut stored = Stored::read(db, name)?;
    let old = required(&stored, field)?.name.clone();
    check_name(new).map_err(|reason| stored.error(new, reason))?;
    if !new.eq_ignore_ascii_case(&old)
        && (table.column(new).is_some() || stored.find(new).is_some())
    {
        let reason = Diagnostic::new(
            Code::ErrField,
            "the table has a column or a field of that name already",
        );
        return Err(stored.error(new, reason.help("choose another name")).into());
    }
    // A definition that took a raw column's name never had that column, and nothing reads it as a field.
    let column = table.column(&old);
    if column.is_none_or(|column| column.is_calculated) {
        for mut other in stored.sound() {
            if Field::check(name, &other).is_ok_and(|other| {
                other.row_reads.contains(&old) || other.prev_reads.contains(&old)
            }) {
                let reason = Diagnostic::new(
                    Code::ErrField,
                    format!("it reads `{}`, which would become nil", old.escape_debug()),
                );
                return Err(stored
                    .error(
                        &other.name,
                        reason.help("write the new name in its script first"),
                    )
                    .into());
            }
            if other.triggers.contains(&old) {
                other
                    .triggers
                    .iter_mut()
                    .filter(|trigger| **trigger == old)
                    .for_each(|trigger| new.clone_into(trigger));
                stored.write(db, &other)?;
            }
        }
        state::revise(db, name, |memory| {
            move_entry(&mut memory.prev, &old, new);
            move_entry(&mut memory.state, &old, new);
        })?;
        if let Some(mut keys) = state::cursor(db, name)? {
            move_entry(&mut keys, &old, new);
            state::set_cursor(db, &table.name, &keys)?;
        }
    }
    if column.is_some_and(|column| column.is_calculated) {
        db.execute_batch(&format!(
            "ALTER TABLE {} RENAME COLUMN {} TO {}",
            quoted(&table.name),
            quoted(&old),
            quoted(new)
        ))?;
    }
    db.execute(
        "UPDATE x_calc_columns SET col = ?3 WHERE target_table = ?1 COLLATE NOCASE AND col = ?2",
        [name, &old, new],
    )?;
    Ok(())
}

pub fn remove(db: &Connection, table: &str, field: &str) -> Result<()> {
    let stored = Stored::read(db, table)?;
    let name = &required(&stored, field)?.name;
    db.execute(
        "DELETE FROM x_calc_columns WHERE target_table = ?1 COLLATE NOCASE AND col = ?2",
        [table, name],
    )?;
    let Some(old) = state::cursor(db, table)? else {
        return Ok(());
    };
    state::keep_only(
        db,
        table,
        &old,
        &old.clone()
            .into_iter()
            .filter(|(own, _)| own != name)
            .collect(),
    )
}
