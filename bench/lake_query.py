"""The lake's race: a filter on a computed distance, within one mission's day of a partitioned lake."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import datasets
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from contenders import ANSWER, RELEASE, THREADS, Run, ask_server, read_answer, timed

NAME = "lake"
FOLDER = datasets.FOLDER / "lakes"
MISSIONS, DAYS, SHARDS = 5, 6, 10
FRAMES, ROW_GROUP_FRAMES = 100_000, 10_000
MISSION, DAY = "survey-0", "2026-03-14"
AGENT, TARGET = "agent_position", "target_position"

CREATE = """
CREATE OR REPLACE NODE LABEL FrameRelToTarget VIRTUAL FROM PARTITION
  'lake://fleet/telemetry/{mission}/{day}/{shard}'
  COMPUTE
    position_relative_to_target = agent_position - target_position,
    distance_to_target = sqrt(
        (agent_position[0] - target_position[0])^2 +
        (agent_position[1] - target_position[1])^2 +
        (agent_position[2] - target_position[2])^2)"""
MATCH = f"""
MATCH (f:FrameRelToTarget)
WHERE f.distance_to_target < 5.0 AND f.mission = '{MISSION}' AND f.day = '{DAY}'
RETURN f.agent_id, f.distance_to_target
ORDER BY f.distance_to_target LIMIT 10"""


def frames(rng: np.random.Generator, shard: int) -> pa.Table:
    """A squad flies a straight leg, in time order. Every fifth squad's leg passes its target."""
    target = rng.uniform(-5000, 5000, 3)
    nearest = target + [0, 0, 0 if shard % 5 == 0 else 400]
    along = np.linspace(0, 20_000, FRAMES) - rng.uniform(2000, 18_000)
    agents = nearest + np.outer(along, [0.8, 0.6, 0]) + rng.normal(0, 4, (FRAMES, 3))
    offsets = np.arange(0, 3 * FRAMES + 1, 3, dtype=np.int32)
    columns = {
        "tick": np.arange(FRAMES),
        "agent_id": rng.integers(0, 100, FRAMES) + 100 * shard,
        AGENT: pa.ListArray.from_arrays(offsets, agents.ravel()),
        TARGET: pa.ListArray.from_arrays(offsets, np.tile(target, FRAMES)),
    }
    return pa.table(columns)


def missions(lake: str) -> Path:
    return FOLDER / lake / "fleet" / "telemetry"


def make_lakes() -> None:
    """The large lake has the small one's files under ten times as many missions."""
    if (FOLDER / "complete").exists():
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    rng = np.random.default_rng(0)
    for mission, day, shard in np.ndindex(MISSIONS, DAYS, SHARDS):
        below = f"2026-03-{14 + day}/{shard}/part-0.parquet"
        path = missions("small") / f"survey-{mission}" / below
        path.parent.mkdir(parents=True)
        pq.write_table(frames(rng, shard), path, row_group_size=ROW_GROUP_FRAMES)
        for copy in range(mission, 10 * MISSIONS, MISSIONS):
            link = missions("large") / f"survey-{copy}" / below
            link.parent.mkdir(parents=True)
            link.hardlink_to(path)
    (FOLDER / "complete").touch()


def fluxc(workspace: Path, statement: str, *options: str) -> None:
    command = [str(RELEASE / "fluxc"), "lake", str(workspace), statement]
    options = (f"--threads={THREADS}", *options)
    subprocess.run([*command, *options], check=True, capture_output=True)


def workspace(lake: str, analyzed: bool) -> Path:
    """Makes it afresh, and prints how long that takes."""
    folder = FOLDER / f"{lake}-{'analyzed' if analyzed else 'plain'}"
    shutil.rmtree(folder, ignore_errors=True)
    for statement in [CREATE, "ANALYZE FrameRelToTarget"][: 1 + analyzed]:
        start = time.perf_counter()
        fluxc(folder, statement, f"--lake={FOLDER / lake}")
        if analyzed:
            seconds = time.perf_counter() - start
            print(f"{statement.split()[0]} on the {lake} lake: {seconds:.1f} s")
    return folder


def peers() -> dict[str, Callable[[], object]]:
    """Their path already names the partition, which is faster than any filter on its keys."""
    files = str(missions("small") / MISSION / DAY / "*" / "*.parquet")
    legs = [f"({AGENT}[{i}] - {TARGET}[{i}])" for i in (1, 2, 3)]
    sql = f"""select agent_id, sqrt({" + ".join(f"{leg} * {leg}" for leg in legs)}) as distance
              from '{files}' where distance < 5 order by distance limit 10"""
    connection = duckdb.connect(config={"threads": THREADS})

    def in_polars(engine: Literal["in-memory", "streaming"]) -> pl.DataFrame:
        x, y, z = (pl.col(AGENT).list[i] - pl.col(TARGET).list[i] for i in range(3))
        distance = (x * x + y * y + z * z).sqrt()
        table = pl.scan_parquet(files).select("agent_id", distance=distance)
        near = table.filter(pl.col("distance") < 5).sort("distance").head(10)
        return near.collect(engine=engine)

    return {
        "DuckDB": lambda: connection.sql(sql).to_arrow_table(),
        "Polars (in-memory)": partial(in_polars, "in-memory"),
        "Polars (streaming)": partial(in_polars, "streaming"),
    }


def main(rounds: int) -> None:
    make_lakes()
    cases = {
        "after `ANALYZE`": workspace("small", True),
        "the same, with ten times the partitions": workspace("large", True),
        "without `ANALYZE`": workspace("small", False),
    }
    others = peers()
    runs: dict[str, Run] = {name: timed(work, None) for name, work in others.items()}
    for case, folder in cases.items():
        request = {"tables": {}, "workspace": str(folder), "statement": MATCH}
        runs[case] = partial(ask_server, request)
        process = partial(fluxc, folder, MATCH, f"--output={ANSWER}")
        runs[f"{case}, process"] = timed(process, read_answer)
    answers = [run(True)[1]().rows() for run in runs.values()]
    assert len(answers[0]) == 10 and all(rows == answers[0] for rows in answers)

    times = [{name: run(False)[0] for name, run in runs.items()} for _ in range(rounds)]
    ms = {name: 1000 * statistics.median(t[name] for t in times) for name in runs}
    best = min(ms[name] for name in others)
    print("\n| Query | Flux, ms | Speed-up | `fluxc`, ms | Speed-up |")
    print("|---|--:|--:|--:|--:|")
    for case in cases:
        both = (ms[case], ms[f"{case}, process"])
        print(f"| {case} | {' | '.join(f'{t:.1f} | {best / t:.1f}' for t in both)} |")
    print("\n" + ", ".join(f"{name}: {ms[name]:.0f} ms" for name in others))
