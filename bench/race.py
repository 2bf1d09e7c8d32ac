"""Races Flux against its peers: checks that the answers agree, interleaves the runs, prints ratios."""

import argparse
import os
import statistics
import subprocess
import time

# Polars reads this once, when it is imported.
os.environ["POLARS_MAX_THREADS"] = "2"

import calculated_fields
import dense
import from_files
import group_by_questions
import growth
import in_memory
import lake_query
import numeric
import numpy as np
import polars as pl
import python_package
import spreadsheet
import tpch
from contenders import (
    FLUX,
    FLUX_PROCESS,
    FLUX_REVERSED,
    OURS,
    RELEASE,
    Run,
    contenders,
    database,
)
from workload import Workload

#: A peer this many times slower than the best one is run only once.
HOPELESS = 3


def check_agreement(
    workload: Workload, ours: pl.DataFrame, theirs: pl.DataFrame
) -> None:
    assert ours.shape == theirs.shape, f"{ours.shape} against {theirs.shape}"
    theirs.columns = ours.columns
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
            assert a.equals(b), f"the column {a.name} differs"


def checked(workload: Workload) -> dict[str, Run]:
    """Runs each contender once, which also warms it up, and gives those worth timing."""
    runs, seconds, ours = contenders(workload), {}, None
    if workload.duckdb:
        database(tuple(workload.files))
    for name, run in runs.items():
        seconds[name], answer = run(True)
        if ours is None:
            ours = answer()
        else:
            check_agreement(workload, ours, answer())
    best = min(s for name, s in seconds.items() if name not in OURS)
    return {
        name: run
        for name, run in runs.items()
        if name in OURS or seconds[name] < HOPELESS * best + 0.2
    }


def race(workload: Workload, rounds: int) -> float:
    """Prints the workload's row, and gives Flux's speed-up over the fastest peer."""
    runs = checked(workload)
    times = [{name: run(False)[0] for name, run in runs.items()} for _ in range(rounds)]
    ms = {name: 1000 * statistics.median(t[name] for t in times) for name in runs}
    ours = ms.pop(FLUX)
    # No workload has both, so they share a column.
    variant = ms.pop(FLUX_PROCESS, None) or ms.pop(FLUX_REVERSED, None)
    peer = min(ms, key=ms.__getitem__)
    cells = [
        workload.name,
        f"{ours:.0f}",
        f"{variant:.0f}" if variant else "",
        peer,
        f"{ms[peer]:.0f}",
        f"{ms[peer] / ours:.2f}",
        f"{workload.target:.2g}" if workload.target else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ms[peer] / ours


def small_query_ms() -> float:
    """The README's example, as a whole process."""
    example = RELEASE.parent.parent / "examples" / "indicators.flux"
    times = []
    for _ in range(31):
        start = time.perf_counter()
        subprocess.run(
            [RELEASE / "fluxc", "run", example], check=True, capture_output=True
        )
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="run the workloads whose name holds one of these"
    )
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    everything = (
        in_memory.WORKLOADS
        + numeric.WORKLOADS
        + group_by_questions.WORKLOADS
        + from_files.WORKLOADS
        + dense.WORKLOADS
        + tpch.WORKLOADS
    )
    chosen = [
        w for w in everything if any(part in w.name for part in options.only or [""])
    ]
    if not options.only or lake_query.NAME in options.only:
        lake_query.main(3 * options.rounds)
    if not options.only or calculated_fields.NAME in options.only:
        calculated_fields.main(options.rounds)
    if not options.only or python_package.NAME in options.only:
        python_package.main(options.rounds)
    if not options.only or spreadsheet.NAME in options.only:
        spreadsheet.main(options.rounds)
    if not chosen:
        return
    print(
        "\n| Workload | Flux, ms | `fluxc` or reversed, ms | Fastest peer | Peer, ms | Speed-up | Target |"
    )
    print("|---|--:|--:|---|--:|--:|--:|")
    speed_ups = {workload.name: race(workload, options.rounds) for workload in chosen}
    for suite in (group_by_questions, tpch):
        own = [s for name, s in speed_ups.items() if name.startswith(suite.PREFIX)]
        if len(own) == len(suite.WORKLOADS):
            mean = statistics.geometric_mean(own)
            print(
                f"| {suite.PREFIX}, geometric mean | | | | | {mean:.2f} | {suite.TARGET} |"
            )
    if not options.only:
        print(f"\nA small query, as a whole process: {small_query_ms():.1f} ms\n")
        growth.main()


if __name__ == "__main__":
    main()
