"""TPC-H in SQL, for DuckDB. Where the benchmark leaves ties unordered, a key orders them."""

REVENUE = "l_extendedprice * (1 - l_discount)"

QUERIES = {
    1: f"""select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({REVENUE}),
            sum({REVENUE} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2 order by 1, 2""",
    2: """select s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
        from part, supplier, partsupp, nation, region
        where p_partkey = ps_partkey and s_suppkey = ps_suppkey and s_nationkey = n_nationkey
            and n_regionkey = r_regionkey and p_size = 15 and p_type like '%BRASS' and r_name = 'EUROPE'
        qualify ps_supplycost = min(ps_supplycost) over (partition by p_partkey)
        order by 1 desc, 3, 2, 4 limit 100""",
    3: f"""select o_orderkey, o_orderdate, o_shippriority, sum({REVENUE})
        from customer, orders, lineitem
        where c_custkey = o_custkey and l_orderkey = o_orderkey and c_mktsegment = 'BUILDING'
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by 1, 2, 3 order by 4 desc, 2 limit 10""",
    4: """select o_orderpriority, count(*) from orders
        where o_orderdate >= date '1993-07-01' and o_orderdate < date '1993-10-01'
            and exists (from lineitem where l_orderkey = o_orderkey and l_commitdate < l_receiptdate)
        group by 1 order by 1""",
    5: f"""select n_name, sum({REVENUE}) from customer, orders, lineitem, supplier, nation, region
        where c_custkey = o_custkey and l_orderkey = o_orderkey and l_suppkey = s_suppkey
            and c_nationkey = s_nationkey and s_nationkey = n_nationkey and n_regionkey = r_regionkey
            and r_name = 'ASIA' and o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01'
        group by 1 order by 2 desc""",
    6: """select sum(l_extendedprice * l_discount) from lineitem
        where l_shipdate between date '1994-01-01' and date '1994-12-31'
            and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    7: f"""select seller.n_name seller, buyer.n_name buyer, year(l_shipdate), sum({REVENUE})
        from supplier, lineitem, orders, customer, nation seller, nation buyer
        where s_suppkey = l_suppkey and o_orderkey = l_orderkey and c_custkey = o_custkey
            and s_nationkey = seller.n_nationkey and c_nationkey = buyer.n_nationkey
            and (seller.n_name = 'FRANCE' and buyer.n_name = 'GERMANY'
                or seller.n_name = 'GERMANY' and buyer.n_name = 'FRANCE')
            and l_shipdate between date '1995-01-01' and date '1996-12-31'
        group by 1, 2, 3 order by 1, 2, 3""",
    8: f"""select year(o_orderdate), sum(if(seller.n_name = 'BRAZIL', {REVENUE}, 0)) / sum({REVENUE})
        from part, supplier, lineitem, orders, customer, nation buyer, nation seller, region
        where p_partkey = l_partkey and s_suppkey = l_suppkey and l_orderkey = o_orderkey
            and o_custkey = c_custkey and c_nationkey = buyer.n_nationkey
            and buyer.n_regionkey = r_regionkey and s_nationkey = seller.n_nationkey
            and r_name = 'AMERICA' and o_orderdate between date '1995-01-01' and date '1996-12-31'
            and p_type = 'ECONOMY ANODIZED STEEL'
        group by 1 order by 1""",
    9: f"""select n_name, year(o_orderdate), sum({REVENUE} - ps_supplycost * l_quantity)
        from part, supplier, lineitem, partsupp, orders, nation
        where s_suppkey = l_suppkey and ps_suppkey = l_suppkey and ps_partkey = l_partkey
            and p_partkey = l_partkey and o_orderkey = l_orderkey and s_nationkey = n_nationkey
            and p_name like '%green%'
        group by 1, 2 order by 1, 2 desc""",
    10: f"""select c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment, sum({REVENUE})
        from customer, orders, lineitem, nation
        where c_custkey = o_custkey and l_orderkey = o_orderkey and c_nationkey = n_nationkey
            and o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01' and l_returnflag = 'R'
        group by all order by 8 desc limit 20""",
    11: """with german as (
            select ps_partkey, ps_supplycost * ps_availqty worth from partsupp, supplier, nation
            where ps_suppkey = s_suppkey and s_nationkey = n_nationkey and n_name = 'GERMANY')
        select ps_partkey, sum(worth) from german group by 1
        having sum(worth) > (select sum(worth) * 0.0001 from german) order by 2 desc, 1""",
    12: """select l_shipmode, count_if(o_orderpriority in ('1-URGENT', '2-HIGH')),
            count_if(o_orderpriority not in ('1-URGENT', '2-HIGH'))
        from orders, lineitem
        where o_orderkey = l_orderkey and l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate
            and l_shipdate < l_commitdate
            and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
        group by 1 order by 1""",
    13: """select placed, count(*) from (
            select count(o_orderkey) placed
            from customer left join orders on c_custkey = o_custkey and o_comment not like '%special%requests%'
            group by c_custkey)
        group by 1 order by 2 desc, 1 desc""",
    14: f"""select 100 * sum(if(p_type like 'PROMO%', {REVENUE}, 0)) / sum({REVENUE}) from lineitem, part
        where l_partkey = p_partkey and l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01'""",
    15: f"""with earned as (
            select l_suppkey, sum({REVENUE}) total from lineitem
            where l_shipdate >= date '1996-01-01' and l_shipdate < date '1996-04-01' group by 1)
        select s_suppkey, s_name, s_address, s_phone, total from supplier, earned
        where s_suppkey = l_suppkey and total = (select max(total) from earned) order by 1""",
    16: """select p_brand, p_type, p_size, count(distinct ps_suppkey) from partsupp, part
        where p_partkey = ps_partkey and p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%'
            and p_size in (49, 14, 23, 45, 19, 3, 36, 9)
            and ps_suppkey not in (select s_suppkey from supplier where s_comment like '%Customer%Complaints%')
        group by 1, 2, 3 order by 4 desc, 1, 2, 3""",
    17: """select sum(l_extendedprice) / 7 from lineitem, part
        where p_partkey = l_partkey and p_brand = 'Brand#23' and p_container = 'MED BOX'
            and l_quantity < (select 0.2 * avg(l_quantity) from lineitem where l_partkey = p_partkey)""",
    18: """select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        from customer, orders, lineitem
        where c_custkey = o_custkey and o_orderkey = l_orderkey
            and o_orderkey in (select l_orderkey from lineitem group by 1 having sum(l_quantity) > 300)
        group by all order by 5 desc, 4 limit 100""",
    19: f"""select sum({REVENUE}) from lineitem, part
        where p_partkey = l_partkey and l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'
            and (p_brand = 'Brand#12' and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
                    and l_quantity between 1 and 11 and p_size between 1 and 5
                or p_brand = 'Brand#23' and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
                    and l_quantity between 10 and 20 and p_size between 1 and 10
                or p_brand = 'Brand#34' and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
                    and l_quantity between 20 and 30 and p_size between 1 and 15)""",
    20: """select s_name, s_address from supplier, nation
        where s_nationkey = n_nationkey and n_name = 'CANADA' and s_suppkey in (
            select ps_suppkey from partsupp
            where ps_partkey in (select p_partkey from part where p_name like 'forest%')
                and ps_availqty > (
                    select 0.5 * sum(l_quantity) from lineitem
                    where l_partkey = ps_partkey and l_suppkey = ps_suppkey
                        and l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'))
        order by 1""",
    21: """select s_name, count(*) from supplier, lineitem own, orders, nation
        where s_suppkey = own.l_suppkey and o_orderkey = own.l_orderkey and s_nationkey = n_nationkey
            and o_orderstatus = 'F' and own.l_receiptdate > own.l_commitdate and n_name = 'SAUDI ARABIA'
            and exists (from lineitem other where other.l_orderkey = own.l_orderkey
                and other.l_suppkey <> own.l_suppkey)
            and not exists (from lineitem other where other.l_orderkey = own.l_orderkey
                and other.l_suppkey <> own.l_suppkey and other.l_receiptdate > other.l_commitdate)
        group by 1 order by 2 desc, 1 limit 100""",
    22: """with chosen as (
            select c_custkey, c_acctbal, c_phone[1:2] country from customer
            where c_phone[1:2] in ('13', '31', '23', '29', '30', '18', '17'))
        select country, count(*), sum(c_acctbal) from chosen
        where c_acctbal > (select avg(c_acctbal) from chosen where c_acctbal > 0)
            and not exists (from orders where o_custkey = c_custkey)
        group by 1 order by 1""",
}
