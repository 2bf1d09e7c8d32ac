// A risk report for four holdings, rebalanced to their weights every day.
// Try another level: fluxc run examples/portfolio_risk.flux --set confidence=0.99

param confidence = 0.95
param riskFree = 0.03 // a year

let symbols = ["ALDR", "BRCH", "CEDR", "ELMS"]
let weights = [0.4, 0.1, 0.3, 0.2]

let daily = read("data/closes.csv")
  .as({ close: price })
  .groupBy(symbol, maxGroups: 100)
  .derive({ gain: fin.returns(close) })
  .where(not isNa(gain))

// A row for each day. The market is every symbol in the file, in equal parts.
let days = daily
  .pivot(index: date, on: symbol, values: gain, labels: symbols, maxGroups: 1000)
  .join(daily.groupBy(date, maxGroups: 1000).agg({ market: mean(gain) }), key: date, maxFanout: 1)
  .derive({ gain: dot(weights, [ALDR, BRCH, CEDR, ELMS]) })

let holdings = days.select(ALDR, BRCH, CEDR, ELMS)
let covariance = linalg.covMatrix(holdings)
let correlation = linalg.corrMatrix(holdings)

// Each holding's part of the portfolio's variance.
let parts = weights * linalg.matmul(covariance, weights)

{
  portfolio: days.agg({
    growth: round(last(fin.equity(gain)) - 1, 4),
    volatility: round(fin.volatility(gain, period: 1d, year: 252d), 4),
    sharpe: round(fin.sharpe(gain, period: 1d, year: 252d, riskFree: riskFree), 4),
    drawdown: round(fin.maxDrawdownOfReturns(gain), 4),
    valueAtRisk: round(fin.valueAtRisk(gain, confidence), 4), // over one day
    expectedShortfall: round(fin.expectedShortfall(gain, confidence), 4),
    beta: round(fin.beta(gain, market), 4),
  }),
  holdings: table({ i: range(len(symbols)) }).select(
    symbol: symbols[i],
    weight: weights[i],
    volatility: round(sqrt(252 * covariance[i][i]), 4),
    shareOfRisk: round(parts[i] / sum(parts), 4),
    correlations: round(correlation[i], 2),
  ),
}
