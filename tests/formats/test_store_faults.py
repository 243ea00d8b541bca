"""S3 as it is in use: narrow keys, throttling, dropped connections, slow copies and large files."""

import collections
import datetime as dt
import time

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from s3 import CUT_ANSWER, DENIED, DROP_ANSWER, DROP_REQUEST, SLOW_DOWN, keys

import sqlmr
from sqlmr.runtime.sources import stores

ROWS = "(SELECT i, i % 2 AS k FROM range(1000) t(i))"


def total(con, url):
    return con.sql(f"SELECT count(*), sum(i) FROM '{url}'").fetchall()[0]


def test_keys_for_one_folder_are_enough(s3, store, con):
    def policy(request):
        is_bulk_delete = "delete" in request.query
        return None if request.key.startswith("narrow/out/") or is_bulk_delete else DENIED

    s3.fault = policy
    for target in ("out", "out/", "out"):
        con.sql(f"COPY {ROWS} TO 's3://data/narrow/{target}' (FORMAT parquet, PARTITION_BY k, OVERWRITE)")
        assert total(con, f"s3://data/narrow/{target}") == (1000, 499_500)
    assert total(con, "s3://data/narrow/out/k=1") == (500, 250_000)
    con.sql(f"COPY {ROWS} TO 's3://data/narrow/out/one.csv'")
    assert len(keys(store, "narrow")) == 3
    for statement in (f"COPY {ROWS} TO 's3://data/narrow/other/'", "FROM 's3://data/narrow/a.csv'"):
        with pytest.raises(sqlmr.SourceError, match=r"403 Forbidden|lacked the necessary privileges"):
            con.sql(statement)


def test_keys_that_cannot_list_read_and_write_single_files(s3, con):
    s3.fault = lambda request: DENIED if request.is_listing else None
    con.sql(f"COPY {ROWS} TO 's3://data/unlisted/t.parquet'")
    assert total(con, "s3://data/unlisted/t.parquet") == (1000, 499_500)


def test_a_copy_may_take_longer_than_a_read(s3, con, monkeypatch):
    monkeypatch.setattr(stores, "_READ_TIMEOUT", dt.timedelta(seconds=1))
    monkeypatch.setenv("AWS_UNUSED", "makes a new client")
    s3.fault = lambda request: time.sleep(1.5) if "x-amz-copy-source" in request.headers else None
    con.sql(f"COPY {ROWS} TO 's3://data/slow/t.csv'")
    assert sum("x-amz-copy-source" in request.headers for request in s3.requests) == 1
    assert total(con, "s3://data/slow/t.csv") == (1000, 499_500)


@pytest.mark.parametrize("markers", [["out/"], ["out/", "out/k=0/"], ["out/k=0_$folder$"], ["out/k=0/a.b/"]])
def test_the_markers_of_empty_folders_are_no_content(markers, s3, con, tmp_path):
    for marker in markers:
        s3.client().put_object(Bucket="data", Key=f"{tmp_path.name}/{marker}")
    con.sql(f"COPY {ROWS} TO 's3://data/{tmp_path.name}/out' (PARTITION_BY k)")
    assert total(con, f"s3://data/{tmp_path.name}/out") == (1000, 499_500)


@pytest.mark.parametrize("fault", [SLOW_DOWN, DROP_REQUEST, DROP_ANSWER, CUT_ANSWER], ids=str)
def test_each_request_fails_once(fault, s3, store, con, tmp_path):
    root, tries = f"s3://data/{tmp_path.name}", collections.Counter()
    write_deltalake(f"{root}/delta", pa.table({"i": range(1000)}), storage_options={"allow_http": "true"})

    def first_time(request):
        range_end = request.headers.get("Range", "").partition("-")[2]  # a read goes on from where it broke off
        tries[kind := (request.method, request.key, range_end)] += 1
        return fault if tries[kind] == 1 else None

    s3.fault = first_time
    con.sql(f"COPY {ROWS} TO '{root}/parts' (FORMAT parquet, PARTITION_BY k); COPY {ROWS} TO '{root}/t.csv'")
    tries.clear()
    assert [total(con, f"{root}/{name}") for name in ("parts", "t.csv", "delta")] == [(1000, 499_500)] * 3
    assert not [key for key in keys(store, tmp_path.name) if "_sqlmr" in key]


@pytest.mark.parametrize("largest_copy", [10**9, 1])
def test_a_large_file_stays_within_the_limit_on_parts(largest_copy, s3, con, monkeypatch):
    monkeypatch.setattr(stores, "_SMALLEST_PART", 5 * 2**20)
    monkeypatch.setattr(stores, "_MOST_PARTS", 3)
    monkeypatch.setattr(stores, "_LARGEST_COPY", largest_copy)
    con.set("split_rows", 4000)
    con.sql("COPY (SELECT i, repeat('x', 1000) AS s FROM range(17000) t(i)) TO 's3://data/large/t.csv'")
    parts = {(r.key == "large/t.csv", int(r.query["partNumber"])) for r in s3.requests if "partNumber" in r.query}
    assert parts == {(False, 1), (False, 2)} | ({(True, 1), (True, 2), (True, 3)} if largest_copy == 1 else set())
    assert total(con, "s3://data/large/t.csv") == (17_000, sum(range(17_000)))


def test_parts_fit_the_largest_object():
    for size in (0, 10**11, 5 * 2**40):
        assert 5 * 2**20 <= stores.part_size(size) <= 5 * 2**30
        assert size <= 10_000 * stores.part_size(size)
    with pytest.raises(sqlmr.LimitError):
        stores.part_size(10**14)
