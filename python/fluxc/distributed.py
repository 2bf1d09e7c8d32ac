"""Runs a query on a Dask cluster, with the bytes that one machine gives.

Row-wise work is split by file or row group, and grouped work by key. Any other query is refused.
"""

import os
import uuid
from collections.abc import Mapping
from dataclasses import replace

try:
    from distributed import Client, as_completed, get_client
except ImportError as missing:
    raise ImportError("`fluxc.distributed` needs Dask: install `fluxc[distributed]`") from missing

from fluxc import _native, _worker
from fluxc._errors import Error, fault, warn
from fluxc._job import Job, Options, job_of
from fluxc._query import Query
from fluxc._result import Result
from fluxc._tables import Path, TableLike, check_count

__all__ = ["explain", "run"]

# Several for each worker, so that a slow or lost one costs little.
_SHARES_PER_WORKER = 4
_ROWS_PER_SHARE = 4_000_000
# A share's result is also encoded, and then copied into a message.
_COPIES_OF_A_RESULT = 3
_NO_BUDGET = 2**63


def _anchored(job: Job) -> Job:
    """Workers have current folders of their own."""
    options, file = job.options, job.file and os.path.abspath(job.file)
    data_dir = os.path.abspath(options.data_dir or os.path.dirname(file or ""))
    options = replace(options, data_dir=data_dir, workspace=options.workspace and os.path.abspath(options.workspace))
    paths = {name: os.path.abspath(path) for name, path in job.paths.items()}
    return replace(job, options=options, file=file, paths=paths)


def _size(count: int) -> str:
    return f"{max(count, 0) / 2**20:,.1f} MiB"


class _Plan:
    """A split whose every share fits on every worker, since Dask may run it on any."""

    def __init__(self, job: Job, client: Client, shares: int | None) -> None:
        self.job = _anchored(job)
        self.split = _native.Compiler(self.job).split()
        self.machines: dict[str, _worker.Machine] = client.run(_worker.survey)
        self._check_machines()
        if shares is not None:
            check_count("shares", shares, least=1)
        self.shares = min(shares or self._usual_shares(), self.split.most_shares())
        self.budget, self.needed_bytes = self._bounds()
        address, smallest = min(self.machines.items(), key=lambda machine: machine[1].free_bytes)
        if self.needed_bytes > min(smallest.free_bytes, job.options.budget or _NO_BUDGET):
            is_budget = self.needed_bytes <= smallest.free_bytes
            limit = (
                f"the budget is {_size(job.options.budget or 0)}"
                if is_budget
                else f"the worker at {address} has {_size(smallest.free_bytes)} free"
            )
            raise fault(
                "ErrBudget",
                f"one of the {self.shares} shares may need {_size(self.needed_bytes)}, and {limit}",
                "raise `shares`, lower a cap such as `maxGroups`, or give the workers more memory",
            )

    def _check_machines(self) -> None:
        if not self.machines:
            raise fault("ErrArg", "the cluster has no workers", "start some, and call `client.wait_for_workers(1)`")
        for address, machine in self.machines.items():
            if machine.version != _native.VERSION:
                message = f"the worker at {address} has Flux {machine.version}, and this client {_native.VERSION}"
                raise fault("ErrArg", message, "install the same release everywhere")

    def _usual_shares(self) -> int:
        # A share of the keys reads every file that may hold one, so more shares would only read more.
        if self.split.is_by_key():
            return len(self.machines)
        return max(_SHARES_PER_WORKER * len(self.machines), self.split.table()[1] // _ROWS_PER_SHARE)

    def _bounds(self) -> tuple[int, int]:
        """The most that a share's run takes, and the most with its result on the way out."""
        threads = self.job.options.threads or max(machine.threads for machine in self.machines.values())
        budget = needed = 0
        for index in range(self.shares):
            share = self.split.share((index, self.shares), threads, _NO_BUDGET, False)
            bound, working = share.memory_bound(), share.working_bytes()
            budget, needed = max(budget, bound), max(needed, working + _COPIES_OF_A_RESULT * (bound - working))
        return budget, needed


def _gather(plan: _Plan, client: Client) -> list[list[_native.Batches]]:
    """Takes each share as soon as it is done, so that workers hold none for long."""
    name = f"fluxc-{uuid.uuid4().hex}"
    order = _worker.Order(name, plan.job, plan.split.fingerprint(), plan.shares, plan.budget)
    # As a task, and not scattered, the order can be made again if the workers that hold it die.
    sent = client.submit(_identity, order, key=name)
    waiting = {client.submit(_worker.run_share, sent, at, key=(name, at)): at for at in range(plan.shares)}
    done: dict[int, tuple[list[_native.Batches], list[str]]] = {}
    try:
        for future in as_completed(list(waiting)):
            done[waiting[future]] = future.result()
            del waiting[future]
            future.release()
    except Error as error:
        raise error.with_traceback(None) from None
    finally:
        client.cancel([sent, *waiting])
        client.run(_worker.forget, name, on_error="ignore")
    shares = [done[at] for at in range(plan.shares)]
    warn(dict.fromkeys(warning for _, warnings in shares for warning in warnings))
    return [tables for tables, _ in shares]


def _identity(order: _worker.Order) -> _worker.Order:
    return order


def run(
    program: Path,
    /,
    *,
    client: Client | None = None,
    shares: int | None = None,
    params: Mapping[str, object] | None = None,
    options: Options | None = None,
    **tables: TableLike,
) -> Result:
    """As `fluxc.run`, on the workers of `client`, or of the current one.

    The largest table is cut into `shares`, and every worker has the other tables whole.
    Workers must see the files at the same paths as this process does.
    """
    client = client or get_client()
    plan = _Plan(job_of(program, params, options, tables, may_declare=False), client, shares)
    warn(plan.split.warnings())
    return Query(plan.split.merge(_gather(plan, client))).run()


def explain(
    program: Path,
    /,
    *,
    client: Client | None = None,
    shares: int | None = None,
    params: Mapping[str, object] | None = None,
    options: Options | None = None,
    **tables: TableLike,
) -> str:
    """How `run` would split the query, for a person to read. It makes the same checks, and runs nothing."""
    plan = _Plan(job_of(program, params, options, tables, may_declare=False), client or get_client(), shares)
    name, rows = plan.split.table()
    how = "by key" if plan.split.is_by_key() else "by file or row group"
    free = min(machine.free_bytes for machine in plan.machines.values())
    return (
        f"`{name}` has {rows:,} rows, which are split {how}\n"
        f"shares: {plan.shares}\nworkers: {len(plan.machines)}\n"
        f"memory on a worker: at most {_size(plan.needed_bytes)}, and each has at least {_size(free)} free"
    )
