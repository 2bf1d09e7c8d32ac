// Each trade beside the quote that stood when it was made, then five-minute bars.

let trades = read("data/trades.csv").as({ price: price, size: int volume })
let quotes = read("data/quotes.csv").as({ bid: price, ask: price })

trades
  // The same symbol's latest quote, or `na` if that is over five seconds old.
  .asofJoin(quotes, key: time, by: symbol, tolerance: 5s)
  .groupBy({ symbol, start: truncate(time, 5m) }, maxGroups: 1000)
  .agg({
    open: first(price),
    high: highest(price),
    low: lowest(price),
    close: last(price),
    volume: sum(size),
    vwap: round(sum(price * size) / sum(size), 4),
    spread: round(mean(ask - bid), 4), // reductions skip `na`
    unquoted: sum(isNa(bid)),
  })
  .sortBy(symbol, start)
