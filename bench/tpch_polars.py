"""TPC-H in Polars, with each table filtered before its joins and the selective joins first."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal

import polars as pl
from polars import col

Tables = dict[str, pl.LazyFrame]
QUERIES: dict[int, Callable[[Tables], pl.LazyFrame]] = {}

price, discount, quantity = col("l_extendedprice"), col("l_discount"), col("l_quantity")
# Polars rounds a decimal product to its operands' scale, so they are widened first.
wide_price = price.cast(pl.Decimal(38, 4))
revenue = wide_price * (1 - discount)


def query(make: Callable[[Tables], pl.LazyFrame]) -> None:
    QUERIES[int(make.__name__[1:])] = make


def join(
    left: pl.LazyFrame, right: pl.LazyFrame, ours: str, theirs: str
) -> pl.LazyFrame:
    return left.join(right, left_on=ours, right_on=theirs)


def semi(
    left: pl.LazyFrame, right: pl.LazyFrame, ours: str, theirs: str
) -> pl.LazyFrame:
    return left.join(right, left_on=ours, right_on=theirs, how="semi")


def during(name: str, start: date, end: date) -> pl.Expr:
    return col(name).is_between(start, end, closed="left")


def nations_of(t: Tables, region: str) -> pl.LazyFrame:
    chosen = t["region"].filter(col("r_name") == region)
    return join(t["nation"], chosen, "n_regionkey", "r_regionkey")


def suppliers_of(t: Tables, nation: str) -> pl.LazyFrame:
    chosen = t["nation"].filter(col("n_name") == nation)
    return join(t["supplier"], chosen, "s_nationkey", "n_nationkey")


def share_of_revenue(condition: pl.Expr) -> pl.Expr:
    part = pl.when(condition).then(revenue).otherwise(0).sum()
    return part.cast(pl.Float64) / revenue.sum().cast(pl.Float64)


@query
def q1(t: Tables) -> pl.LazyFrame:
    return (
        t["lineitem"]
        .filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            quantity.sum(),
            base=price.sum(),
            revenue=revenue.sum(),
            charge=(revenue * (1 + col("l_tax"))).sum(),
            mean_quantity=quantity.mean(),
            mean_price=price.mean(),
            mean_discount=discount.mean(),
            n=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


@query
def q2(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(col("p_size") == 15, col("p_type").str.ends_with("BRASS"))
    sellers = join(t["supplier"], nations_of(t, "EUROPE"), "s_nationkey", "n_nationkey")
    offers = join(parts, t["partsupp"], "p_partkey", "ps_partkey")
    cost = col("ps_supplycost")
    return (
        join(offers, sellers, "ps_suppkey", "s_suppkey")
        .filter(cost == cost.min().over("p_partkey"))
        .select(
            "s_acctbal",
            "s_name",
            "n_name",
            "p_partkey",
            "p_mfgr",
            "s_address",
            "s_phone",
            "s_comment",
        )
        .sort(
            "s_acctbal",
            "n_name",
            "s_name",
            "p_partkey",
            descending=[True, False, False, False],
        )
        .head(100)
    )


@query
def q3(t: Tables) -> pl.LazyFrame:
    buyers = t["customer"].filter(col("c_mktsegment") == "BUILDING")
    orders = t["orders"].filter(col("o_orderdate") < date(1995, 3, 15))
    lines = t["lineitem"].filter(col("l_shipdate") > date(1995, 3, 15))
    return (
        join(
            join(buyers, orders, "c_custkey", "o_custkey"),
            lines,
            "o_orderkey",
            "l_orderkey",
        )
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=revenue.sum())
        .sort("revenue", "o_orderdate", descending=[True, False])
        .head(10)
    )


@query
def q4(t: Tables) -> pl.LazyFrame:
    orders = t["orders"].filter(
        during("o_orderdate", date(1993, 7, 1), date(1993, 10, 1))
    )
    late = t["lineitem"].filter(col("l_commitdate") < col("l_receiptdate"))
    return (
        semi(orders, late, "o_orderkey", "l_orderkey")
        .group_by("o_orderpriority")
        .len()
        .sort("o_orderpriority")
    )


@query
def q5(t: Tables) -> pl.LazyFrame:
    buyers = join(t["customer"], nations_of(t, "ASIA"), "c_nationkey", "n_nationkey")
    orders = t["orders"].filter(
        during("o_orderdate", date(1994, 1, 1), date(1995, 1, 1))
    )
    orders = join(buyers, orders, "c_custkey", "o_custkey")
    return (
        join(orders, t["lineitem"], "o_orderkey", "l_orderkey")
        .join(
            t["supplier"],
            left_on=["l_suppkey", "c_nationkey"],
            right_on=["s_suppkey", "s_nationkey"],
        )
        .group_by("n_name")
        .agg(revenue=revenue.sum())
        .sort("revenue", descending=True)
    )


@query
def q6(t: Tables) -> pl.LazyFrame:
    return (
        t["lineitem"]
        .filter(
            during("l_shipdate", date(1994, 1, 1), date(1995, 1, 1)),
            discount.is_between(Decimal("0.05"), Decimal("0.07")),
            quantity < 24,
        )
        .select((wide_price * discount).sum())
    )


@query
def q7(t: Tables) -> pl.LazyFrame:
    both = t["nation"].filter(col("n_name").is_in(["FRANCE", "GERMANY"]))
    sellers = join(
        t["supplier"], both.rename({"n_name": "seller"}), "s_nationkey", "n_nationkey"
    )
    buyers = join(
        t["customer"], both.rename({"n_name": "buyer"}), "c_nationkey", "n_nationkey"
    )
    lines = t["lineitem"].filter(
        during("l_shipdate", date(1995, 1, 1), date(1997, 1, 1))
    )
    lines = join(lines, sellers, "l_suppkey", "s_suppkey")
    return (
        join(
            lines,
            join(t["orders"], buyers, "o_custkey", "c_custkey"),
            "l_orderkey",
            "o_orderkey",
        )
        .filter(col("seller") != col("buyer"))
        .group_by("seller", "buyer", shipped=col("l_shipdate").dt.year())
        .agg(revenue.sum())
        .sort("seller", "buyer", "shipped")
    )


@query
def q8(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(col("p_type") == "ECONOMY ANODIZED STEEL")
    orders = t["orders"].filter(
        during("o_orderdate", date(1995, 1, 1), date(1997, 1, 1))
    )
    buyers = semi(t["customer"], nations_of(t, "AMERICA"), "c_nationkey", "n_nationkey")
    lines = join(
        join(parts, t["lineitem"], "p_partkey", "l_partkey"),
        orders,
        "l_orderkey",
        "o_orderkey",
    )
    lines = join(
        join(lines, buyers, "o_custkey", "c_custkey"),
        t["supplier"],
        "l_suppkey",
        "s_suppkey",
    )
    return (
        join(lines, t["nation"], "s_nationkey", "n_nationkey")
        .group_by(ordered=col("o_orderdate").dt.year())
        .agg(share=share_of_revenue(col("n_name") == "BRAZIL"))
        .sort("ordered")
    )


@query
def q9(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(col("p_name").str.contains("green", literal=True))
    sellers = join(t["supplier"], t["nation"], "s_nationkey", "n_nationkey")
    offers = join(
        join(parts, t["partsupp"], "p_partkey", "ps_partkey"),
        sellers,
        "ps_suppkey",
        "s_suppkey",
    )
    lines = offers.join(
        t["lineitem"],
        left_on=["p_partkey", "ps_suppkey"],
        right_on=["l_partkey", "l_suppkey"],
    )
    return (
        join(lines, t["orders"], "l_orderkey", "o_orderkey")
        .group_by("n_name", ordered=col("o_orderdate").dt.year())
        .agg((revenue - col("ps_supplycost") * quantity).sum())
        .sort("n_name", "ordered", descending=[False, True])
    )


@query
def q10(t: Tables) -> pl.LazyFrame:
    orders = t["orders"].filter(
        during("o_orderdate", date(1993, 10, 1), date(1994, 1, 1))
    )
    returned = t["lineitem"].filter(col("l_returnflag") == "R")
    lines = join(
        t["customer"],
        join(orders, returned, "o_orderkey", "l_orderkey"),
        "c_custkey",
        "o_custkey",
    )
    return (
        join(lines, t["nation"], "c_nationkey", "n_nationkey")
        .group_by(
            "c_custkey",
            "c_name",
            "c_acctbal",
            "c_phone",
            "n_name",
            "c_address",
            "c_comment",
        )
        .agg(revenue=revenue.sum())
        .sort("revenue", descending=True)
        .head(20)
    )


@query
def q11(t: Tables) -> pl.LazyFrame:
    worth = col("ps_supplycost") * col("ps_availqty")
    total = col("total").cast(pl.Float64)
    return (
        join(t["partsupp"], suppliers_of(t, "GERMANY"), "ps_suppkey", "s_suppkey")
        .group_by("ps_partkey")
        .agg(total=worth.sum())
        .filter(total > total.sum() * 0.0001)
        .sort("total", "ps_partkey", descending=[True, False])
    )


@query
def q12(t: Tables) -> pl.LazyFrame:
    lines = t["lineitem"].filter(
        col("l_shipmode").is_in(["MAIL", "SHIP"]),
        col("l_commitdate") < col("l_receiptdate"),
        col("l_shipdate") < col("l_commitdate"),
        during("l_receiptdate", date(1994, 1, 1), date(1995, 1, 1)),
    )
    urgent = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        join(t["orders"], lines, "o_orderkey", "l_orderkey")
        .group_by("l_shipmode")
        .agg(high=urgent.sum(), low=(~urgent).sum())
        .sort("l_shipmode")
    )


@query
def q13(t: Tables) -> pl.LazyFrame:
    orders = t["orders"].filter(~col("o_comment").str.contains("special.*requests"))
    return (
        t["customer"]
        .join(orders, left_on="c_custkey", right_on="o_custkey", how="left")
        .group_by("c_custkey")
        .agg(placed=col("o_orderkey").count())
        .group_by("placed")
        .len()
        .sort("len", "placed", descending=True)
    )


@query
def q14(t: Tables) -> pl.LazyFrame:
    lines = t["lineitem"].filter(
        during("l_shipdate", date(1995, 9, 1), date(1995, 10, 1))
    )
    promoted = share_of_revenue(col("p_type").str.starts_with("PROMO"))
    return join(lines, t["part"], "l_partkey", "p_partkey").select(100 * promoted)


@query
def q15(t: Tables) -> pl.LazyFrame:
    best = (
        t["lineitem"]
        .filter(during("l_shipdate", date(1996, 1, 1), date(1996, 4, 1)))
        .group_by("l_suppkey")
        .agg(total=revenue.sum())
        .filter(col("total") == col("total").max())
    )
    return (
        join(t["supplier"], best, "s_suppkey", "l_suppkey")
        .select("s_suppkey", "s_name", "s_address", "s_phone", "total")
        .sort("s_suppkey")
    )


@query
def q16(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(
        col("p_brand") != "Brand#45",
        ~col("p_type").str.starts_with("MEDIUM POLISHED"),
        col("p_size").is_in([49, 14, 23, 45, 19, 3, 36, 9]),
    )
    blamed = t["supplier"].filter(col("s_comment").str.contains("Customer.*Complaints"))
    return (
        join(parts, t["partsupp"], "p_partkey", "ps_partkey")
        .join(blamed, left_on="ps_suppkey", right_on="s_suppkey", how="anti")
        .group_by("p_brand", "p_type", "p_size")
        .agg(suppliers=col("ps_suppkey").n_unique())
        .sort(
            "suppliers",
            "p_brand",
            "p_type",
            "p_size",
            descending=[True, False, False, False],
        )
    )


@query
def q17(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(
        col("p_brand") == "Brand#23", col("p_container") == "MED BOX"
    )
    return (
        join(parts, t["lineitem"], "p_partkey", "l_partkey")
        .filter(quantity < 0.2 * quantity.mean().over("p_partkey"))
        .select(price.sum().cast(pl.Float64) / 7)
    )


@query
def q18(t: Tables) -> pl.LazyFrame:
    large = (
        t["lineitem"].group_by("l_orderkey").agg(quantity.sum()).filter(quantity > 300)
    )
    orders = semi(t["orders"], large, "o_orderkey", "l_orderkey")
    lines = join(orders, t["lineitem"], "o_orderkey", "l_orderkey")
    return (
        join(lines, t["customer"], "o_custkey", "c_custkey")
        .group_by("c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .agg(quantity.sum())
        .sort("o_totalprice", "o_orderdate", descending=[True, False])
        .head(100)
    )


@query
def q19(t: Tables) -> pl.LazyFrame:
    def offer(brand: int, size: str, packs: str, least: int, largest: int) -> pl.Expr:
        return (
            (col("p_brand") == f"Brand#{brand}")
            & col("p_container").is_in([f"{size} {pack}" for pack in packs.split()])
            & quantity.is_between(least, least + 10)
            & col("p_size").is_between(1, largest)
        )

    lines = t["lineitem"].filter(
        col("l_shipmode").is_in(["AIR", "AIR REG"]),
        col("l_shipinstruct") == "DELIVER IN PERSON",
    )
    return (
        join(t["part"], lines, "p_partkey", "l_partkey")
        .filter(
            offer(12, "SM", "CASE BOX PACK PKG", 1, 5)
            | offer(23, "MED", "BAG BOX PKG PACK", 10, 10)
            | offer(34, "LG", "CASE BOX PACK PKG", 20, 15)
        )
        .select(revenue.sum())
    )


@query
def q20(t: Tables) -> pl.LazyFrame:
    parts = t["part"].filter(col("p_name").str.starts_with("forest"))
    lines = t["lineitem"].filter(
        during("l_shipdate", date(1994, 1, 1), date(1995, 1, 1))
    )
    shipped = (
        semi(lines, parts, "l_partkey", "p_partkey")
        .group_by("l_partkey", "l_suppkey")
        .agg(quantity.sum())
    )
    plenty = (
        t["partsupp"]
        .join(
            shipped,
            left_on=["ps_partkey", "ps_suppkey"],
            right_on=["l_partkey", "l_suppkey"],
        )
        .filter(2 * col("ps_availqty") > quantity)
    )
    return (
        semi(suppliers_of(t, "CANADA"), plenty, "s_suppkey", "ps_suppkey")
        .select("s_name", "s_address")
        .sort("s_name")
    )


@query
def q21(t: Tables) -> pl.LazyFrame:
    is_late = col("l_receiptdate") > col("l_commitdate")
    own = join(
        t["lineitem"].filter(is_late),
        suppliers_of(t, "SAUDI ARABIA"),
        "l_suppkey",
        "s_suppkey",
    )
    own = join(
        own, t["orders"].filter(col("o_orderstatus") == "F"), "l_orderkey", "o_orderkey"
    )
    seller = col("l_suppkey")
    late_seller = pl.when(is_late).then(seller)
    held_up_by_one = (
        semi(t["lineitem"], own, "l_orderkey", "l_orderkey")
        .group_by("l_orderkey")
        .agg(
            shared=seller.min() < seller.max(),
            alone=late_seller.min() == late_seller.max(),
        )
        .filter("shared", "alone")
    )
    return (
        semi(own, held_up_by_one, "l_orderkey", "l_orderkey")
        .group_by("s_name")
        .len()
        .sort("len", "s_name", descending=[True, False])
        .head(100)
    )


@query
def q22(t: Tables) -> pl.LazyFrame:
    balance = col("c_acctbal")
    return (
        t["customer"]
        .with_columns(country=col("c_phone").str.slice(0, 2))
        .filter(col("country").is_in(["13", "31", "23", "29", "30", "18", "17"]))
        .filter(balance > balance.filter(balance > 0).mean())
        .join(t["orders"], left_on="c_custkey", right_on="o_custkey", how="anti")
        .group_by("country")
        .agg(pl.len(), balance.sum())
        .sort("country")
    )
