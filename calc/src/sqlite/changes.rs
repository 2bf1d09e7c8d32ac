//! The log of rows that wait for a run. Triggers fill it, whichever client writes.

use super::fault::Result;
use super::sql::quoted;
use super::table::{Identity, Table};
use rusqlite::Connection;

/// A run holds this many rows in memory at a time.
const ROUND_ROWS: i64 = 1 << 18;
/// Or fewer, once they hold this many bytes of text.
const ROUND_TEXT: usize = 64 << 20;

/// The SQL for some rows of a table, which it calls `t`.
pub struct Selection {
    /// Finds the row again: its rowid, or else its place in the log.
    pub handle: String,
    /// Orders the rounds, if the handle does not.
    pub position: Option<&'static str>,
    /// What follows `FROM`.
    pub rows: String,
    /// The row that takes the text past this many bytes is the last to be read.
    pub most_text: usize,
}

impl Selection {
    /// The next round, from a position on.
    pub fn round(&self, first: i64) -> Selection {
        let position = self.position.unwrap_or(&self.handle);
        let rows = format!(
            "{} AND {position} >= {first} ORDER BY {position} LIMIT {ROUND_ROWS}",
            self.rows
        );
        Selection {
            handle: self.handle.clone(),
            position: self.position,
            rows,
            most_text: ROUND_TEXT,
        }
    }
}

fn object(kind: &str, table: &str) -> String {
    quoted(&format!("x_calc_{kind}_{table}"))
}

/// Each of the log's columns that finds a row, with the table's column that it copies.
fn key_pairs(table: &Table) -> Vec<(String, String)> {
    match &table.identity {
        Identity::Rowid(rowid) => vec![("id".to_owned(), (*rowid).to_owned())],
        Identity::PrimaryKey(key) => {
            // The key may tell rows apart by another collation than its column's.
            let pair = |(at, (name, order)): (usize, &(String, String))| {
                (
                    format!("k{at}"),
                    format!("{} COLLATE {}", quoted(name), quoted(order)),
                )
            };
            key.iter().enumerate().map(pair).collect()
        }
    }
}

fn each_pair(table: &Table, separator: &str, spell: impl Fn(&str, &str) -> String) -> String {
    Vec::from_iter(
        key_pairs(table)
            .iter()
            .map(|(logged, own)| spell(logged, own)),
    )
    .join(separator)
}

pub fn is_tracked(db: &Connection, table: &Table) -> Result<bool> {
    let sql = "SELECT count(*) = 3 FROM sqlite_schema WHERE name = 'x_calc_log_' || ?1 COLLATE NOCASE OR tbl_name = ?1 COLLATE NOCASE
        AND name COLLATE NOCASE IN ('x_calc_insert_' || ?1, 'x_calc_update_' || ?1)";
    Ok(db.query_row(sql, [&table.name], |row| row.get(0))?)
}

pub fn untrack(db: &Connection, table: &str) -> Result<()> {
    let objects = [
        ("TRIGGER", "insert"),
        ("TRIGGER", "update"),
        ("INDEX", "rowids"),
        ("TABLE", "log"),
    ];
    Ok(db.execute_batch(
        &objects
            .map(|(sort, kind)| format!("DROP {sort} IF EXISTS {};", object(kind, table)))
            .concat(),
    )?)
}

/// Starts a new log.
pub fn track(db: &Connection, table: &Table) -> Result<()> {
    untrack(db, &table.name)?;
    let name = quoted(&table.name);
    let log = object("log", &table.name);
    let logged = each_pair(table, ", ", |logged, _| logged.to_owned());
    let mut sql = match &table.identity {
        // `VACUUM` renumbers the rows of a table that has no index. This one is always empty.
        Identity::Rowid(_) => {
            format!(
                "CREATE TABLE {log} (id INTEGER PRIMARY KEY); CREATE INDEX {} ON {name} (0) WHERE 0;",
                object("rowids", &table.name)
            )
        }
        Identity::PrimaryKey(key) => {
            let columns: String = key
                .iter()
                .enumerate()
                .map(|(at, (_, order))| format!("k{at} COLLATE {}, ", quoted(order)))
                .collect();
            let own = each_pair(table, ", ", |_, own| own.to_owned());
            format!(
                "CREATE TABLE {log} (id INTEGER PRIMARY KEY, {columns}UNIQUE ({logged})); INSERT INTO {log} ({logged}) SELECT {own} FROM {name};"
            )
        }
    };
    // A writer's own conflict clause would override `OR IGNORE`.
    let new = each_pair(table, ", ", |_, own| format!("NEW.{own}"));
    let is_this = each_pair(table, " AND ", |logged, own| {
        format!("{logged} = NEW.{own}")
    });
    for event in ["insert", "update"] {
        sql += &format!(
            "CREATE TRIGGER {} AFTER {event} ON {name} BEGIN INSERT INTO {log} ({logged}) SELECT {new} \
             WHERE NOT EXISTS (SELECT 1 FROM {log} WHERE {is_this}); END;",
            object(event, &table.name)
        );
    }
    Ok(db.execute_batch(&sql)?)
}

pub fn has_entries(db: &Connection, table: &Table) -> Result<bool> {
    Ok(db
        .prepare(&format!("SELECT 1 FROM {}", object("log", &table.name)))?
        .exists([])?)
}

pub fn count(db: &Connection, table: &Table) -> Result<i64> {
    Ok(db.query_row(
        &format!("SELECT count(*) FROM {}", object("log", &table.name)),
        [],
        |row| row.get(0),
    )?)
}

pub fn clear(db: &Connection, table: &Table) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "DELETE FROM {}; DROP TABLE IF EXISTS temp.x_calc_order;",
        object("log", &table.name)
    ))?)
}

/// The condition for the rows whose handles go from `?1` to `?2`, or for the one row `?1` of a table without rowids.
pub fn at_handles(table: &Table) -> String {
    match table.identity {
        Identity::Rowid(rowid) => format!("{rowid} BETWEEN ?1 AND ?2"),
        Identity::PrimaryKey(_) => {
            let own = each_pair(table, ", ", |_, own| own.to_owned());
            let logged = each_pair(table, ", ", |logged, _| logged.to_owned());
            format!(
                "({own}) = (SELECT {logged} FROM {} WHERE id BETWEEN ?1 AND ?2)",
                object("log", &table.name)
            )
        }
    }
}

/// The rows that wait, which is all of them if the log `is_new`. Its rounds follow the column `order`, or else the handles.
pub fn pending(
    db: &Connection,
    table: &Table,
    is_new: bool,
    order: Option<&str>,
) -> Result<Selection> {
    let name = quoted(&table.name);
    let log = object("log", &table.name);
    let (handle, rows) = match table.identity {
        Identity::Rowid(rowid) if is_new => (format!("t.{rowid}"), format!("{name} AS t WHERE 1")),
        _ => {
            let is_this = each_pair(table, " AND ", |logged, own| {
                format!("t.{own} = l.{logged}")
            });
            (
                "l.id".to_owned(),
                format!("{log} AS l CROSS JOIN {name} AS t WHERE {is_this}"),
            )
        }
    };
    let selection = Selection {
        handle,
        position: None,
        rows,
        most_text: usize::MAX,
    };
    let Some(order) = order.map(quoted) else {
        return Ok(selection);
    };
    let Selection { handle, rows, .. } = &selection;
    db.execute_batch(&format!(
        "CREATE TEMP TABLE x_calc_order AS SELECT {handle} AS id FROM {rows} ORDER BY t.{order} COLLATE BINARY, {handle}"
    ))?;
    let rows = format!("temp.x_calc_order AS o CROSS JOIN {rows} AND {handle} = o.id");
    Ok(Selection {
        position: Some("o.rowid"),
        rows,
        ..selection
    })
}
