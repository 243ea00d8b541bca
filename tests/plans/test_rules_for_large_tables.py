"""Rules and kernels that only take over on many rows must give the same answers. Here they take over on few."""

import re
import sys

import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.compiler.optimizer import narrow_quantiles, narrow_top_rows, push_aggregates, share_aggregates, share_scans

TABLES = """
CREATE TABLE views AS
SELECT i AS id, nullif(i % 40, 7) AS page, i // 2000 AS day, (i * 7919 % 5003 / 8)::DECIMAL(9, 3) AS cost,
    TIMESTAMP '2024-01-01' + to_seconds(i * 7919 % 20011) AS seen, i * 31 % 1500 AS visitor, (i % 5 - 2) * 0e0 AS zero,
    'https://example.org/a/rather/long/address/of/a/page/number/' || i AS url
FROM range(24000) t(i);
CREATE TABLE pages AS SELECT i % 38 AS page, 'section ' || i % 4 AS section FROM range(45) t(i)
"""


@pytest.fixture
def con(con, oracle, monkeypatch):
    pushing, narrowing = (sys.modules[rule.__module__] for rule in (push_aggregates, narrow_top_rows))
    monkeypatch.setattr(pushing, "_FEWEST_ROWS", 10)
    monkeypatch.setattr(narrowing, "_FEWEST_ROWS", 10)
    monkeypatch.setattr(narrowing, "_FEWEST_ROWS_FOR_EACH", 100)
    monkeypatch.setattr("sqlmr.compiler.planner.joins._FEWEST_FILTERED", 10)
    con.sql(TABLES), oracle.sql(TABLES)
    return con


def optimized(con, sql):
    return con.explain(sql).to_dict()["optimized"]["tree"]


@pytest.mark.parametrize(
    ("sql", "is_pushed"),
    [
        ("SELECT upper(section), sum(cost - 1), count(*) FROM views JOIN pages USING (page) GROUP BY 1", True),
        ("SELECT section, day, max(length(url)), sum(1) FROM views LEFT JOIN pages USING (page) GROUP BY ALL", True),
        (
            "SELECT a.section, b.section, stddev(cost), skewness(id), count(*), max(id, 2) FROM views "
            "JOIN pages a USING (page) JOIN (FROM pages LIMIT 12) b ON b.page = day GROUP BY ALL",
            True,
        ),
        ("SELECT section, sum(id * visitor - day) FROM views JOIN pages USING (page) GROUP BY 1", True),
        ("SELECT section, max(page * 240000000000000000) FROM views JOIN pages USING (page) GROUP BY 1", False),
        ("SELECT section, count(*) FILTER (cost > 9) FROM views JOIN pages USING (page) GROUP BY 1", True),
        ("SELECT day, sum(cost), max(section), min(p.page) FROM views JOIN pages p USING (page) GROUP BY 1", True),
        ("SELECT day, count(*), max(section) FROM views LEFT JOIN pages USING (page) GROUP BY 1", True),
        ("SELECT section, sum(cost), min(p.page) FROM pages p LEFT JOIN views USING (page) GROUP BY 1", True),
        ("SELECT day, avg(cost), max(section) FROM views, (FROM pages WHERE page = 2) GROUP BY 1", True),
        ("SELECT day, sum(cost), count(*) FROM views WHERE page IN (SELECT page FROM pages) GROUP BY 1", True),
        ("SELECT day, sum(cost), count(section) FROM views JOIN pages USING (page) GROUP BY 1", False),
        ("SELECT day, sum(cost), max(length(section)) FROM views JOIN pages USING (page) GROUP BY 1", False),
        ("SELECT section, count(*) FROM views, pages GROUP BY 1", True),
        ("SELECT count(*), sum(cost) FROM views, pages", False),
        ("SELECT section, sum(coalesce(cost, 1)) FROM pages LEFT JOIN views USING (page) GROUP BY 1", False),
        ("SELECT section, sum(100 // (page - 39)) FROM views JOIN pages USING (page) GROUP BY 1", False),
        ("SELECT zero::VARCHAR, sum(cost) FROM views JOIN pages USING (page) GROUP BY 1", False),
        ("SELECT k, sum(k) FROM (SELECT day % 3 AS k FROM views JOIN pages USING (page)) GROUP BY 1", False),
    ],
)
def test_computed_values_are_aggregated_before_a_join(sql, is_pushed, con, oracle):
    assert (optimized(con, sql).count("aggregate ") > 1) == is_pushed
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    ("condition", "is_pushed"),
    [
        ("DATE '2024-01-31' + p.page::INTEGER + term < DATE '2024-03-04'", False),
        ("DATE '2024-01-31' + p.page::INTEGER + terms[1] < DATE '2024-03-04'", False),
        ("atan2(zero, -1 - p.page) > 0", False),
        ("term < to_days(p.page)", True),
        ("zero = p.page", True),
    ],
)
@pytest.mark.parametrize("kind", ["INNER", "SEMI"])
def test_a_join_still_tells_equal_floats_and_intervals_apart(kind, condition, is_pushed, con, oracle, monkeypatch):
    monkeypatch.setattr(sys.modules[push_aggregates.__module__], "_LEAST_JOINED", 0)
    rows = "SELECT day, zero, if(id % 2 = 0, INTERVAL 1 MONTH, INTERVAL 30 DAY) AS term, [term] AS terms FROM views"
    for engine in (con, oracle):
        engine.sql(f"CREATE TABLE loans AS {rows} WHERE id % 20 < 5")
    sql = f"SELECT day, count(*) FROM loans {kind} JOIN (FROM pages WHERE page IN (0, 37)) p ON {condition} GROUP BY 1"
    assert (optimized(con, sql).count("aggregate ") > 1) == is_pushed
    assert_same_answer(con, oracle, sql)


FEW = "SELECT nullif(visitor, 31) AS visitor, max(id) AS top FROM views WHERE id < 30 GROUP BY 1"


@pytest.mark.parametrize(
    ("sql", "is_shared"),
    [
        (
            "SELECT id FROM visits v JOIN few USING (visitor) "
            "WHERE cost < (SELECT avg(cost) FROM visits WHERE visitor = few.visitor)",
            True,
        ),
        (
            "SELECT a.id, b.url FROM few LEFT JOIN visits a ON a.visitor = few.visitor AND a.day < 3 "
            "LEFT JOIN visits b ON b.visitor = few.visitor AND b.day > 9",
            True,
        ),
        (
            "FROM few WHERE EXISTS (FROM visits WHERE visitor = few.visitor AND id > top) "
            "AND NOT EXISTS (FROM visits WHERE visitor = few.visitor AND page = 3)",
            True,
        ),
        (
            "SELECT a.id, b.url FROM few JOIN visits a ON a.visitor IS NOT DISTINCT FROM few.visitor "
            "JOIN visits b ON b.visitor IS NOT DISTINCT FROM few.visitor AND b.day = 0",
            False,
        ),
        ("SELECT a.id, b.url FROM few JOIN visits a USING (visitor) JOIN visits b ON b.id = few.visitor", False),
        (
            "SELECT count(top), count(*) FROM visits LEFT JOIN few USING (visitor) "
            "UNION ALL SELECT count(top), count(*) FROM few JOIN visits USING (visitor)",
            False,
        ),
        (
            "SELECT a.id, n FROM few JOIN visits a USING (visitor) JOIN "
            "(SELECT visitor, count(*) OVER (PARTITION BY day) AS n FROM visits) b ON b.visitor = few.visitor",
            False,
        ),
    ],
)
def test_scans_for_the_same_few_keys_are_shared(sql, is_shared, con, oracle, monkeypatch):
    monkeypatch.setattr(sys.modules[share_scans.__module__], "_FEWEST_ROWS", 10)
    for engine in (con, oracle):
        engine.sql("CREATE TABLE visits AS SELECT * REPLACE (nullif(visitor, 62) AS visitor) FROM views")
    sql = f"WITH few AS ({FEW}) FROM ({sql}), (SELECT count(*) AS chosen FROM few)"
    assert (optimized(con, sql).count("scan visits") == 1) == is_shared
    assert_same_answer(con, oracle, sql)
    con.sql("SET split_rows = 7000; SET broadcast_bytes = 0")
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(("size", "is_pushed"), [("1e37", False), ("1000", True)])
def test_a_sum_cannot_overflow_on_rows_that_a_join_drops(size, is_pushed, con, oracle):
    for engine in (con, oracle):
        engine.sql(f"CREATE TABLE debts AS SELECT day, page, if(page = 39, {size}, 1)::HUGEINT AS owed FROM views")
    sql = "SELECT day, sum(owed) FROM debts JOIN pages USING (page) GROUP BY 1"
    assert (optimized(con, sql).count("aggregate ") > 1) == is_pushed
    assert_same_answer(con, oracle, sql)


def test_a_users_aggregate_sees_no_row_that_a_join_drops(con, oracle):
    con.create_aggregate(
        "shares", lambda pages: sum(100 // (39 - page) for page in pages), int.__add__, int, [int], int
    )
    oracle.sql("CREATE MACRO shares(page) AS sum(100 // (39 - page))::BIGINT")
    sql = "SELECT day, shares(page) FROM views JOIN pages USING (page) GROUP BY 1"
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    ("ending", "is_narrowed"),
    [
        ("ORDER BY seen DESC, id LIMIT 5", True),
        ("WHERE day <> 3 ORDER BY seen, url DESC LIMIT 7 OFFSET 4", True),
        ("ORDER BY cost, id LIMIT 6", True),
        ("WHERE url LIKE '%7' ORDER BY seen, id LIMIT 5", False),
        ("ORDER BY page NULLS FIRST, id LIMIT 5", False),
        ("ORDER BY day, id LIMIT 5", False),
    ],
)
def test_the_first_wide_rows_are_found_by_their_keys(ending, is_narrowed, con, oracle):
    sql = f"SELECT * FROM views {ending}"
    assert ("semi" in optimized(con, sql)) == is_narrowed
    assert_same_answer(con, oracle, sql)
    con.sql("SET split_rows = 7000")
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    "calls",
    [
        "list(id ORDER BY seen DESC, id), string_agg(url, '' ORDER BY seen DESC, id) FILTER (page > 9)",
        "list(id ORDER BY page NULLS FIRST, id), list(id ORDER BY -id), arg_max(url, id)",
        "list(page ORDER BY id DESC), first(url ORDER BY id), count(*)",
        "median(cost), stddev(id), count(page), max(id, 2), mode(day ORDER BY id)",
        "median(x), var_pop(x), median(tenth), stddev(tenth)",
    ],
)
@pytest.mark.parametrize("keys", ["visitor", "visitor % 7", "nullif(visitor % 50, 3), page, zero"])
def test_many_groups_are_listed_by_sorting(keys, calls, con, oracle, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.kernels.aggregates._MANY_GROUPS", 100)
    rows = "SELECT *, page / 3 AS x, 0.1e0 AS tenth FROM views"
    assert_same_answer(con, oracle, f"SELECT {keys}, {calls} FROM ({rows}) GROUP BY {keys}")


def test_a_sorted_column_has_more_values_than_its_sample_shows(con, tmp_path):
    con.sql(f"COPY (SELECT i // 30011 AS day FROM range(6000000) t(i)) TO '{tmp_path}/days.parquet'")
    stages = con.explain(f"SELECT DISTINCT day FROM '{tmp_path}/days.parquet'").to_dict()["stages"]
    assert 50 < stages[-1]["rows"] < 800


@pytest.mark.parametrize(("keys", "is_ranged"), [("k", True), ("page, k", True), ("visitor", False), ("k + 1", False)])
def test_many_groups_of_a_laid_out_key_are_read_in_ranges(keys, is_ranged, con, oracle, monkeypatch, tmp_path):
    monkeypatch.setattr("sqlmr.compiler.planner.aggregates.CACHED_BYTES", 4000)
    file = tmp_path / "views.parquet"
    oracle.sql("SELECT *, nullif(id // 7, 900) AS k FROM views ORDER BY id").pl().write_parquet(
        file, row_group_size=100
    )
    sql = f"SELECT {keys}, sum(cost), median(id), count(*) FROM '{file}' WHERE page <> 3 GROUP BY ALL"
    assert ("in ranges of k" in str(con.explain(sql))) == is_ranged
    assert_same_answer(con, oracle, sql)


_SECTIONS = "SELECT section, day, cost FROM views JOIN pages USING (page)"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT section FROM views JOIN pages USING (page) INTERSECT SELECT section FROM pages WHERE page % 4 = 1",
        "SELECT section, day FROM views JOIN pages USING (page) EXCEPT ALL SELECT section, 1 FROM pages",
        "SELECT section, section FROM views JOIN pages USING (page) UNION SELECT section, 'x' FROM pages",
        f"SELECT section, sum(cost), avg(day), count(*), max(cost, 2) "
        f"FROM ({_SECTIONS} UNION ALL {_SECTIONS} WHERE day > 3 UNION ALL SELECT NULL, NULL, NULL) GROUP BY 1",
        f"SELECT day, max(day), min(cost) FROM ({_SECTIONS} UNION ALL {_SECTIONS} WHERE id < 0) GROUP BY 1",
    ],
)
def test_the_branches_of_a_union_are_aggregated_before_their_joins(sql, con, oracle):
    tree = optimized(con, sql)
    assert re.search(r"join .*\n(.*\n)*? +(aggregate|distinct) .*by .*page", tree), tree
    assert_same_answer(con, oracle, sql)


_TOTALS = "SELECT page, sum(cost) AS total, count(*) AS n FROM views WHERE day > 2 GROUP BY page"


@pytest.mark.parametrize(
    ("other", "is_shared"),
    [
        (_TOTALS, True),
        ("SELECT v.page AS p, sum(v.cost), count(*) FROM views v WHERE v.day > 2 GROUP BY 1", True),
        (f"SELECT page % 3, max(total), max(n) FROM ({_TOTALS}) GROUP BY 1", True),
        (_TOTALS.replace("> 2", "> 3"), False),
        (_TOTALS.replace("> 2", ">= 2"), False),
        (_TOTALS.replace("day", "visitor"), False),
        (_TOTALS.replace("sum(cost)", "sum(DISTINCT cost)"), False),
        (_TOTALS.replace("count(*)", "count(page)"), False),
        (_TOTALS.replace("count(*)", "count(*) FILTER (page > 9)"), False),
        ("SELECT day, sum(cost), count(*) FROM views WHERE page > 2 GROUP BY day", False),
    ],
)
def test_only_equal_aggregates_are_shared(other, is_shared, con, oracle, monkeypatch):
    monkeypatch.setattr(sys.modules[share_aggregates.__module__], "_FEWEST_ROWS", 10)
    sql = f"{_TOTALS} UNION ALL {other}"
    assert ("repeated :=" in optimized(con, sql)) == is_shared
    assert_same_answer(con, oracle, sql)


def test_arithmetic_on_sums_is_checked_only_if_they_can_be_large(con, oracle):
    sql = (
        "WITH totals AS (SELECT page, day, sum({}) AS total FROM views GROUP BY ALL) "
        "SELECT a.day, sum(a.total * 9), sum(b.total) FROM totals a "
        "JOIN totals b ON a.page = b.page AND a.total * 11 < b.total * 12 GROUP BY ROLLUP (1)"
    )
    assert_same_answer(con, oracle, sql.format("cost - 300"))
    with pytest.raises(sqlmr.DataError, match="Overflow in \\*"):
        con.sql(sql.format(f"day + {10**36}"))


@pytest.mark.parametrize("chosen", ["page BETWEEN 3 AND 9", "page < 12 AND page <> 5", "page IN (2, 30)", "page > 99"])
@pytest.mark.parametrize("source", ["views", "kept"])
def test_a_joins_keys_filter_a_scan_or_a_shared_plan_with_or_without_gaps(chosen, source, con, oracle):
    sql = (
        "WITH kept AS (SELECT page, visitor, sum(cost) AS cost FROM views GROUP BY ALL) "
        f"SELECT section, sum(cost), (SELECT count(*) FROM kept) FROM {source} JOIN pages USING (page) "
        f"WHERE {chosen.replace('page', '(pages.page + length(section) - 9)')} GROUP BY 1"
    )
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize(
    ("windows", "is_grouped"),
    [
        ("median(cost) OVER (PARTITION BY day), quantile_disc(url, 0.9) OVER ()", True),
        ("count(DISTINCT visitor) OVER (PARTITION BY page), sum(DISTINCT cost) OVER (PARTITION BY page)", True),
        ("count(DISTINCT visitor) FILTER (cost > 600) OVER (PARTITION BY page, zero, page)", True),
        ("mode(if(id % 3 > 0, day, page)) OVER (PARTITION BY day), count(*) OVER (PARTITION BY day)", True),
        (
            "median(nullif(day, 3)) OVER (PARTITION BY day ORDER BY id ROWS BETWEEN {0} PRECEDING AND {0} FOLLOWING)",
            True,
        ),
        ("median(cost) OVER (PARTITION BY day ORDER BY id)", False),
        ("median(cost) OVER (PARTITION BY visitor)", False),
    ],
)
def test_whole_huge_partitions_are_grouped(windows, is_grouped, con, oracle, monkeypatch):
    monkeypatch.setattr(sys.modules[narrow_quantiles.__module__], "_HUGE_GROUP", 500)
    sql = f"SELECT id, {windows.format('UNBOUNDED')} FROM views"
    assert ("aggregate " in optimized(con, sql)) == is_grouped
    assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize("most_in_a_set", [0, 1000])
@pytest.mark.parametrize("kind", ["INNER", "SEMI"])
@pytest.mark.parametrize(
    "keys",
    [
        "range(5, 25)",
        "list_filter(range(5, 25), lambda k: k <> 9)",
        "list_concat(list_filter(range(5, 25), lambda k: k <> 9), [NULL])",
        "list_concat(list_filter(range(5, 25), lambda k: k <> 9), [8])",
        "[3, 700, NULL]",
        "[3, 3, 700]",
        "[NULL, NULL]::BIGINT[]",
    ],
)
def test_a_join_that_only_filters_by_its_keys(keys, kind, most_in_a_set, con, oracle, monkeypatch):
    """Where the scan's filter leaves just the matching rows, there is no more to do."""
    monkeypatch.setattr("sqlmr.runtime.kernels.key_filters._MOST_IN_A_SET", most_in_a_set)
    for engine in (con, oracle):
        engine.sql(f"CREATE TABLE chosen AS SELECT unnest({keys}) AS k")
    shown = "id, k" if kind == "INNER" else "id"
    for condition in ("visitor = k", "visitor = k AND id > k * 1000", "visitor::VARCHAR = k::VARCHAR"):
        assert_same_answer(con, oracle, f"SELECT {shown} FROM views {kind} JOIN chosen ON {condition}")
