"""Calculated fields on a table in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fluxc import _native
from fluxc._errors import warn
from fluxc._job import Job, Options, options_or_default
from fluxc._result import Result
from fluxc._tables import ArrowStream, batches_of


@dataclass(frozen=True)
class Field:
    """A column that a Lua script computes."""

    name: str
    type: Literal["bool", "int", "float64", "string"]
    script: str
    """Lua that defines `compute(row, prev, event)`, or is its body."""
    triggers: Sequence[str] = ()
    """It runs only when one of these columns arrives. With none, it runs in every row."""
    events: Sequence[Literal["insert", "update", "delete"]] = ()
    """It runs only on these. With none, it runs on all."""

    def __post_init__(self) -> None:
        for name in ("triggers", "events"):
            if isinstance(words := getattr(self, name), str):
                raise TypeError(f"`{name}` must be a list, as in `[{words!r}]`")


@dataclass(frozen=True)
class Failure:
    """One way in which a script failed, and so left some cells empty."""

    field: str
    line: int | None
    message: str
    rows: int


class Calculated(Result):
    """The table as it came in, and then a column for each field."""

    failures: list[Failure]

    def __init__(self, table: _native.Batches, failures: list[Failure]) -> None:
        self._batches, self.failures = table, failures

    def _table(self) -> _native.Batches:
        return self._batches

    @cached_property
    def _held(self) -> _native.Held:  # type: ignore[override]
        """Its own columns may have any Arrow type, so they become Flux's kinds only if someone looks at them."""
        job = Job(Options(), text='read("table")', batches={"table": self._batches})
        return _native.Compiler(job).compile().run([], None)[0]


def calculate(table: ArrowStream, fields: Iterable[Field], /, *, options: Options | None = None) -> Calculated:
    """Computes the fields from empty state. With the columns `entity` and `ts`, each entity has its `prev` and `state`."""
    compiler = _native.Compiler(Job(options_or_default(options)))
    rows, failed, warnings = compiler.calculate(batches_of("table", table), list(fields))
    failures = [Failure(*failure) for failure in failed]
    warn(warnings)
    warn(f"`{failure.field}` failed in {failure.rows} of the rows: {failure.message}" for failure in failures)
    return Calculated(rows, failures)
