"""Everyday questions about quotes and trades, each as a newcomer would write it."""

import json
from collections.abc import Callable
from datetime import timedelta

import polars as pl
import tick_loops
from polars import col
from tick_data import EXCHANGES, OPEN, SYMBOLS
from workload import Frames, Workload

BUSY, USUAL, QUIET = SYMBOLS[0], SYMBOLS[40], SYMBOLS[2000]
FIFTY, THOUSAND = SYMBOLS[30:1530:30], SYMBOLS[2::3]
BY_SYMBOL = "groupBy(sym, maxGroups: 4000)"
MID = (col("bid") + col("ask")) / 2
SPREAD = col("ask") - col("bid")
VWAP = (col("price") * col("size")).sum() / col("size").sum()
#: A query of the quotes and the trades.
Query = Callable[[pl.LazyFrame, pl.LazyFrame], pl.LazyFrame]


def tick(
    name: str,
    flux: str,
    polars: Query | None = None,
    sql: str | None = None,
    keys: str = "",
    numba: Callable[[Frames], pl.DataFrame] | None = None,
) -> Workload:
    tables = [table for table in ("quotes", "trades") if table in flux]
    return Workload(
        name,
        None,
        tables,
        "".join(f'let {table} = read("{table}")\n' for table in tables) + flux,
        (lambda t: polars(t["quotes"], t["trades"])) if polars else None,
        sql,
        others={"Numba": numba} if numba else {},
        keys=keys.split(),
    )


def during(start: int, minutes: int) -> tuple[str, pl.Expr, str]:
    """Some minutes from that many after the open, in Flux, Polars and SQL."""
    low, high = (OPEN + timedelta(minutes=m) for m in (start, start + minutes))
    a, b = (f"{end:%Y-%m-%dT%H:%M:%S}Z" for end in (low, high))
    return (
        f"time >= @{a} and time < @{b}",
        col("time").is_between(low, high, closed="left"),
        f"time >= '{a}' and time < '{b}'",
    )


def among(names: list[str]) -> tuple[str, pl.Expr, str]:
    listed = ", ".join(f"'{name}'" for name in names)
    if len(names) == 1:
        return f'sym == "{names[0]}"', col("sym") == names[0], f"sym = {listed}"
    flux = f"isIn(sym, {json.dumps(names)})"
    return flux, col("sym").is_in(names), f"sym in ({listed})"


def both(*tests: tuple[str, pl.Expr, str]) -> tuple[str, pl.Expr, str]:
    flux, polars, sql = zip(*tests, strict=True)
    return " and ".join(flux), polars[0] & polars[1], " and ".join(sql)


def rows(name: str, test: tuple[str, pl.Expr, str]) -> Workload:
    flux, polars, sql = test
    return tick(
        f"quotes of {name}",
        f"quotes.where({flux})",
        lambda q, _: q.filter(polars),
        f"from quotes where {sql}",
        "time sym bid ask bsize asize",
    )


def along(name: str, flux: str, polars: pl.Expr) -> Workload:
    """DuckDB's windows sort the rows, and are many times slower than Polars'."""
    return tick(
        f"{name} by symbol",
        f"trades.{BY_SYMBOL}.derive(result, {flux}).select(result)",
        lambda _, t: t.select(result=polars.over("sym")),
    )


def looped(name: str, flux: str, numba: Callable[[Frames], pl.DataFrame]) -> Workload:
    program = f"trades.{BY_SYMBOL}.derive(result, {flux}).select(result)"
    return tick(f"{name} by symbol", program, numba=numba)


def with_quotes(trades: pl.LazyFrame, quotes: pl.LazyFrame, *by: str) -> pl.LazyFrame:
    right = quotes.select("time", *by, "bid", "ask")
    return trades.join_asof(right, on="time", by=by, check_sortedness=False)


FEW, MANY, HOUR = among(FIFTY), among(THOUSAND), during(120, 60)
FEW_IN_AN_HOUR = both(FEW, HOUR)

WORKLOADS = [
    rows("one minute", during(90, 1)),
    rows("half an hour", during(90, 30)),
    rows("the busiest symbol", among([BUSY])),
    rows("a quiet symbol", among([QUIET])),
    rows("one symbol in an hour", both(among([USUAL]), HOUR)),
    rows("50 symbols", FEW),
    tick(
        "last quote of 50 symbols",
        f"quotes.where({FEW[0]}).{BY_SYMBOL}.agg({{ bid: last(bid), ask: last(ask) }})",
        lambda q, _: q.filter(FEW[1]).group_by("sym").agg(col("bid", "ask").last()),
        keys="sym",
    ),
    tick(
        "VWAP of 50 symbols in an hour",
        f"trades.where({FEW_IN_AN_HOUR[0]}).{BY_SYMBOL}.agg({{ vwap: weightedMean(price, size) }})",
        lambda _, t: t.filter(FEW_IN_AN_HOUR[1]).group_by("sym").agg(VWAP),
        f"select sym, sum(price * size) / sum(size) from trades where {FEW_IN_AN_HOUR[2]} group by sym",
        "sym",
    ),
    tick(
        "mean spread of 1,000 symbols",
        f"quotes.where({MANY[0]}).{BY_SYMBOL}.agg({{ spread: mean(ask - bid) }})",
        lambda q, _: q.filter(MANY[1]).group_by("sym").agg(SPREAD.mean()),
        f"select sym, avg(ask - bid) from quotes where {MANY[2]} group by sym",
        "sym",
    ),
    tick(
        "five-minute volume of 1,000 symbols",
        f"""trades.where({MANY[0]})
              .groupBy({{ sym, bar: truncate(time, 5m) }}, maxGroups: 100000).agg({{ volume: sum(size) }})""",
        lambda _, t: (
            t.filter(MANY[1])
            .group_by("sym", bar=col("time").dt.truncate("5m"))
            .agg(col("size").sum())
        ),
        f"select sym, time_bucket(interval 5 minutes, time), sum(size) from trades where {MANY[2]} group by all",
        "sym bar",
    ),
    tick(
        "odd lots by exchange",
        """trades.where(contains(cond, "I")).groupBy(ex, maxGroups: 20)
             .agg({ n: count(), volume: sum(size) })""",
        lambda _, t: (
            t.filter(col("cond").str.contains("I", literal=True))
            .group_by("ex")
            .agg(pl.len(), col("size").sum())
        ),
        "select ex, count(*), sum(size) from trades where contains(cond, 'I') group by ex",
        "ex",
    ),
    tick(
        "as-of join by symbol",
        "trades.asofJoin(quotes, key: time, by: sym, take: [bid, ask])",
        lambda q, t: with_quotes(t, q, "sym"),
    ),
    tick(
        "as-of join by symbol and exchange",
        "trades.asofJoin(quotes, key: time, by: [sym, ex], take: [bid, ask])",
        lambda q, t: with_quotes(t, q, "sym", "ex"),
    ),
    tick(
        "as-of join of one symbol's trades",
        f'trades.where(sym == "{USUAL}").asofJoin(quotes, key: time, by: sym, take: [bid, ask])',
        # Polars does not pass the filter on to the quotes, so it is written for both.
        lambda q, t: with_quotes(
            t.filter(col("sym") == USUAL), q.filter(col("sym") == USUAL), "sym"
        ),
    ),
    tick(
        "effective spread by symbol",
        f"""trades.asofJoin(quotes, key: time, by: sym, take: [bid, ask])
              .{BY_SYMBOL}.agg({{ spread: mean(2 * abs(price - (bid + ask) / 2)) }})""",
        lambda q, t: (
            with_quotes(t, q, "sym")
            .group_by("sym")
            .agg((2 * (col("price") - MID).abs()).mean())
        ),
        keys="sym",
    ),
    looped(
        "trailing stop",
        "scan(price, 0.0, (stop, p) -> if p < stop then p * 0.998 else max(stop, p * 0.998))",
        tick_loops.trailing_stops,
    ),
    looped(
        "volume bars",
        """scan(size, { filled: 0, number: 0 }, (bar, n) ->
             if bar.filled >= 10000 then { filled: n, number: bar.number + 1 }
             else bar with { filled: bar.filled + n }).number""",
        tick_loops.volume_bars,
    ),
    looped(
        "runs of rising prices",
        "scan(price > shift(price), 0, (length, rose) -> if fill(rose, false) then length + 1 else 0)",
        tick_loops.rising_runs,
    ),
    tick(
        "one-minute OHLC bars",
        """trades.groupBy({ sym, bar: truncate(time, 1m) }, maxGroups: 1200000)
             .agg({ open: first(price), high: highest(price), low: lowest(price), close: last(price),
                    volume: sum(size) })""",
        lambda _, t: t.group_by("sym", bar=col("time").dt.truncate("1m")).agg(
            open=col("price").first(),
            high=col("price").max(),
            low=col("price").min(),
            close=col("price").last(),
            volume=col("size").sum(),
        ),
        keys="sym bar",
    ),
    tick(
        "volume pivoted by exchange",
        f"trades.pivot(index: sym, on: ex, values: sum(size), labels: {json.dumps(EXCHANGES)}, maxGroups: 4000)",
        lambda _, t: (
            t.group_by("sym", "ex")
            .agg(col("size").sum())
            .pivot("ex", EXCHANGES, index="sym", values="size")
        ),
        f"pivot trades on ex in {tuple(EXCHANGES)} using sum(size) group by sym",
        "sym",
    ),
    tick(
        "each symbol's largest trades",
        f"trades.{BY_SYMBOL}.where(size == highest(size))",
        lambda _, t: t.filter(col("size") == col("size").max().over("sym")),
    ),
    tick(
        "median spread by symbol",
        f"quotes.{BY_SYMBOL}.agg({{ spread: median(ask - bid) }})",
        lambda q, _: q.group_by("sym").agg(SPREAD.median()),
        "select sym, median(ask - bid) from quotes group by sym",
        "sym",
    ),
    tick(
        "trades sorted by symbol",
        "trades.sortBy(sym, time)",
        lambda _, t: t.sort("sym", "time", maintain_order=True),
    ),
    tick(
        "the 100 largest trades",
        "trades.sortBy(desc(price * size)).head(100)",
        lambda _, t: t.sort(col("price") * col("size"), descending=True).head(100),
        "from trades order by price * size desc limit 100",
    ),
    tick(
        "VWAP by symbol",
        f"trades.{BY_SYMBOL}.agg({{ vwap: weightedMean(price, size) }})",
        lambda _, t: t.group_by("sym").agg(VWAP),
        "select sym, sum(price * size) / sum(size) from trades group by sym",
        "sym",
    ),
    tick(
        "time-weighted spread by symbol",
        f"quotes.{BY_SYMBOL}.agg({{ spread: weightedMean(shift(ask - bid), change(time) / 1s) }})",
        lambda q, _: q.group_by("sym").agg(
            (SPREAD.shift() * col("time").diff().dt.total_microseconds()).sum()
            / col("time").diff().dt.total_microseconds().sum()
        ),
        keys="sym",
    ),
    tick(
        "correlation of sizes by symbol",
        f"quotes.{BY_SYMBOL}.agg({{ r: corr(bsize, asize) }})",
        lambda q, _: q.group_by("sym").agg(pl.corr("bsize", "asize")),
        "select sym, corr(bsize, asize) from quotes group by sym",
        "sym",
    ),
    along("mean of 20 trades", "mean(price, 20)", col("price").rolling_mean(20)),
    along(
        "exponential mean",
        "ewMean(price, 0.94)",
        col("price").ewm_mean(alpha=0.06, adjust=False),
    ),
    along("running volume", "cumSum(size)", col("size").cum_sum()),
    along("returns", "price / shift(price)", col("price") / col("price").shift()),
]
