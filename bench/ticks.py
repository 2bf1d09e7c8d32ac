"""Races the tick workloads from Python: on Polars' own frames, and on tables that Flux has loaded."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import duckdb
import polars as pl
import tick_data
from contenders import THREADS, Run, timed
from rounds import check_agreement, medians
from tick_queries import WORKLOADS
from workload import Workload

import fluxc

NAME = "ticks"
ON_FRAMES, LOADED = "Flux", "Flux, loaded"
OURS = [ON_FRAMES, LOADED]
OPTIONS = fluxc.Options(threads=THREADS)


def in_duckdb() -> duckdb.DuckDBPyConnection:
    """In its own storage, with the names as enums."""
    connection = duckdb.connect(config={"threads": THREADS})
    connection.execute(f"create type symbol as enum {tuple(tick_data.SYMBOLS)}")
    connection.execute(f"create type venue as enum {tuple(tick_data.EXCHANGES)}")
    for name, frame in tick_data.frames().items():
        connection.register("frame", frame.to_arrow())
        typed = "select * replace (sym::symbol as sym, ex::venue as ex) from frame"
        connection.execute(f"create table {name} as {typed}")
    return connection


def contenders(
    workload: Workload,
    loaded: dict[str, fluxc.Table],
    connection: duckdb.DuckDBPyConnection,
) -> dict[str, Run]:
    frames = tick_data.frames()

    def in_flux(tables: dict[str, pl.DataFrame] | dict[str, fluxc.Table]) -> object:
        own = {name: tables[name] for name in workload.files}
        return fluxc.run(workload.flux, params=None, options=OPTIONS, **own)

    works: dict[str, Callable[[], object]] = {
        ON_FRAMES: partial(in_flux, frames),
        LOADED: partial(in_flux, loaded),
    }
    if query := workload.polars:
        lazy = {name: frame.lazy() for name, frame in frames.items()}
        works["Polars (in-memory)"] = lambda: query(lazy).collect(engine="in-memory")
        works["Polars (streaming)"] = lambda: query(lazy).collect(engine="streaming")
    if sql := workload.duckdb:
        works["DuckDB"] = lambda: connection.sql(sql).to_arrow_table()
    works |= {name: partial(peer, frames) for name, peer in workload.others.items()}
    return {name: timed(work, None) for name, work in works.items()}


def race(workload: Workload, runs: dict[str, Run], rounds: int) -> dict[str, float]:
    """Prints the workload's row, and gives both speed-ups over the fastest peer."""
    ms = medians(runs, OURS, partial(check_agreement, workload), rounds)
    ours = {name: ms.pop(name) for name in OURS}
    peer = min(ms, key=ms.__getitem__)
    cells = [f"{own:.1f} | {ms[peer] / own:.2f}" for own in ours.values()]
    print(
        f"| {workload.name} | {peer} | {ms[peer]:.1f} | {' | '.join(cells)} |",
        flush=True,
    )
    return {name: ms[peer] / own for name, own in ours.items()}


def start_ms(quotes: fluxc.Table) -> float:
    """The time to compile a query that this process has compiled with other constants."""
    times = []
    for number, symbol in enumerate(tick_data.SYMBOLS[:201]):
        program = f'read("q").where(sym == "{symbol}" and bid > {number}.5).agg({{ spread: mean(ask - bid) }})'
        start = time.perf_counter()
        fluxc.compile(program, options=OPTIONS, q=quotes)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main(rounds: int, only: list[str]) -> None:
    frames = tick_data.frames()
    start = time.perf_counter()
    loaded = {
        name: fluxc.Table(frame, index="sym", options=OPTIONS)
        for name, frame in frames.items()
    }
    print(f"\nLoading both tables: {1000 * (time.perf_counter() - start):.0f} ms")
    print(f"Compiling with other constants: {start_ms(loaded['quotes']):.2f} ms\n")
    print(
        "| Workload | Fastest peer | Peer, ms | On frames, ms | Speed-up | Loaded, ms | Speed-up |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    connection = in_duckdb()
    chosen = [w for w in WORKLOADS if any(part in w.name for part in only or [""])]
    speed_ups = [race(w, contenders(w, loaded, connection), rounds) for w in chosen]
    for title, summary in (
        ("Geometric mean", statistics.geometric_mean),
        ("Worst", min),
    ):
        cells = [f" | {summary([s[name] for s in speed_ups]):.2f}" for name in OURS]
        print(f"| {title} | | |{' |'.join(cells)} |")
