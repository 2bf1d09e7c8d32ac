"""The tick workloads that no dataframe library can state, as Numba loops over the symbols' codes."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray
from workload import Frames

Loop = TypeVar("Loop", bound=Callable[..., Any])
Codes = NDArray[np.uint32]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MOST_CODES = 4096


def compiled(loop: Loop) -> Loop:
    return cast(Loop, numba.njit(loop))


@compiled
def _stops(codes: Codes, prices: Floats) -> Floats:
    held = np.zeros(MOST_CODES)
    stops = np.empty(len(codes))
    for row in range(len(codes)):
        stop, price = held[codes[row]], prices[row]
        stop = price * 0.998 if price < stop else max(stop, price * 0.998)
        held[codes[row]] = stops[row] = stop
    return stops


@compiled
def _bars(codes: Codes, sizes: Ints) -> Ints:
    filled = np.zeros(MOST_CODES, np.int64)
    number = np.zeros(MOST_CODES, np.int64)
    bars = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        code = codes[row]
        if filled[code] >= 10_000:
            filled[code] = 0
            number[code] += 1
        filled[code] += sizes[row]
        bars[row] = number[code]
    return bars


@compiled
def _rises(codes: Codes, prices: Floats) -> Ints:
    last = np.full(MOST_CODES, np.inf)
    length = np.zeros(MOST_CODES, np.int64)
    rises = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        code = codes[row]
        rises[row] = length[code] = (length[code] + 1) * (prices[row] > last[code])
        last[code] = prices[row]
    return rises


def _by_symbol(
    loop: Callable[[Any, Any], Any], column: str
) -> Callable[[Frames], pl.DataFrame]:
    def run(frames: Frames) -> pl.DataFrame:
        trades = frames["trades"]
        codes = trades["sym"].to_physical().to_numpy()
        return pl.DataFrame({"result": loop(codes, trades[column].to_numpy())})

    return run


trailing_stops = _by_symbol(_stops, "price")
volume_bars = _by_symbol(_bars, "size")
rising_runs = _by_symbol(_rises, "price")
