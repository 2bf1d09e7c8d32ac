// Technical indicators of prices and bars.
// Each is `na` while it warms up, and none looks at a later row. `n` is a constant number of rows, 1
// or more. `this` is a table of bars with the columns `high`, `low` and `close`. Inside a verb you can
// leave it out, as in `bars.derive({ risk: atr(14) })`.

/// The simple moving average: the mean of the last `n` values.
/// It is the window `mean(x, n)`, so it is `na` while it covers an `na`.
///
/// > sma([2, 4, 6, 10], 2)
/// [null,3.0,5.0,8.0]
def sma(x, n) = mean(x, _length(n))

// Starts at the mean of the first `n` values, then moves toward each new one by `weight` of the gap.
def _smooth(x, n, weight) =
  let values = _float(x) in
  let step = (s, v) ->
    if isNa(v) then s
    else if s.seen >= n then s with { average: s.average + weight * (v - s.average) }
    else
      let total = s.total + v in
      { seen: s.seen + 1, total, average: if s.seen + 1 < n then s.average else total / n } in
  _whereKnown(values, scan(values, { seen: 0, total: _like(values, 0), average: _like(values, na) }, step).average)

/// The exponential moving average, which gives each new value the weight `2 / (n + 1)`.
/// It starts at the mean of the first `n` values, and is an `f64` in the dimension of `x`. A row with `na`
/// gives `na`, and does not count.
///
/// > ema([2, 4, 6, 10], 3)
/// [null,null,4.0,7.0]
def ema(x, n) =
  let length = _length(n) in _smooth(x, length, 2 / (length + 1))

/// Wilder's moving average, which gives each new value the weight `1 / n`.
/// It starts, and treats `na`, as `ema` does.
///
/// > rma([2, 4, 6, 10], 2)
/// [null,3.0,4.5,7.25]
def rma(x, n) =
  let length = _length(n) in _smooth(x, length, 1 / length)

/// The relative strength index, from 0 to 100.
/// It is the share of gains in all moves, both averaged by `rma`, so the first `n` rows are `na`. It is 0
/// while the price has not moved.
///
/// > rsi([10, 11, 12, 11], 2)
/// [null,null,100.0,50.0]
def rsi(x, n = 14) =
  let move = change(_float(x)) in
  let gain = rma(max(move, 0), n) in
  let loss = rma(max(-move, 0), n) in
  if gain + loss == 0 then 0 else 100 * (gain / (gain + loss))

/// The bar's range, stretched to reach the close before it.
/// The first bar has none. Prices give a `level`.
///
/// > table({ high: [11, 15, 14], low: [9, 13, 12], close: [10, 14, 13] }).trueRange()
/// [null,5,2]
def trueRange(this) =
  let before = shift(this.close) in
  max(this.high, before) - min(this.low, before)

/// The average true range: Wilder's average of `trueRange`.
/// The first `n` bars have none. Prices give a `level`.
///
/// > table({ high: [11, 15, 14], low: [9, 13, 12], close: [10, 14, 13] }).derive({ risk: atr(2) })
/// high,low,close,risk
/// 11,9,10,
/// 15,13,14,
/// 14,12,13,3.5
def atr(this, n = 14) = rma(this.trueRange(), n)
