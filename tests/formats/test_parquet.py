import datetime as dt
import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlmr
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
    table = Source("t", [str(write(tmp_path / "t.parquet", 10, n=range(100)))], None, {}).table(None, sampled=False)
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
    rows = con.sql('SELECT m[1].key, d, z::TEXT, "^.*$" FROM t').fetchall()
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
    write(tmp_path / "mixed" / "1.parquet", a=[1])
    write(tmp_path / "mixed" / "2.parquet", a=["x"])
    (tmp_path / "text.parquet").write_text("a,b\n")
    for name, message in [
        ("txt.parquet", 'No file matches .*txt.parquet. Did you mean "text.parquet"'),
        ("text.parquet", "Cannot read .*text.parquet as Parquet"),
        ("mixed", '"a" is VARCHAR in .*2.parquet but BIGINT'),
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


def test_a_footer_that_miscounts_its_rows(tmp_path, con):
    path = write(tmp_path / "t.parquet", n=range(37))
    total = b"\x16\x4a\x19"  # in Thrift: the field num_rows, 37, and the start of the list of row groups
    path.write_bytes(path.read_bytes().replace(total + b"\x1c", b"\x16\x00\x19\x1c"))
    assert pq.read_metadata(path).num_rows == 0
    assert con.sql(f"SELECT count(*), sum(n) FROM '{path}'").fetchall() == [(37, 666)]
