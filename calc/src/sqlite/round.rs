//! Some rows of a table in memory, and their trip through the compiled step.

use super::cells::{Cells, compare};
use super::changes::Selection;
use super::fault::Result;
use super::key::Key;
use super::slots;
use super::sql::quoted;
use super::state::Memory;
use super::table::Table;
use crate::batches::{arrow_fault, batch_of};
use crate::program::{Computed, Feed, Program};
use crate::schedule::{Roles, Schedule};
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{Field, Schema};
use arrow_select::concat::concat_batches;
use flux::Compiler;
use foldhash::HashMap;
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Round {
    pub handles: Vec<i64>,
    /// Each row's place in `keys`.
    pub entities: Vec<usize>,
    pub keys: Vec<Key>,
    pub columns: BTreeMap<String, Cells>,
    /// The rows, in the order in which they are computed.
    pub order: Vec<usize>,
    pub last_position: i64,
}

impl Round {
    /// Reads the columns that are `wanted`, and those that identify and order rows.
    pub fn read(
        db: &Connection,
        table: &Table,
        roles: &Roles,
        selection: &Selection,
        wanted: impl Fn(&String) -> bool,
    ) -> Result<Round> {
        let columns = table
            .columns
            .iter()
            .filter(|column| wanted(&column.name) || roles.order.as_ref() == Some(&column.name));
        let mut columns: Vec<(String, Cells)> = columns
            .map(|column| (column.name.clone(), Cells::new(column.is_bool)))
            .collect();
        let names = columns
            .iter()
            .map(|(name, _)| name)
            .chain(&roles.key)
            .map(|name| format!(", t.{}", quoted(name)));
        let cells: String = names
            .chain(selection.position.map(|position| format!(", {position}")))
            .collect();
        let mut statement = db.prepare(&format!(
            "SELECT {}{cells} FROM {}",
            selection.handle, selection.rows
        ))?;
        let key_at = columns.len() + 1;
        let position_at = selection.position.map(|_| statement.column_count() - 1);
        let mut round = Round::default();
        let mut rows = statement.raw_query();
        let mut key = Key::default();
        let mut places = HashMap::<Key, usize>::default();
        while let Some(row) = rows.next()? {
            let handle = row.get(0)?;
            round.handles.push(handle);
            round.last_position = position_at.map_or(Ok(handle), |at| row.get(at))?;
            for (at, (_, cells)) in columns.iter_mut().enumerate() {
                cells.push(row.get_ref(at + 1)?);
            }
            if roles.key.is_some() {
                key.set(row.get_ref(key_at)?);
                round
                    .entities
                    .push(places.get(&key).copied().unwrap_or_else(|| {
                        places.insert(key.clone(), round.keys.len());
                        round.keys.push(key.clone());
                        round.keys.len() - 1
                    }));
            }
            if columns
                .iter()
                .map(|(_, cells)| cells.text_bytes())
                .sum::<usize>()
                > selection.most_text
            {
                break;
            }
        }
        (round.columns, round.order) = (
            columns.into_iter().collect(),
            (0..round.handles.len()).collect(),
        );
        roles
            .order
            .iter()
            .for_each(|name| round.columns[name].sort(&mut round.order));
        Ok(round)
    }

    /// Whether each entity's rows come at or after its time in `latest`, which then moves on.
    pub fn follows(&self, order: &str, latest: &mut HashMap<Key, Key>) -> bool {
        let mut spans = vec![None; self.keys.len()];
        self.order
            .iter()
            .for_each(|&row| spans[self.entities[row]].get_or_insert((row, row)).1 = row);
        let times = &self.columns[order];
        self.keys
            .iter()
            .zip(spans.into_iter().flatten())
            .all(|(key, (first, last))| {
                let mut time = Key::default();
                time.set(times.cell(last));
                latest
                    .insert(key.clone(), time)
                    .is_none_or(|before| compare(before.cell(), times.cell(first)).is_le())
            })
    }

    /// `memories` has one for each key. It brings the entities' state, and takes it back. The `earlier` program is used if it fits.
    pub fn compute(
        &self,
        earlier: Option<Program>,
        schedule: &Schedule,
        memories: &mut [Memory],
        keeps_cells: bool,
        compiler: &Compiler,
    ) -> Result<(Program, Computed)> {
        let entities = Int64Array::from_iter_values(
            self.order
                .iter()
                .map(|&row| self.entities.get(row).map_or(0, |&id| id as i64)),
        );
        let mut arrays = vec![Arc::new(entities) as ArrayRef];
        let mut parts = BTreeMap::new();
        for name in schedule
            .inputs()
            .into_iter()
            .filter(|name| keeps_cells || schedule.field(name).is_none())
        {
            let first = arrays.len();
            arrays.extend(
                self.columns
                    .get(name)
                    .into_iter()
                    .flat_map(|cells| cells.parts(&self.order)),
            );
            parts.insert(name.clone(), (first..arrays.len()).collect());
        }
        let fields = arrays.iter().enumerate().map(|(at, array)| {
            Field::new(
                at.to_string(),
                array.data_type().clone(),
                array.is_nullable(),
            )
        });
        let feed = Feed {
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            key: schedule.roles.key.as_ref().map(|_| 0),
            parts,
        };

        let layout = slots::layout(schedule, memories);
        let program = earlier
            .filter(|earlier| earlier.takes(&feed, &layout))
            .map_or_else(
                || Program::compile(schedule, &feed, layout, self.order.len(), compiler),
                Ok,
            )?;
        let mut stream = if feed.key.is_some() {
            slots::load(&program, schedule, memories)
        } else {
            program.query.start()
        };
        let batches = flux::front::push(
            &mut stream,
            &batch_of(&feed.schema, arrays, self.order.len())?,
            compiler,
            &Default::default(),
        )?;
        if feed.key.is_some() {
            slots::unload(&program, &stream, memories)?;
        }
        let computed =
            Computed(concat_batches(&program.query.schema(), &batches).map_err(arrow_fault)?);
        Ok((program, computed))
    }
}
