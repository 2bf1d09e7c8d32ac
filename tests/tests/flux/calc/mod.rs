//! Calculated fields.

mod against_lua;
mod editing;
mod oracle;
mod refusals;
mod running;
mod scripts;
mod tables;

use flux_calc::{Database, Definition, FieldType, Summary};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

/// A database, as Flux has it open and as another client does.
pub struct Shop {
    pub calc: Database,
    pub client: Connection,
    folder: TempDir,
}

impl Shop {
    pub fn new(sql: &str) -> Shop {
        let folder = tempfile::tempdir().unwrap();
        let calc = Database::init(folder.path().join("db")).unwrap();
        let shop = Shop {
            calc,
            client: Connection::open(folder.path().join("db")).unwrap(),
            folder,
        };
        shop.sql("PRAGMA synchronous = OFF");
        shop.sql(sql);
        shop
    }

    /// With the time series `t`, whose one raw column is `v`.
    pub fn series() -> Shop {
        Shop::new("CREATE TABLE t (entity TEXT, ts INTEGER, v INTEGER)")
    }

    pub fn sql(&self, sql: &str) {
        self.client.execute_batch(sql).unwrap();
    }

    pub fn define(&mut self, name: &str, field_type: FieldType, script: &str) {
        self.calc
            .replace("t", &Definition::new(name, field_type, script))
            .unwrap();
    }

    pub fn insert(&self, rows: &str) {
        self.sql(&format!("INSERT INTO t (entity, ts, v) VALUES {rows}"));
    }

    /// Of the one table, where nothing is refused.
    pub fn run(&mut self) -> Summary {
        let [summary] = self.calc.run().unwrap().try_into().unwrap();
        assert!(summary.errors.is_empty(), "{:?}", summary.errors);
        summary
    }

    pub fn rows(&self, sql: &str) -> Vec<Vec<Value>> {
        let mut statement = self.client.prepare(sql).unwrap();
        let columns = statement.column_count();
        statement
            .query_map([], |row| (0..columns).map(|at| row.get(at)).collect())
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    /// Rows are parted by spaces, and cells by commas.
    pub fn show(&self, sql: &str) -> String {
        let cell = |cell: &Value| match cell {
            Value::Null => "-".to_owned(),
            Value::Integer(int) => int.to_string(),
            Value::Real(float) => format!("{float:?}"),
            Value::Text(text) => text.clone(),
            Value::Blob(bytes) => format!("{bytes:?}"),
        };
        Vec::from_iter(
            self.rows(sql)
                .iter()
                .map(|row| Vec::from_iter(row.iter().map(cell)).join(",")),
        )
        .join(" ")
    }
}

const TOTAL: &str = "state.total = (state.total or 0) + row.v\nreturn state.total";
