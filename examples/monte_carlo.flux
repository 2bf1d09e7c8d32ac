// Prices three options on one stock by simulation, and checks the first against Black-Scholes.
// Each path is a row and each day a round of its loop, so no path is ever stored.

param paths = 10_000
param days = 252
param seed = 7

let spot = 100.as(price[ACME/USD])
let strike = 105.as(price[ACME/USD])
let barrier = 85.as(price[ACME/USD])
let rate = 0.03
let vol = 0.2

let dt = 1 / days

def simulate(path) =
  let step = (s, day) ->
    let shock = rand.normal(path * days + day, seed: seed) in
    let close = s.close * exp((rate - vol ^ 2 / 2) * dt + vol * sqrt(dt) * shock) in
    { close, total: s.total + close, low: min(s.low, close) } in
  iterate(days, { close: spot, total: 0 * spot, low: spot }, step)

/// Today's value of a payoff in a year, with its standard error.
def worth(payoff) = {
  value: round(exp(-rate) * mean(payoff), 4),
  error: round(exp(-rate) * stdev(payoff) / sqrt(paths), 4),
}

let end = simulate(table({ path: range(paths) }).path)
let call = max(end.close - strike, 0)

{
  formula: fin.blackScholes(spot, strike, rate, vol, expiry: 365d).call.round(4),
  european: worth(call),
  asian: worth(max(end.total / days - strike, 0)),
  knockOut: worth(if end.low > barrier then call else 0),
}
