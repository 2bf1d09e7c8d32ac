// TPC-H query 6: what a year's discounts on small orders cost.

param start = @1994-01-01
param discount = 0.06

read("data/tpch/lineitem.csv")
  .as({ l_extendedprice: decimal(2), l_discount: decimal(2) })
  .where(l_shipdate >= start and l_shipdate < addMonths(start, 12))
  // Arithmetic on constants is exact, so these bounds are 0.05 and 0.07 to the digit.
  .where(between(l_discount, discount - 0.01, discount + 0.01) and l_quantity < 24)
  .agg({ revenue: sum(l_extendedprice * l_discount) })
