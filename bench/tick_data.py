"""Makes one day of quotes and trades, in time order, with a few busy symbols and many quiet ones."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

QUOTES = 10_000_000
TRADES = 2_500_000
OPEN = datetime(2025, 3, 14, 13, 30, tzinfo=UTC)
DAY_MICROS = 23_400_000_000
EXCHANGES = list("ABCDHIJKLMNPTVZ")
CONDITIONS = ["@", "@ F", "@  I", "@ FI", "@ T", "@4 W", "R", "@ 7 V"]


def _symbols() -> list[str]:
    rng = np.random.default_rng(7)
    letters = list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    drawn = ("".join(rng.choice(letters, rng.integers(2, 6))) for _ in range(9000))
    return list(dict.fromkeys(drawn))[:3000]


#: The busiest first. The nth has a share of the rows in proportion to 1 / n.
SYMBOLS = _symbols()


def _zipf(names: list[str], rows: int, rng: np.random.Generator) -> NDArray[np.int64]:
    weights = 1 / np.arange(1, len(names) + 1)
    return rng.choice(len(names), rows, p=weights / weights.sum())


def _ticks(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    micros = np.sort(rng.integers(0, DAY_MICROS, rows))
    symbols = _zipf(SYMBOLS, rows, rng)
    level = 20 + symbols * 7919 % 400
    wave = np.sin(micros / 2e9 + symbols) / 100 + rng.normal(0, 0.0002, rows)
    time = pl.Series(micros + int(OPEN.timestamp()) * 10**6)
    return pl.DataFrame(
        {
            "time": time.cast(pl.Datetime("us", "UTC")).set_sorted(),
            "sym": pl.Series(SYMBOLS, dtype=pl.Categorical("sym")).gather(symbols),
            "ex": pl.Series(EXCHANGES, dtype=pl.Categorical("ex")).gather(
                _zipf(EXCHANGES, rows, rng)
            ),
            "cond": pl.Series(CONDITIONS).gather(_zipf(CONDITIONS, rows, rng)),
            "price": np.round(level * (1 + wave), 2),
        }
    )


@cache
def frames() -> dict[str, pl.DataFrame]:
    """As Polars likes them best: in one piece, with categorical names and `time` flagged as sorted."""
    rng = np.random.default_rng(1)
    quotes = _ticks(QUOTES, rng).rename({"price": "bid"})
    quotes = quotes.with_columns(
        ask=pl.col("bid") + pl.Series(rng.integers(1, 9, QUOTES) / 100),
        bsize=pl.Series(100 * rng.integers(1, 20, QUOTES)),
        asize=pl.Series(100 * rng.integers(1, 20, QUOTES)),
    )
    sizes = pl.Series(1 + rng.lognormal(4, 1.2, TRADES).astype(np.int64))
    trades = _ticks(TRADES, rng).with_columns(size=sizes)
    return {"quotes": quotes.rechunk(), "trades": trades.rechunk()}
