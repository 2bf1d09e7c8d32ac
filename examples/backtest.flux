// A moving-average strategy on every symbol at once, with fees and a trailing stop.
// Try other settings: fluxc run examples/backtest.flux --set fast=5 --set stop=0.1

param fast = 10
param slow = 40
param stop = 0.05 // sell this far below the highest close since buying
param fee = 0.001 // of the equity, on each purchase and each sale

/// The position after one more day. `peak` is the highest close since buying.
def trade(position, today) =
  if position.long then
    let peak = max(position.peak, today.close) in
    { long: today.rising and today.close > peak * (1 - stop), peak }
  else
    { long: today.crossed, peak: today.close }

read("data/closes.csv")
  .as({ close: price })
  // Within a group, windows and scans see one symbol's rows.
  .groupBy(symbol, maxGroups: 100)
  .derive({
    rising: fill(sma(close, fast) > sma(close, slow), false),
    crossed: rising and not fill(shift(rising), false),
    long: scan({ close, rising, crossed }, { long: false, peak: na }, trade).long,

    // A position taken at one close earns the move to the next.
    held: fill(shift(long), false),
    growth: if held then close / shift(close) else 1,
    equity: cumProd(if long == held then growth else growth * (1 - fee)),
  })
  .groupBy(symbol, maxGroups: 100)
  .agg({
    purchases: sum(long and not held),
    daysHeld: sum(held),
    profit: round(last(equity) - 1, 4),
    drawdown: round(lowest(equity / cumMax(equity) - 1), 4),
    buyAndHold: round(last(close) / first(close) - 1, 4),
  })
  .sortBy(desc(profit))
