import os
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import fluxc
import fluxc.distributed

NAMES = pa.table({"symbol": [f"S{n}" for n in range(0, 50, 2)], "weight": range(25)})
BY_SYMBOL = 'read("t").groupBy(symbol, maxGroups: 50)'
PROGRAMS = {
    "rows": 'read("t").where(price > 0.5).derive(value, exp(price) * size)',
    "join": 'read("t").join(read("names"), key: symbol, maxFanout: 2)',
    "groups": f"{BY_SYMBOL}.agg({{ vwap: sum(price * size) / sum(size), mid: median(price) }})",
    "top": f"{BY_SYMBOL}.agg({{ total: sum(price) }}).sortBy(desc(total)).head(5)",
    "windows": f"{BY_SYMBOL}.derive(e, ema(price, 20))",
    "partitions": 'read("t").groupBy(day, maxGroups: 9).derive(running, cumSum(price))',
    "totals": 'read("t").agg({ n: sum(size), mean: mean(price), who: maxBy(symbol, price) })',
    "best": 'read("t").sortBy(desc(size)).head(20)',
    "both": 'read("t").where(price < 0.01).concat(read("t").where(size == 7))',
    "nothing": 'read("t").where(price > 2)',
}


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=3, threads_per_worker=1, memory_limit="1GiB", **loopback)
    with cluster, Client(cluster) as client:
        yield client


def write_trades(folder, rows=40_000):
    dice = np.random.default_rng(1)
    for day in range(6):
        symbols = [f"S{n}" for n in dice.integers(50, size=rows)]
        table = pa.table({"symbol": symbols, "price": dice.random(rows), "size": dice.integers(1, 99, size=rows)})
        (folder / f"day={day}").mkdir()
        pq.write_table(table, folder / f"day={day}" / "0.parquet", row_group_size=15_000)
    return folder


@pytest.fixture(scope="module")
def trades(tmp_path_factory):
    return write_trades(tmp_path_factory.mktemp("trades"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_cluster_gives_the_digest_of_one_machine(client, trades, name):
    here = fluxc.run(PROGRAMS[name], t=trades, names=NAMES)
    assert fluxc.distributed.run(PROGRAMS[name], client=client, t=trades, names=NAMES).digest == here.digest
    assert len(here) > 0 or name == "nothing"


def test_paths_and_parameters_reach_the_workers(client, trades, monkeypatch):
    monkeypatch.chdir(trades)
    program, params = 'param least = 0; read("day=*/*.parquet").where(size > least)', {"least": 90}
    assert fluxc.distributed.run(program, params=params).digest == fluxc.run(program, params=params).digest


def test_the_working_folder_gives_no_partitions(client, tmp_path, monkeypatch):
    (tmp_path / "env=prod").mkdir()
    monkeypatch.chdir(write_trades(tmp_path / "env=prod", rows=10))
    for program, tables in [('read("t")', {"t": "day=*/*.parquet"}), ('read("day=*/*.parquet")', {})]:
        assert fluxc.distributed.run(program, **tables).digest == fluxc.run(program, **tables).digest


def test_a_client_need_not_be_the_default(client, trades, monkeypatch):
    with Client(client.scheduler.address, set_as_default=False) as other:
        monkeypatch.setattr("distributed.client._global_clients", {})
        result = fluxc.distributed.run(PROGRAMS["groups"], client=other, t=trades)
        monkeypatch.undo()
    assert result.digest == fluxc.run(PROGRAMS["groups"], t=trades).digest


def test_keys_are_shuffled_unless_folders_part_them(client, trades):
    assert "by key, through a shuffle\n" in fluxc.distributed.explain(PROGRAMS["groups"], client=client, t=trades)
    assert "by key\n" in fluxc.distributed.explain(PROGRAMS["partitions"], client=client, t=trades)


def test_a_share_too_large_for_the_shuffle_reads_its_own_rows(client, trades, monkeypatch):
    monkeypatch.setattr(fluxc.distributed, "_COPIES_OF_DEALT_ROWS", 10**9)
    result = fluxc.distributed.run(PROGRAMS["groups"], client=client, t=trades)
    assert result.digest == fluxc.run(PROGRAMS["groups"], t=trades).digest


class DiesInAShare(WorkerPlugin):
    """The first worker to finish a share dies before anyone has fetched it."""

    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **_):
        if isinstance(key, tuple) and (start, finish) == ("executing", "memory"):
            try:
                Path(self.mark).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), 9)


@pytest.mark.parametrize("name", ["rows", "windows"])
def test_a_killed_worker_changes_nothing(client, trades, tmp_path, name):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    client.wait_for_workers(3)
    before = set(client.run(os.getpid).values())
    client.register_plugin(DiesInAShare(tmp_path / "died"), name="dies")
    result = fluxc.distributed.run(PROGRAMS[name], client=client, t=trades)
    client.wait_for_workers(3)
    client.unregister_worker_plugin("dies")
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert result.digest == fluxc.run(PROGRAMS[name], t=trades).digest


def tasks_ever(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_memory_is_checked_before_any_work(client, trades):
    program = 'read("t", maxRows: 100000000).groupBy(price, maxGroups: 30000000).agg({ n: count() })'
    before = tasks_ever(client)
    with pytest.raises(fluxc.Error, match=r"ErrBudget.*the worker at tcp://127\.0\.0\.1"):
        fluxc.distributed.run(program, client=client, shares=1, t=trades)
    assert tasks_ever(client) == before
    assert "\nshares: 60\n" in fluxc.distributed.explain(program, client=client, shares=60, t=trades)


def test_a_share_that_might_not_fit_goes_to_disk(client, trades):
    program = 'read("t", maxRows: 50000000).groupBy(symbol, maxGroups: 50).agg({ mid: median(price) })'
    assert fluxc.distributed.run(program, client=client, t=trades).digest == fluxc.run(program, t=trades).digest


def test_work_across_all_rows_is_refused(client, trades):
    with pytest.raises(fluxc.Error, match="cannot be split: `e` is a window"):
        fluxc.distributed.run('read("t").derive(e, ema(price, 9))', client=client, t=trades)


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ('read("t").assert(size < 98, "large")', "ErrAssert"),
        ('read("t").groupBy(symbol, maxGroups: 49).agg({ n: count() })', "ErrCap"),
    ],
)
def test_a_fault_in_the_data_comes_back(client, trades, program, code):
    with pytest.raises(fluxc.Error) as caught:
        fluxc.distributed.run(program, client=client, t=trades)
    assert caught.value.code == code


def test_a_file_that_changes_after_planning_is_refused(client, tmp_path, monkeypatch):
    folder, gather = write_trades(tmp_path, rows=10), fluxc.distributed._gather

    def change_and_gather(*arguments):
        (folder / "day=5" / "0.parquet").unlink()
        return gather(*arguments)

    monkeypatch.setattr(fluxc.distributed, "_gather", change_and_gather)
    with pytest.raises(fluxc.Error, match="has other files"):
        fluxc.distributed.run(PROGRAMS["rows"], client=client, t=folder)
