//! Writes a round's results into the table.
//!
//! One `UPDATE` covers a stretch of consecutive rows, and takes each cell from a function. That spares a search for each row.

use super::changes::at_handles;
use super::fault::Result;
use super::round::Round;
use super::sql::quoted;
use super::table::{Identity, Table};
use crate::program::Computed;
use crate::row_step::SKIPPED;
use crate::schedule::Schedule;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::DataType;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// SQLite keeps what it needs to undo a statement, and for a longer stretch it would spill that to a file.
const STRETCH_ROWS: usize = 256;

/// A text cell that outlives the call that chose it.
struct TextCell(Arc<StringArray>, usize);

impl ToSql for TextCell {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        ValueRef::Text(self.0.value(self.1).as_bytes()).to_sql(place)
    }
}

/// Defines SQL functions from a row's handle to one of its cells.
struct Functions<'a> {
    db: &'a Connection,
    /// For each write, its row among the results.
    rows: Arc<[usize]>,
    /// Turns a handle in the current stretch into the number of its write.
    shift: Arc<AtomicI64>,
    names: Vec<String>,
}

impl Functions<'_> {
    fn define<T: ToSql>(
        &mut self,
        cell: impl Fn(usize) -> Option<T> + Send + 'static,
    ) -> Result<String> {
        let name = format!("x_calc_cell{}", self.names.len());
        let rows = self.rows.clone();
        let shift = self.shift.clone();
        self.db.create_scalar_function(
            name.as_str(),
            1,
            FunctionFlags::SQLITE_DIRECTONLY,
            move |call| {
                Ok(cell(
                    rows[call.get_raw(0).as_i64()?.wrapping_add(shift.load(Relaxed)) as usize],
                ))
            },
        )?;
        self.names.push(name.clone());
        Ok(name)
    }

    fn of_values(&mut self, values: &ArrayRef) -> Result<String> {
        match values.data_type() {
            DataType::Boolean => {
                let values = values.as_boolean().clone();
                self.define(move |row| values.is_valid(row).then(|| values.value(row)))
            }
            DataType::Int64 => {
                let values = values.as_primitive::<Int64Type>().clone();
                self.define(move |row| values.is_valid(row).then(|| values.value(row)))
            }
            DataType::Float64 => {
                let values = values.as_primitive::<Float64Type>().clone();
                self.define(move |row| values.is_valid(row).then(|| values.value(row)))
            }
            _ => {
                let values = Arc::new(values.as_string::<i32>().clone());
                self.define(move |row| values.is_valid(row).then(|| TextCell(values.clone(), row)))
            }
        }
    }
}

/// Unless it `keeps_cells`, a field that did not run empties its cell.
pub fn write(
    db: &Connection,
    table: &Table,
    schedule: &Schedule,
    round: &Round,
    computed: &Computed,
    keeps_cells: bool,
) -> Result<()> {
    let mut writes: Vec<(i64, usize)> = vec![(0, 0); round.order.len()];
    round
        .order
        .iter()
        .enumerate()
        .for_each(|(result, &row)| writes[row] = (round.handles[row], result));
    writes.sort_unstable();
    let mut functions = Functions {
        db,
        rows: writes.iter().map(|write| write.1).collect(),
        shift: Arc::default(),
        names: Vec::new(),
    };
    let handle = if let Identity::Rowid(rowid) = table.identity {
        rowid
    } else {
        "?1"
    };
    let mut settings = Vec::new();
    for (at, field) in schedule.fields.iter().enumerate() {
        let column = quoted(field.name());
        let mut cell = format!("{}({handle})", functions.of_values(computed.values(at))?);
        if keeps_cells && computed.statuses(at).contains(&SKIPPED) {
            let ran: Vec<bool> = computed
                .statuses(at)
                .iter()
                .map(|&status| status != SKIPPED)
                .collect();
            cell = format!(
                "CASE WHEN {}({handle}) THEN {cell} ELSE {column} END",
                functions.define(move |row| Some(ran[row]))?
            );
        }
        settings.push(format!("{column} = {cell}"));
    }
    if !settings.is_empty() {
        // A constraint's own `REPLACE` would delete raw rows.
        let sql = format!(
            "UPDATE OR ABORT {} SET {} WHERE {}",
            quoted(&table.name),
            settings.join(", "),
            at_handles(table)
        );
        let mut update = db.prepare(&sql)?;
        let mut done = 0i64;
        let has_rowids = matches!(table.identity, Identity::Rowid(_));
        for stretch in writes
            .chunk_by(|a, b| has_rowids && a.0 + 1 == b.0)
            .flat_map(|run| run.chunks(STRETCH_ROWS))
        {
            functions
                .shift
                .store(done.wrapping_sub(stretch[0].0), Relaxed);
            update.execute([stretch[0].0, stretch[stretch.len() - 1].0])?;
            done += stretch.len() as i64;
        }
    }
    // They hold the results, which would otherwise stay in memory.
    Ok(functions
        .names
        .iter()
        .try_for_each(|name| db.remove_function(name.as_str(), 1))?)
}
