"""The workloads of the numeric layer and of the indicators' library."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import talib
from workload import Frames, Workload

EXAMPLE = Path(__file__).parent.parent / "examples" / "monte_carlo.flux"
PATHS, DAYS, RATE, VOL = 10_000, 252, 0.03, 0.2
SPOT, STRIKE, BARRIER = 100, 105, 85

TWENTY = """
let t = read("bars").select({
  sma: sma(close, 20), ema: ema(close, 12), wma: wma(close, 20), dema: dema(close, 20),
  tema: tema(close, 20), kama: kama(close, 30), roc: roc(close, 10), momentum: momentum(close, 10),
  rsi: rsi(close, 14), macd: macd(close).histogram, band: bollinger(close).upper,
  range: trueRange(), atr: atr(14), adx: adx(14), cci: cci(20), mfi: mfi(14), willr: willr(14),
  obv: obv(), slow: stochastic().d, sar: sar() })
"""


def talib_twenty(frames: Frames) -> pl.DataFrame:
    high, low, close, volume = (column.to_numpy() for column in frames["bars"])
    bars = (high, low, close)
    columns = [
        talib.SMA(close, 20),
        talib.EMA(close, 12),
        talib.WMA(close, 20),
        talib.DEMA(close, 20),
        talib.TEMA(close, 20),
        talib.KAMA(close, 30),
        talib.ROC(close, 10),
        talib.MOM(close, 10),
        talib.RSI(close, 14),
        talib.MACD(close)[2],
        talib.BBANDS(close, 20)[0],
        talib.TRANGE(*bars),
        talib.ATR(*bars, 14),
        talib.ADX(*bars, 14),
        talib.CCI(*bars, 20),
        talib.MFI(*bars, volume, 14),
        talib.WILLR(*bars, 14),
        talib.OBV(close, volume),
        talib.STOCH(*bars, 14)[1],
        talib.SAR(high, low),
    ]
    return pl.DataFrame({str(at): column for at, column in enumerate(columns)})


def numpy_options(_: Frames) -> pl.DataFrame:
    """With NumPy's fastest generator, and one array that is changed in place."""
    paths = np.random.Generator(np.random.SFC64(7)).standard_normal((DAYS, PATHS))
    paths *= VOL * math.sqrt(1 / DAYS)
    paths += (RATE - VOL**2 / 2) / DAYS
    for day in range(1, DAYS):
        paths[day] += paths[day - 1]
    np.exp(paths, out=paths)
    call = np.maximum(SPOT * paths[-1] - STRIKE, 0)
    payoffs = {
        "european": call,
        "asian": np.maximum(SPOT * paths.mean(axis=0) - STRIKE, 0),
        "knockOut": np.where(SPOT * paths.min(axis=0) > BARRIER, call, 0),
    }
    return pl.DataFrame({n: [math.exp(-RATE) * p.mean()] for n, p in payoffs.items()})


def flux_options() -> str:
    items, result = EXAMPLE.read_text().rsplit("\n\n", 1)
    values = (
        "european: r.european.value, asian: r.asian.value, knockOut: r.knockOut.value"
    )
    return f"{items}\nlet r = {result}\n{{ {values} }}"


WORKLOADS = [
    Workload(
        "twenty indicators, the last rows out",
        3,
        ["bars.arrow"],
        f"{TWENTY} t.tail(1000)",
        others={"TA-Lib": lambda frames: talib_twenty(frames).tail(1000)},
    ),
    Workload(
        "twenty indicators, every row out",
        3,
        ["bars.arrow"],
        f"{TWENTY} t",
        others={"TA-Lib": talib_twenty},
        # TA-Lib starts the fast average of its MACD later.
        unchecked_rows=500,
    ),
    Workload(
        "Monte Carlo, 10,000 paths by 252 steps",
        1,
        [],
        flux_options(),
        others={"NumPy": numpy_options},
        # The two draw different numbers. This is about three standard errors.
        tolerance=0.07,
    ),
]
