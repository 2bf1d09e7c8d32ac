"""Compiling and running programs."""

from collections.abc import Mapping

from fluxc import _native
from fluxc._errors import fault, warn
from fluxc._job import Options, job_of
from fluxc._result import Result
from fluxc._tables import ArrowStream, Path, Schema, TableLike, batches_of


class Query:
    """A compiled program. It can run any number of times, and from several threads at once."""

    def __init__(self, query: _native.Query, declared: frozenset[str] = frozenset()) -> None:
        self._query, self._declared = query, declared
        warn(query.warnings())

    @property
    def kind(self) -> str:
        """The result's kind, as a program would write it."""
        return self._query.kind()

    @property
    def memory_bound(self) -> int:
        """The most bytes that `run` takes, with its result and without its tables."""
        return self._query.memory_bound()

    def explain(self, *, analyze: bool = False) -> str:
        """The plan, for a person to read. With `analyze`, it runs, and each step has its rows, time and memory."""
        return self._query.explain_analyze() if analyze else self._query.explain()

    def run(self, /, **tables: ArrowStream) -> Result:
        """Runs it, with rows for each table that was compiled as a `Schema`."""
        return Result(self._run(tables, None))

    def write(self, path: Path, /, **tables: ArrowStream) -> None:
        """Streams the result to a file whose extension names its format. A failed run leaves no file."""
        self._run(tables, path)

    def _run(self, tables: Mapping[str, object], path: Path | None) -> _native.Held:
        if not tables.keys() <= self._declared:
            name = min(tables.keys() - self._declared)
            raise fault(
                "ErrArg",
                f"this query takes no `{name}` when it runs",
                "parameters are fixed by `compile`. To give a table new rows in each run, "
                f"compile with `{name}=fluxc.Schema(table, max_rows=…)`",
            )
        held, warnings = self._query.run([(name, batches_of(name, table)) for name, table in tables.items()], path)
        warn(warnings)
        return held

    def __repr__(self) -> str:
        return f"<fluxc.Query {self.kind}>"


def compile(
    program: Path,
    /,
    *,
    params: Mapping[str, object] | None = None,
    options: Options | None = None,
    **tables: TableLike | Schema,
) -> Query:
    """Checks a program and makes its native code, as `run` does first.

    A table that is given as a `Schema` gets its rows in each run. The others are bound now.
    """
    job = job_of(program, params, options, tables, may_declare=True)
    return Query(_native.Compiler(job).compile(), frozenset(job.schemas))


def run(
    program: Path,
    /,
    *,
    params: Mapping[str, object] | None = None,
    options: Options | None = None,
    **tables: TableLike,
) -> Result:
    """Runs a program, which is text or the path of a `.flux` file.

    Each keyword's table, or path, is what `read("name")` and `series("name")` see.
    `params` overrides the program's `param`s.
    """
    return Query(_native.Compiler(job_of(program, params, options, tables, may_declare=False)).compile()).run()
