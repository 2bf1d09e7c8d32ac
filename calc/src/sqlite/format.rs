//! The tables that every database with calculated fields has, and their version.

use super::fault::{Fault, Result};
use flux_ir::Code;
use rusqlite::Connection;

const VERSION: i64 = 1;

const TABLES: &str = "
CREATE TABLE IF NOT EXISTS x_calc_format (version INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS x_calc_columns (
  target_table TEXT NOT NULL COLLATE NOCASE,
  col TEXT NOT NULL COLLATE NOCASE,
  script TEXT NOT NULL,
  version INTEGER NOT NULL DEFAULT 1,
  enabled BOOLEAN NOT NULL DEFAULT 1,
  type TEXT NOT NULL,
  trigger_cols TEXT,
  on_events TEXT,
  PRIMARY KEY (target_table, col)
);
CREATE TABLE IF NOT EXISTS x_calc_state (
  target_table TEXT NOT NULL COLLATE NOCASE,
  entity,
  prev TEXT NOT NULL,
  state TEXT NOT NULL,
  UNIQUE (target_table, entity)
);
CREATE TABLE IF NOT EXISTS x_re_cursors (key TEXT NOT NULL PRIMARY KEY COLLATE NOCASE, state_keys TEXT NOT NULL);";

pub fn create(db: &Connection) -> Result<()> {
    db.execute_batch(TABLES)?;
    db.execute(
        "INSERT INTO x_calc_format SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM x_calc_format)",
        [VERSION],
    )?;
    check(db)
}

pub fn check(db: &Connection) -> Result<()> {
    let has_format = db
        .prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'x_calc_format'")?
        .exists([])?;
    let version = has_format.then(|| {
        db.query_row("SELECT max(version) FROM x_calc_format", [], |row| {
            row.get(0)
        })
    });
    match version.transpose()?.flatten() {
        Some(VERSION) => Ok(()),
        Some(other) => Err(Fault::new(
            Code::ErrSource,
            format!(
                "the database's calculated fields have format version {other}, and this release knows version {VERSION}"
            ),
            "use the release of Flux that prepared it, or a later one",
        )),
        None => Err(Fault::new(
            Code::ErrSource,
            "the database has not been prepared for calculated fields",
            "run `fluxc calc init` on it first",
        )),
    }
}
