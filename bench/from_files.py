"""The workloads that start from files. Flux runs as a whole process; the peers are already loaded."""

from datetime import date
from decimal import Decimal

import polars as pl
from polars import col
from workload import Workload

price, discount = col("l_extendedprice"), col("l_discount")
# Polars rounds a decimal product to its operands' scale, so they are widened first.
revenue = price.cast(pl.Decimal(38, 4)) * (1 - discount)


def group_by(file: str, target: float) -> Workload:
    return Workload(
        f"group by, from {file.split('.')[1]}",
        target,
        [file],
        'read("groups").groupBy(id1, maxGroups: 100).agg({ v1: sum(v1), v3: mean(v3) })',
        lambda t: t["groups"].group_by("id1").agg(col("v1").sum(), col("v3").mean()),
        "select id1, sum(v1), avg(v3) from groups group by id1",
        keys=["id1"],
    )


WORKLOADS = [
    Workload(
        "TPC-H Q1",
        1,
        ["lineitem.parquet"],
        """read("lineitem").where(l_shipdate <= @1998-12-01 - 90d)
             .derive(revenue, l_extendedprice * (1 - l_discount))
             .groupBy(l_returnflag, l_linestatus, maxGroups: 8)
             .agg({ quantity: sum(l_quantity), base: sum(l_extendedprice), revenue: sum(revenue),
                    charge: sum(revenue * (1 + l_tax)), meanQuantity: mean(l_quantity),
                    meanPrice: mean(l_extendedprice), meanDiscount: mean(l_discount), n: count() })
             .sortBy(l_returnflag, l_linestatus)""",
        lambda t: (
            t["lineitem"]
            .filter(col("l_shipdate") <= date(1998, 9, 2))
            .group_by("l_returnflag", "l_linestatus")
            .agg(
                col("l_quantity").sum(),
                base=price.sum(),
                revenue=revenue.sum(),
                charge=(revenue * (1 + col("l_tax"))).sum(),
                mean_quantity=col("l_quantity").mean(),
                mean_price=price.mean(),
                mean_discount=discount.mean(),
                n=pl.len(),
            )
            .sort("l_returnflag", "l_linestatus")
        ),
        """select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
                  sum(l_extendedprice * (1 - l_discount)),
                  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
                  avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
           from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2 order by 1, 2""",
    ),
    Workload(
        "TPC-H Q3",
        1,
        ["lineitem.parquet", "orders.parquet", "customer.parquet"],
        """let orders = read("orders").where(o_orderdate < @1995-03-15)
             .semiJoin(read("customer").where(c_mktsegment == "BUILDING"), key: { o_custkey: c_custkey })
           read("lineitem").where(l_shipdate > @1995-03-15)
             .join(orders, key: { l_orderkey: o_orderkey }, take: [o_orderdate, o_shippriority], maxFanout: 1)
             .groupBy(l_orderkey, o_orderdate, o_shippriority, maxGroups: 100000)
             .agg({ revenue: sum(l_extendedprice * (1 - l_discount)) })
             .sortBy(desc(revenue), o_orderdate).head(10)""",
        lambda t: (
            t["customer"]
            .filter(col("c_mktsegment") == "BUILDING")
            .join(t["orders"], left_on="c_custkey", right_on="o_custkey")
            .filter(col("o_orderdate") < date(1995, 3, 15))
            .join(t["lineitem"], left_on="o_orderkey", right_on="l_orderkey")
            .filter(col("l_shipdate") > date(1995, 3, 15))
            .group_by("o_orderkey", "o_orderdate", "o_shippriority")
            .agg(revenue=revenue.sum())
            .sort("revenue", "o_orderdate", descending=[True, False])
            .head(10)
        ),
        """select l_orderkey, o_orderdate, o_shippriority, sum(l_extendedprice * (1 - l_discount)) revenue
           from customer, orders, lineitem
           where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
             and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
           group by 1, 2, 3 order by revenue desc, o_orderdate limit 10""",
    ),
    Workload(
        "TPC-H Q6",
        1,
        ["lineitem.parquet"],
        """read("lineitem")
             .where(l_shipdate >= @1994-01-01 and l_shipdate < @1995-01-01
                    and between(l_discount, 0.05, 0.07) and l_quantity < 24)
             .agg({ revenue: sum(l_extendedprice * l_discount) })""",
        lambda t: (
            t["lineitem"]
            .filter(
                col("l_shipdate").is_between(date(1994, 1, 1), date(1994, 12, 31)),
                discount.is_between(Decimal("0.05"), Decimal("0.07")),
                col("l_quantity") < 24,
            )
            .select((price.cast(pl.Decimal(38, 4)) * discount).sum())
        ),
        """select sum(l_extendedprice * l_discount) from lineitem
           where l_shipdate between date '1994-01-01' and date '1994-12-31'
             and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    ),
    group_by("groups.parquet", 1),
    group_by("groups.csv", 1.5),
    Workload(
        "writing CSV",
        1,
        ["groups.arrow"],
        'read("groups")',
        lambda t: t["groups"],
        "select * from groups",
        writes_csv=True,
    ),
    Workload(
        "a computed distance that statistics can prune",
        8,
        ["track.parquet"],
        """read("track").where(sqrt((x - 42000) ^ 2 + y ^ 2) < 50)
             .agg({ n: count(), speed: mean(speed) })""",
        lambda t: (
            t["track"]
            .filter(((col("x") - 42000) ** 2 + col("y") ** 2).sqrt() < 50)
            .select(pl.len(), col("speed").mean())
        ),
        "select count(*), avg(speed) from track where sqrt((x - 42000) * (x - 42000) + y * y) < 50",
    ),
]
