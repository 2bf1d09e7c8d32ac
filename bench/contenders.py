"""Each engine's way of running a workload, timed."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Literal

import datasets
import duckdb
import polars as pl
from workload import Workload

THREADS = 2
RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"
ANSWER = datasets.FOLDER / "answer.arrow"
WRITTEN = datasets.FOLDER / "written.csv"
FLUX, FLUX_PROCESS, FLUX_REVERSED = OURS = "Flux", "fluxc", "Flux, reversed"

#: Gives the seconds that one run took, and a way to get its answer if one was asked for.
Run = Callable[[bool], tuple[float, Callable[[], pl.DataFrame]]]


@cache
def flux_server() -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [RELEASE / "flux-bench"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


@cache
def frame(file: str) -> pl.DataFrame:
    return pl.read_ipc(datasets.path(file).read_bytes()).rechunk()


@cache
def database(files: tuple[str, ...]) -> duckdb.DuckDBPyConnection:
    """Tables in memory are copied into DuckDB's own storage, where it is fastest."""
    connection = duckdb.connect(config={"threads": THREADS})
    for file in files:
        name, path = Path(file).stem, datasets.path(file)
        if path.suffix == ".arrow":
            connection.from_arrow(frame(file).to_arrow()).create(name)
        else:
            connection.execute(f"create view {name} as from '{path}'")
    return connection


def scan(file: str) -> pl.LazyFrame:
    path = datasets.path(file)
    if path.suffix == ".arrow":
        return frame(file).lazy()
    return pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path)


def read_answer() -> pl.DataFrame:
    return pl.read_ipc(ANSWER.read_bytes())


def timed(work: Callable[[], object], answer: Callable[[], pl.DataFrame] | None) -> Run:
    """Without `answer`, the work's own result is the answer."""

    def run(_: bool) -> tuple[float, Callable[[], pl.DataFrame]]:
        WRITTEN.unlink(missing_ok=True)
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        return seconds, answer or (lambda: pl.DataFrame(result))  # type: ignore[arg-type]

    return run


def ask_server(
    request: Mapping[str, object], wants_answer: bool
) -> tuple[float, Callable[[], pl.DataFrame]]:
    server = flux_server()
    assert server.stdin and server.stdout
    options = {"threads": THREADS, "save": str(ANSWER) if wants_answer else None}
    print(json.dumps({**options, **request}), file=server.stdin, flush=True)
    return float(server.stdout.readline()), read_answer


def in_flux_server(
    files: list[str], program: str | None, wants_answer: bool
) -> tuple[float, Callable[[], pl.DataFrame]]:
    tables = {Path(file).stem: str(datasets.path(file)) for file in files}
    return ask_server({"tables": tables, "program": program}, wants_answer)


def as_flux_process(workload: Workload, program: str) -> Run:
    tables = [f"--table={Path(f).stem}={datasets.path(f)}" for f in workload.files]
    output = WRITTEN if workload.writes_csv else ANSWER
    options = [f"--threads={THREADS}", f"--output={output}", *tables]
    command = [str(RELEASE / "fluxc"), "run", "-e", program, *options]
    answer = partial(pl.read_csv, WRITTEN) if workload.writes_csv else read_answer
    return timed(partial(subprocess.run, command, check=True), answer)


def in_polars(workload: Workload, engine: Literal["in-memory", "streaming"]) -> object:
    assert workload.polars
    query = workload.polars({Path(file).stem: scan(file) for file in workload.files})
    if workload.writes_csv:
        query.sink_csv(WRITTEN, engine=engine)
        return None
    return query.collect(engine=engine)


def in_duckdb(workload: Workload) -> object:
    connection = database(tuple(workload.files))
    if workload.writes_csv:
        return connection.execute(f"copy ({workload.duckdb}) to '{WRITTEN}'")
    return connection.sql(workload.duckdb or "").to_arrow_table()


def contenders(workload: Workload) -> dict[str, Run]:
    """Flux comes first."""
    written = partial(pl.read_csv, WRITTEN) if workload.writes_csv else None
    runs: dict[str, Run] = {FLUX: as_flux_process(workload, workload.flux)}
    if workload.flux_reversed:
        runs[FLUX_REVERSED] = as_flux_process(workload, workload.flux_reversed)
    if workload.in_memory:
        in_server = partial(in_flux_server, workload.files, workload.flux)
        runs = {FLUX: in_server, FLUX_PROCESS: runs[FLUX]}
    if workload.polars:
        for engine in ("in-memory", "streaming"):
            work = partial(in_polars, workload, engine)
            runs[f"Polars ({engine})"] = timed(work, written)
    if workload.duckdb:
        runs["DuckDB"] = timed(partial(in_duckdb, workload), written)
    for name, peer in workload.others.items():
        frames = {Path(file).stem: frame(file) for file in workload.files}
        runs[name] = timed(partial(peer, frames), None)
    if workload.races_rust_loop:
        runs["Rust loop"] = partial(in_flux_server, workload.files, None)
    return runs
