// TPC-H query 1, the pricing summary. Every sum is an exact decimal.

param delta = 90d

// Kinds declared directly on `read` guide the parser, so no amount passes through a float.
let lineitem = read("data/tpch/lineitem.csv").as({
  l_quantity: decimal(2),
  l_extendedprice: decimal(2),
  l_discount: decimal(2),
  l_tax: decimal(2),
})

lineitem
  .where(l_shipdate <= @1998-12-01 - delta)
  .derive({ discounted: l_extendedprice * (1 - l_discount) })
  .groupBy(l_returnflag, l_linestatus, maxGroups: 6)
  .agg({
    sum_qty: sum(l_quantity),
    sum_base_price: sum(l_extendedprice),
    sum_disc_price: sum(discounted),
    sum_charge: sum(discounted * (1 + l_tax)),
    avg_qty: mean(l_quantity),
    avg_price: mean(l_extendedprice),
    avg_disc: mean(l_discount),
    count_order: count(),
  })
  .sortBy(l_returnflag, l_linestatus)
