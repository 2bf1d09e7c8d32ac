"""Loaded tables, and what Flux takes from a frame besides its cells."""

import pickle
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest

import fluxc

ROWS = 40_000
QUERIES = [
    'read("t")',
    'read("t").where(sym == "S7")',
    'read("t").where(isIn(sym, ["S1", "S30", "none"]) and time >= 9000 and time < 21000)',
    'read("t").groupBy(sym, maxGroups: 99).agg({ n: count(), last: last(price) })',
    'read("t").sortBy(sym, desc(time))',
    'let t = read("t")\nt.where(price > 90).asofJoin(t, key: time, by: sym, strict: true, take: { was: price })',
]


def trades(dtype=pl.String):
    row = pl.int_range(ROWS)
    sym = pl.when(row % 101 > 0).then(pl.format("S{}", row * row % 47)).cast(dtype)
    return pl.select(time=row, sym=sym, price=(row * 31 % 100).cast(pl.Float64))


def digests(table):
    return [fluxc.run(query, t=table).digest for query in QUERIES]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum([f"S{n}" for n in range(60, -1, -1)])])
def test_every_form_of_a_table_gives_the_same_digests(dtype):
    frame, expected = trades(dtype), digests(trades())
    assert digests(frame) == expected
    assert digests(pl.concat([frame[:777], frame[777:]], rechunk=False)) == expected
    assert digests(fluxc.Table(frame)) == expected
    assert digests(fluxc.Table(frame, index=["sym", "time"])) == expected


def test_a_file_is_read_once(tmp_path):
    path = tmp_path / "trades.parquet"
    trades().write_parquet(path)
    table = fluxc.Table(path, index="sym")
    path.unlink()
    assert (len(table), table.columns) == (ROWS, ["time", "sym", "price"])
    assert digests(table) == digests(trades())


def test_a_loaded_table_can_be_pickled_and_exported():
    table = pickle.loads(pickle.dumps(fluxc.Table(trades(), index="sym")))
    assert repr(table) == "<fluxc.Table of 40,000 rows: time, sym, price, indexed by sym>"
    assert pl.DataFrame(table).cast({"sym": pl.String}).equals(trades())


def test_a_loaded_table_does_not_see_its_frame_change():
    cells = bytearray(8 * 100)
    table = fluxc.Table(pa.table({"x": pa.Array.from_buffers(pa.int64(), 100, [None, pa.py_buffer(cells)])}))
    cells[0] = 9
    assert fluxc.run('sum(read("t").x)', t=table).value == 0


def test_an_unknown_index_is_refused():
    with pytest.raises(fluxc.Error, match="no column `symbol` to index"):
        fluxc.Table(trades(), index="symbol")


def test_a_sorted_flag_that_lies_changes_no_answer():
    frame = trades().with_columns(time=(pl.col("time") * 7919 % ROWS).set_sorted())
    for table in (frame, fluxc.Table(frame)):
        assert fluxc.run('read("t").where(time >= 100 and time < 200).count()', t=table).value == 100
        with pytest.raises(fluxc.Error, match="ErrOrder"):
            fluxc.run(QUERIES[-1], t=table)


@pytest.mark.parametrize("index", [2, -1])
@pytest.mark.parametrize("query", ['read("t")', 'read("t").where(sym == "A")', 'read("t").distinct(sym, maxGroups: 9)'])
def test_an_index_outside_its_dictionary_is_refused(query, index):
    indices = pa.array([0, 1] * 500 + [index], pa.int32())
    table = pa.table({"sym": pa.DictionaryArray.from_arrays(indices, pa.array(["A", "B"]), safe=False)})
    with pytest.raises(fluxc.Error, match="ErrData|ErrSource"):
        fluxc.run(query, t=table)


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_forked_process_runs_without_its_parents_threads():
    script = """
import fluxc, os
program = 'sum(table({ i: range(3000000) }).i)'
run = lambda: fluxc.run(program, options=fluxc.Options(threads=3)).value
expected = run()
if os.fork() == 0:
    os._exit(0 if run() == expected else 1)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60, check=False).returncode == 0
