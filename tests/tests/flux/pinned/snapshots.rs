//! What people read: diagnostics, plans and the graph. These may change, under review with `cargo insta`.

use flux::{Compiler, Output, Stage};
use flux_tests::repository;
use insta::assert_snapshot;

const VWAP: &str = r#"series("BTC-USD").where(close > open)
  .groupBy({ y: year(time) }, maxGroups: 10).agg({ vwap: sum(close * volume) / sum(volume) })"#;

fn compiler(program: &str) -> Compiler {
    Compiler::new()
        .allow_files(|_| true)
        .data_dir(repository().join("examples/data"))
        .threads(2)
        .expression(program)
}

fn refusal(program: &str) -> String {
    format!(
        "{program}\n\n{}",
        compiler(program)
            .compile()
            .expect_err("the program is refused")
    )
}

/// Without the sizes, which the tests of memory judge.
fn explained(program: &str) -> String {
    let text = compiler(program)
        .compile()
        .unwrap()
        .explain(&Output::Digest)
        .unwrap();
    format!("{program}\n\n{}", text.split("\nmemory:").next().unwrap())
}

#[test]
fn independent_errors_come_together() {
    assert_snapshot!(refusal(
        "let bars = series(\"BTC-USD\")\nbars.derive({ a: close + volume, b: clsoe, c: emma(close, 3) })"
    ));
}

#[test]
fn parsing_recovers_at_the_next_item() {
    assert_snapshot!(refusal("let a = (1 + \ndef f(x) = x && true\nf(a"));
}

#[test]
fn a_fault_in_the_library_points_at_the_call() {
    assert_snapshot!(refusal("read(\"trades.csv\").select(r: rsi(symbol))"));
}

#[test]
fn a_budget_names_what_costs_most() {
    let program = "table({ i: range(100000000) }).sortBy(desc(i))";
    let error = compiler(program)
        .budget(1 << 28)
        .disk(1 << 30)
        .compile()
        .err()
        .unwrap();
    assert_snapshot!(error.to_string());
}

#[test]
fn a_filter_and_a_grouping_are_one_pass() {
    assert_snapshot!(explained(VWAP));
}

#[test]
fn a_join_stores_only_one_side() {
    assert_snapshot!(explained(
        r#"read("closes.csv").join(read("companies.csv"), key: symbol, maxFanout: 1).sortBy(desc(close)).head(3)"#
    ));
}

#[test]
fn an_analyzed_plan_counts_the_rows_of_each_step() {
    let program = r#"read("closes.csv").join(read("companies.csv"), key: symbol, maxFanout: 1)
  .where(close > 100).groupBy(sector, maxGroups: 10).agg({ days: count() })"#;
    let query = compiler(program).compile().unwrap();
    let text = query.explain_analyze(&flux::Control::new()).unwrap();
    let (steps, _) = text.split_once("\nmemory:").unwrap();
    // Times and sizes vary, so their two columns are left out.
    let without_measures = |line: &str| match line.starts_with(' ') {
        true => format!("{}{}\n", &line[..11], &line[32..]),
        false => format!("{line}\n"),
    };
    assert_snapshot!(String::from_iter(steps.lines().map(without_measures)));
}

#[test]
fn a_broadcast_reduction_takes_a_second_pass() {
    assert_snapshot!(explained(r#"read("trades.csv").select(z: zscore(price))"#));
}

#[test]
fn the_graph_shares_subexpressions() {
    let program = r#"read("trades.csv").select(a: price * 2 + 1, b: cumSum(price * 2))"#;
    assert_snapshot!(compiler(program).emit(Stage::Ir).unwrap());
}

#[test]
fn a_masked_sum_is_two_small_kernels() {
    assert_snapshot!(
        compiler(r#"read("trades.csv").where(size > 100).price.sum()"#)
            .emit(Stage::Plan)
            .unwrap()
    );
}

#[test]
fn a_narrow_terminal_loses_the_middle_columns() {
    let program = r#"table({ key: ["a", "b"], one: [1, 10], two: [2, 20], three: [3, 30], derived: [0.5, na] })"#;
    let query = Compiler::new().expression(program).compile().unwrap();
    let drawn = |width| {
        flux_tests::printed(&query, flux::Format::TableWithin(width))
            .unwrap()
            .0
    };
    insta::assert_snapshot!([37, 36, 24, 5].map(drawn).concat());
}
