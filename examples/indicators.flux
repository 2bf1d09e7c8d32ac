// A few indicators over 1,000 daily bars, shown for the last five days.

let bars = series("data/BTC-USD").toTable(1000)

bars
  .derive({
    trend: round(ema(close, 20), 2),
    strength: round(rsi(close, 14), 1),
    swing: round(atr(14), 2),
    breakout: close > shift(highest(high, 20)), // above the 20 days before this one
  })
  .select(time, close, trend, strength, swing, breakout)
  .tail(5)
