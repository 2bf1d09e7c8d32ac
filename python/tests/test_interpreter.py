"""Nothing crashes the interpreter, or keeps it from Ctrl-C."""

import signal
import subprocess
import sys
import threading

import pyarrow as pa
import pytest

import fluxc

ENDLESS = {
    "rows": "fluxc.compile('sum(sin(table({ i: range(1000000000000) }).i))').run",
    "one row": "partial(fluxc.compile(LOOP, t=fluxc.Schema(T, max_rows=1)).run, t=T)",
    "push": "partial(fluxc.compile_resumable(LOOP, t=fluxc.Schema(T, max_rows=1)).start().push, T)",
}
SCRIPT = """
from functools import partial
import signal, threading, time, fluxc, pyarrow
signal.signal(signal.SIGINT, signal.default_int_handler)
T = pyarrow.table({{"x": [0.5]}})
LOOP = 'read("t").select(y: iterate(1000000, x, (a, i) -> iterate(1000000, a, (b, j) -> sin(b) + 1)))'
work = {}
# It prints only if the run lets other threads go on.
threading.Timer(0.3, lambda: print("running", flush=True)).start()
try:
    work()
except KeyboardInterrupt:
    busy = time.process_time()
    time.sleep(0.3)
    print(fluxc.run("1 + 1").value, time.process_time() - busy < 0.2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_stops_a_query_and_python_goes_on(work):
    with subprocess.Popen([sys.executable, "-c", SCRIPT.format(ENDLESS[work])], stdout=subprocess.PIPE) as child:
        watchdog = threading.Timer(60, child.kill)
        watchdog.start()
        assert child.stdout.readline() == b"running\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == b"2 True\n"
        watchdog.cancel()


NOT_UTF8 = pa.array([b"ok", b"\xf0" * 20]).view(pa.string())


@pytest.mark.parametrize(
    "column",
    [
        NOT_UTF8,
        pa.array([b"\xff"], pa.binary_view()).view(pa.string_view()),
        pa.DictionaryArray.from_arrays([1], NOT_UTF8),
        pa.DictionaryArray.from_arrays([99], ["a"], safe=False),
        pa.StructArray.from_arrays([NOT_UTF8], ["inner"]),
    ],
    ids=["text", "views", "dictionary", "key", "nested"],
)
def test_an_unsound_array_is_an_error(column):
    table = pa.table({"s": column})
    for attempt in (
        lambda: fluxc.run('read("t")', t=table),
        lambda: fluxc.run('read("t").sortBy(s)', t=table),
        lambda: fluxc.compile('read("t")', t=fluxc.Schema(table, max_rows=9)).run(t=table),
        lambda: fluxc.calculate(table, []),
    ):
        with pytest.raises(fluxc.Error) as caught:
            attempt()
        assert caught.value.code in ("ErrData", "ErrSource")


class Gives:
    def __init__(self, capsule):
        self.capsule = capsule

    def __arrow_c_stream__(self, requested_schema=None):
        return self.capsule


def test_a_wrong_or_used_capsule_is_an_error():
    table = pa.table({"x": [1]})
    once = Gives(table.__arrow_c_stream__())
    assert fluxc.run('read("t").x', t=once).value == [1]
    for bad in (once, Gives(None), Gives(table.schema.__arrow_c_schema__()), table["x"]):
        with pytest.raises((fluxc.Error, TypeError, ValueError)):
            fluxc.run('read("t")', t=bad)


def test_a_producer_that_fails_is_an_error():
    def batches():
        yield pa.record_batch({"x": [1]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(fluxc.Error, match="the disk is gone"):
        fluxc.run('read("t")', t=reader)


def test_a_deep_program_on_a_small_stack_is_an_error():
    codes = []

    def attempt():
        try:
            fluxc.run("(" * 100_000 + "1" + ")" * 100_000)
        except fluxc.Error as error:
            codes.append(error.code)

    usual = threading.stack_size(128 << 10)
    thread = threading.Thread(target=attempt)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert codes == ["ErrLimit"]
