"""Small Parquet files of one schema are scanned together, and must give what each would alone."""

import datetime as dt
import struct

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlmr


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, **options)


@pytest.mark.parametrize("split_rows", [0, 17])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT n, s, k, day, filename FROM {} ORDER BY n",
        "SELECT k, day, count(*) FROM {} GROUP BY ALL ORDER BY ALL",
        "SELECT n, k FROM {} WHERE s = 'v1' AND (k > 20 OR n < 300) ORDER BY n",
        "SELECT s, day FROM {} WHERE s IS NULL ORDER BY day",
        "SELECT k, n FROM {} LIMIT 9 OFFSET 30",
    ],
)
def test_rows_keep_the_values_of_their_paths(query, split_rows, here, con):
    for k in range(10, 40):
        numbers = range(100 * k, 100 * k + k % 6)
        table = {"n": pa.array(numbers, pa.int32() if k in (20, 21) else pa.int64())}
        table |= {"s": pa.array([f"v{n % 3}" for n in numbers], pa.string())} if k not in (26, 27) else {}
        write(
            here / f"t/k={k}/day=2024-01-{k % 9 + 1:02}/0.parquet", dict(reversed(table.items())) if k > 33 else table
        )
    query = query.format(f"read_parquet('{here}/t/*/*/*.parquet', filename = true, union_by_name = true)")
    con.set("split_rows", split_rows)
    assert con.sql(query).fetchall() == duckdb.sql(query).fetchall()


def test_a_damaged_file_among_many_is_named(here, con):
    for number in range(5):
        write(here / f"t/{number}.parquet", {"n": range(100)})
    data = (path := here / "t/3.parquet").read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 40 + data[44:])
    with pytest.raises(sqlmr.SourceError, match=r"3\.parquet"):
        con.sql("SELECT sum(n) FROM 't'")


@pytest.mark.parametrize("column", ["flat", "nested"])
def test_an_int96_that_has_overflowed(column, here, con):
    def int96(nanoseconds, julian_day):
        return struct.pack("<qi", nanoseconds, julian_day)

    moment = dt.datetime(1970, 1, 1)
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False, "compression": None}
    for number in range(3):
        write(here / f"t/{number}.parquet", {"flat": [moment], "nested": [[moment]], "n": [number]}, **options)
    path = here / "t/1.parquet"
    path.write_bytes(path.read_bytes().replace(int96(0, 2_440_588), int96(-5000, -105_000_000)))
    with pytest.raises(sqlmr.SourceError, match=rf'"{column}" of .*1\.parquet: an INT96 timestamp is out of range'):
        con.sql(f"SELECT {column}::VARCHAR FROM 't'")
    assert con.sql("SELECT sum(n) FROM 't'").fetchall() == [(3,)]
    assert con.sql("SELECT flat, nested FROM 't/[02].parquet'").fetchall() == [(moment, [moment])] * 2
