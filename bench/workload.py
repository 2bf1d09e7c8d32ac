"""What a workload is: one question, put to Flux and to each peer in its own words."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

Frames = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Workload:
    name: str
    #: The speed-up over the fastest peer that Flux aims for.
    target: float | None
    #: Arrow files are held in memory under their stems. Others are read by each run.
    files: list[str]
    flux: str
    #: Is given the frames in memory, or scans of the files.
    polars: Callable[[dict[str, pl.LazyFrame]], pl.LazyFrame] | None = None
    duckdb: str | None = None
    #: The same program with its joins in the opposite order.
    flux_reversed: str | None = None
    others: dict[str, Callable[[Frames], pl.DataFrame]] = field(default_factory=dict)
    races_rust_loop: bool = False
    #: The peers give rows in any order, so answers are sorted by these columns first.
    keys: list[str] = field(default_factory=list)
    writes_csv: bool = False
    #: The peers add in another order, and TA-Lib's running sums drift over ten million rows.
    tolerance: float = 1e-6
    #: The first rows, in which a peer is known to differ.
    unchecked_rows: int = 0

    @property
    def in_memory(self) -> bool:
        return not self.writes_csv and all(f.endswith(".arrow") for f in self.files)
