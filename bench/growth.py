"""Measures how time grows with ten times the work, and the costs that do not depend on a peer."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import datasets
from contenders import RELEASE, THREADS, flux_server
from in_memory import INDICATORS, STACK

ROUNDS = 5
STREAM_ROWS = 200_000_000


def stats(program: str, *options: str) -> dict[str, float]:
    """The median of each figure that `--stats` gives."""
    with tempfile.TemporaryDirectory() as folder:
        source, figures = Path(folder, "program.flux"), Path(folder, "stats.json")
        source.write_text(program)
        flags = [f"--threads={THREADS}", f"--stats={figures}", "--digest", *options]
        runs = []
        for _ in range(ROUNDS):
            command = [str(RELEASE / "fluxc"), "run", str(source), *flags]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            runs.append(json.loads(figures.read_text()))
    keys = ["compile_ms", "run_ms", "planned_bytes", "peak_bytes"]
    return {key: statistics.median(run[key] for run in runs) for key in keys}


def numbers(rows: int) -> str:
    """A table that is made as it is read."""
    return f"table({{ i: range({rows}) }}).derive({{ x: i * 7919 % 10007 / 8 }})"


def windows(rows: int) -> str:
    columns = "a: ema(x, 20), b: stdev(x, 50), c: highest(x, 100)"
    return f"{numbers(rows)}.derive({{ {columns} }}).agg({{ y: sum(a + b + c) }})"


def sort(rows: int) -> str:
    return f"{numbers(rows)}.sortBy(x).agg({{ y: sum(change(i)) }})"


def groups(count: int) -> str:
    key = f"{{ k: i * 2654435761 % {count} * 1000003 }}"
    grouped = f"groupBy({key}, maxGroups: {count}).agg({{ y: mean(x) }})"
    return f"{numbers(10_000_000)}.{grouped}.y.sum()"


def columns(count: int) -> str:
    sums = ", ".join(f"c{n}: sum(x * {n + 2})" for n in range(count))
    return f"{numbers(1_000_000)}.agg({{ {sums} }})"


def verbs(count: int) -> str:
    steps = "".join(f".set({{ x: ema(x, 2) + {n} }})" for n in range(count))
    return f"{numbers(100_000)}{steps}.x.sum()"


GROWTH: list[tuple[str, Callable[[int], str], int]] = [
    ("Rows, through three windows", windows, 10_000_000),
    ("Rows, sorted", sort, 2_000_000),
    ("Groups, in ten million rows", groups, 10_000),
    ("Groups, in ten million rows", groups, 100_000),
    ("Columns, summed", columns, 100),
    ("Verbs, each with a moving average", verbs, 100),
]


def push_microseconds(program: str) -> float:
    server = flux_server()
    assert server.stdin and server.stdout
    request = {"tables": {"bars": str(datasets.path("bars.arrow"))}, "push": program}
    seconds = []
    for _ in range(2 * ROUNDS + 1):
        print(json.dumps(request), file=server.stdin, flush=True)
        seconds.append(float(server.stdout.readline()))
    return 1e6 * statistics.median(seconds)


def stream_mebibytes() -> tuple[float, float, float]:
    """The bound, the peak heap and the peak resident size."""
    figures = stats(windows(STREAM_ROWS))
    command = [str(RELEASE / "fluxc"), "run", "-e", windows(STREAM_ROWS)]
    resident = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # The resident size that `wait` reports would be that of Python before the exec.
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    resident = int(line.split()[1])
    return (
        figures["planned_bytes"] / 2**20,
        figures["peak_bytes"] / 2**20,
        resident / 2**10,
    )


def main() -> None:
    print("| Ten times the | From | Compile, ms | Run, ms | Growth |")
    print("|---|--:|--:|--:|--:|")
    for name, program, size in GROWTH:
        small, large = stats(program(size)), stats(program(10 * size))
        compiling = f"{small['compile_ms']:.1f} to {large['compile_ms']:.1f}"
        running = f"{small['run_ms']:.0f} to {large['run_ms']:.0f}"
        before, after = (run["compile_ms"] + run["run_ms"] for run in (small, large))
        print(
            f"| {name} | {size:,} | {compiling} | {running} | {after / before:.1f} |",
            flush=True,
        )
    bound, heap, resident = stream_mebibytes()
    print(f"\n{STREAM_ROWS:,} rows through three windows, MiB:", end=" ")
    print(f"bound {bound:.1f}, heap {heap:.1f}, resident {resident:.1f}")

    stack = f"{STACK} t.select({', '.join(INDICATORS)}, entry)"
    bars = f"--table=bars={RELEASE.parent.parent / 'examples/data/BTC-USD.csv'}"
    by_year = (
        'read("bars").groupBy({ y: year(date) }, maxGroups: 9).agg({ v: sum(volume) })'
    )
    for name, query in (("a group-by", by_year), ("seven indicators", stack)):
        print(
            f"Compiling {name} on 1,000 rows: {stats(query, bars)['compile_ms']:.1f} ms"
        )
    print(f"Pushing a row through seven indicators: {push_microseconds(stack):.2f} µs")


if __name__ == "__main__":
    main()
