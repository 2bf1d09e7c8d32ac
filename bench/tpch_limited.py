"""TPC-H at scale 10 in one GiB of memory, beside DuckDB under the same limit."""

import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import datasets
import duckdb
import scaling
import tpch
from contenders import ANSWER, FLUX, OURS, RELEASE, THREADS, read_answer, timed
from rounds import check_agreement, medians
from workload import Workload

NAME = "limited"
SCALE = 10
BUDGET = "1GiB"


def flux_command(workload: Workload) -> list[str]:
    names = [Path(file).stem for file in workload.files]
    tables = [f"--table={name}={datasets.tpch_table(name, SCALE)}" for name in names]
    options = [f"--threads={THREADS}", f"--budget={BUDGET}", f"--output={ANSWER}"]
    return [str(RELEASE / "fluxc"), "run", "-e", workload.flux, *options, *tables]


def in_duckdb(connection: duckdb.DuckDBPyConnection, query: str) -> object:
    return connection.sql(query).to_arrow_table()


def main(rounds: int) -> None:
    print("| Query | Flux, ms | DuckDB, ms | Speed-up | Heap, MiB | Disk, MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    speed_ups = []
    with tempfile.TemporaryDirectory() as folder:
        connection = duckdb.connect(
            config={
                "threads": THREADS,
                "memory_limit": BUDGET,
                "temp_directory": folder,
            }
        )
        for name in tpch.TABLES:
            connection.execute(
                f"create view {name} as from '{datasets.tpch_table(name, SCALE)}'"
            )
        for workload in tpch.WORKLOADS:
            command = flux_command(workload)
            runs = {
                FLUX: timed(partial(subprocess.run, command, check=True), read_answer),
                "DuckDB": timed(
                    partial(in_duckdb, connection, workload.duckdb or ""), None
                ),
            }
            ms = medians(runs, OURS, partial(check_agreement, workload), rounds)
            figures, _ = scaling.stats(command, folder)
            speed_ups.append(ms["DuckDB"] / ms[FLUX])
            times = f"{ms[FLUX]:.0f} | {ms['DuckDB']:.0f} | {speed_ups[-1]:.2f}"
            sizes = f"{figures['peak_bytes'] / 2**20:.0f} | {figures['spilled_bytes'] / 2**20:.0f}"
            print(f"| {workload.name} | {times} | {sizes} |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(speed_ups):.2f} | | |")
