"""TPC-H as a newcomer writes it in Flux: joins in the order of the SQL's FROM, and filters last.

The tables are bound to their own names. No query is planned by hand.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    #: The chain of joins, or the one table.
    start: str
    #: The verbs after it.
    rest: str
    #: The same joins from the other end, with the keys' names as `rest` expects them.
    reversed_start: str | None = None
    #: Bindings that come first. The chain is bound to `joined` after them.
    before: str = ""

    def text(self, start: str) -> str:
        return f"{self.before}\nlet joined = {start}\n{self.rest}"


REVENUE = "l_extendedprice * (1 - l_discount)"

PROGRAMS = {
    1: Program(
        "lineitem",
        f"""joined.where(l_shipdate <= @1998-12-01 - 90d)
          .derive(revenue, {REVENUE})
          .groupBy(l_returnflag, l_linestatus, maxGroups: 8)
          .agg({{ quantity: sum(l_quantity), base: sum(l_extendedprice), revenue: sum(revenue),
                 charge: sum(revenue * (1 + l_tax)), meanQuantity: mean(l_quantity),
                 meanPrice: mean(l_extendedprice), meanDiscount: mean(l_discount), n: count() }})
          .sortBy(l_returnflag, l_linestatus)""",
    ),
    2: Program(
        """part.join(partsupp, key: { p_partkey: ps_partkey }, maxFanout: 4)
          .join(supplier, key: { ps_suppkey: s_suppkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)
          .join(region, key: { n_regionkey: r_regionkey }, maxFanout: 1)""",
        """joined.where(p_size == 15 and endsWith(p_type, "BRASS") and r_name == "EUROPE")
          .groupBy(p_partkey, maxGroups: capacity(part))
          .where(ps_supplycost == lowest(ps_supplycost))
          .select(s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment)
          .sortBy(desc(s_acctbal), n_name, s_name, p_partkey).head(100)""",
        """region.join(nation, key: { r_regionkey: n_regionkey }, maxFanout: 25)
          .join(supplier, key: { n_nationkey: s_nationkey }, maxFanout: 10000)
          .join(partsupp, key: { s_suppkey: ps_suppkey }, maxFanout: 100)
          .join(part, key: { ps_partkey: p_partkey }, maxFanout: 1)
          .rename({ p_partkey: ps_partkey })""",
    ),
    3: Program(
        """customer.join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)""",
        f"""joined
          .where(c_mktsegment == "BUILDING" and o_orderdate < @1995-03-15 and l_shipdate > @1995-03-15)
          .groupBy(o_orderkey, o_orderdate, o_shippriority, maxGroups: capacity(orders))
          .agg({{ revenue: sum({REVENUE}) }})
          .sortBy(desc(revenue), o_orderdate).head(10)""",
        """lineitem.join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey }, maxFanout: 1)
          .rename({ o_orderkey: l_orderkey })""",
    ),
    4: Program(
        "orders.semiJoin(lineitem.where(l_commitdate < l_receiptdate), key: { o_orderkey: l_orderkey })",
        """joined.where(o_orderdate >= @1993-07-01 and o_orderdate < @1993-10-01)
          .groupBy(o_orderpriority, maxGroups: 10).agg({ n: count() }).sortBy(o_orderpriority)""",
    ),
    5: Program(
        """customer.join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)
          .join(supplier, key: { l_suppkey: s_suppkey, c_nationkey: s_nationkey }, maxFanout: 1)
          .join(nation, key: { c_nationkey: n_nationkey }, maxFanout: 1)
          .join(region, key: { n_regionkey: r_regionkey }, maxFanout: 1)""",
        f"""joined.where(r_name == "ASIA" and o_orderdate >= @1994-01-01 and o_orderdate < @1995-01-01)
          .groupBy(n_name, maxGroups: 25).agg({{ revenue: sum({REVENUE}) }}).sortBy(desc(revenue))""",
        """region.join(nation, key: { r_regionkey: n_regionkey }, maxFanout: 25)
          .join(supplier, key: { n_nationkey: s_nationkey }, maxFanout: 10000)
          .join(lineitem, key: { s_suppkey: l_suppkey }, maxFanout: 1000)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey, n_nationkey: c_nationkey }, maxFanout: 1)""",
    ),
    6: Program(
        "lineitem",
        """joined.where(l_shipdate >= @1994-01-01 and l_shipdate < @1995-01-01
                 and between(l_discount, 0.05, 0.07) and l_quantity < 24)
          .agg({ revenue: sum(l_extendedprice * l_discount) })""",
    ),
    7: Program(
        """supplier.join(lineitem, key: { s_suppkey: l_suppkey }, maxFanout: 1000)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, take: { seller: n_name }, maxFanout: 1)
          .join(nation, key: { c_nationkey: n_nationkey }, take: { buyer: n_name }, maxFanout: 1)""",
        f"""joined
          .where((seller == "FRANCE" and buyer == "GERMANY" or seller == "GERMANY" and buyer == "FRANCE")
                 and between(l_shipdate, @1995-01-01, @1996-12-31))
          .groupBy({{ seller, buyer, shipped: year(l_shipdate) }}, maxGroups: 1000)
          .agg({{ revenue: sum({REVENUE}) }}).sortBy(seller, buyer, shipped)""",
        """nation.select(n_nationkey, buyer: n_name)
          .join(customer, key: { n_nationkey: c_nationkey }, maxFanout: 100000)
          .join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)
          .join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, take: { seller: n_name }, maxFanout: 1)""",
    ),
    8: Program(
        """part.join(lineitem, key: { p_partkey: l_partkey }, maxFanout: 100)
          .join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey }, maxFanout: 1)
          .join(nation, key: { c_nationkey: n_nationkey }, take: [n_regionkey], maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, take: { seller: n_name }, maxFanout: 1)
          .join(region, key: { n_regionkey: r_regionkey }, maxFanout: 1)""",
        f"""joined
          .where(r_name == "AMERICA" and between(o_orderdate, @1995-01-01, @1996-12-31)
                 and p_type == "ECONOMY ANODIZED STEEL")
          .derive(volume, {REVENUE})
          .groupBy({{ ordered: year(o_orderdate) }}, maxGroups: 10)
          .agg({{ share: sum(if seller == "BRAZIL" then volume else 0) / sum(volume) }}).sortBy(ordered)""",
        """region.join(nation, key: { r_regionkey: n_regionkey }, maxFanout: 25)
          .join(customer, key: { n_nationkey: c_nationkey }, maxFanout: 100000)
          .join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)
          .join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, take: { seller: n_name }, maxFanout: 1)
          .join(part, key: { l_partkey: p_partkey }, maxFanout: 1)""",
    ),
    9: Program(
        """part.join(lineitem, key: { p_partkey: l_partkey }, maxFanout: 100)
          .join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .join(partsupp, key: { p_partkey: ps_partkey, l_suppkey: ps_suppkey }, maxFanout: 1)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)""",
        f"""joined.where(contains(p_name, "green"))
          .groupBy({{ n_name, ordered: year(o_orderdate) }}, maxGroups: 1000)
          .agg({{ profit: sum({REVENUE} - ps_supplycost * l_quantity) }}).sortBy(n_name, desc(ordered))""",
        """nation.join(supplier, key: { n_nationkey: s_nationkey }, maxFanout: 10000)
          .join(lineitem, key: { s_suppkey: l_suppkey }, maxFanout: 1000)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(partsupp, key: { l_partkey: ps_partkey, s_suppkey: ps_suppkey }, maxFanout: 1)
          .join(part, key: { l_partkey: p_partkey }, maxFanout: 1)""",
    ),
    10: Program(
        """customer.join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)
          .join(nation, key: { c_nationkey: n_nationkey }, maxFanout: 1)""",
        f"""joined.where(o_orderdate >= @1993-10-01 and o_orderdate < @1994-01-01 and l_returnflag == "R")
          .groupBy(c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment,
                   maxGroups: capacity(customer))
          .agg({{ revenue: sum({REVENUE}) }}).sortBy(desc(revenue)).head(20)""",
        """lineitem.join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey }, maxFanout: 1)
          .join(nation, key: { c_nationkey: n_nationkey }, maxFanout: 1)
          .rename({ c_custkey: o_custkey })""",
    ),
    11: Program(
        """partsupp.join(supplier, key: { ps_suppkey: s_suppkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)""",
        """let german = joined.where(n_name == "GERMANY").derive(worth, ps_supplycost * ps_availqty)
        let least = sum(german.worth) * 0.0001
        german.groupBy(ps_partkey, maxGroups: capacity(part)).agg({ total: sum(worth) })
          .where(total > least).sortBy(desc(total), ps_partkey)""",
        """nation.join(supplier, key: { n_nationkey: s_nationkey }, maxFanout: 10000)
          .join(partsupp, key: { s_suppkey: ps_suppkey }, maxFanout: 100)""",
    ),
    12: Program(
        "orders.join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)",
        """joined
          .where(isIn(l_shipmode, ["MAIL", "SHIP"]) and l_commitdate < l_receiptdate
                 and l_shipdate < l_commitdate
                 and l_receiptdate >= @1994-01-01 and l_receiptdate < @1995-01-01)
          .derive(urgent, o_orderpriority == "1-URGENT" or o_orderpriority == "2-HIGH")
          .groupBy(l_shipmode, maxGroups: 10).agg({ high: sum(urgent), low: sum(not urgent) })
          .sortBy(l_shipmode)""",
        "lineitem.join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)",
    ),
    13: Program(
        """customer.join(orders.where(not matches(o_comment, "special.*requests")),
                      key: { c_custkey: o_custkey }, kind: Left, maxFanout: 100)""",
        """joined.groupBy(c_custkey, maxGroups: capacity(customer)).agg({ placed: count(o_orderkey) })
          .groupBy(placed, maxGroups: 1000).agg({ customers: count() })
          .sortBy(desc(customers), desc(placed))""",
    ),
    14: Program(
        "lineitem.join(part, key: { l_partkey: p_partkey }, maxFanout: 1)",
        f"""joined.where(l_shipdate >= @1995-09-01 and l_shipdate < @1995-10-01)
          .derive(volume, {REVENUE})
          .agg({{ promoted: 100 * sum(if startsWith(p_type, "PROMO") then volume else 0) / sum(volume) }})""",
        "part.join(lineitem, key: { p_partkey: l_partkey }, maxFanout: 100)",
    ),
    15: Program(
        "supplier.join(earned, key: { s_suppkey: l_suppkey }, maxFanout: 1)",
        """joined.where(total == highest(earned.total))
          .select(s_suppkey, s_name, s_address, s_phone, total).sortBy(s_suppkey)""",
        """earned.join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .rename({ s_suppkey: l_suppkey })""",
        f"""let earned = lineitem.where(l_shipdate >= @1996-01-01 and l_shipdate < @1996-04-01)
          .groupBy(l_suppkey, maxGroups: capacity(supplier)).agg({{ total: sum({REVENUE}) }})""",
    ),
    16: Program(
        "partsupp.join(part, key: { ps_partkey: p_partkey }, maxFanout: 1)",
        """joined
          .where(p_brand != "Brand#45" and not startsWith(p_type, "MEDIUM POLISHED")
                 and isIn(p_size, [49, 14, 23, 45, 19, 3, 36, 9]))
          .antiJoin(supplier.where(matches(s_comment, "Customer.*Complaints")), key: { ps_suppkey: s_suppkey })
          .groupBy(p_brand, p_type, p_size, maxGroups: capacity(part))
          .agg({ suppliers: countDistinct(ps_suppkey) })
          .sortBy(desc(suppliers), p_brand, p_type, p_size)""",
        "part.join(partsupp, key: { p_partkey: ps_partkey }, maxFanout: 4)",
    ),
    17: Program(
        """lineitem.join(part, key: { l_partkey: p_partkey }, maxFanout: 1)
          .join(usual, key: l_partkey, maxFanout: 1)""",
        """joined.where(p_brand == "Brand#23" and p_container == "MED BOX" and l_quantity < 0.2 * average)
          .agg({ yearly: sum(l_extendedprice) / 7 })""",
        """usual.join(part, key: { l_partkey: p_partkey }, maxFanout: 1)
          .join(lineitem, key: l_partkey, maxFanout: 100)""",
        "let usual = lineitem.groupBy(l_partkey, maxGroups: capacity(part)).agg({ average: mean(l_quantity) })",
    ),
    18: Program(
        """customer.join(orders, key: { c_custkey: o_custkey }, maxFanout: 100)
          .join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)""",
        """joined.semiJoin(large, key: { o_orderkey: l_orderkey })
          .groupBy(c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, maxGroups: capacity(orders))
          .agg({ quantity: sum(l_quantity) }).sortBy(desc(o_totalprice), o_orderdate).head(100)""",
        """lineitem.join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(customer, key: { o_custkey: c_custkey }, maxFanout: 1)
          .rename({ o_orderkey: l_orderkey, c_custkey: o_custkey })""",
        """let large = lineitem.groupBy(l_orderkey, maxGroups: capacity(orders))
          .agg({ total: sum(l_quantity) }).where(total > 300)""",
    ),
    19: Program(
        "lineitem.join(part, key: { l_partkey: p_partkey }, maxFanout: 1)",
        f"""joined
          .where(isIn(l_shipmode, ["AIR", "AIR REG"]) and l_shipinstruct == "DELIVER IN PERSON" and (
            p_brand == "Brand#12" and isIn(p_container, ["SM CASE", "SM BOX", "SM PACK", "SM PKG"])
              and between(l_quantity, 1, 11) and between(p_size, 1, 5)
            or p_brand == "Brand#23" and isIn(p_container, ["MED BAG", "MED BOX", "MED PKG", "MED PACK"])
              and between(l_quantity, 10, 20) and between(p_size, 1, 10)
            or p_brand == "Brand#34" and isIn(p_container, ["LG CASE", "LG BOX", "LG PACK", "LG PKG"])
              and between(l_quantity, 20, 30) and between(p_size, 1, 15)))
          .agg({{ revenue: sum({REVENUE}) }})""",
        "part.join(lineitem, key: { p_partkey: l_partkey }, maxFanout: 100)",
    ),
    20: Program(
        "supplier.join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)",
        """joined.semiJoin(plenty, key: { s_suppkey: ps_suppkey }).where(n_name == "CANADA")
          .select(s_name, s_address).sortBy(s_name)""",
        "nation.join(supplier, key: { n_nationkey: s_nationkey }, maxFanout: 10000)",
        """let shipped = lineitem.where(l_shipdate >= @1994-01-01 and l_shipdate < @1995-01-01)
          .groupBy(l_partkey, l_suppkey, maxGroups: capacity(partsupp)).agg({ quantity: sum(l_quantity) })
        let plenty = partsupp.join(shipped, key: { ps_partkey: l_partkey, ps_suppkey: l_suppkey }, maxFanout: 1)
          .semiJoin(part.where(startsWith(p_name, "forest")), key: { ps_partkey: p_partkey })
          .where(ps_availqty > 0.5 * quantity)""",
    ),
    21: Program(
        """supplier.join(lineitem, key: { s_suppkey: l_suppkey }, maxFanout: 1000)
          .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)""",
        """joined
          .semiJoin(lineitem, key: l_orderkey, where: (own, other) -> other.l_suppkey != own.s_suppkey)
          .antiJoin(lineitem.where(l_receiptdate > l_commitdate), key: l_orderkey,
                    where: (own, other) -> other.l_suppkey != own.s_suppkey)
          .where(o_orderstatus == "F" and l_receiptdate > l_commitdate and n_name == "SAUDI ARABIA")
          .groupBy(s_name, maxGroups: capacity(supplier)).agg({ waits: count() })
          .sortBy(desc(waits), s_name).head(100)""",
        """orders.join(lineitem, key: { o_orderkey: l_orderkey }, maxFanout: 7)
          .join(supplier, key: { l_suppkey: s_suppkey }, maxFanout: 1)
          .join(nation, key: { s_nationkey: n_nationkey }, maxFanout: 1)
          .rename({ l_orderkey: o_orderkey, s_suppkey: l_suppkey })""",
    ),
    22: Program(
        "chosen.antiJoin(orders, key: { c_custkey: o_custkey })",
        """joined.where(c_acctbal > average)
          .groupBy(country, maxGroups: 100).agg({ n: count(), balance: sum(c_acctbal) }).sortBy(country)""",
        before="""let chosen = customer.derive(country, slice(c_phone, 0, 2))
          .where(isIn(country, ["13", "31", "23", "29", "30", "18", "17"]))
        let average = mean(chosen.where(c_acctbal > 0).c_acctbal)""",
    ),
}
