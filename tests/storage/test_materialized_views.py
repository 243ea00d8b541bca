"""A refreshed view has the rows that its query gives."""

import random

import polars as pl
import pytest
from oracle import assert_same_rows

import sqlmr
from sqlmr.runtime.storage import indexes

PAIRS = "FROM views a JOIN views b ON a.u = b.u AND a.p <> b.p"
INCREMENTAL = [
    "SELECT u, p + 1 AS q FROM views WHERE p > 2 ORDER BY u",
    f"SELECT a.p, b.p AS q, count(*) AS n {PAIRS} GROUP BY ALL HAVING count(*) % 3 > 0",
    f"SELECT a.p, b.p q, count(*) n {PAIRS} GROUP BY ALL QUALIFY rank() OVER (PARTITION BY a.p ORDER BY n, q) < 3",
    "SELECT kind, avg(u), min(u), sum(price), stddev(u), count(*) FILTER (u > 3) "
    "FROM views JOIN products USING (p) GROUP BY kind",
    "SELECT count(*), max(p) FROM views",
    "SELECT count(*) AS n FROM views GROUP BY p",
    "SELECT DISTINCT u % 3 AS r, p FROM views",
    "WITH v AS (FROM views WHERE u > 1) SELECT a.u, kind FROM v a, v b, products c WHERE a.u = b.p AND b.u = c.p",
    "SELECT p FROM views UNION ALL SELECT p FROM products UNION ALL SELECT 1",
    "SELECT kind, u % 2 AS odd, sum(price), avg(p), count(p) FROM views JOIN products USING (p) GROUP BY ALL",
    "SELECT u, sum(p), sum(p) FILTER (p > 3), count(*) FILTER (p IS NULL) FROM views GROUP BY u",
    "SELECT sum(p), count(*) FROM views WHERE u < 2",
]
# These have no aggregate, or one that cannot subtract.
ONLY_GROWING = [INCREMENTAL[n] for n in (0, 3, 4, 7, 8)]
FULL = {
    "SELECT p, count(DISTINCT u) FROM views GROUP BY p": "DISTINCT aggregate",
    "SELECT p, median(u) FROM views GROUP BY p": "quantile",
    "FROM views LEFT JOIN products USING (p)": "not inner",
    "FROM views WHERE p NOT IN (SELECT p FROM products WHERE p > 0)": "subquery",
    "FROM views ORDER BY ALL LIMIT 3": "limit",
}
CHANGES = {
    2: "UPDATE products SET price = price + 1; UPDATE views SET p = nullif(p + 1, 6) WHERE u % 2 = 0",
    3: "DELETE FROM views WHERE u < 2",
    4: "MERGE INTO views USING range(3, 12, 4) r(u) USING (u) WHEN MATCHED AND p > 2 THEN DELETE "
    "WHEN MATCHED THEN UPDATE SET p = NULL WHEN NOT MATCHED THEN INSERT VALUES (u, 1) "
    "WHEN NOT MATCHED BY SOURCE AND p < 4 THEN UPDATE SET p = 5",
}


@pytest.mark.parametrize("seed", range(2))
def test_refreshing_gives_what_recomputing_does(seed, here):
    chance, queries = random.Random(seed), [*INCREMENTAL, *FULL]

    def values(row, most):
        return ", ".join(str(row()).replace("None", "NULL") for _ in range(chance.randint(1, most)))

    def product():
        return chance.choice([None, *range(6)])

    with sqlmr.connect("db" if seed else None, scheduler="sync") as con:
        con.sql("CREATE TABLE views (u INT, p INT); CREATE TABLE products (p INT, kind TEXT, price DECIMAL(4,1))")
        for number, query in enumerate(queries):
            con.sql(f"CREATE MATERIALIZED VIEW m{number} AS {query}")
        for step in range(6):
            con.sql(f"INSERT INTO views VALUES {values(lambda: (chance.randrange(8), product()), 5 if step else 30)}")
            if step % 2 == 0:
                con.sql(f"INSERT INTO products VALUES {values(lambda: (product(), chance.choice('ab'), 1.5), 3)}")
            if step in CHANGES:
                assert con.sql(CHANGES[step]).row_count
            for number, query in enumerate(queries):
                [(_, method, reason)] = con.sql(f"REFRESH MATERIALIZED VIEW m{number}").fetchall()
                is_stuck = step in CHANGES and query in [*ONLY_GROWING, *FULL]
                assert method == ("full" if is_stuck or query in FULL else "incremental"), query
                assert ("changed or deleted" if is_stuck else FULL.get(query, "new row")) in reason
                assert_same_rows(con.sql(f"FROM m{number}").fetchall(), con.sql(query).fetchall(), ordered=False)
            con.sql("VACUUM")
        assert con.sql("REFRESH m1").fetchall() == [("m1", "none", "no table has changed")]
        assert con.sql("REFRESH m1 FULL").fetchall()[0][1] == "full"


def test_it_follows_a_folder_and_opens_without_it(here):
    (here / "in").mkdir()
    (here / "in/1.csv").write_text("k\n1\n2\n")
    with sqlmr.connect("db", scheduler="sync") as con:
        con.register("t", "in")
        con.sql("CREATE MATERIALIZED VIEW m (total) AS SELECT sum(k) FROM t; CREATE MATERIALIZED VIEW n AS FROM m")
        (here / "in/0.csv").write_text("k\n4\n")
        assert con.sql("REFRESH m").fetchall() == [("m", "incremental", "1 new row")]
        (here / "in/0.csv").write_text("k\n40\n")
        assert con.sql("FROM m").fetchall() == [(7,)]
        assert con.sql("REFRESH m; REFRESH n; FROM n").fetchall() == [(43,)]
    with sqlmr.connect("db", scheduler="sync") as con:
        assert con.sql("SELECT total FROM m").fetchall() == [(43,)]
        for statement, message in [
            ("REFRESH m", 'In the view "m": There is no table "t"'),
            ("DELETE FROM m", "Only REFRESH"),
            ("DROP TABLE m", "is a materialized view"),
        ]:
            with pytest.raises(sqlmr.BindError, match=message):
                con.sql(statement)
        assert con.sql("DROP MATERIALIZED VIEW m; SHOW TABLES").fetchall() == [("n",)]


def test_a_query_that_has_come_to_mean_something_else_is_recomputed(con):
    con.sql("""CREATE TABLE t AS FROM range(5); CREATE VIEW v AS FROM t WHERE range > 1;
        CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM v; CREATE MATERIALIZED VIEW clock AS SELECT now() FROM t;
        CREATE MATERIALIZED VIEW dice AS SELECT random() FROM t; CREATE OR REPLACE VIEW v AS FROM t WHERE range > 3""")
    assert [con.sql(f"REFRESH {name}").fetchall()[0][1] for name in ("m", "clock", "dice")] == ["full"] * 3
    assert con.sql("FROM m").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SELECT a x, b y FROM t", "SELECT a y, b x FROM t"),
        ("SELECT a x FROM t", "SELECT a z FROM t"),
        ("FROM t UNION ALL SELECT a, b FROM t", "FROM t UNION ALL SELECT b, a FROM t"),
        ("FROM t WHERE a IN (VALUES (1), (2))", "FROM t WHERE a IN (VALUES (3), (4))"),
    ],
)
def test_any_change_to_a_view_reaches_what_is_kept_of_it(before, after, con):
    con.sql(f"CREATE TABLE t AS SELECT 1 a, 2 b; CREATE VIEW v AS {before}; CREATE MATERIALIZED VIEW m AS FROM v")
    wanted = con.sql(f"CACHE TABLE v; CREATE OR REPLACE VIEW v AS {after}; {after}")
    for got in (con.sql("FROM v"), con.sql("REFRESH m; FROM m")):
        assert (got.columns, got.fetchall()) == (wanted.columns, wanted.fetchall())


def test_its_indexes_follow(con):
    con.register("t", pl.DataFrame({"k": range(5 * indexes.PAGE_ROWS)}))
    con.sql("CREATE MATERIALIZED VIEW m AS SELECT k * 7919 % 100003 AS k, count(*) AS n FROM t GROUP BY 1")
    con.sql("CREATE INDEX by_k ON m (k); INSERT INTO t VALUES (1); REFRESH m")
    assert "through the index by_k: 1 page" in con.explain("FROM m WHERE k = 7919").render()
    assert con.sql("FROM m WHERE k = 7919").fetchall() == [(7919, 2)]
