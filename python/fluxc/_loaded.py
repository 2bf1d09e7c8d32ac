"""A table that is loaded once, for many queries."""

from collections.abc import Sequence

from fluxc import _native
from fluxc._job import LoadedTable, Options, job_of
from fluxc._tables import TableLike


class Table(LoadedTable):
    """A copy of a frame or a file in memory, in the form that queries read fastest.

    Loading encodes text that repeats, notes which columns ascend, keeps the bounds of each block of rows,
    and indexes the columns that `index` names. Queries use all that unasked, and their results stay the same.
    """

    def __init__(self, source: TableLike, *, index: str | Sequence[str] = (), options: Options | None = None) -> None:
        self._index = (index,) if isinstance(index, str) else tuple(index)
        job = job_of("", None, options, {"table": source}, may_declare=False)
        self._loaded = _native.Compiler(job).load("table", self._index)

    @property
    def columns(self) -> list[str]:
        """Their names, in order."""
        return self._loaded.batches().names()

    def __len__(self) -> int:
        return len(self._loaded.batches())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._loaded.batches().stream()

    def __reduce__(self) -> tuple[object, ...]:
        return _reloaded, (self._loaded.batches(), self._index)

    def __repr__(self) -> str:
        index = f", indexed by {', '.join(self._index)}" if self._index else ""
        return f"<fluxc.Table of {len(self):,} rows: {', '.join(self.columns)}{index}>"


class _Unpickled:
    def __init__(self, batches: _native.Batches) -> None:
        self._batches = batches

    def __arrow_c_stream__(self) -> object:
        return self._batches.stream()


def _reloaded(batches: _native.Batches, index: Sequence[str]) -> Table:
    return Table(_Unpickled(batches), index=index)
