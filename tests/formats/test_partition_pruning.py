"""Tables of many `key=value` folders, which are listed and opened only where a filter lets rows through."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import sqlmr
from sqlmr.runtime.sources import partition_tree


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(data := io.BytesIO())
    return data.getvalue()


@pytest.fixture(scope="module")
def months(s3_server):
    """Five years of twelve months."""
    store = s3_server.store()
    files = {f"t/year={2020 + n // 12}/month={n % 12 + 1:02}/a.parquet": parquet(n=[n]) for n in range(60)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.put, [*files, "t/_SUCCESS", "t/README.md"], [*files.values(), b"", b"about"]))


@pytest.mark.parametrize("path", ["t", "t/", "t/*/*/*.parquet", "t/**/*.parquet"])
@pytest.mark.parametrize(
    ("condition", "expected"),
    [("year = 2021 AND month = 3", [14]), ("year * 100 + month IN (202102, 202312)", [13, 47]), ("year = 1999", [])],
)
def test_other_partitions_are_neither_listed_nor_opened(path, condition, expected, months, s3, con):
    found = con.sql(f"SELECT n FROM 's3://data/{path}' WHERE {condition}").fetchall()
    assert found == [(n,) for n in expected]
    touched = {tuple(request.key.split("/")[1:3]) for request in s3.requests if "month=" in request.key}
    assert len(touched) == len(expected) + 3  # three give the columns
    assert all("delimiter" in r.query for r in s3.requests if r.is_listing and r.key == "t/")


@pytest.fixture
def write(here, monkeypatch):
    """Writes files for a local table `t`, which counts as one of many partitions."""
    monkeypatch.setattr(partition_tree, "_FEW_ON_DISK", 3)

    def write_files(files):
        for name, content in files.items():
            (path := Path("t", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    return write_files


def agree(con, query):
    """With `union_by_name`, every file is opened."""
    reader = "read_csv" if any(Path("t").rglob("*.csv")) else "read_parquet"
    pruned, whole = (con.sql(query.format(t=f"{reader}('t'{own})")) for own in ("", ", union_by_name = true"))
    assert (pruned.columns, pruned.types, pruned.fetchall()) == (whole.columns, whole.types, whole.fetchall()), query
    return pruned.fetchall()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_pruning_changes_no_answer(suffix, write, con):
    keys = ["a", "a%20b", "b", "c", "__HIVE_DEFAULT_PARTITION__"]
    content = {"parquet": lambda n: parquet(n=[n, n + 100]), "csv": lambda n: f"n\n{n}\n{n + 100}\n".encode()}[suffix]
    write({f"k={key}/day=2024-01-0{day}/0.{suffix}": content(day) for key in keys for day in range(1, 4)})
    write({f"k=b/stray.{suffix}": content(9), "k=c/day=2024-01-01/_SUCCESS": b"", "k=c/day=2024-01-01/a.md": b"#"})
    conditions = ["k = 'a b'", "k IS NULL", "k <> 'b' AND day > '2024-01-02'", "day IS NULL", "k = 'c' OR n = 101"]
    conditions += ["upper(k) IN ('A', 'C') AND n < 3", "day = '2024-01-01'", "k = 'none'", "n = 2", "true"]
    for condition in conditions:
        agree(con, f"FROM {{t}} WHERE {condition} ORDER BY ALL")
    assert agree(con, "SELECT count(*) FROM {t} a JOIN {t} b USING (k, n) WHERE a.k = 'a' AND a.n > 100") == [(3,)]
    assert "opened 3 of" in con.sql("EXPLAIN FROM 't' WHERE k = 'a'").fetchall()[0][0]


def test_a_partition_with_other_columns_than_the_examples(write, con):
    write({f"k={k}/0.parquet": parquet(n=[k]) for k in range(9)})
    write({"k=2/0.parquet": parquet(n=[2.5], extra=["x"])})
    assert agree(con, "FROM {t} WHERE k = 2") == [(2.5, "x", 2)]
    assert agree(con, "SELECT extra FROM {t} WHERE k = 3") == [(None,)]
    assert agree(con, "SELECT sum(n) FROM {t}") == [(36.5,)]
    assert con.sql("CREATE TABLE u AS FROM 't' WHERE k < 3; SELECT count(extra) FROM u").fetchall() == [(1,)]
    assert "extra" in con.explain("FROM 't' WHERE k = 2").to_dict()["optimized"]["tree"]
    with pytest.raises(sqlmr.BindError, match='Did you mean "extra"'):
        con.sql("SELECT extr FROM 't' WHERE k = 3")


def test_a_key_with_another_type_than_in_the_examples(write, con):
    write({f"a={a}/b={b}/0.parquet": parquet(n=[a]) for a in range(5) for b in range(2)})
    write({"a=1/b=x/0.parquet": parquet(n=[7])})
    assert agree(con, "SELECT n FROM {t} WHERE b = 'x'") == [(7,)]
    assert agree(con, "SELECT b FROM {t} WHERE a = 1") == [("0",), ("1",), ("x",)]


def test_new_partitions_indexes_and_statistics(write, con):
    write({f"k={k}/0.parquet": parquet(n=[k]) for k in range(9)})
    con.register("t", "t")
    con.sql("ANALYZE t; CREATE INDEX i ON t (n); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t WHERE k > 7")
    write({"k=9/0.parquet": parquet(n=[9])})
    assert con.sql("REFRESH v; SELECT k, (FROM v) FROM t WHERE n = 9").fetchall() == [(9, 2)]


def test_a_folder_that_is_being_written_is_refused(months, store, con):
    store.put("t/_sqlmr-incomplete", b"")
    try:
        with pytest.raises(sqlmr.SourceError, match="incomplete"):
            con.sql("FROM 's3://data/t' WHERE year = 2021")
    finally:
        store.delete("t/_sqlmr-incomplete")


@pytest.mark.parametrize("partitions", [2, 9])
def test_a_local_folder_that_is_being_added_to_is_refused(partitions, write, con):
    write({f"k={k}/0.parquet": parquet(n=[k]) for k in range(partitions)} | {"_sqlmr-incomplete": b""})
    for path in ("t", "t/k=1", "t/*/*.parquet", "*/**"):
        with pytest.raises(sqlmr.SourceError, match="t/ is incomplete"):
            con.sql(f"FROM '{path}' WHERE k = 1")
    assert con.sql("FROM 't/k=1/0.parquet'").fetchall() == [(1, 1)]
