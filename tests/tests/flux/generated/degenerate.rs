//! What the compiler can decide about a table changes no result, though it leaves loops with nothing to do.

use flux::{Compiler, Format};
use flux_tests::{Settings, printed};

const TABLE: &str = r#"let all = table({ k: [1, 1, 2], x: [1.0, 2.0, 4.0], s: ["a", "b", "a"] })"#;

/// A table that the compiler sees through, and an equal one that it does not.
const TWINS: &[(&str, &str)] = &[
    ("all.where(false)", "all.where(x > 9)"),
    (
        "all.where(isNa(k)).compact()",
        "all.where(k * k > 9).compact()",
    ),
    ("all.head(0)", "all.where(x > 9).head(3)"),
    ("all.where(true)", "all.where(x < 9)"),
    (
        r#"all.set({ k: 1, x: 1.5.as(num), s: "a" })"#,
        r#"table({ k: [1, 1, 1], x: [1.5, 1.5, 1.5], s: ["a", "a", "a"] })"#,
    ),
    (
        "all.set({ k: na.as(int), x: na.as(num), s: na.as(str) })",
        "all.set({ k: shift(k, 3), x: shift(x, 3), s: shift(s, 3) })",
    ),
    (
        "all.set({ k: sum(k), x: median(x), s: first(s) })",
        r#"table({ k: [4, 4, 4], x: [2.0, 2.0, 2.0], s: ["a", "a", "a"] })"#,
    ),
    (
        "all.set({ k: count(), x: sum(x), s: highest(s) })",
        r#"table({ k: [3, 3, 3], x: [7.0, 7.0, 7.0], s: ["b", "b", "b"] })"#,
    ),
    (
        "all.groupBy(s, maxGroups: 2).set({ k: sum(k), x: median(x), s: first(s) })",
        r#"table({ k: [3, 1, 3], x: [2.5, 2.0, 2.5], s: ["a", "b", "a"] })"#,
    ),
    ("all.head(1)", "all.where(x < 2).compact()"),
];

const USES: &[&str] = &[
    "t",
    "t.count()",
    "count(t.k)",
    "sum(t.k)",
    "first(t.s)",
    "any(t.x > 1)",
    "median(t.x)",
    "countDistinct(t.s)",
    "fold(t.x, 1, (state, x) -> state)",
    "scan(t.k, 1, (state, k) -> state + 1)",
    "t.agg({ a: mean(x), b: stdev(x), c: highest(s), d: minBy(k, x), e: last(k), f: corr(x, k) })",
    "t.select({ a: cumSum(k), b: shift(s), c: lead(x), d: fillBackward(k), e: rank(x), f: rowIndex() })",
    "t.select({ a: mean(x, 2), b: median(x, 2), c: countDistinct(s, 2), d: ema(x, 2), e: x - mean(x) })",
    "t.select({ a: at(k, 1), b: at(s, rowIndex()), c: lead(k), d: percentile(x, 0.25), e: dsp.fft(x).re })",
    "t.describe()",
    "t.sortBy(desc(x), s)",
    "t.sortBy(k).head(1).count()",
    "t.tail(1)",
    "t.distinct(s, maxGroups: 4).count()",
    "t.groupBy(k, maxGroups: 4).agg({ n: count() })",
    "t.groupBy(s, maxGroups: 4).agg({ m: median(x), u: countDistinct(k) })",
    "t.groupBy(k, maxGroups: 4).derive({ n: count(), r: rank(x), l: lead(s), c: cumSum(x) })",
    "t.groupBy(s, maxGroups: 4).tail(1).count()",
    "t.join(all.select(k, y: x), key: k, kind: Full, maxFanout: 3)",
    "all.select(k, y: x).join(t, key: k, kind: Left, maxFanout: 3)",
    "all.select(k).join(t, key: k, maxFanout: 3).count()",
    "t.semiJoin(t, key: k).describe()",
    "all.antiJoin(t, key: s).count()",
    "all.select(y: x).crossJoin(t).count()",
    "all.select(k, y: x).asofJoin(t, key: k, direction: Nearest)",
    "t.asofJoin(t.select(k, y: x, s), key: k, by: s, direction: Forward)",
    "all.select(y: x).crossJoin(t)",
    "t.concat(all).concat(t)",
    "t.concat(t).count()",
    "t.pivot(index: k, on: s, values: x, labels: [\"a\"], maxGroups: 4)",
    "t.select(a: x, b: x).unpivot(a, b).count()",
    "t.derive(v, [k, k]).explode(v)",
    "t.fillGaps(on: k, every: 1, maxRows: 9)",
    "t.assert(x > 0, \"positive\").count()",
];

#[test]
fn a_table_that_the_compiler_sees_through_gives_the_same_results() {
    let outcome = |table: &str, used: &str, settings: Settings| {
        let program = format!("{TABLE}\nlet t = {table}\n{used}");
        let query = settings
            .apply(Compiler::new().expression(&program))
            .compile();
        let query = query.unwrap_or_else(|error| panic!("{error}"));
        printed(&query, Format::Json)
            .map(|(text, _)| text)
            .map_err(|error| error.code())
    };
    for ((clear, opaque), used) in TWINS
        .iter()
        .flat_map(|twins| USES.iter().map(move |used| (twins, used)))
    {
        let expected = outcome(opaque, used, Settings::JUDGE);
        for settings in [Settings::JUDGE, Settings::FAST] {
            assert_eq!(
                outcome(clear, used, settings),
                expected,
                "{used}, where t = {clear}, with {settings}"
            );
        }
    }
}
