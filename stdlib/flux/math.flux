// The part of `math` that is written in Flux. A blank line ends each def.

/// `x`, but no lower than `lo` and no higher than `hi`.
def clamp(x, lo, hi) = min(max(x, lo), hi)

/// Whether `x` is from `lo` to `hi`, both included.
def between(x, lo, hi) = x >= lo and x <= hi

/// A temperature reading in `degF`, `K` or `degC`, as `meas[degC]`.
def celsius(t) =
  let unit = _scaleOf(t) in
  let reading = t.as(f64).as(num) in
  (if unit == "meas[degF]" then (reading - 32) * 5 / 9
   else if unit == "meas[K]" then reading - 273.15
   else reading).as(meas[degC])

/// A temperature reading in `degC`, `K` or `degF`, as `meas[degF]`.
def fahrenheit(t) =
  if _scaleOf(t) == "meas[degF]" then t.as(f64) else (celsius(t).as(num) * 9 / 5 + 32).as(meas[degF])

/// A temperature reading in `degC`, `degF` or `K`, as `meas[K]`.
def kelvin(t) = if _scaleOf(t) == "meas[K]" then t.as(f64) else (celsius(t).as(num) + 273.15).as(meas[K])

// Anything but the three scales is passed as `degC`, which refuses it by its dimension.
def _scaleOf(t) =
  let unit = kindOf(_like(t.as(f64), na)) in
  if isIn(unit, ["meas[degC]", "meas[degF]", "meas[K]"]) then unit else _inCelsius(t.as(f64))

def _inCelsius(temperature: meas[degC]) = temperature
