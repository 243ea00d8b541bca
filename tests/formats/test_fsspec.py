"""URLs that go through fsspec."""

import zipfile

import fsspec
import polars as pl
import pytest
from deltalake import write_deltalake
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import LocalFileSystem

import sqlmr

ROWS = "(SELECT i, 'a[' || i % 2 || ']' AS k, [i] AS items FROM range(10) t(i))"


class LikeHdfs(ArrowFSWrapper):
    """fsspec's HDFS is this wrapper around PyArrow's client for it. Here it wraps PyArrow's local file system."""

    protocol = "likehdfs"

    def __init__(self, **options):
        super().__init__(LocalFileSystem(), **options)


fsspec.register_implementation("likehdfs", LikeHdfs, clobber=True)


@pytest.fixture(params=["memory://", "local://", "likehdfs://namenode:8020"])
def root(request, tmp_path):
    return f"{request.param}{tmp_path}"


def test_files_and_folders_are_written_and_read(root, con):
    con.set("split_rows", 4)
    expected = con.sql(ROWS).fetchall()
    for target in ("t.parquet'", "t.arrow'", "t.jsonl'", "parts' (FORMAT parquet, PARTITION_BY k, OVERWRITE)") * 2:
        con.sql(f"COPY {ROWS} TO '{root}/out/{target}")
        path = target.split("'")[0]
        assert con.sql(f"SELECT i, k, items FROM '{root}/out/{path}' ORDER BY i").fetchall() == expected
    assert con.sql(f"SELECT sum(i) FROM '{root}/out/*/*/*.parquet' WHERE k = 'a[1]'").fetchall() == [(25,)]
    system, path = fsspec.url_to_fs(root)
    assert len(system.find(path)) == 9


def test_a_changed_file_is_read_anew(root, con):
    for number in range(2):
        con.sql(f"COPY (SELECT {number} AS n) TO '{root}/t.csv'")
        assert con.sql(f"FROM '{root}/t.csv'").fetchall() == [(number,)]


def test_tables_that_polars_and_deltalake_cannot_reach(con, tmp_path):
    pl.DataFrame({"n": pl.Series([2**100], dtype=pl.Int128)}).write_parquet(tmp_path / "wide.parquet")
    assert con.sql(f"FROM 'likehdfs://namenode{tmp_path}/wide.parquet'").fetchall() == [(2**100,)]
    for number in range(2):
        rows = pl.DataFrame({"n": [number], "k": ["a b"]}).to_arrow()
        write_deltalake(tmp_path / "delta", rows, mode="append", partition_by=["k"])
    assert con.sql(f"FROM 'likehdfs://namenode{tmp_path}/delta' ORDER BY n").fetchall() == [(0, "a b"), (1, "a b")]


def test_a_file_in_an_archive(con, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner/t.csv", "n\n1\n2\n")
    assert con.sql(f"FROM 'zip://inner/t.csv::{tmp_path}/all.zip'").fetchall() == [(1,), (2,)]


def test_errors(con, tmp_path):
    fsspec.register_implementation("lacking", "lackingfs.FileSystem", clobber=True, errtxt="Install lackingfs")
    for url, message in [
        ("lacking://host/t.csv", "Install lackingfs"),
        ("memory://nothing/t.csv", "No object matches memory://nothing/t.csv"),
        ("zip://t.csv::memory://user:secret@host/all.zip", "cannot have a password"),
    ]:
        with pytest.raises(sqlmr.SourceError, match=message) as raised:
            con.register("t", url)
        assert "secret" not in str(raised.value)
