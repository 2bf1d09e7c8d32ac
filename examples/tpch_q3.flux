// TPC-H query 3: the ten most valuable orders that had not been shipped by a date.

param segment = "BUILDING"
param cutoff = @1995-03-15

let customers = read("data/tpch/customer.csv").where(c_mktsegment == segment)

let orders = read("data/tpch/orders.csv")
  .where(o_orderdate < cutoff)
  .semiJoin(customers, key: { o_custkey: c_custkey })

read("data/tpch/lineitem.csv")
  .as({ l_extendedprice: decimal(2), l_discount: decimal(2) })
  .where(l_shipdate > cutoff)
  // A line belongs to one order. If an order's key were repeated, the run would stop.
  .join(orders, key: { l_orderkey: o_orderkey }, maxFanout: 1)
  // A cap is any constant, and a table's capacity is one.
  .groupBy(l_orderkey, o_orderdate, o_shippriority, maxGroups: capacity(orders))
  .agg({ revenue: sum(l_extendedprice * (1 - l_discount)) })
  .sortBy(desc(revenue), o_orderdate)
  .head(10)
  .select(l_orderkey, revenue, o_orderdate, o_shippriority)
