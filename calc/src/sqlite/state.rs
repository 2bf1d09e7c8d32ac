//! What is kept between runs: each entity's memory in `x_calc_state`, and each table's cursor.

use super::fault::{Fault, Result};
use crate::datum::Datum;
use flux_ir::Code;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};

pub const CURSOR_PREFIX: &str = "calc/";

/// For each field, the keys of `state` that its script used in the last run.
pub type StateKeys = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Default)]
pub struct Memory {
    /// In `x_calc_state`. An entity that was never seen has none.
    pub row: Option<i64>,
    /// Without its NULLs.
    pub prev: BTreeMap<String, Datum>,
    /// By field, and then by key.
    pub state: BTreeMap<String, BTreeMap<String, Datum>>,
}

fn parsed<T: DeserializeOwned>(json: ValueRef<'_>, table: &str) -> Result<T> {
    serde_json::from_slice(json.as_bytes().unwrap_or_default()).map_err(|cause| {
        let message = format!(
            "the stored state of `{}` is damaged: {cause}",
            table.escape_debug()
        );
        Fault::new(
            Code::ErrSource,
            message,
            "rebuild it with `fluxc calc recompute`",
        )
    })
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

impl Memory {
    /// Of `rowid, prev, state`.
    fn of_row(row: &rusqlite::Row<'_>, table: &str) -> Result<Memory> {
        Ok(Memory {
            row: Some(row.get(0)?),
            prev: parsed(row.get_ref(1)?, table)?,
            state: parsed(row.get_ref(2)?, table)?,
        })
    }

    pub fn load(db: &Connection, table: &str, entity: ValueRef<'_>) -> Result<Memory> {
        let mut find = db.prepare_cached(
            "SELECT rowid, prev, state FROM x_calc_state WHERE target_table = ?1 AND entity IS ?2",
        )?;
        find.query(params![table, entity])?
            .next()?
            .map_or(Ok(Memory::default()), |row| Memory::of_row(row, table))
    }

    pub fn save(&mut self, db: &Connection, table: &str, entity: ValueRef<'_>) -> Result<()> {
        self.state.retain(|_, keys| !keys.is_empty());
        let prev = json(&self.prev);
        let state = json(&self.state);
        match self.row {
            Some(row) => db
                .prepare_cached("UPDATE x_calc_state SET prev = ?2, state = ?3 WHERE rowid = ?1")?
                .execute(params![row, prev, state])?,
            None => db
                .prepare_cached("INSERT INTO x_calc_state (target_table, entity, prev, state) VALUES (?1, ?2, ?3, ?4)")?
                .execute(params![table, entity, prev, state])?,
        };
        Ok(())
    }
}

/// Changes every entity's memory.
pub fn revise(db: &Connection, table: &str, change: impl Fn(&mut Memory)) -> Result<()> {
    let mut all =
        db.prepare("SELECT rowid, prev, state FROM x_calc_state WHERE target_table = ?1")?;
    let mut rows = all.query([table])?;
    while let Some(row) = rows.next()? {
        let mut memory = Memory::of_row(row, table)?;
        change(&mut memory);
        memory.save(db, table, ValueRef::Null)?;
    }
    Ok(())
}

/// `None` before the table's first run.
pub fn cursor(db: &Connection, table: &str) -> Result<Option<StateKeys>> {
    let sql = "SELECT state_keys FROM x_re_cursors WHERE key = ?1 || ?2";
    db.query_row(sql, [CURSOR_PREFIX, table], |row| {
        Ok(parsed(row.get_ref(0)?, table))
    })
    .optional()?
    .transpose()
}

pub fn set_cursor(db: &Connection, table: &str, keys: &StateKeys) -> Result<()> {
    db.execute(
        "INSERT OR REPLACE INTO x_re_cursors (key, state_keys) VALUES (?1 || ?2, ?3)",
        [CURSOR_PREFIX, table, &json(keys)],
    )?;
    Ok(())
}

/// Drops the keys that are not `wanted` any more, so that a script that takes one up again finds it `nil` for every entity.
pub fn keep_only(db: &Connection, table: &str, old: &StateKeys, wanted: &StateKeys) -> Result<()> {
    let is_wanted =
        |field: &String, key: &String| wanted.get(field).is_some_and(|keys| keys.contains(key));
    if old
        .iter()
        .any(|(field, keys)| keys.iter().any(|key| !is_wanted(field, key)))
    {
        revise(db, table, |memory| {
            memory
                .state
                .iter_mut()
                .for_each(|(field, keys)| keys.retain(|key, _| is_wanted(field, key)))
        })?;
    }
    if old == wanted {
        Ok(())
    } else {
        set_cursor(db, table, wanted)
    }
}

/// Removes the table's cursor and its memories.
pub fn forget(db: &Connection, table: &str) -> Result<()> {
    db.execute(
        "DELETE FROM x_re_cursors WHERE key = ?1 || ?2",
        [CURSOR_PREFIX, table],
    )?;
    db.execute("DELETE FROM x_calc_state WHERE target_table = ?1", [table])?;
    Ok(())
}
