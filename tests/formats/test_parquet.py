import datetime as dt
import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import sqlmr
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.session.hosts import ClusterHosts
from sqlmr.runtime.sources.formats import Source


def write(path, row_group_size=None, **columns):
    path.parent.mkdir(exist_ok=True, parents=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


@pytest.mark.parametrize("split_rows", [0, 1, 3, 7, 100])
def test_no_row_is_lost_or_doubled(split_rows, tmp_path, con):
    write(tmp_path / "a.parquet", 4, n=range(10))
    write(tmp_path / "b.parquet", n=pa.array([], pa.int64()))
    write(tmp_path / "deeper" / "c[1].parquet", 5, n=range(10, 23))
    (tmp_path / "_SUCCESS").touch()
    con.register("t", tmp_path)
    con.set("split_rows", split_rows)
    assert con.sql("FROM t").fetchall() == [(n,) for n in range(23)]
    assert con.sql("SELECT count(*) FROM t").fetchall() == [(23,)]


def test_splits_end_at_row_groups(tmp_path):
    hosts = ClusterHosts(SharedCluster(Deployment("sync", None, None)), 0, None, None)
    table = Source("t", [str(write(tmp_path / "t.parquet", 10, n=range(100)))], None, {}).table(hosts, sampled=False)
    assert [split.read().collect().height for split in table.splits([0], 3, 0)] == [30, 40, 30]
    assert [split.read().collect().height for split in table.splits([0], 3, 34)] == [33, 33, 34]


def test_files_line_up_by_name(tmp_path, con):
    write(tmp_path / "1.parquet", a=pa.array([1], pa.int32()), b=["x"])
    write(tmp_path / "2.parquet", c=[Decimal("1.5")], A=[2**40])
    assert con.sql(f"FROM '{tmp_path}/*.parquet'").fetchall() == [(1, "x", None), (2**40, None, Decimal("1.5"))]


def test_outside_types(tmp_path, con):
    columns = {
        "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "d": pa.array(["x"]).dictionary_encode(),
        "z": pa.array([1500], pa.timestamp("ms", "Asia/Tokyo")),
        "^.*$": pa.array([[1, 2]], pa.list_(pa.uint8(), 2)),
    }
    con.register("t", write(tmp_path / "t.parquet", **columns))
    rows = con.sql('SELECT map_entries(m)[1].key, d, z::TEXT, "^.*$" FROM t').fetchall()
    assert rows == [("k", "x", "1970-01-01 00:00:01.5+00", [1, 2])]


def test_nan_is_not_pruned_away(tmp_path, con):
    con.register("t", write(tmp_path / "t.parquet", 2, x=[1.0, float("nan"), 2.0, 3.0]))
    assert con.sql("SELECT count(*) FROM t WHERE x > 10").fetchall() == [(1,)]


def test_a_changed_file_is_read_anew(tmp_path, con):
    path = write(tmp_path / "t.parquet", n=[1])
    con.register("t", path)
    assert con.sql("FROM t").fetchall() == [(1,)]
    os.utime(write(path, n=[2]), ns=(1, 1))
    assert con.sql("FROM t").fetchall() == [(2,)]


def test_errors_name_the_file(tmp_path, con):
    (tmp_path / "text.parquet").write_text("a,b\n")
    for name, message in [
        ("txt.parquet", 'No file matches .*txt.parquet. Did you mean "text.parquet"'),
        ("text.parquet", "Cannot read .*text.parquet as Parquet"),
    ]:
        with pytest.raises(sqlmr.SourceError, match=message):
            con.register("t", tmp_path / name)


def test_files_are_never_changed(tmp_path, con):
    con.register("t", path := write(tmp_path / "t.parquet", n=[1]))
    with pytest.raises(sqlmr.UnsupportedError, match="read from files"):
        con.sql("DELETE FROM t")
    con.sql("DROP TABLE t")
    assert path.exists()


def test_sparks_timestamps_go_past_2262(tmp_path, con):
    table = pa.table({"at": [dt.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert con.sql(f"FROM '{tmp_path}/t.parquet'").fetchall() == [(dt.datetime(9999, 12, 31),)]


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_int96_as_pyarrow_writes_it(unit, zone, tmp_path, con):
    times = pa.array([dt.datetime(2020, 1, 2, 3, 4, 5), None], pa.timestamp(unit, zone))
    pq.write_table(pa.table({"seen": times, "n": [1, 2]}), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert con.sql(f"SELECT epoch(seen), n FROM '{tmp_path}/t.parquet'").fetchall() == [(1577934245.0, 1), (None, 2)]


def test_a_footer_that_miscounts_its_rows(tmp_path, con):
    path = write(tmp_path / "t.parquet", n=range(37))
    total = b"\x16\x4a\x19"  # in Thrift: the field num_rows, 37, and the start of the list of row groups
    path.write_bytes(path.read_bytes().replace(total + b"\x1c", b"\x16\x00\x19\x1c"))
    assert pq.read_metadata(path).num_rows == 0
    assert con.sql(f"SELECT count(*), sum(n) FROM '{path}'").fetchall() == [(37, 666)]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize("guessed", [pa.float64(), pa.string(), pa.int32(), pa.null(), pa.list_(pa.int8())])
def test_an_empty_column_has_no_say_in_the_type(guessed, suffix, here, con):
    save = pq.write_table if suffix == "parquet" else feather.write_feather
    filled = {"text": "late", "day": dt.date(2020, 1, 2), "id": 2**53 + 1, "ok": True, "tags": ["a"]}
    save(pa.table(dict.fromkeys(filled, pa.nulls(1, guessed))), f"1.{suffix}")
    save(pa.Table.from_pylist([filled]), f"2.{suffix}")
    result = con.sql(f"FROM '*.{suffix}'")
    assert result.types == ["VARCHAR", "DATE", "BIGINT", "BOOLEAN", "VARCHAR[]"]
    assert result.fetchall() == [(None,) * 5, tuple(filled.values())]
    assert con.sql(f"SELECT count(*) FROM '*.{suffix}' WHERE id IS NULL OR text > 'a'").fetchall() == [(2,)]


def test_a_column_of_two_types_fails_only_its_own_queries(here, con):
    write(here / "1.parquet", n=[1], a=[1])
    write(here / "2.parquet", n=[2], a=["x"])
    assert con.sql("SELECT count(*), sum(n) FROM '*.parquet'").fetchall() == [(2, 3)]
    with pytest.raises(sqlmr.SourceError, match=r'"a" is VARCHAR in .*2.parquet but BIGINT'):
        con.sql("FROM '*.parquet'")


@pytest.mark.parametrize("names", [["a", "A", "a_1"], ["a", "a", "a"], ["s.a", "S.A", "s"]])
def test_each_column_has_its_own_bounds(names, here, con):
    nested = pa.array([{"a": 7, "b": [8]}])
    pq.write_table(pa.table([nested, [1], [2], [3]], names=["s", *names]), "t.parquet")
    for value, name in enumerate(con.sql("FROM 't.parquet'").columns[1:], start=1):
        assert con.sql(f"""SELECT "{name}" FROM 't.parquet' WHERE "{name}" = {value}""").fetchall() == [(value,)]


def test_int96_inside_other_types(here, con):
    times = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 1, 2, 3, 4)]
    maps = pa.array([[("k", time)] for time in times], pa.map_(pa.string(), pa.timestamp("us")))
    table = pa.table({"t": times, "s": [{"at": [time]} for time in times], "m": maps})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert con.sql("SELECT t, s.at[1], map_entries(m)[1].value FROM 't.parquet'").fetchall() == [
        (time,) * 3 for time in times
    ]
    assert con.sql("SELECT t FROM 't.parquet' WHERE t > '2300-01-01'").fetchall() == [(times[1],)]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("encoding", "columns"),
    [
        ("BYTE_STREAM_SPLIT", "int long double fixed decimal half"),
        ("DELTA_BINARY_PACKED", "int long"),
        ("DELTA_BYTE_ARRAY", "text fixed decimal half"),
        ("DELTA_LENGTH_BYTE_ARRAY", "text"),
        ("RLE", "bool"),
    ],
)
def test_encodings(encoding, columns, version, here, con):
    every = {
        "int": pa.array([1, None, -3], pa.int16()),
        "long": pa.array([1, None, -(2**60)]),
        "double": pa.array([0.5, None, 2]),
        "half": pa.array([0.5, None, 2]).cast(pa.float16()),
        "fixed": pa.array([b"abc", None, b"abd"], pa.binary(3)),
        "decimal": pa.array([Decimal("1.5"), None, Decimal("-2.5")]),
        "text": pa.array(["ab", None, "abé"]),
        "bool": pa.array([True, None, False]),
    }
    for name in columns.split():
        table = pa.table({"x": every[name], "l": pa.ListArray.from_arrays([0, 2, 2, 3], every[name])})
        pq.write_table(table, "t.parquet", use_dictionary=False, column_encoding=encoding, data_page_version=version)
        for column in table.column_names:
            assert con.sql(f"SELECT {column} FROM 't.parquet'").fetchall() == [(x,) for x in table[column].to_pylist()]


def test_what_duckdb_writes(here, con, oracle):
    oracle.execute(
        """COPY (SELECT i AS n, uuid() AS id, [uuid(), NULL] AS ids,
                        to_months(i) + INTERVAL '2 days 3.5 seconds' AS wait,
                        {'waits': [INTERVAL 1 DAY], 'raw': 'a'::BLOB} AS s, 'a'::ENUM('a') AS e, '{}'::JSON AS j,
                        i::VARIANT AS v FROM range(3) r(i)) TO 't.parquet'"""
    )
    for column in ("n", "id", "ids", "wait", "s", "e", "j"):
        query = f"SELECT {column}::VARCHAR FROM 't.parquet'"
        assert con.sql(query).fetchall() == oracle.execute(query).fetchall()
    [(key,)] = con.sql("SELECT id FROM 't.parquet' WHERE n = 1").fetchall()
    assert con.sql(f"SELECT n FROM 't.parquet' WHERE id = '{key}'").fetchall() == [(1,)]
    with pytest.raises(sqlmr.SourceError, match=r'column "v" of .*t.parquet'):
        con.sql("SELECT v FROM 't.parquet'")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_MS", "TIMESTAMPTZ"])
def test_far_dates_and_infinities_are_compared(kind, here, con, oracle):
    values = "('-infinity'), ('0200-01-01 (BC)'), ('2020-01-01'), ('10183-01-01'), ('infinity'), (NULL)"
    oracle.execute(f"COPY (SELECT d::{kind} AS d FROM (VALUES {values}) v(d)) TO 't.parquet'")
    con.sql("CREATE TABLE t AS FROM 't.parquet'")
    for source in ("'t.parquet'", "t"):
        for condition, rows in [("d > DATE '2021-01-01'", 2), ("d < '2021-01-01'", 3), ("d = '2020-01-01'", 1)]:
            assert con.sql(f"SELECT count(*) FROM {source} WHERE {condition}").fetchall() == [(rows,)]
        assert con.sql(f"SELECT count(*) FROM {source} a JOIN {source} b USING (d)").fetchall() == [(5,)]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_far_dates_are_stored_and_indexed(kind, here, oracle):
    values = "('-infinity'), ('2020-01-01'), ('10183-01-01'), ('infinity')"
    oracle.execute(f"COPY (SELECT d::{kind} AS d FROM (VALUES {values}) v(d)) TO 't.parquet'")
    with sqlmr.connect("db", scheduler="sync") as con:
        con.sql("CREATE TABLE t AS FROM 't.parquet'; CREATE INDEX i ON t (d)")
        assert con.sql("SELECT count(*) FROM t WHERE d > '9999-12-31'").fetchall() == [(2,)]
