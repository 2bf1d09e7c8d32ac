//! Loaded tables, and what a process keeps from one query to the next.

use super::refusal;
use flux::arrow_array::cast::AsArray;
use flux::arrow_array::types::Int64Type;
use flux::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use flux::{Code, Compiler, Control, Output, Report};
use std::sync::Arc;

const ROWS: i64 = 200_000;

/// Every thousandth row is of the symbol `rare`.
fn trades() -> Compiler {
    let symbol = |row: i64| if row % 1000 == 7 { "rare" } else { "usual" };
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        (
            "sym",
            Arc::new(StringArray::from_iter_values((0..ROWS).map(symbol))),
        ),
        (
            "price",
            Arc::new(Float64Array::from(vec![1.5; ROWS as usize])),
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Compiler::new().table("t", batch.schema(), vec![batch])
}

fn run(compiler: &Compiler, program: &str) -> (i64, Report) {
    let query = compiler.clone().expression(program).compile().unwrap();
    let report = query.run(Output::Memory, &Control::new()).unwrap();
    let cells = report.tables[0].1[0].column(0).as_primitive::<Int64Type>();
    (cells.value(0), report)
}

#[test]
fn a_range_of_an_ascending_column_skips_the_other_rows() {
    let loaded = Compiler::new().loaded("t", &trades().load("t", &[]).unwrap());
    let (total, report) = run(
        &loaded,
        r#"read("t").where(id >= 70000 and id < 70010).id.sum()"#,
    );
    assert_eq!(total, 700_045);
    assert!(
        report.stats.rows_read < ROWS as u64 / 2,
        "{:?}",
        report.stats
    );
}

#[test]
fn an_index_finds_a_symbols_rows() {
    let loaded = Compiler::new().loaded("t", &trades().load("t", &["sym"]).unwrap());
    for (symbol, rows) in [("rare", 200), ("usual", ROWS - 200), ("absent", 0)] {
        let program = format!(r#"read("t").where(sym == "{symbol}").count()"#);
        assert_eq!(run(&loaded, &program).0, rows);
    }
}

#[test]
fn what_cannot_be_loaded_or_indexed_is_refused() {
    let missing = refusal(trades().load("t", &["symbol"]), Code::ErrField);
    assert_eq!(missing, "there is no column `symbol` to index");
    let float = refusal(trades().load("t", &["price"]), Code::ErrArg);
    assert_eq!(float, "column `price` holds `num`, which cannot be indexed");
    let schema = trades().load("t", &[]).unwrap().batch().schema();
    refusal(
        Compiler::new().schema("t", schema, 9).load("t", &[]),
        Code::ErrArg,
    );
    refusal(Compiler::new().load("t.csv", &[]), Code::ErrSource);
}

#[test]
fn queries_that_share_machine_code_keep_their_own_constants() {
    let compile = |(factor, symbol): (i64, &str)| {
        let program = format!(
            r#"read("t").where(id < 10).select(v: if concat(sym, "!") == "{symbol}!" then id * {factor} else 0).v.sum()"#
        );
        trades().expression(program).compile().unwrap()
    };
    let [first, second, third] = [(3, "rare"), (5, "usual"), (11, "rare")].map(compile);
    drop(first);
    for (query, expected) in [(second, 5 * 38), (third, 11 * 7)] {
        let report = query.run(Output::Memory, &Control::new()).unwrap();
        let cells = report.tables[0].1[0].column(0).as_primitive::<Int64Type>();
        assert_eq!(cells.values(), &[expected]);
    }
}
