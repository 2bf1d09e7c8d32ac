"""What a Dask worker does for `fluxc.distributed`."""

import threading
from dataclasses import dataclass

import psutil
from dask.config import get as dask_setting
from distributed import Worker, get_worker

from fluxc import _native
from fluxc._errors import fault
from fluxc._job import Job

# One share at a time, on all of the worker's threads, is what its memory is checked for.
_ONE_SHARE = threading.Lock()
# Binding may read every file, so a worker does it once for each run.
_splits: dict[str, _native.Split] = {}


@dataclass(frozen=True)
class Machine:
    version: str
    threads: int
    free_bytes: int


@dataclass(frozen=True)
class Order:
    """What all the shares of one run have in common."""

    run: str
    job: Job
    fingerprint: str
    shares: int
    budget: int


def survey(dask_worker: Worker) -> Machine:
    """Free memory ends where Dask would pause the worker."""
    limit = dask_worker.memory_manager.memory_limit or psutil.virtual_memory().total
    usable = int(limit * (dask_setting("distributed.worker.memory.pause") or 1))
    return Machine(_native.VERSION, dask_worker.state.nthreads, usable - psutil.Process().memory_info().rss)


def run_share(order: Order, index: int) -> tuple[list[_native.Batches], list[str]]:
    with _ONE_SHARE:
        if order.run not in _splits:
            _splits[order.run] = _native.Compiler(order.job).split()
        split, worker = _splits[order.run], get_worker()
        if split.fingerprint() != order.fingerprint:
            raise fault(
                "ErrSource",
                f"the worker {worker.name} has other files, or another release of Flux, than the client",
                "give every machine the same files at the same paths, and do not change them during a run",
            )
        threads = order.job.options.threads or worker.state.nthreads
        held, warnings = split.share((index, order.shares), threads, order.budget, True).run([], None)
        return held.tables(), warnings


def forget(run: str) -> None:
    _splits.pop(run, None)
