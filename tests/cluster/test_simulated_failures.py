"""Recovery, on a simulated cluster whose workers fail far more often than real ones could be made to.

SQLMR_EXAMPLES sets how many random queries there are.
"""

import contextlib
import os
import random

import pytest
from clusters import Gate
from oracle import connect_oracle
from shuffled_queries import TABLES, THRESHOLDS, Generator, assert_same_bag
from simulated_cluster import SimulatedCluster

import sqlmr
from sqlmr.runtime.scheduler.driver import _Driver
from sqlmr.runtime.shuffle.outputs import OUTPUTS

EXAMPLES = int(os.environ.get("SQLMR_EXAMPLES", "20"))


@pytest.fixture(scope="module")
def engines():
    with sqlmr.connect(scheduler="sync", memory_limit=4_000_000) as connection, connect_oracle() as oracle:
        connection.sql(TABLES)
        oracle.sql(TABLES)
        yield connection, oracle


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    for name, value in THRESHOLDS.items():
        monkeypatch.setattr(name, value)
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver._SMALL_OUTPUT", 30_000)
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver.SMALL_ANSWER", 0)
    yield
    OUTPUTS.evict(lambda: False)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_failures_change_no_answer(seed, engines, monkeypatch):
    (connection, oracle), chance = engines, random.Random(seed)
    generator = Generator(chance, oracle)
    settings, use = generator.settings(), chance.choice(["once", "once", "cached"])
    sql = generator.recursive_query() if chance.random() < 0.25 else generator.query(chance.choice([1, 2]))
    print(settings, use, sql, sep="\n")
    wanted = oracle.sql(sql).fetchall()
    cluster = SimulatedCluster(chance, monkeypatch, faults=4)
    connection.sql(settings)
    if use == "cached":
        connection.sql(f"CACHE TABLE c{seed} AS {sql}")
        sql, cluster.faults = f"FROM c{seed} ORDER BY s", 3
    result = connection.sql(sql)
    cluster.faults = 0
    cluster.kill(chance.choice(cluster.workers))
    try:
        rows = result.fetchall()
    except sqlmr.ClusterError as error:
        assert "differently" in str(error) or "cannot be repeated" in str(error)
        rows = connection.sql(sql).fetchall()
    assert_same_bag(rows, wanted)


@pytest.fixture
def calm(con, monkeypatch):
    """A cluster with no faults but those that the test makes."""
    con.sql("SET split_rows = 5000; SET reducers = 8")
    return SimulatedCluster(random.Random(0), monkeypatch)


def for_each_worker(cluster, fault):
    for worker in list(cluster.workers):
        fault(worker)


def test_lost_partitions_of_a_result_share_one_run_of_their_maps(con, calm, tmp_path):
    seen = Gate(con, tmp_path, "seen")
    result = con.sql("SELECT list(i) FROM (SELECT seen(i) AS i FROM range(20000) t(i)) GROUP BY i % 5000")
    for_each_worker(calm, calm.kill)
    assert len(result.fetchall()) == 5000
    assert seen.rows() == 2 * 20_000


@pytest.mark.parametrize("fault", ["kill", "retire_empty_handed"])
@pytest.mark.parametrize("key", ["i", "random()"])
def test_a_cached_table_outlives_its_workers(key, fault, con, calm):
    con.sql(f"CACHE TABLE c AS FROM range(20000) t(i) ORDER BY {key}")
    for_each_worker(calm, getattr(calm, fault))
    assert con.sql("SELECT count(DISTINCT i), count(i) FROM c").fetchall() == [(20_000, 20_000)]


def test_a_cached_table_that_cannot_be_repaired_is_computed_anew(con, calm):
    con.sql("CACHE TABLE c AS FROM range(20000) t(i) ORDER BY random(); CACHE TABLE d AS SELECT i + 1 AS i FROM c")
    for_each_worker(calm, calm.kill)
    sql = "SELECT count(DISTINCT i), count(i) FROM d"
    with contextlib.suppress(sqlmr.ClusterError):
        con.sql(sql)
    assert con.sql(sql).fetchall() == [(20_000, 20_000)]


def test_a_limit_whose_first_wave_gives_fewer_rows_the_second_time(nothing_inline, monkeypatch, tmp_path):
    """The wave has enough rows and is then lost, while its size waits for that of the join's other side."""
    cluster, marker = SimulatedCluster(random.Random(0), monkeypatch), tmp_path / "lost"
    next_wave = _Driver._next_wave

    def next_wave_and_loss(driver, tasks, enough):
        next_wave(driver, tasks, enough)
        if tasks.is_complete and not marker.exists():
            marker.touch()
            for_each_worker(cluster, cluster.kill)

    monkeypatch.setattr(_Driver, "_next_wave", next_wave_and_loss)
    with sqlmr.connect(scheduler="sync", memory_limit=4_000_000) as con:
        con.create_function("least_kept", lambda values: values * 0 + 9000 * marker.exists(), [int], int, batch=True)
        sql = """
        SET split_rows = 5000; SELECT count(*) FROM (FROM range(20000) t(i) WHERE i >= least_kept(i) LIMIT 100)
        JOIN (SELECT max(j) AS most FROM range(200000) t(j)) ON i < most
        """
        assert con.sql(sql).fetchall() == [(100,)]
    assert marker.exists()
