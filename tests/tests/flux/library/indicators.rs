//! What holds for every indicator.

use super::value_of;
use flux_tests::{Settings, seeds};
use serde_json::Value;

const ROWS: usize = 120;
const ALL: &str = "{
  sma: sma(close, 5), ema: ema(close, 5), rma: rma(close, 5), wma: wma(close, 7), dema: dema(close, 4),
  tema: tema(close, 3), kama: kama(close, 4), roc: roc(close, 3), momentum: momentum(close, 3), rsi: rsi(close, 5),
  macd: macd(close, 3, 6, 2), bollinger: bollinger(close, 5), over: crossOver(close, sma(close, 3)),
  under: crossUnder(close, sma(close, 3)), range: trueRange(), atr: atr(5), adx: adx(4), cci: cci(5), mfi: mfi(4),
  willr: willr(5), obv: obv(), vwap: vwap(), stochastic: stochastic(5), donchian: donchian(5),
  keltner: keltner(5, atrLength: 3), sar: sar(), supertrend: supertrend(4, 1), filtered: dsp.convolve(close, [1, 2, 1]),
  drawdown: fin.drawdown(close), equity: fin.equity(fin.returns(close)), slope: ols(close, { volume }, 6).coef }";

/// Bars with a few gaps. From the row `fork` on, they take another way.
fn bars(seed: u64, fork: usize, scale: &str) -> String {
    format!(
        "let draw = (i, which) -> rand.uniform(8 * (if i < {fork} then i else i + {ROWS}) + which, seed: {})
         let bars = table({{ i: range({ROWS}) }})
           .derive({{ walk: 100 + cumSum(round(4 * draw(i, 0) - 2)), symbol: floor(2 * draw(i, 1)) }})
           .derive({{ close: if draw(i, 2) < 0.02 then na else walk * {scale}, volume: 1 + draw(i, 3),
                      high: (walk + draw(i, 4)) * {scale}, low: (walk - draw(i, 5)) * {scale} }})\n",
        seed % (1 << 62)
    )
}

fn rows(program: String, settings: Settings) -> Vec<Value> {
    value_of(&program, settings).as_array().unwrap().clone()
}

#[test]
fn no_indicator_looks_ahead() {
    for seed in seeds(6) {
        let fork = 1 + seed as usize % (ROWS - 20);
        let [one, other] = [ROWS, fork].map(|fork| {
            rows(
                format!("{}bars.select({ALL})", bars(seed, fork, "1")),
                Settings::FAST,
            )
        });
        assert_eq!(one[..fork], other[..fork], "seed {seed}");
        assert_ne!(one[fork..], other[fork..], "seed {seed}");
        for name in one[0].as_object().unwrap().keys() {
            assert!(
                one.iter().any(|row| row[name] != one[0][name]),
                "`{name}` never has a value"
            );
        }
    }
}

#[test]
fn a_group_gives_what_its_rows_give_alone_on_the_reference_engine() {
    for seed in seeds(2) {
        let bars = bars(seed, ROWS, "1");
        let grouped = format!(
            "{bars}bars.groupBy(symbol, maxGroups: 2).derive(all, {ALL}).where(symbol == 1).all"
        );
        let alone = format!("{bars}bars.where(symbol == 1).compact().select(all: {ALL}).all");
        assert_eq!(
            rows(grouped, Settings::FAST),
            rows(alone, Settings::JUDGE),
            "seed {seed}"
        );
    }
}

#[test]
fn tiny_prices_are_not_zero() {
    let ratios = "{ a: rsi(close), b: adx(), c: cci(), d: mfi(), e: willr(), f: stochastic(), g: roc(close, 3),
                    h: kama(close, 5) / close, i: sar() / close }";
    // A power of two changes no digit.
    let [usual, tiny] = ["1", "(1 / 2 ^ 100)"].map(|scale| {
        rows(
            format!("{}bars.select({ratios})", bars(1, ROWS, scale)),
            Settings::FAST,
        )
    });
    assert_eq!(usual, tiny);
}
