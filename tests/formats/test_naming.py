"""Which files a name means, and when a file is no longer the same one."""

import contextlib
import functools
import http.server
import json
import os
import re
import threading
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pyarrow as pa
import pyarrow.orc
import pytest
from deltalake import write_deltalake

import sqlmr
from sqlmr.runtime.sources.files import File


def write(path, *numbers):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    writers = {".parquet": pl.DataFrame.write_parquet, ".csv": pl.DataFrame.write_csv, ".arrow": pl.DataFrame.write_ipc}
    writers[path.suffix](pl.DataFrame({"n": numbers}), path)
    return path


def swap(path, number, *, in_place):
    """Other content, with the same size and time."""
    before, other = path.stat(), write(f"other{path.suffix}", number)
    assert other.stat().st_size == before.st_size
    if in_place:
        path.write_bytes(other.read_bytes())
    else:
        other.replace(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.arrow"])
def test_a_replaced_file_is_in_no_cache(name, in_place, here):
    path = write(name, 1)
    with sqlmr.connect("db", scheduler="sync") as con:
        con.register("t", path)
        con.sql("CREATE INDEX i ON t (n); CREATE MATERIALIZED VIEW m AS SELECT sum(n) AS n FROM t")
        con.sql("CREATE TEMP VIEW v AS FROM t; CACHE TABLE v")
        assert con.sql("FROM t WHERE n = 1").fetchall() == [(1,)]
        swap(path, 2, in_place=in_place)
        con.sql("REFRESH MATERIALIZED VIEW m")
        for table in ("t", "m", "v", f"'{name}'"):
            assert con.sql(f"FROM {table} WHERE n = 2").fetchall() == [(2,)]


def test_what_stops_a_running_query(here):
    file = File.at(str(path := write("t.csv", 1)))
    path.chmod(0o600)
    os.link(path, "backup")
    file.check_unchanged()
    swap(path, 2, in_place=False)
    with pytest.raises(sqlmr.SourceError, match="changed while the query ran"):
        file.check_unchanged()
    file.check_unchanged(by_inode=False)


@pytest.mark.parametrize("name", ["e", "e/**/*.csv", "e/**", "e/*/*.csv", "e/*", "e/**/**/a.csv"])
def test_a_linked_folder_counts_once(name, here, con):
    write("e/year=2024/a.csv", 1)
    write("elsewhere/a.csv", 2)
    links = {"latest": "year=2024", "year=2023": "../elsewhere", "up": "..", "loop": ".", "year=2024/back": ".."}
    for link, target in links.items():
        os.symlink(target, f"e/{link}")
    write("unrelated.csv", 3)
    assert con.sql(f"FROM '{name}' ORDER BY n").fetchall() == [(1, 2024), (2, 2023)]


@pytest.mark.parametrize("name", ["t.orc", "000000_0"])
def test_orc_is_not_text(name, here, con):
    pyarrow.orc.write_table(pa.table({"n": [1, 2]}), name)
    for source in (name, ".", "*"):
        assert con.sql(f"FROM '{source}'").fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("header", ["ORCID", "PAR1"])
def test_text_may_start_like_a_binary_format(header, here, con):
    (here / "t.txt").write_text(f"{header},n\na,1\n")
    assert con.sql("FROM 't.txt'").fetchall() == [("a", 1)]


def test_file_uris(here, con):
    spaced, escaped = write(here / "a b#é.parquet", 1), write(here / "c%20d.parquet", 2)
    for name, value in [
        (spaced.as_uri(), 1),
        (f"file://{spaced}", 1),
        (f"file:{quote(str(spaced))}", 1),
        (f"file://localhost{quote(str(spaced))}", 1),
        (escaped, 2),
        (escaped.as_uri(), 2),
    ]:
        assert con.sql(f"FROM '{name}'").fetchall() == [(value,)]


@pytest.mark.parametrize("folder", ["a b", "a%20b", "a#b?c", "é[1]%"])
def test_a_delta_table_in_any_folder(folder, here, con):
    write_deltalake("d", pa.table({"k": ["x y%20:"], "n": [1]}), partition_by="k")
    os.rename("d", folder)
    assert con.sql(f"FROM '{folder}'").fetchall() == [("x y%20:", 1)]


@pytest.mark.parametrize("scheme", ["file:", "file://", ""])
def test_a_shallow_clone_names_its_files_in_full(scheme, here, con):
    write_deltalake("d", pa.table({"n": [1]}))
    [data], [log] = (here / "d").glob("*.parquet"), (here / "d/_delta_log").glob("*.json")
    moved = data.rename(here / "a b%20.parquet")
    log.write_text(log.read_text().replace(json.dumps(data.name), json.dumps(scheme + quote(str(moved)))))
    assert con.sql("FROM 'd'").fetchall() == [(1,)]


class Plain(http.server.SimpleHTTPRequestHandler):
    """It has no ranges, and gives times in whole seconds."""

    def log_message(self, *_):
        pass


class Bare(Plain):
    """It does not even give a length."""

    def send_header(self, name, value):
        pass


class Ranged(Plain):
    def do_GET(self):
        if not (path := Path(self.translate_path(self.path))).exists():
            return self.send_error(404)
        body = path.read_bytes()
        low, high = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"]).groups()
        part = range(len(body))[int(low) : int(high) + 1] if low else range(len(body))[-int(high) :]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {part[0]}-{part[-1]}/{len(body)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        return self.wfile.write(body[part.start : part.stop])


class Tagged(Ranged):
    def end_headers(self):
        with contextlib.suppress(OSError):
            self.send_header("ETag", f'"{hash(Path(self.translate_path(self.path)).read_bytes())}"')
        super().end_headers()


class CutShort(Plain):
    def copyfile(self, source, target):
        target.write(source.read()[:-2])


@contextlib.contextmanager
def serving(handler, folder):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("handler", [Plain, Bare, Ranged, Tagged])
def test_web_servers(handler, here, con):
    with serving(handler, here) as address:
        for suffix in ("csv", "parquet", "arrow"):
            for number in (1, 2):  # within one second
                write(f"a é%.{suffix}", number)
                for name in ("a%20%C3%A9%25", "a é%25"):
                    assert con.sql(f"FROM '{address}/{name}.{suffix}'").fetchall() == [(number,)]
        with pytest.raises(sqlmr.SourceError, match=r"No object matches .*absent.csv"):
            con.sql(f"FROM '{address}/absent.csv'")


def test_a_download_that_breaks_off(here, con):
    write("t.csv", 1, 2, 3)
    with serving(CutShort, here) as address, pytest.raises(sqlmr.SourceError, match="sent 6 of 8 bytes"):
        con.sql(f"FROM '{address}/t.csv'")
