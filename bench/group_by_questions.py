"""The ten group-by questions of db-benchmark."""

import polars as pl
from polars import col
from workload import Workload

PREFIX = "db-benchmark"
TARGET = 1.2
ALL_KEYS = "id1, id2, id3, id4, id5, id6"


def question(
    number: int, keys: str, groups: int, flux: str, polars: list[pl.Expr], sql: str
) -> Workload:
    names = keys.split(", ")
    return Workload(
        f"{PREFIX} q{number}",
        None,
        ["groups.arrow"],
        f'read("groups").groupBy({keys}, maxGroups: {groups}).agg({{ {flux} }})',
        lambda t: t["groups"].group_by(names).agg(polars),
        f"select {keys}, {sql} from groups group by {keys}",
        keys=names,
    )


v1, v2, v3 = col("v1"), col("v2"), col("v3")

WORKLOADS = [
    question(1, "id1", 100, "v1: sum(v1)", [v1.sum()], "sum(v1)"),
    question(2, "id1, id2", 10_000, "v1: sum(v1)", [v1.sum()], "sum(v1)"),
    question(
        3,
        "id3",
        100_000,
        "v1: sum(v1), v3: mean(v3)",
        [v1.sum(), v3.mean()],
        "sum(v1), avg(v3)",
    ),
    question(
        4,
        "id4",
        100,
        "v1: mean(v1), v2: mean(v2), v3: mean(v3)",
        [v1.mean(), v2.mean(), v3.mean()],
        "avg(v1), avg(v2), avg(v3)",
    ),
    question(
        5,
        "id6",
        100_000,
        "v1: sum(v1), v2: sum(v2), v3: sum(v3)",
        [v1.sum(), v2.sum(), v3.sum()],
        "sum(v1), sum(v2), sum(v3)",
    ),
    question(
        6,
        "id4, id5",
        10_000,
        "m: median(v3), s: stdev(v3)",
        [v3.median().alias("m"), v3.std().alias("s")],
        "median(v3), stddev(v3)",
    ),
    question(
        7,
        "id3",
        100_000,
        "r: highest(v1) - lowest(v2)",
        [v1.max() - v2.min()],
        "max(v1) - min(v2)",
    ),
    Workload(
        f"{PREFIX} q8",
        None,
        ["groups.arrow"],
        'read("groups").select(id6, v3).sortBy(desc(v3)).groupBy(id6, maxGroups: 100000).head(2)',
        lambda t: t["groups"].group_by("id6").agg(v3.top_k(2)).explode("v3"),
        "select id6, unnest(max(v3, 2)) from groups group by id6",
        keys=["id6", "v3"],
    ),
    question(
        9,
        "id2, id4",
        10_000,
        "r: corr(v1, v2) ^ 2",
        [pl.corr("v1", "v2") ** 2],
        "corr(v1, v2) ^ 2",
    ),
    question(
        10,
        ALL_KEYS,
        10_000_000,
        "v3: sum(v3), n: count()",
        [v3.sum(), pl.len()],
        "sum(v3), count(*)",
    ),
]
