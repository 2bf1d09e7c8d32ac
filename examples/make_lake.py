"""Writes the made-up Parquet files in `workspace/lake`, beside this file. It needs PyArrow.

Four drones fly past a target on each day, and each shard holds two of them.
"""

import math
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

FRAMES = Path(__file__).parent / "workspace" / "lake" / "frames"
DAYS = ["2026-03-14", "2026-03-15"]
ROWS = 400
ROW_GROUP_ROWS = 100


def frames(day: int, shard: int) -> pa.Table:
    target = [150.0 + 100 * day, 20.0, 300.0]
    agents = [2 * shard + tick % 2 for tick in range(ROWS)]
    positions = [
        [float(tick), round(20 + 3 * agent * math.sin(tick / 50), 2), 299.0 + agent]
        for tick, agent in enumerate(agents)
    ]
    columns = {
        "tick": list(range(ROWS)),
        "agent": agents,
        "position": positions,
        "target": [target] * ROWS,
    }
    return pa.table(columns)


def main() -> None:
    for number, day in enumerate(DAYS):
        for shard in range(2):
            (FRAMES / day).mkdir(parents=True, exist_ok=True)
            path = FRAMES / day / f"{shard}.parquet"
            pq.write_table(frames(number, shard), path, row_group_size=ROW_GROUP_ROWS)


if __name__ == "__main__":
    main()
