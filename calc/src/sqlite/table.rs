//! A user's table: its columns, and which of them were born calculated.

use super::definitions::Stored;
use super::fault::{Fault, Result};
use super::sql::quoted;
use crate::definition::{Definition, FieldType};
use crate::schedule::Schedule;
use flux_ir::{Code, Diagnostic};
use rusqlite::{Connection, OptionalExtension};

/// A calculated column's default. Being part of the schema, it follows a rename, and is gone with a drop.
const BORN_CALCULATED: &str = "NULL/*calculated*/";

pub struct Column {
    pub name: String,
    pub declared: String,
    pub is_calculated: bool,
    /// SQLite stores a boolean as 0 or 1.
    pub is_bool: bool,
}

impl Column {
    pub fn declared_kind(&self) -> Option<&'static str> {
        let has = |word: &str| self.declared.contains(word);
        match self.is_bool {
            _ if self.is_calculated => None,
            true => Some("signal"),
            false => (!has("INT") && (has("CHAR") || has("CLOB") || has("TEXT"))).then_some("str"),
        }
    }
}

/// What tells one stored row from another.
pub enum Identity {
    /// Under a name that no column hides.
    Rowid(&'static str),
    /// Each column with its collation.
    PrimaryKey(Vec<(String, String)>),
}

pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub identity: Identity,
    is_strict: bool,
}

fn raw_column(name: &str) -> Diagnostic {
    Diagnostic::new(Code::ErrField, format!("`{}` is a raw column, and a field never writes one", name.escape_debug()))
        .help("give the field another name; or, if a copy of the table made it raw, drop the column and run again")
}

impl Table {
    pub fn find(db: &Connection, name: &str) -> Result<Option<Table>> {
        let listing = r"SELECT name, wr, strict FROM pragma_table_list WHERE schema = 'main' AND type = 'table'
            AND name = ?1 COLLATE NOCASE AND name NOT LIKE 'x\_calc\_%' ESCAPE '\' AND name NOT LIKE 'x\_re\_cursors' ESCAPE '\'
            AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";
        let found = db
            .query_row(listing, [name], |row| <(String, bool, bool)>::try_from(row))
            .optional()?;
        let Some((name, lacks_rowid, is_strict)) = found else {
            return Ok(None);
        };
        let column = |row: &rusqlite::Row<'_>| {
            let (name, declared, is_calculated): (String, String, bool) = row.try_into()?;
            Ok(Column {
                name,
                is_bool: declared.starts_with("BOOL"),
                declared,
                is_calculated,
            })
        };
        let mut listing = db.prepare(
            "SELECT name, upper(type), dflt_value IS ?2 FROM pragma_table_xinfo(?1, 'main')",
        )?;
        let columns: Vec<Column> = listing
            .query_map([&name, BORN_CALCULATED], column)?
            .collect::<Result<_, _>>()?;
        let is_free = |alias: &&str| {
            columns
                .iter()
                .all(|column| !column.name.eq_ignore_ascii_case(alias))
        };
        let identity = if lacks_rowid {
            let mut key =
                db.prepare("SELECT name, coll FROM pragma_index_xinfo(?1, 'main') WHERE key")?;
            Identity::PrimaryKey(
                key.query_map([&name], |row| row.try_into())?
                    .collect::<Result<_, _>>()?,
            )
        } else {
            Identity::Rowid(
                ["_rowid_", "rowid", "oid"]
                    .into_iter()
                    .find(is_free)
                    .ok_or_else(|| {
                        let message = format!(
                            "the columns of `{}` hide every name of its rowid",
                            name.escape_debug()
                        );
                        Fault::new(Code::ErrField, message, "rename its column `_rowid_`")
                    })?,
            )
        };
        Ok(Some(Table {
            name,
            columns,
            identity,
            is_strict,
        }))
    }

    pub fn missing(name: &str) -> Diagnostic {
        Diagnostic::new(
            Code::ErrName,
            format!("the database has no table `{}` that can take fields", name.escape_debug()),
        )
        .help(
            "create the table, or after a rename update `target_table` in `x_calc_columns`; a view cannot take fields",
        )
    }

    pub fn required(db: &Connection, name: &str) -> Result<Table> {
        Table::find(db, name)?.ok_or_else(|| flux::front::error(&[], Table::missing(name)).into())
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// All its columns, as a list in SQL.
    pub fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| quoted(&column.name))).join(", ")
    }

    /// Also gives each calculated column the spelling and the type of its field.
    pub fn schedule(&mut self, stored: &Stored) -> Schedule {
        let mut definitions = stored.sound();
        let mut refused = Vec::from_iter(stored.refused());
        definitions.retain(
            |Definition {
                 name,
                 field_type,
                 enabled,
                 ..
             }| {
                match self
                    .columns
                    .iter_mut()
                    .find(|column| column.name.eq_ignore_ascii_case(name))
                {
                    Some(column) if column.is_calculated => {
                        (column.name, column.is_bool) =
                            (name.clone(), *field_type == FieldType::Bool)
                    }
                    Some(_) => {
                        refused.extend(
                            enabled.then(|| (name.clone(), stored.error(name, raw_column(name)))),
                        );
                        return false;
                    }
                    None => {}
                }
                true
            },
        );
        let names: Vec<String> = self
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let mut schedule = Schedule::new(&self.name, &definitions, &names);
        schedule.refused.splice(..0, refused);
        schedule
    }

    fn declaration(&self, field_type: FieldType) -> &'static str {
        match field_type {
            FieldType::Bool if !self.is_strict => "BOOLEAN",
            FieldType::Bool | FieldType::Int => "INTEGER",
            FieldType::Float64 => "REAL",
            FieldType::String => "TEXT",
        }
    }

    /// Makes sure that the field has a column that stores its values as they are.
    pub fn provide_column(
        &mut self,
        db: &Connection,
        Definition {
            name, field_type, ..
        }: &Definition,
    ) -> Result<()> {
        let table = quoted(&self.name);
        let column = quoted(name);
        let wanted = self.declaration(*field_type);
        let add = |column: &str, declared: &str| {
            format!(
                "ALTER TABLE {table} ADD COLUMN {column} {declared} DEFAULT ({BORN_CALCULATED});"
            )
        };
        let untyped = if self.is_strict { "ANY" } else { "" };
        let stores_as_is = |declared: &str| {
            declared == untyped
                || declared.replace("BOOLEAN", "INTEGER") == wanted.replace("BOOLEAN", "INTEGER")
        };
        match self.column(name) {
            Some(own) if stores_as_is(&own.declared) => {}
            // The old values keep their type, so from here on the column has none.
            Some(_) => db
                .execute_batch(&format!(
                    "{} UPDATE {table} SET x_calc_retyped = {column}; ALTER TABLE {table} DROP COLUMN {column};
                    ALTER TABLE {table} RENAME COLUMN x_calc_retyped TO {column};",
                    add("x_calc_retyped", untyped)
                ))
                .map_err(|cause| {
                    let message =
                        format!("the column `{}` cannot change its type to {field_type}: {cause}", name.escape_debug());
                    Fault::new(
                        Code::ErrField,
                        message,
                        "drop the index or view that names it, or change the field's type back",
                    )
                })?,
            None => {
                db.execute_batch(&add(&column, wanted))?;
                let is_bool = *field_type == FieldType::Bool;
                self.columns.push(Column {
                    name: name.clone(),
                    declared: wanted.to_owned(),
                    is_calculated: true,
                    is_bool,
                });
            }
        }
        Ok(())
    }
}
