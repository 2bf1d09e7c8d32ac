"""The 22 queries of TPC-H at scale 1, from Parquet, as workloads."""

import re

import tpch_flux
import tpch_polars
import tpch_sql
from workload import Workload

PREFIX = "TPC-H"
#: For the geometric mean of the speed-ups, and for each one.
TARGET, LEAST = 1.3, 0.7
TABLES = [
    "region",
    "nation",
    "supplier",
    "customer",
    "part",
    "partsupp",
    "orders",
    "lineitem",
]


def tables_in(program: str) -> list[str]:
    return [table for table in TABLES if re.search(rf"\b{table}\b", program)]


def with_tables(program: str) -> str:
    reads = [f'let {table} = read("{table}")\n' for table in tables_in(program)]
    return "".join(reads) + program


def workload(number: int, program: tpch_flux.Program) -> Workload:
    text = program.text(program.start)
    reversed_joins = program.reversed_start and program.text(program.reversed_start)
    return Workload(
        f"{PREFIX} Q{number}",
        LEAST,
        [f"{table}.parquet" for table in tables_in(text)],
        with_tables(text),
        tpch_polars.QUERIES[number],
        tpch_sql.QUERIES[number],
        flux_reversed=reversed_joins and with_tables(reversed_joins),
    )


WORKLOADS = [workload(*numbered) for numbered in tpch_flux.PROGRAMS.items()]
