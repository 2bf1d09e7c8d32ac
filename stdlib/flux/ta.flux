// Technical indicators. Each is `na` while it warms up. A blank line ends each def.

/// The simple moving average: the mean of the last `n` values.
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

/// The exponential moving average, with weight `2 / (n + 1)`.
def ema(x, n) =
  let length = _length(n) in _smooth(x, length, 2 / (length + 1))

/// Wilder's moving average, with weight `1 / n`.
def rma(x, n) =
  let length = _length(n) in _smooth(x, length, 1 / length)

/// The relative strength index, from 0 to 100. It is 0 while the price has not moved.
def rsi(x, n = 14) =
  let move = change(_float(x)) in
  let gain = rma(max(move, 0), n) in
  let loss = rma(max(-move, 0), n) in
  if gain + loss == 0 then 0 else 100 * (gain / (gain + loss))

/// The bar's range, stretched to reach the close before it. The first bar has none.
def trueRange(this) =
  let before = shift(this.close) in
  max(this.high, before) - min(this.low, before)

/// The average true range: Wilder's average of `trueRange`.
def atr(this, n = 14) = rma(this.trueRange(), n)
