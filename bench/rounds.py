"""Checks that the contenders' answers agree, and times them in turns."""

import random
import statistics
from collections.abc import Callable, Collection

import numpy as np
import polars as pl
from contenders import Run
from workload import Workload

#: A peer this many times slower than the best one is run only once.
HOPELESS = 3


def check_agreement(
    workload: Workload, ours: pl.DataFrame, theirs: pl.DataFrame
) -> None:
    assert ours.shape == theirs.shape, f"{ours.shape} against {theirs.shape}"
    theirs.columns = ours.columns
    theirs = theirs.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    if workload.keys:
        ours, theirs = ours.sort(workload.keys), theirs.sort(workload.keys)
    for a, b in zip(ours, theirs, strict=True):
        if a.dtype.is_numeric():
            x, y = a.cast(pl.Float64).to_numpy(), b.cast(pl.Float64).to_numpy()
            within, first = workload.tolerance, workload.unchecked_rows
            np.testing.assert_allclose(
                x[first:], y[first:], within, within, err_msg=a.name
            )
        else:
            assert a.to_physical().equals(b.to_physical()), (
                f"the column {a.name} differs"
            )


def medians(
    runs: dict[str, Run],
    ours: Collection[str],
    check: Callable[[pl.DataFrame, pl.DataFrame], None],
    rounds: int,
) -> dict[str, float]:
    """In milliseconds. A first run warms each contender up, and its answer is checked against the first one's."""
    seconds, expected = {}, None
    for name, run in runs.items():
        seconds[name], answer = run(True)
        if expected is None:
            expected = answer()
        else:
            check(expected, answer())
    best = min(s for name, s in seconds.items() if name not in ours)
    names = [n for n in runs if n in ours or seconds[n] < HOPELESS * best + 0.2]
    # A run pays for what the one before it leaves behind, so each round has another order.
    dice = random.Random(0)
    orders = [dice.sample(names, len(names)) for _ in range(rounds)]
    times = [{name: runs[name](False)[0] for name in order} for order in orders]
    return {name: 1000 * statistics.median(t[name] for t in times) for name in names}
