"""Checks the indicators against TA-Lib, and the statistics against NIST's certified values."""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import talib
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Exact = list[Fraction]

# Of the largest magnitude in TA-Lib's series.
TOLERANCE = 1e-9
CERTIFIED_DIGITS = 15.0
# The fewest correct digits that pass.
LINEAR_DIGITS = 6.0
UNIVARIATE_DIGITS = 8.0
BARS = "{ high: High, low: Low, close: Close, volume: Volume }"


def run(fluxc: Path, program: str, table: Path) -> Any:
    """The program's result, with the file bound to the name `t`."""
    command = [
        str(fluxc),
        "run",
        "-e",
        program,
        "--table",
        f"t={table}",
        "--format",
        "json",
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"fluxc failed on {table.name}: {program}")
    return json.loads(done.stdout)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def references(path: Path) -> dict[str, dict[str, Floats]]:
    """TA-Lib's series for each Flux call, by the suffix that picks it from the call's result."""
    bars = pl.read_csv(path, infer_schema_length=None, null_values="null")
    high, low, close, volume = (
        bars[name].cast(pl.Float64).to_numpy()
        for name in ("High", "Low", "Close", "Volume")
    )

    def fields(names: str, series: Iterable[Any]) -> dict[str, Floats]:
        return {
            f".{name}": own for name, own in zip(names.split(), series, strict=True)
        }

    single = {
        "sma(close, 20)": talib.SMA(close, 20),
        "ema(close, 20)": talib.EMA(close, 20),
        "rma(close, 20)": talib.RMA(close, 20),
        "wma(close, 20)": talib.WMA(close, 20),
        "dema(close, 20)": talib.DEMA(close, 20),
        "tema(close, 20)": talib.TEMA(close, 20),
        "kama(close, 30)": talib.KAMA(close, 30),
        "roc(close, 10)": talib.ROC(close, 10),
        "momentum(close, 10)": talib.MOM(close, 10),
        "rsi(close)": talib.RSI(close, 14),
        "trueRange()": talib.TRANGE(high, low, close),
        "atr()": talib.ATR(high, low, close, 14),
        "adx()": talib.ADX(high, low, close, 14),
        "cci()": talib.CCI(high, low, close, 20),
        "mfi()": talib.MFI(high, low, close, volume, 14),
        "willr()": talib.WILLR(high, low, close, 14),
        "obv()": talib.OBV(close, volume),
        "vwap()": talib.VWAP(high, low, close, volume),
        "sar()": talib.SAR(high, low, 0.02, 0.2),
    }
    # TA-Lib's MACD starts its fast average late. Flux's is the difference of the plain two.
    line = talib.EMA(close, 12) - talib.EMA(close, 26)
    signal = talib.EMA(line, 9)
    stop, trend = talib.SUPERTREND(high, low, close, 10, 3.0)
    bands = "upper middle lower"
    return {call: {"": series} for call, series in single.items()} | {
        "macd(close)": fields("line signal histogram", [line, signal, line - signal]),
        "bollinger(close)": fields(bands, talib.BBANDS(close, 20, 2.0, 2.0)),
        "stochastic()": fields(
            "k d", talib.STOCH(high, low, close, 14, 3, slowd_period=3)
        ),
        "donchian()": fields(bands, talib.DONCHIAN(high, low, 20)),
        "keltner()": fields(bands, talib.KC(high, low, close, 20, 10, 2.0)),
        "keltner(5)": fields(bands, talib.KC(high, low, close, 5, 10, 2.0)),
        # An integer output of TA-Lib has no NaN for its warm-up.
        "supertrend()": fields(
            "line trend", [stop, np.where(np.isnan(stop), np.nan, trend)]
        ),
    }


@dataclass(frozen=True)
class Comparison:
    where: str
    error: float
    warm_up: int
    rows_missing_in_one: int

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE and not self.rows_missing_in_one


def compare(where: str, ours: Floats, theirs: Floats) -> Comparison:
    missing, also_missing = np.isnan(ours), np.isnan(theirs)
    gaps = np.abs(ours - theirs)[~missing & ~also_missing]
    error = float(gaps.max() / np.nanmax(np.abs(theirs))) if gaps.size else math.inf
    return Comparison(
        where, error, int(missing.argmin()), int((missing != also_missing).sum())
    )


def check_indicators(fluxc: Path, files: Sequence[Path]) -> list[str]:
    """Prints the table, and returns the disagreements."""
    results: dict[str, list[Comparison]] = {}
    bars = 0
    for path in files:
        outputs = [
            (call, suffix, series)
            for call, parts in references(path).items()
            for suffix, series in parts.items()
        ]
        columns = ", ".join(
            f"c{i}: {call}{suffix}" for i, (call, suffix, _) in enumerate(outputs)
        )
        rows = run(fluxc, f'read("t").derive({BARS}).derive({{ {columns} }})', path)
        bars += len(rows)
        for i, (call, suffix, theirs) in enumerate(outputs):
            ours = np.array([row[f"c{i}"] for row in rows], dtype=np.float64)
            where = f"{call}{suffix} on {path.name}"
            results.setdefault(call, []).append(compare(where, ours, theirs))
    print(f"TA-Lib {talib.__version__}, {len(files)} files, {bars:,} bars\n")
    print_header("Indicator", "Rows of warm-up", "Same rows missing", "Largest error")
    for call, own in results.items():
        print_row(
            f"`{call}`",
            ", ".join(map(str, sorted({each.warm_up for each in own}))),
            "no" if any(each.rows_missing_in_one for each in own) else "yes",
            f"{error:.1e}" if (error := max(each.error for each in own)) else 0,
        )
    return [
        f"{each.where}: error {each.error:.1e}, {each.rows_missing_in_one} rows missing in only one"
        for own in results.values()
        for each in own
        if not each.agrees
    ]


def read_nist(path: Path) -> tuple[str, list[Exact]]:
    """The header, and the rows as they are written."""
    header, _, data = path.read_text().rpartition("\nData:")
    # The last `Data:` names the columns, and may be underlined.
    lines = [line for line in data.splitlines()[1:] if line.strip("- ")]
    return header, [[Fraction(cell) for cell in line.split()] for line in lines]


def run_on_doubles(
    fluxc: Path, program: str, names: list[str], rows: list[Exact]
) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nist.csv")
        lines = [names, *([repr(float(cell)) for cell in row] for row in rows)]
        path.write_text("".join(",".join(line) + "\n" for line in lines))
        return run(fluxc, program, path)


def rounded(rows: list[Exact]) -> list[Exact]:
    return [[Fraction(float(cell)) for cell in row] for row in rows]


def root(square: Fraction) -> Fraction:
    scale = 10**60
    return Fraction(math.isqrt(int(square * scale * scale)), scale)


def dot(a: Exact, b: Exact) -> Fraction:
    return sum((x * y for x, y in zip(a, b, strict=True)), Fraction())


def centred(values: Exact) -> tuple[Fraction, Exact]:
    mean = sum(values, Fraction()) / len(values)
    return mean, [value - mean for value in values]


def exact_fit(rows: list[Exact]) -> list[Exact]:
    """The coefficients, their standard errors and R², for rows that start with the response."""
    y, *terms = map(list, zip(*rows))
    terms.insert(0, [Fraction(1)] * len(y))
    size = len(terms)
    moments = [dot(term, y) for term in terms]
    # Elimination turns the right half into the inverse of the left, whose pivots are positive.
    both = [
        [dot(a, b) for b in terms] + [Fraction(i == j) for j in range(size)]
        for i, a in enumerate(terms)
    ]
    for step in range(size):
        pivot = [cell / both[step][step] for cell in both[step]]
        both = [
            [cell - row[step] * other for cell, other in zip(row, pivot)]
            for row in both
        ]
        both[step] = pivot
    coefficients = [dot(row[size:], moments) for row in both]
    residual = dot(y, y) - dot(coefficients, moments)
    errors = [
        root(residual / (len(y) - size) * row[size + i]) for i, row in enumerate(both)
    ]
    _, spread = centred(y)
    return [coefficients, errors, [1 - residual / dot(spread, spread)]]


def digits(values: Sequence[Fraction | float | None], certified: Exact) -> float:
    """The worst log relative error. The error is absolute where the certified value is 0."""
    error = max(
        math.inf
        if value is None
        else float(abs(Fraction(value) - truth) / (abs(truth) or 1))
        for value, truth in zip(values, certified, strict=True)
    )
    return (
        max(0.0, min(CERTIFIED_DIGITS, -math.log10(error)))
        if error
        else CERTIFIED_DIGITS
    )


def linear_digits(fluxc: Path, path: Path) -> list[tuple[float, float]]:
    header, rows = read_nist(path)
    parameters = re.findall(r"^\s*B\d+ +(\S+) +(\S+)\s*$", header, re.MULTILINE)
    certified = [[Fraction(cell) for cell in column] for column in zip(*parameters)]
    certified.append([Fraction(re.findall(r"R-Squared +(\S+)", header)[0])])
    powers = range(1, len(parameters))
    if len(rows[0]) == 2:
        rows = [[y, *(x**power for power in powers)] for y, x in rows]
    terms = [f"x{power}" for power in powers]
    record = ", ".join(f"{term}: t.{term}" for term in terms)
    program = f'let t = read("t")\nols(t.y, {{ {record} }})'
    fit = run_on_doubles(fluxc, program, ["y", *terms], rows)
    ours = [
        [fit["intercept"], *fit["coef"].values()],
        list(fit["stderr"].values()),
        [fit["r2"]],
    ]
    return [
        (digits(own, truth), digits(best, truth))
        for own, best, truth in zip(
            ours, exact_fit(rounded(rows)), certified, strict=True
        )
    ]


def univariate_digits(fluxc: Path, path: Path) -> list[tuple[float, float]]:
    header, rows = read_nist(path)
    certified = [
        Fraction(cell) for cell in re.findall(r"(?:ybar| s|r\(1\)): +(\S+)", header)
    ]
    program = """let y = read("t").y
        let d = y - mean(y)
        { mean: mean(y), stdev: stdev(y), lag: sum(d * shift(d)) / sum(d * d) }"""
    ours = run_on_doubles(fluxc, program, ["y"], rows).values()
    mean, d = centred([row[0] for row in rounded(rows)])
    exact = [mean, root(dot(d, d) / (len(d) - 1)), dot(d[1:], d[:-1]) / dot(d, d)]
    return [
        (digits([own], [truth]), digits([best], [truth]))
        for own, best, truth in zip(ours, exact, certified, strict=True)
    ]


def check_digits(
    names: list[str], least: float, sets: dict[str, list[tuple[float, float]]]
) -> list[str]:
    """Prints the table, and returns the results that have too few digits."""
    print("\nCorrect digits, and in brackets those that doubles allow\n")
    print_header("Set", *names)
    for label, pairs in sets.items():
        print_row(label, *(f"{ours:.1f} ({best:.1f})" for ours, best in pairs))
    return [
        f"{name} of {label}: {ours:.1f} digits, where doubles allow {best:.1f}"
        for label, pairs in sets.items()
        for name, (ours, best) in zip(names, pairs, strict=True)
        if ours < least
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fluxc", type=Path, help="the binary to check")
    parser.add_argument(
        "data",
        type=Path,
        nargs="?",
        default=Path("../shared/data"),
        help="the folder with market/, nist/linear/ and nist/univariate/ (default: %(default)s)",
    )
    arguments = parser.parse_args()
    fluxc: Path = arguments.fluxc

    def files(pattern: str) -> list[Path]:
        found = sorted(arguments.data.glob(pattern))
        if not found:
            parser.error(f"no file matches {arguments.data / pattern}")
        return found

    market = files("market/*.csv")
    linear, univariate = files("nist/linear/*.dat"), files("nist/univariate/*.dat")
    failures = check_indicators(fluxc, market)
    failures += check_digits(
        ["coefficients", "stderr", "r2"],
        LINEAR_DIGITS,
        {path.stem: linear_digits(fluxc, path) for path in linear},
    )
    failures += check_digits(
        ["mean", "stdev", "autocorrelation"],
        UNIVARIATE_DIGITS,
        {path.stem: univariate_digits(fluxc, path) for path in univariate},
    )
    if failures:
        sys.exit("\n".join(["\nDisagreements:", *failures]))


if __name__ == "__main__":
    main()
