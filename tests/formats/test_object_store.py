"""Files in an S3 server on loopback."""

import datetime as dt
import gzip
import io
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from s3 import keys

import sqlmr
from sqlmr.runtime.writing import places


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(data := io.BytesIO(), row_group_size=2)
    return data.getvalue()


def test_each_format(store, con, small_blocks):
    text = "n,s\n" + "".join(f'{n},"a\nb"\n' for n in range(1000))
    store.put("one/a b+é.csv", text.encode())
    store.put("one/t.csv.gz", gzip.compress(text.encode()))
    store.put("one/a b%.parquet", parquet(n=range(1000)))
    store.put("one/t.jsonl", pl.DataFrame({"n": range(1000)}).write_ndjson().encode())
    store.put("one/t.arrow", pl.DataFrame({"n": range(1000)}).write_ipc(None).getvalue())
    options = {"allow_http": "true"}
    write_deltalake("s3://data/one/delta", pa.table({"n": range(1000)}), storage_options=options)
    con.set("split_rows", 400)
    for name in ("a b+é.csv", "t.csv.gz", "t.jsonl", "t.arrow", "delta", "a b%.parquet", "*.parquet"):
        assert con.sql(f"SELECT count(*), sum(n) FROM 's3://data/one/{name}'").fetchall() == [(1000, 499_500)], name


def test_more_objects_than_one_listing_holds(store, con):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.put(f"many/k={n // 10}/{n}.txt", f"{n}\n".encode()), range(1010)))
    found = con.sql("SELECT sum(line::INT) FROM read_lines('s3://data/many/k=[19]*/*9.txt')")
    assert found.fetchall() == [(sum(n for n in range(9, 1010, 10) if str(n // 10)[0] in "19"),)]


def test_a_changed_object_is_read_anew(store, con):
    store.put("change/k=1/t.parquet", parquet(n=[1]))
    store.put("change/_SUCCESS", b"done")
    store.put("changed/t.parquet", parquet(n=[5]))
    con.register("t", "s3://data/change")
    assert con.sql("FROM t").fetchall() == [(1, 1)]
    store.put("change/k=1/t.parquet", parquet(n=[2]))
    assert con.sql("FROM t").fetchall() == [(2, 1)]


def test_workers_copy_to_it(store):
    rows = "(SELECT i, 'a/' || i % 2 AS k FROM range(10) t(i))"
    with sqlmr.connect(workers=2) as con:
        con.set("split_rows", 4)
        for target in ("t.csv'", "t.parquet'", "parts' (FORMAT parquet, PARTITION_BY k, OVERWRITE)") * 2:
            con.sql(f"COPY {rows} TO 's3://data/out/{target}")
            path = target.split("'")[0]
            assert con.sql(f"FROM 's3://data/out/{path}' ORDER BY i").fetchall() == con.sql(rows).fetchall()
        before = keys(store, "out")
        assert len(before) == 8
        with pytest.raises(sqlmr.SourceError, match="OVERWRITE"):
            con.sql(f"COPY {rows} TO 's3://data/out/parts' (PARTITION_BY k)")
        with pytest.raises(sqlmr.DataError):
            con.sql(f"COPY (SELECT i, k::INT AS k FROM {rows}) TO 's3://data/out/parts' (PARTITION_BY k, OVERWRITE)")
        assert keys(store, "out") == before


def test_errors_name_the_place_and_no_secret(store, con):
    for url, message in [
        ("s3://data/nothing.csv", "No object matches s3://data/nothing.csv"),
        ("s3://absent/*.csv", "s3://absent"),
        ("hfds://data/a.csv", 'not a known kind of store. Did you mean "hdfs"'),
        ("s3://key:secret@data/a.csv", "cannot have a password"),
    ]:
        with pytest.raises(sqlmr.SourceError, match=message) as raised:
            con.register("t", url)
        assert "secret" not in str(raised.value)


def test_overwrite_spares_all_but_the_folders_data(s3, store, con):
    client = s3.client()
    for key in ("spare/res/", "spare/res/k=1/"):  # the markers that consoles make for folders
        client.put_object(Bucket="data", Key=key)
    for key in ("res/k=1/old.csv", "result.csv", "docs/thesis.docx", "table/_delta_log/0.json", "table/a.parquet"):
        store.put(f"spare/{key}", b"n\n1\n")
    if not shutil.which("weed"):  # which keeps a name for either an object or a folder
        store.put("spare/res", b"precious")
    before = keys(store, "spare")
    for target in ("docs", "table", "table/a.parquet", "table/k=1/"):
        with pytest.raises(sqlmr.SourceError, match=r"only data files|stored table"):
            con.sql(f"COPY (SELECT 2 AS n) TO 's3://data/spare/{target}' (OVERWRITE)")
    assert keys(store, "spare") == before
    assert con.sql(
        "COPY (SELECT 2 AS n) TO 's3://data/spare/res/' (OVERWRITE); FROM 's3://data/spare/res/'"
    ).fetchall() == [(2,)]
    assert set(before) - set(keys(store, "spare")) == {"spare/res/k=1/old.csv"}
    if not shutil.which("weed"):
        assert store.get("spare/res").bytes() == b"precious"


def test_a_folder_that_a_killed_copy_left_half_done_is_refused(store, con, monkeypatch):
    copy = "COPY (SELECT range AS k, 1 AS n FROM range(3)) TO 's3://data/kill/out' (PARTITION_BY k, OVERWRITE)"
    con.sql(copy)
    killed = f"""import os, sqlmr
from sqlmr.runtime.sources import objects
real = objects.publish
objects.publish = lambda *urls: (real(*urls), os._exit(9))
sqlmr.connect(scheduler="sync").sql({copy!r})"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    for path in ("out", "out/k=0", "out/k=0/*.csv", "*/*/*.csv"):
        with pytest.raises(sqlmr.SourceError, match="incomplete"):
            con.sql(f"FROM 's3://data/kill/{path}'")
    con.sql(copy)
    assert con.sql("SELECT sum(n) FROM 's3://data/kill/out'").fetchall() == [(3,)]
    assert keys(store, "kill/out/_sqlmr-staging")  # for all that is known, it is still running
    monkeypatch.setattr(places, "_ABANDONED_AFTER", dt.timedelta(0))
    time.sleep(1)  # the store's clock counts seconds
    con.sql(copy)
    assert len([key for key in keys(store, "kill") if key.endswith(".csv") or "staging/" in key]) == 3


def test_folder_markers_are_no_files(s3, store, con):
    client = s3.client()
    objects = {"marked/": b"\n", "marked/k=1/": b"", "marked/k=1/a.csv": b"n\n1\n", "marked": b"n\n2\n"}
    for key, body in objects.items():
        client.put_object(Bucket="data", Key=key, Body=body)
    for name in ("marked/", "marked/*", "marked/**", "marked/**/*.csv"):
        assert con.sql(f"FROM 's3://data/{name}'").fetchall() == [(1, 1)]
    assert con.sql("FROM 's3://data/marked'").fetchall() == [(2,)]
