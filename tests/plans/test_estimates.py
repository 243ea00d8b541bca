"""Each kind of estimate that a sample, or what is known of ranges and groups, gets right."""

import re

import pytest

import sqlmr

TABLES = """
CREATE TABLE days AS SELECT i AS day, i // 365 AS year, i % 7 AS weekday FROM range(36500) t(i);
CREATE TABLE shops AS SELECT i AS shop, 'town ' || i % 200 AS town, 'land ' || i % 20 AS land FROM range(5000) t(i);
CREATE TABLE sales AS SELECT i // 10 AS ticket, i % 10 AS line, (hash(i // 10) % 20000)::BIGINT AS customer,
    7300 + (hash(-(i // 10)) % 730)::BIGINT AS day, (hash(i) % 5000)::BIGINT AS shop,
    (hash(i + 7) % 100000)::BIGINT AS price, 'w' || i % 1000 || ' the w' || hash(i) % 6 || 'x' AS words
FROM range(300000) t(i);
CREATE TABLE returns AS SELECT ticket, line FROM sales WHERE price < 10000
"""


@pytest.fixture(scope="module")
def shop():
    with sqlmr.connect(scheduler="sync") as connection:
        connection.sql(TABLES)
        yield connection


def estimate(con, sql):
    return con.explain(sql).to_dict()["stages"][-1]["rows"]


def q_error(con, sql):
    ratio = max(estimate(con, sql), 1) / max(con.sql(f"SELECT count(*) FROM ({sql})").fetchall()[0][0], 1)
    return max(ratio, 1 / ratio)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT town, land FROM shops",
        "SELECT DISTINCT town FROM shops WHERE land = 'land 3'",
        "SELECT DISTINCT left(words, 2) FROM sales",
        "SELECT DISTINCT unnest(string_split(words, ' ')) FROM sales",
        "SELECT unnest(string_split(words, ' ')) FROM sales",
        "SELECT unnest(range(line)) FROM sales",
        "FROM sales WHERE ticket < 30",
        "FROM sales WHERE ticket > 29900 AND price < 50000",
        "FROM sales WHERE day = 99",
        "FROM (FROM sales WHERE ticket < 3000 OR ticket < 5 LIMIT 100000) WHERE ticket < 2000",
        "FROM sales JOIN days USING (day) WHERE weekday = 3",
        "FROM sales JOIN days USING (day) WHERE year = 20",
        "SELECT DISTINCT year FROM sales JOIN days USING (day)",
        "SELECT DISTINCT ticket FROM sales JOIN days USING (day) WHERE weekday = 3 AND year = 20",
        "FROM sales SEMI JOIN (FROM (SELECT DISTINCT day FROM sales) NATURAL JOIN days WHERE weekday < 5) USING (day)",
        "FROM sales JOIN returns USING (ticket, line)",
        "FROM sales ANTI JOIN returns USING (ticket, line)",
        "FROM sales JOIN shops ON price BETWEEN shops.shop * 20 AND shops.shop * 20 + 19",
        "FROM sales a WHERE price = (SELECT min(price) FROM sales b WHERE a.shop = b.shop)",
        "SELECT DISTINCT n FROM (SELECT count(*) AS n FROM sales GROUP BY customer % 10000, line)",
        "SELECT DISTINCT town, land FROM (SELECT town, land FROM shops UNION ALL SELECT town, land FROM shops)",
        "SELECT DISTINCT i // 1000 FROM range(100000) t(i)",
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 2 FROM r WHERE n < 600) FROM r",
    ],
)
def test_an_estimate_is_close(sql, shop):
    assert q_error(shop, sql) < 3


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("note", ["'plain'", "'two' || chr(10) || 'lines, \"quoted\"'"])
def test_a_text_file_is_sampled_from_start_to_end(suffix, note, con, here, all_files_are_large):
    con.sql(f"COPY (SELECT 1 + i // 5000 AS month, {note} AS note, i FROM range(60000) t(i)) TO 'year.{suffix}'")
    table = f"'year.{suffix}'"
    for _ in ("before its first query", "and after"):
        assert estimate(con, f"FROM {table} WHERE month = 99") == 1
        assert estimate(con, f"SELECT DISTINCT month FROM {table}") == 12
        assert estimate(con, f"FROM {table} WHERE month > 9") == pytest.approx(15_000, rel=0.4)
        assert con.sql(f"SELECT count(*) FROM {table} WHERE month = 12").fetchall() == [(5000,)]


def test_the_start_of_a_compressed_file_is_not_taken_for_all(con, here):
    con.sql("COPY (SELECT 1 + i // 30000 AS month FROM range(360000) t(i)) TO 'year.csv.gz'")
    assert estimate(con, "FROM 'year.csv.gz' WHERE month = 7") < 100_000
    assert q_error(con, "FROM 'year.csv.gz' WHERE month = 7") < 3


def test_excerpts_that_break_the_types_of_the_start_only_cost_their_estimate(con, here, all_files_are_large):
    (here / "late.csv").write_text("a,b\n" + "".join(f"{i if i < 50000 else 'none'},{i % 4}\n" for i in range(60000)))
    assert estimate(con, "SELECT DISTINCT b FROM 'late.csv' WHERE a IS NOT NULL") == 4


def test_sampling_runs_nothing_that_the_query_would_not(con):
    calls = []

    def noted(number: int) -> int:
        calls.append(number)
        return number

    con.create_function("noted", noted)
    con.sql("CREATE TABLE t AS SELECT i, if(i = 0, 1, 1000000000000) AS n, if(i = 0, '1', 'x') AS s FROM range(9) t(i)")
    con.explain("SELECT DISTINCT noted(i) FROM t WHERE noted(i + 1) > 3")
    con.explain("SELECT DISTINCT repeat('x', n), unnest(range(n)) FROM t")
    assert calls == []
    assert con.sql("SELECT DISTINCT s::INT FROM (FROM t ORDER BY i LIMIT 1)").fetchall() == [(1,)]


def test_a_side_that_is_known_to_be_empty_can_be_estimated(con):
    con.sql("CREATE TABLE t AS FROM range(9) r(k)")
    sql = "SELECT count(DISTINCT t.k) FROM t JOIN (SELECT k FROM t WHERE NULL::BOOLEAN) u ON t.k = u.k GROUP BY t.k % 2"
    assert con.explain(sql).to_dict()["seconds"] > 0 and con.sql(sql).fetchall() == []


def test_a_greedily_chosen_join_narrows_the_keys_of_later_ones(shop):
    """The days of one year's weeks are just those that have sales, so joining them to all sales makes many pairs."""
    shops = " ".join(f"JOIN shops s{n} ON s{n}.shop = few.shop" for n in range(5))
    sql = f"""SELECT count(*) FROM sales few JOIN days a ON few.day = a.day JOIN days b ON a.day // 7 = b.day // 7
        JOIN sales many ON many.day = b.day AND many.customer = few.customer {shops}
        WHERE a.year = 20 AND few.price < 50000"""
    joined = re.findall(r"join .*actual ([\d,]+)", shop.sql(f"EXPLAIN ANALYZE {sql}").plan)
    assert max(int(rows.replace(",", "")) for rows in joined) < 1_000_000
