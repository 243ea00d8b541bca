"""`Connection.progress()`, on every kind of deployment."""

from contextlib import ExitStack

import pytest
from clusters import meanwhile, wait_for
from processes import dask_cluster

import sqlmr

# The first stages end at once, and the last goes on until it is interrupted.
STUCK = """
SET split_rows = 500000; SET reducers = 2;
SELECT max(xor(a, b)) FROM (SELECT DISTINCT i FROM range(1500000) t(i)) t(a), range(500000) u(b)
"""
ENDLESS_RECURSION = """
SET recursion_limit = 1000000000; SET split_rows = 1; SET reducers = 2;
WITH RECURSIVE t(n) AS (SELECT * FROM range(2) UNION SELECT n + 2 FROM t) SELECT count(*) FROM t
"""


@pytest.fixture(scope="module", params=["sync", "embedded", "processes", "remote"])
def connection(request, tmp_path_factory):
    options = {"sync": {"scheduler": "sync"}, "processes": {"workers": 2}}.get(request.param, {})
    with ExitStack() as stack:
        if request.param == "remote":
            options = {"scheduler": stack.enter_context(dask_cluster(tmp_path_factory.mktemp("dask"), 1))[0]}
        yield stack.enter_context(sqlmr.connect(**options))


def test_stages_fill_in_while_a_query_runs(connection):
    with meanwhile(connection, STUCK):
        wait_for(lambda: any(stage.done == stage.tasks == 3 for stage in connection.progress()))
        wait_for(lambda: any(stage.work == "reduce" and stage.done == 0 for stage in connection.progress()))
        numbers = [stage.number for stage in connection.progress()]
        assert numbers == sorted(set(numbers))
    assert connection.progress() == []


def test_the_rounds_of_a_recursion_add_up_in_its_stages(connection):
    planned = connection.explain(ENDLESS_RECURSION).to_dict()["stages"]
    with meanwhile(connection, ENDLESS_RECURSION):
        wait_for(lambda: any(stage.done >= 8 for stage in connection.progress()))
        assert {stage.number for stage in connection.progress()} <= {stage["id"] for stage in planned}


def test_a_statement_has_a_share_while_it_runs(connection):
    with meanwhile(connection, STUCK):
        [running] = wait_for(lambda: [each for each in connection.statement_progress() if each.share > 0])
        assert running.text.startswith("SELECT max") and running.activity == "running" and running.share < 1
    assert connection.statement_progress() == []


def test_a_recursion_has_no_time_left(connection):
    with meanwhile(connection, ENDLESS_RECURSION):
        wait_for(lambda: any(stage.done >= 8 for stage in connection.progress()))
        [running] = connection.statement_progress()
        assert 0 < running.share < 1 and running.seconds_left is None
