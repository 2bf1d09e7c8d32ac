// The part of `stat` and `vec` that is written in Flux. A blank line ends each def.

/// The difference from the value `n` rows earlier.
def change(x, n = 1) = x - shift(x, n)

// `value`, but `na` wherever `x` is.
def _whereKnown(x, value) = if isNa(x) then na else value

/// The running sum. A signal counts as 0 or 1.
def cumSum(x) =
  let terms = _summable(x) in
  _whereKnown(terms, scan(terms, _like(terms, 0), (total, v) -> total + fill(v, 0)))

/// The running product.
def cumProd(x) = _cumProd(_float(x))

def _cumProd(x: num) = _whereKnown(x, scan(x, _like(x, 1), (total, v) -> total * fill(v, 1)))

/// The lowest value so far.
def cumMin(x) = _whereKnown(x, scan(x, _like(x, na), (low, v) -> fill(min(low, v), fill(low, v))))

/// The highest value so far.
def cumMax(x) = _whereKnown(x, scan(x, _like(x, na), (high, v) -> fill(max(high, v), fill(high, v))))

/// Each `na` replaced by the last value before it.
def fillForward(x) = scan(x, _like(x, na), (held, v) -> fill(v, held))

/// How far each value is from the mean, in standard deviations.
def zscore(x) =
  let values = _float(x) in (values - mean(values)) / stdev(values)

// The exponentially weighted means of both columns, and the weighted mean of their deviations' product.
def _ew(x, y, lambda: f64 num) =
  let keep = _require(lambda >= 0 and lambda <= 1, "`lambda` runs from 0 to 1", lambda) in
  let a = 1 - keep in
  let xs = _whereKnown(y, _float(x)) in
  let ys = _whereKnown(x, _float(y)) in
  let start = { started: false, x: _like(xs, 0), y: _like(ys, 0), v: _like((xs - xs) * (ys - ys), 0) } in
  let step = (s, r) ->
    if isNa(r.x) then s
    else if s.started then
      let dx = r.x - s.x in
      let dy = r.y - s.y in
      s with { x: s.x + a * dx, y: s.y + a * dy, v: keep * (s.v + a * dx * dy) }
    else s with { started: true, x: r.x, y: r.y } in
  let states = scan({ x: xs, y: ys }, start, step) in
  { mean: _whereKnown(xs, states.x), v: _whereKnown(xs, states.v) }

/// The exponentially weighted mean. `lambda` is the weight that the past keeps.
def ewMean(x, lambda) = _ew(x, x, lambda).mean

/// The exponentially weighted variance, which starts at 0.
def ewVariance(x, lambda) = _ew(x, x, lambda).v

/// The square root of `ewVariance`.
def ewStdev(x, lambda) = sqrt(ewVariance(x, lambda))

/// The exponentially weighted covariance, over the rows where both are known.
def ewCov(x, y, lambda) = _ew(x, y, lambda).v

/// The exponentially weighted correlation, over the rows where both are known.
def ewCorr(x, y, lambda) =
  ewCov(x, y, lambda) / sqrt(ewVariance(_whereKnown(y, x), lambda) * ewVariance(_whereKnown(x, y), lambda))

/// The sum of the products of two vectors' elements.
def dot(a, b) = _sumWithinCells(a * b)

/// A vector's Euclidean length.
def norm(v) =
  let parts = _float(v) in sqrt(dot(parts, parts))

/// The cross product of two vectors of three elements.
def cross(a, b) =
  if len(a) == 3 and len(b) == 3 then [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
  else _require(false, "`cross` needs two vectors of three elements", na)
