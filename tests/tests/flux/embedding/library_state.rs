//! A stream's state follows from how the library is written, so a rewrite can lock out the states that users hold.
//!
//! The samples are never rewritten: every later release must open them.

use super::resumable::{on_examples, push, whole};
use arrow_select::concat::concat_batches;
use flux_tests::repository;

/// Every function that keeps state in a stream. Their lengths differ, so that they share little of it.
const LIBRARY: &str = r#"
let t = read("t")
let x = t.close
let y = t.volume
t.select({
  a: [sma(x, 2), ema(x, 3), rma(x, 4), wma(x, 5), dema(x, 6), tema(x, 7), kama(x, 8), momentum(x, 9)],
  rsi: rsi(x, 5), roc: roc(x, 3), macd: macd(x, 4, 9, 2), bollinger: bollinger(x, 6),
  over: crossOver(x, t.open), under: crossUnder(x, t.open), trueRange: t.trueRange(), atr: t.atr(3), adx: t.adx(4),
  cci: t.cci(5), mfi: t.mfi(6), willr: t.willr(7), obv: t.obv(), vwap: t.vwap(), stochastic: t.stochastic(8),
  donchian: t.donchian(9), keltner: t.keltner(10, 2, 5), sar: t.sar(), supertrend: t.supertrend(6),
  b: [sum(y, 2), preciseSum(y, 3), product(y, 4), mean(y, 5), weightedMean(y, x, 6), lowest(y, 7), highest(y, 8)],
  c: [minBy(y, x, 2), maxBy(y, x, 3), first(y, 4), last(y, 5), median(y, 6), percentile(y, 0.25, 7)],
  d: [variance(y, 2), stdev(y, 3), skew(y, 4), kurtosis(y, 5), cov(x, y, 6), corr(x, y, 7)],
  count: count(y, 2), distinct: countDistinct(y, 3), any: any(x > t.open, 4), all: all(x > t.open, 5),
  e: [shift(y, 2), change(y), cumSum(y), cumProd(x / t.open), cumMin(y), cumMax(y), fillForward(y)],
  f: [ewMean(y, 0.5), ewVariance(y, 0.6), ewStdev(y, 0.7), ewCov(x, y, 0.8), ewCorr(x, y, 0.9)],
  g: [foldWindow(y, 3, 0.0, (s, v) -> s / 2 + v), mergeWindow(y, 4, (p, q) -> hypot(p, q))],
  h: [fin.returns(x), fin.logReturns(x), fin.drawdown(x), fin.equity(x / t.open - 1)],
  row: rowIndex(),
})
"#;
const SAMPLE_ROWS: usize = 50;

#[test]
fn a_state_of_every_function_opens_from_each_version() {
    let bars = whole(&on_examples(r#"read("BTC-USD.csv").head(100)"#)).unwrap();
    let expected =
        whole(&on_examples(LIBRARY).table("t", bars.schema(), vec![bars.clone()])).unwrap();
    let query = on_examples(LIBRARY)
        .schema("t", bars.schema(), 1000)
        .compile_resumable()
        .unwrap();
    let [rest, expected] =
        [bars, expected].map(|batch| batch.slice(SAMPLE_ROWS, batch.num_rows() - SAMPLE_ROWS));
    for version in 1..=2 {
        let path = repository().join(format!("tests/samples/library-state-{version}.bin"));
        let mut stream = query.restore(&std::fs::read(path).unwrap()).unwrap();
        let rows = concat_batches(&query.schema(), &push(&mut stream, &rest).unwrap()).unwrap();
        assert!(rows == expected, "version {version}");
    }
}
