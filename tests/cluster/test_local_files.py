"""Files that only some hosts have. A host is a mount namespace with a folder of its own at the client's path."""

import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import polars as pl
import pytest
from processes import LOOPBACK, dask_cluster, program, run_sqlmr, running

import sqlmr


def has_namespaces():
    tools = os.geteuid() == 0 and shutil.which("unshare") and shutil.which("nsenter")
    return tools and subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


pytestmark = pytest.mark.skipif(not has_namespaces(), reason="needs root and mount namespaces")

WRITERS = {"parquet": "write_parquet", "csv": "write_csv", "jsonl": "write_ndjson", "arrow": "write_ipc"}


class Host:
    """What lies in `disk` is at the client's folder for this host's worker."""

    def __init__(self, stack, client, folder, name):
        self.disk, self._stack, self._client, self._folder = folder / name, stack, client, folder
        self.disk.mkdir()
        script = 'mount --bind "$0" "$1" && echo && exec sleep 3600'
        command = "unshare", "--mount", "sh", "-c", script, self.disk, folder / "data"
        self._namespace = stack.enter_context(running(*command, stdout=subprocess.PIPE))
        with self._namespace.stdout as mounted:
            assert mounted.readline()
        self.start()

    def start(self):
        worker = program("dask"), "worker", self._client.scheduler.address, "--no-nanny", "--nthreads", 1, *LOOPBACK
        own = "--name", self.disk.name, "--local-directory", self._folder / "scratch"
        self.worker = self._stack.enter_context(running("nsenter", "-t", self._namespace.pid, "-m", *worker, *own))

    @property
    def address(self):
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        return next((address for address, each in workers.items() if each["name"] == self.disk.name), None)

    def kill(self):
        self.worker.kill()
        self.worker.wait()
        while self.address:
            time.sleep(0.05)

    @contextmanager
    def frozen(self):
        self.worker.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.worker.send_signal(signal.SIGCONT)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    (folder / "data").mkdir()
    with dask_cluster(folder, 0) as (client, _, _), ExitStack() as stack:
        yield client, folder / "data", Host(stack, client, folder, "a"), Host(stack, client, folder, "b")


@pytest.fixture
def con(site):
    site[0].wait_for_workers(2, timeout=60)
    with sqlmr.connect(scheduler=site[0]) as connection:
        yield connection


@pytest.fixture
def places(site, request):
    """A new folder at one path: the client's, and those that hosts a and b see there."""
    name = request.node.name.replace("[", "_").rstrip("]")
    return site[1] / name, site[2].disk / name, site[3].disk / name


def write(path, start, stop, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = pl.select(n=pl.int_range(start, stop)).with_columns(s=pl.format("v{}", pl.col("n") % 7), **more)
    getattr(rows, WRITERS.get(path.suffix[1:], "write_parquet"))(path)


def total(con, path):
    return con.sql(f"SELECT count(*), sum(n) FROM '{path}'").fetchall()


@pytest.mark.parametrize("format", WRITERS)
def test_each_file_is_read_once_wherever_it_is(format, con, places):
    here, a, b = places
    for number, holders in enumerate([[a], [b], [a, b], [here], [here, b], [here, a, b], [a]]):
        for folder in holders:
            write(folder / f"{number}.{format}", 100 * number, 100 * number + 100)
    con.register("t", here)
    assert con.sql("SELECT n FROM t").fetchall() == [(n,) for n in range(700)]
    assert total(con, here / f"[01].{format}") == [(200, sum(range(200)))]
    assert con.sql(f"SELECT max(s) FROM '{here}/1.{format}' WHERE n = 101").fetchall() == [("v3",)]
    con.sql("SET split_rows = 40")
    assert con.sql("SELECT count(DISTINCT n), count(*) FROM t WHERE s LIKE 'v%'").fetchall() == [(700, 700)]


def test_tiny_tables_of_different_hosts_meet(con, places):
    here, a, b = places
    write(a / "x.parquet", 0, 1)
    write(b / "y", 0, 3)
    write(here / "z.csv", 0, 2)
    for name in ("x.parquet", "y", "z.csv"):
        con.register(name[0], here / name)
    assert con.sql("SELECT count(*) FROM x JOIN y USING (n) JOIN z ON z.s = y.s").fetchall() == [(1,)]
    assert con.sql("SELECT count(*) FROM x FULL JOIN y USING (n)").fetchall() == [(3,)]
    assert con.sql("SELECT n FROM x UNION ALL SELECT n FROM y").fetchall() == [(0,), (0,), (1,), (2,)]
    assert con.sql("SELECT n FROM y WHERE n > (SELECT max(n) FROM x) LIMIT 1").fetchall() == [(1,)]
    steps = "SELECT n FROM x UNION ALL SELECT y.n FROM r JOIN y ON y.n = r.n + 1"
    assert con.sql(f"WITH RECURSIVE r AS ({steps}) SELECT count(*) FROM r").fetchall() == [(3,)]
    con.sql("CACHE TABLE y; ANALYZE x; CREATE TABLE kept AS FROM x")
    assert con.sql("SELECT count(*) FROM y, kept").fetchall() == [(3,)]


def test_partitions_are_pruned_and_explained(con, places):
    here, a, b = places
    write(a / "year=2023/p.parquet", 0, 200_000, note=None)
    write(b / "year=2024/p.parquet", 200_000, 200_010, note=pl.lit("new"))
    query = f"SELECT count(note), min(year) FROM '{here}' WHERE "
    assert con.sql(query + "year = 2024").fetchall() == [(10, 2024)]
    assert con.sql(query + "n < 5 AND s <> 'v9'").fetchall() == [(0, 2023)]
    assert con.sql(query + "year = 1999").fetchall() == [(0, None)]
    assert "pruned to 1 of 2 files" in str(con.explain(query + "year = 2024"))
    assert "pruned to 1 of 2 files" in str(con.explain(f"CREATE TABLE c AS FROM '{here}' LIMIT 1; {query} n < 5"))


def test_a_large_text_file_is_surveyed_on_its_host(con, places):
    here, a, _ = places
    write(a / "big.csv", 0, 170_000, filler=pl.lit("x" * 100))
    assert total(con, here / "big.csv") == [(170_000, sum(range(170_000)))]


def test_files_that_alternate_between_hosts_share_tasks(con, places):
    here, a, b = places
    for number in range(210):
        write((a, b)[number % 2] / f"{number:03}.parquet", number, number + 1)
    assert con.sql(f"SELECT n FROM '{here}'").fetchall() == [(n,) for n in [*range(0, 210, 2), *range(1, 210, 2)]]


def test_a_folder_of_tables_that_the_client_lacks(site, con, places):
    here, a, b = places
    write(a / "x.csv", 0, 2)
    write(a / "y/1.parquet", 0, 2)
    write(b / "y/2.parquet", 2, 5)
    query = "SELECT count(*) AS c FROM x, y"
    done = run_sqlmr("--scheduler", site[0].scheduler.address, "--data", here, "--format", "csv", "-c", query)
    assert done.stdout == "c\n10\n", done.stderr
    with pytest.raises(sqlmr.SourceError, match="The workers see none either"):
        con.register("t", here / "z.csv")


def test_copies_are_each_compared_with_themselves(con, places):
    def touching(values, path=places[0] / "t.parquet"):
        path.touch()
        return values

    here, a, b = places
    write(here / "t.parquet", 0, 50_000)
    shutil.copytree(here, a)
    shutil.copytree(here, b, copy_function=shutil.copy)
    con.sql("SET split_rows = 5000")
    assert total(con, here) == [(50_000, sum(range(50_000)))]
    con.create_function("touching", touching, [int], int, batch=True)
    with pytest.raises(sqlmr.SourceError, match="changed while the query ran"):
        con.sql(f"SELECT sum(touching(n)) FROM '{here}'")


@pytest.mark.parametrize("other", ["n\n2\n", "n\n22\n"], ids=["content", "size"])
def test_copies_that_differ_are_an_error(other, site, con, places):
    here, a, b = places
    for folder, text in (a, "n\n1\n"), (b, other):
        folder.mkdir()
        (folder / "t.csv").write_text(text)
        os.utime(folder / "t.csv", (1, 1))
    with pytest.raises(sqlmr.SourceError, match=r"t\.csv differs between") as raised:
        total(con, here)
    assert site[2].address in str(raised.value) and site[3].address in str(raised.value)


def test_a_delta_table_is_not_taken_for_its_files(con, places):
    here, a, _ = places
    write(a / "part.parquet", 0, 1)
    (a / "_delta_log").mkdir()
    with pytest.raises(sqlmr.SourceError, match="is a Delta or Iceberg table"):
        total(con, here)


def test_a_frozen_host(site, con, places):
    here, a, b = places
    for folder, number in (a / "own", 0), (b / "own", 1), (a / "both", 0), (b / "both", 0):
        write(folder / f"{number}.csv", 0, 10)
    con.sql("SET worker_wait = 1")
    assert total(con, here / "both") == [(10, 45)]
    with site[3].frozen():
        assert total(con, here / "both") == [(10, 45)]
        with pytest.raises(sqlmr.ClusterError, match="does not answer and may have files"):
            total(con, here / "own")
    con.sql("SET worker_wait = 30")
    assert total(con, here / "own") == [(20, 90)]


@pytest.mark.parametrize("returns", [True, False])
def test_a_host_that_loses_its_worker_during_a_query(returns, site, con, places, tmp_path):
    def stalling(values, reached=tmp_path / "reached"):
        if values.min() >= 10 and not reached.exists():
            reached.touch()
            time.sleep(60)
        return values

    def kill():
        while not (tmp_path / "reached").exists():
            time.sleep(0.05)
        host.kill()
        if returns:
            host.start()

    (here, a, b), host = places, site[3]
    write(a / "0.parquet", 0, 10)
    write(b / "1.parquet", 10, 20)
    con.create_function("stalling", stalling, [int], int, batch=True)
    con.sql(f"SET worker_wait = {60 if returns else 1}")
    query = f"SELECT sum(stalling(n)) FROM '{here}'"
    (killer := threading.Thread(target=kill, daemon=True)).start()
    if not returns:
        for _ in ("during", "after"):
            with pytest.raises(sqlmr.ClusterError, match=r"1\.parquet is only on .* no worker answers"):
                con.sql(query)
        killer.join()
        host.start()
        site[0].wait_for_workers(2, timeout=60)
    assert con.sql(query).fetchall() == [(190,)]


def test_files_that_all_hosts_share_bind_no_task(con, tmp_path):
    write(tmp_path / "t/0.parquet", 0, 10)
    assert total(con, tmp_path / "t") == [(10, 45)]
    assert [stage["tasks"] for stage in con.explain(f"FROM '{tmp_path}/t'").to_dict()["stages"]] == [1]
