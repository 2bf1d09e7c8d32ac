"""The workloads of linear algebra, transforms and regression, which have no target."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from workload import Frames, Workload

Floats = NDArray[np.float64]

SIDE = 500
#: Symmetric, so that `eigh` takes it, and far from singular.
MATRIX = f"""
let m = range({SIDE}).map((i) -> range({SIDE}).map((j) ->
  (i * i * j * j + (i + j) * 7919) % 1009 / 1009 + (if i == j then 30 else 0)))
"""


def matrix() -> Floats:
    i, j = np.ogrid[:SIDE, :SIDE]
    cells = (i * i * j * j + (i + j) * 7919) % 1009 / 1009
    return np.asarray(cells + 30 * np.eye(SIDE))


def of_matrix(name: str, flux: str, peer: Callable[[Floats], Floats]) -> Workload:
    return Workload(
        f"`{name}` of {SIDE} by {SIDE}",
        None,
        [],
        f"{MATRIX} {{ y: {flux} }}",
        others={"NumPy": lambda _: pl.DataFrame({"y": [peer(matrix()).sum()]})},
    )


def fft(points: int) -> Workload:
    def peer(_: Frames) -> pl.DataFrame:
        spectrum = np.fft.fft(np.arange(points) * 7919 % 1009 / 1009)
        return pl.DataFrame({"y": [np.abs(spectrum.real).sum()]})

    signal = f"range({points}).map((i) -> i * 7919 % 1009 / 1009)"
    return Workload(
        f"`fft` of {points:,} points",
        None,
        [],
        f"{{ y: dsp.fft({signal}).re.map((x) -> abs(x)).sum() }}",
        others={"NumPy": peer},
    )


def numpy_ols(frames: Frames) -> pl.DataFrame:
    high, low, close, _ = (column.to_numpy() for column in frames["bars"])
    terms = np.stack([high, low, np.ones_like(low)]).T
    coefficients = np.linalg.lstsq(terms, close)[0]
    return pl.DataFrame({"high": coefficients[:1], "low": coefficients[1:2]})


WORKLOADS = [
    of_matrix(
        "solve",
        f"linalg.solve(m, range({SIDE})).sum()",
        lambda m: np.asarray(np.linalg.solve(m, np.arange(SIDE)), np.float64),
    ),
    of_matrix(
        "qr",
        "linalg.trace(linalg.qr(m).r)",
        lambda m: np.abs(np.diag(np.linalg.qr(m).R)),
    ),
    of_matrix(
        "eigh",
        "linalg.eigh(m).values.map((x) -> x * x).sum()",
        lambda m: np.square(np.linalg.eigh(m).eigenvalues),
    ),
    of_matrix("svd", "linalg.svd(m).s.sum()", lambda m: np.linalg.svd(m).S),
    fft(2**20),
    # A prime length is the slowest kind.
    fft(1_000_003),
    Workload(
        "`ols` with two terms",
        None,
        ["bars.arrow"],
        'let t = read("bars") \n ols(t.close, { high: t.high, low: t.low }).coef',
        others={"NumPy": numpy_ols},
    ),
]
