"""The workloads on tables in memory."""

import numpy as np
import polars as pl
import talib
from numpy.typing import NDArray
from polars import col
from workload import Frames, Workload

STACK = """
let t = read("bars").derive({
  slow: sma(close, 20), fast: ema(close, 12), trend: ema(close, 26), strength: rsi(close, 14),
  span: atr(14), spread: stdev(close, 20, ddof: 0), usual: sma(volume, 20) })
  .derive(entry, fill(fast > trend and close > slow + spread and strength < 70
                      and high - low > span and volume > usual, false))
"""
INDICATORS = ["slow", "fast", "trend", "strength", "span", "spread", "usual"]


def talib_stack(frames: Frames) -> tuple[list[NDArray[np.float64]], NDArray[np.bool_]]:
    high, low, close, volume = (column.to_numpy() for column in frames["bars"])
    slow, usual = talib.SMA(close, 20), talib.SMA(volume, 20)
    fast, trend = talib.EMA(close, 12), talib.EMA(close, 26)
    strength, span = talib.RSI(close, 14), talib.ATR(high, low, close, 14)
    spread = talib.STDDEV(close, 20)
    entry = (fast > trend) & (close > slow + spread) & (strength < 70)
    entry &= (high - low > span) & (volume > usual)
    return [slow, fast, trend, strength, span, spread, usual], entry


def talib_entries(frames: Frames) -> pl.DataFrame:
    columns, entry = talib_stack(frames)
    rows = np.flatnonzero(entry)
    return pl.DataFrame({n: c[rows] for n, c in zip(INDICATORS, columns, strict=True)})


def talib_columns(frames: Frames) -> pl.DataFrame:
    columns, entry = talib_stack(frames)
    return pl.DataFrame(dict(zip(INDICATORS, columns, strict=True)) | {"entry": entry})


def filter_and_sum(percent: int) -> Workload:
    share = percent / 100
    return Workload(
        f"filter and sum of products, {percent}% selected",
        0.9,
        ["trades.arrow"],
        f'read("trades").where(luck < {share}).agg({{ total: sum(price * size) }})',
        lambda t: (
            t["trades"]
            .filter(col("luck") < share)
            .select(total=(col("price") * col("size")).sum())
        ),
        f"select sum(price * size) from trades where luck < {share}",
    )


def group_by(name: str, key: str, groups: int) -> Workload:
    return Workload(
        name,
        1.5,
        ["trades.arrow"],
        f'read("trades").groupBy({key}, maxGroups: {groups})'
        ".agg({ total: sum(size), average: mean(price) })",
        lambda t: t["trades"].group_by(key).agg(col("size").sum(), col("price").mean()),
        f"select {key}, sum(size), avg(price) from trades group by {key}",
        keys=[key],
    )


def as_of(name: str, by: str | None) -> Workload:
    return Workload(
        name,
        1.5,
        ["trades.arrow", "quotes.arrow"],
        f'read("trades").asofJoin(read("quotes"), key: time, take: [bid]{f", by: {by}" if by else ""})'
        ".agg({ total: sum(price - bid) })",
        lambda t: (
            t["trades"]
            .set_sorted("time")
            .join_asof(
                t["quotes"].set_sorted("time"), on="time", by=by, check_sortedness=False
            )
            .select((col("price") - col("bid")).sum())
        ),
        "select sum(price - bid) from trades t asof join quotes q on t.time >= q.time"
        + (f" and t.{by} = q.{by}" if by else ""),
    )


WORKLOADS = [
    Workload(
        "seven indicators and a mask, the masked rows out",
        3,
        ["bars.arrow"],
        f"{STACK} t.where(entry).select({', '.join(INDICATORS)})",
        others={"TA-Lib": talib_entries},
    ),
    Workload(
        "seven indicators and a mask, every row out",
        3,
        ["bars.arrow"],
        f"{STACK} t.select({', '.join(INDICATORS)}, entry)",
        others={"TA-Lib": talib_columns},
    ),
    Workload(
        "a trailing stop by scan",
        1 / 1.3,
        ["bars.arrow"],
        """fold(read("bars").close, { stop: 0.0, exits: 0.0 }, (s, close) ->
             if close < s.stop then { stop: close * 0.98, exits: s.exits + 1 }
             else s with { stop: max(close * 0.98, s.stop) })""",
        races_rust_loop=True,
    ),
    filter_and_sum(2),
    filter_and_sum(50),
    Workload(
        "windows and EW means for 500 symbols",
        5,
        ["trades.arrow"],
        """read("trades").groupBy(symbol, maxGroups: 500)
             .derive({ m: mean(price, 20), s: stdev(price, 20), e: ewMean(price, 0.94) })
             .select(m, s, e)""",
        lambda t: t["trades"].select(
            m=col("price").rolling_mean(20).over("symbol"),
            s=col("price").rolling_std(20).over("symbol"),
            e=col("price").ewm_mean(alpha=0.06, adjust=False).over("symbol"),
        ),
    ),
    Workload(
        "VWAP by day",
        1.5,
        ["trades.arrow"],
        """read("trades").groupBy({ day: time.as(date) }, maxGroups: 366)
             .agg({ vwap: sum(price * size) / sum(size) })""",
        lambda t: (
            t["trades"]
            .set_sorted("time")
            .group_by(day=col("time").dt.date())
            .agg((col("price") * col("size")).sum() / col("size").sum())
        ),
        "select (time at time zone 'UTC')::date d, sum(price * size) / sum(size) from trades group by d",
        keys=["day"],
    ),
    group_by("group by 100 strings", "venue", 100),
    group_by("group by 100,000 integers", "account", 100_000),
    as_of("as-of join", None),
    as_of("as-of join by symbol", "symbol"),
    Workload(
        "hash join",
        1,
        ["trades.arrow", "accounts.arrow"],
        """read("trades").join(read("accounts"), key: account, maxFanout: 1)
             .agg({ total: sum(size * fee) })""",
        lambda t: (
            t["trades"]
            .join(t["accounts"], on="account")
            .select((col("size") * col("fee")).sum())
        ),
        "select sum(size * fee) from trades join accounts using (account)",
    ),
    Workload(
        "stable sort",
        1,
        ["trades.arrow"],
        'read("trades").select(luck, price).sortBy(luck)',
        lambda t: t["trades"].select("luck", "price").sort("luck", maintain_order=True),
        "select luck, price from trades order by luck",
    ),
    Workload(
        "top 100",
        1,
        ["trades.arrow"],
        'read("trades").select(size, price).sortBy(desc(size)).head(100)',
        lambda t: (
            t["trades"].select("size", "price").sort("size", descending=True).head(100)
        ),
        "select size, price from trades order by size desc limit 100",
    ),
    Workload(
        "rolling median of 101",
        1,
        ["trades.arrow"],
        'read("trades").select(m: median(price, 101))',
        lambda t: t["trades"].select(col("price").rolling_median(101)),
    ),
]
