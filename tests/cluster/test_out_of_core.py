"""With a memory limit of 20 MB a task takes half a megabyte, so modest tables are many times too large."""

import itertools
import pickle

import polars as pl
import pyarrow as pa
import pytest
from oracle import assert_same_rows

import sqlmr
from sqlmr.compiler.settings import Resources
from sqlmr.runtime.execution import repartition, tasks
from sqlmr.runtime.kernels import slices
from sqlmr.runtime.kernels.memory import MemoryBudget
from sqlmr.runtime.scheduler import driver, task_scheduler
from sqlmr.runtime.shuffle.store import BlockStore, StoragePolicy
from sqlmr.runtime.sources import session_table

TABLES = """
CREATE TABLE facts AS
SELECT i, i * 7919 % 50021 AS k, if(i % 2 = 0, 7, k) AS hot, i % 3 AS few, 'text ' || i % 1000 AS s
FROM range(200000) t(i);
CREATE TABLE keys AS SELECT i AS k, i % 100 AS w FROM range(1, 90000) t(i)
"""
QUERIES = {
    "join": "SELECT count(*), sum(i * w) FROM facts JOIN keys USING (k)",
    "outer-join": "SELECT count(i), count(w) FROM facts FULL JOIN keys USING (k)",
    "hot-join": "SELECT w, count(*), sum(i) FROM facts JOIN keys ON hot = keys.k GROUP BY w, keys.k "
    "HAVING count(*) > 2",
    "hot-anti-join": "SELECT count(*) FROM facts ANTI JOIN keys ON hot = keys.k AND i % 100 > w",
    "growing-join": "SELECT a.i % 500, b.i % 300, count(*) FROM facts a JOIN facts b USING (k) "
    "GROUP BY ALL HAVING count(*) > 30",
    "aggregate": "SELECT count(*), sum(m) FROM (SELECT median(i) AS m FROM facts GROUP BY k)",
    "distinct": "SELECT count(DISTINCT k), count(DISTINCT (s, few)) FROM facts",
    "window": "SELECT sum(i * r), max(t) FROM (SELECT i, rank() OVER (PARTITION BY k ORDER BY i) r, "
    "sum(k) OVER (ORDER BY i) t FROM facts)",
    "sort": "SELECT i, s FROM facts ORDER BY k DESC, i",
    "sort-with-ties": "SELECT few FROM (SELECT few, max(s) OVER (PARTITION BY i) FROM facts) ORDER BY few",
    "shared": "WITH c AS (SELECT k, sum(i) AS n FROM facts GROUP BY k) SELECT count(*) FROM c a "
    "JOIN c b ON a.n = b.n + 4",
}


@pytest.fixture
def small():
    with sqlmr.connect(scheduler="sync", memory_limit="20MB") as connection:
        connection.sql(TABLES)
        yield connection


def measured(connection, sql):
    return connection.explain(sql, analyze=True).to_dict()


@pytest.mark.parametrize("setting", ["adaptive = true", "adaptive = false", "reducers = 2"])
@pytest.mark.parametrize("name", QUERIES)
def test_larger_than_memory(name, setting, small, oracle):
    wanted = oracle.sql(f"{TABLES}; {QUERIES[name]}").fetchall()
    got = small.sql(f"SET {setting}; {QUERIES[name]}").fetchall()
    assert_same_rows(got, wanted, ordered=name.startswith("sort"))
    assert wanted


@pytest.mark.parametrize("name", ["join", "aggregate", "sort", "sort-with-ties"])
def test_a_bucket_that_is_too_large_is_divided(name, small, monkeypatch):
    sizes, parts = [], repartition.Repartitioner.parts

    def recording(self, inputs, most, keep, depth=1):
        for part in parts(self, inputs, most, keep, depth):
            sizes.append(sum(block.size for blocks in part.values() for block in blocks) / most)
            yield part

    monkeypatch.setattr(repartition.Repartitioner, "parts", recording)
    small.sql(
        f"SET reducers = 2; {QUERIES[name].replace('few, max', 'few, i, max').replace('SELECT few FROM', 'FROM')}"
    )
    assert len(sizes) > 2 and max(sizes) <= 2


def test_rows_of_a_megabyte(tmp_path):
    rows = pl.select(i=pl.int_range(60)).with_columns(body=pl.col("i").cast(pl.String).str.pad_end(1_000_000, "x"))
    rows.write_parquet(tmp_path / "wide.parquet", row_group_size=2)
    with sqlmr.connect(scheduler="sync", memory_limit="100MB") as connection:
        connection.register("wide", tmp_path / "wide.parquet")
        sql = "SELECT a.i, b.body FROM wide a JOIN wide b ON a.i = 59 - b.i ORDER BY a.body"
        batches = [batch.fetchall() for batch in connection.sql(sql).batches()]
    assert max(map(len, batches)) <= 4
    assert [(i, body[:2], len(body)) for batch in batches for i, body in batch] == [
        (i, f"{59 - i}x"[:2], 1_000_000) for i in sorted(range(60), key=lambda i: f"{i}x")
    ]


@pytest.mark.parametrize("options", [{"scheduler": "sync"}, {"workers": 2}], ids=["in-process", "two-workers"])
def test_ram_overflows_to_disk_unless_forbidden(options):
    rows = "range(1000) t(j), range(j * 1000, abs(j * 1000 + 1000)) u(i)"  # abs hides its length from the estimator
    sql = f"SELECT count(m) FROM (SELECT median(i) m FROM {rows} GROUP BY i // 9)"
    with sqlmr.connect(memory_limit="20MB", **options) as connection:
        connection.sql("SET adaptive = false; SET reducers = 3; SET split_rows = 500")
        assert {shuffle["medium"] for shuffle in connection.explain(sql).to_dict()["shuffles"]} == {"memory"}
        with pytest.raises(sqlmr.ClusterError, match="shuffle = 'memory'"):
            connection.sql(f"SET shuffle = 'memory'; {sql}")
        assert connection.sql(f"RESET shuffle; {sql}").fetchall() == [(111_112,)]


# It equals i. But repeat is never tried on the sample, so the estimate of a condition on it is wrong.
HIDDEN_I = "i + length(repeat('', few))"


def operators(plan):
    return [operator["operator"] for stage in plan["stages"] for operator in stage["operators"]]


@pytest.mark.parametrize(
    ("condition", "planned", "run"),
    [(f"{HIDDEN_I} < 49", "partitioned", "broadcast"), (f"{HIDDEN_I} = i", "broadcast", "partitioned")],
)
def test_the_join_follows_the_measured_size(condition, planned, run, small):
    sql = f"SELECT count(*), max(b.s) FROM facts a JOIN (FROM facts WHERE {condition}) b ON a.i = b.k"
    assert f"{planned} hash join" in operators(small.explain(sql).to_dict())
    assert f"{run} hash join" in operators(measured(small, sql))


def test_buckets_are_coalesced_to_the_measured_size(small):
    sql = f"SELECT k, median(i) FROM facts WHERE {HIDDEN_I} < 49 GROUP BY k"
    assert small.explain(sql).to_dict()["stages"][-1]["tasks"] > 1
    assert [stage["tasks"] for stage in measured(small, sql)["stages"]][1:] == [1]


@pytest.mark.parametrize("name", ["join", "hot-join", "aggregate", "outer-join"])
def test_measured_rows_are_stored_only_once(name, small):
    """No stage is there only to hand on another's rows."""
    stages = measured(small, QUERIES[name])["stages"]
    assert all(operators({"stages": [stage]}) != ["receive"] for stage in stages)


def test_a_plan_is_data(tmp_path):
    for name in ("a", "b"):
        pl.select(k=pl.int_range(100_000), v=pl.int_range(100_000) % 7).write_parquet(tmp_path / f"{name}.parquet")
    plans, replan = [], driver.replan

    def through_pickle(plan, observations):
        revised = replan(plan, observations)
        copied = replan(*pickle.loads(pickle.dumps((plan, observations))))
        assert [(s.id, s.tasks) for s in copied.stages] == [(s.id, s.tasks) for s in revised.stages]
        plans.extend([plan, revised])
        return revised

    with sqlmr.connect(scheduler="sync", memory_limit="20MB") as connection, pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "replan", through_pickle)
        connection.register_folder(tmp_path)
        sql = "SELECT a.v, count(*) FROM a JOIN b USING (k) WHERE abs(b.v) < 9 GROUP BY 1 ORDER BY 1"
        assert connection.sql(sql).fetchall() == [(v, 14_286 if v < 5 else 14_285) for v in range(7)]
    assert len(plans) > 2
    for earlier, later in itertools.pairwise(plans):
        assert all(later.by_id[stage.id].root is stage.root for stage in earlier.settled)
    assert len({plan.stages[-1].id for plan in plans}) == 1


def test_independent_stages_are_submitted_together(small, monkeypatch):
    first_demands, advance = [], task_scheduler.TaskScheduler.advance

    def recording(scheduler, demand, *arguments, **options):
        first_demands.append(len(demand))
        advance(scheduler, demand, *arguments, **options)

    monkeypatch.setattr(task_scheduler.TaskScheduler, "advance", recording)
    sides = "(SELECT median(i) m FROM facts GROUP BY k)", "(SELECT median(k) m FROM keys GROUP BY w)"
    small.sql("SELECT count(*) FROM {} JOIN {} USING (m)".format(*sides))
    assert first_demands[0] == 2


def test_a_hot_key_is_split(small):
    plan = measured(small, "SELECT sum(i * w) FROM facts JOIN keys ON hot = keys.k")
    hashed = [shuffle for shuffle in plan["shuffles"] if shuffle["partitioning"] == "hash"]
    assert [shuffle["hot_keys"] for shuffle in hashed] == [1, 1]
    [join] = [stage for stage in plan["stages"] if "partitioned hash join" in operators({"stages": [stage]})]
    assert join["tasks"] > hashed[0]["buckets"] / 2 + 1


def test_limit_stops_the_scan(small, monkeypatch):
    ran, run = [], tasks._Task.run
    monkeypatch.setattr(tasks._Task, "run", lambda *arguments: ran.append(1) or run(*arguments))
    assert small.sql("FROM range(100000000) t(i) WHERE i % 50000 = 0 LIMIT 3").fetchall() == [(0,), (50000,), (100000,)]
    assert len(ran) <= 6


def test_a_large_result_comes_from_the_workers_in_parts():
    with sqlmr.connect(workers=2, memory_limit="600MB") as connection:
        result = connection.sql("SELECT i, -i FROM range(6000000) t(i)")
        assert all(each.output.location for each in result._answer.rows._partitions.snapshot().values())
        numbers = pl.concat(batch.to_polars()["i"] for batch in result.batches())
        assert numbers.equals(pl.int_range(6_000_000, eager=True))
    with pytest.raises(sqlmr.Error, match="closed"):
        result.fetchall()


def test_a_session_table_larger_than_memory_is_spilled_and_still_changes(small, oracle, monkeypatch):
    monkeypatch.setattr(session_table, "STORE", store := BlockStore())
    changes = """
    INSERT INTO facts SELECT i + 200000, k, hot, few, NULL FROM facts WHERE i % 3 = 0;
    INSERT INTO facts VALUES (-1, -1, -1, -1, 'one');
    UPDATE facts SET s = s || '!' WHERE few = 1;
    DELETE FROM facts WHERE k % 5 = 0;
    SELECT s, i, few FROM facts
    """
    assert small.sql(changes).fetchall() == oracle.sql(f"{TABLES}; {changes}").fetchall()
    assert store.has_room(0, StoragePolicy("auto", 1_000_000))


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT list(s) FROM facts GROUP BY hot = 7", "One group of the aggregate list has"),
        ("SELECT sum(k) OVER (ORDER BY i ROWS few PRECEDING) FROM facts", "One partition of the window sum has"),
        ("SELECT * FROM facts a ASOF JOIN facts b ON a.few > b.few", "An ASOF join, for one key, has"),
    ],
)
def test_what_cannot_fit_is_an_error_that_names_the_operator(sql, words, small, monkeypatch):
    monkeypatch.setattr(Resources, "task_room", 4_000_000)
    with pytest.raises(sqlmr.LimitError, match=words):
        small.sql(sql)


def test_a_frame_by_value_is_spread_over_tasks(small, oracle, monkeypatch):
    monkeypatch.setattr(Resources, "task_room", 8_000_000)
    sql = "SELECT sum(m * i) FROM (SELECT i, max(i) OVER (ORDER BY k RANGE 30 PRECEDING) AS m FROM facts)"
    assert small.sql(sql).fetchall() == oracle.sql(f"{TABLES}; {sql}").fetchall()


@pytest.mark.parametrize(
    "condition",
    ["a.k > b.i", "a.k <= nullif(b.i, 9)", "a.few = b.few AND a.k >= b.i", "a.k < b.i AND nullif(a.few, 1) = b.few"],
)
def test_an_asof_join_with_few_keys_is_spread_over_tasks(condition, small, oracle, monkeypatch):
    monkeypatch.setattr(Resources, "task_room", 4_000_000)
    partners = "SELECT i // 2 AS i, few, s FROM facts WHERE i % 2 = 0 AND i // 2 NOT BETWEEN 9000 AND 30000"
    sql = f"SELECT count(*), sum(a.i * b.i), count(b.s) FROM facts a ASOF LEFT JOIN ({partners}) b ON {condition}"
    assert small.sql(sql).fetchall() == oracle.sql(f"{TABLES}; {sql}").fetchall()


@pytest.mark.parametrize("union", ["UNION", "UNION ALL"])
def test_a_round_does_not_pass_on_all_earlier_rows(union, con, monkeypatch):
    given, status = [], tasks._Task.status
    monkeypatch.setattr(tasks._Task, "status", lambda task: given.append(task._writer.rows.sum()) or status(task))
    rounds = f"SELECT range AS k, 0 AS n FROM range(10) {union} SELECT k, n + 1 FROM r WHERE n < 74"
    sql = f"SET reducers = 2; WITH RECURSIVE r AS ({rounds}) SELECT n, count(*) FROM r GROUP BY n ORDER BY n"
    assert con.sql(sql).fetchall() == [(n, 10) for n in range(75)]
    assert sum(given) < 6 * 750
    assert measured(con, sql.replace("74", "10"))["stages"]


def test_values_that_grow_after_a_join_are_made_a_few_at_a_time(con, oracle, monkeypatch):
    heights, width_of = [], slices._width_of
    monkeypatch.setattr(MemoryBudget, "batch_bytes", 100_000)
    monkeypatch.setattr(slices, "_width_of", lambda calls, rows: heights.append(rows.height) or width_of(calls, rows))
    pairs = "FROM range(40) a(i), range(40) b(j)"
    sql = f"SELECT sum(length(repeat('x', 9000 + i * j))) {pairs}"
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()
    assert sum(heights) == 1600 and max(heights) <= 16
    assert len(con.sql(f"SELECT repeat('x', i + j) {pairs.replace('40', '100000')} LIMIT 2").fetchall()) == 2
    with pytest.raises(sqlmr.DataError, match="Division by zero"):
        con.sql(f"SELECT repeat('x', i) {pairs} WHERE 1 // (i - j) > 0")


@pytest.mark.parametrize(
    "value", ["length(repeat(i::VARCHAR, 9000))", "len(range(i))", "if(i > 5, lpad('', i::INTEGER, 'x'), '')"]
)
def test_values_far_larger_than_their_rows_are_made_a_few_at_a_time(value, con, oracle, monkeypatch):
    heights, width_of = [], slices._width_of
    monkeypatch.setattr(MemoryBudget, "batch_bytes", 100_000)
    monkeypatch.setattr(slices, "_width_of", lambda calls, rows: heights.append(rows.height) or width_of(calls, rows))
    sql = f"SELECT {value} FROM range(1500) t(i)"
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()
    assert len(heights) > 10


@pytest.mark.parametrize("kind", ["INTEGER", "BIGINT", "UINTEGER", "HUGEINT"])
@pytest.mark.parametrize("step", [3, 70_000])
def test_a_scan_is_filtered_by_many_keys(kind, step, con, oracle, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.kernels.key_filters._MOST_IN_A_SET", 10)
    monkeypatch.setattr("sqlmr.compiler.planner.joins._FEWEST_FILTERED", 10)
    sql = f"""
    CREATE TABLE many AS SELECT (nullif(i, 77) * {step})::{kind} AS k FROM range(20000) t(i);
    CREATE TABLE few AS SELECT (nullif(i, 70) * 7 * {step})::{kind} AS k FROM range(9, 999) t(i);
    SELECT count(*), sum(k) FROM many JOIN few USING (k)
    """
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()


@pytest.mark.parametrize(
    "value",
    ["s", "if(i % 3 > 0, [[s, NULL], [], NULL], NULL)", "if(i % 3 > 0, {'n': i::HUGEINT, 'b': [s::BLOB]}, NULL)"],
)
@pytest.mark.parametrize("rows", [600, 4000])
def test_a_few_texts_do_not_keep_those_alive_that_they_were_picked_from(value, rows, con, oracle):
    texts = "SELECT i, 'a text too long to be held in its view ' || i AS s FROM range(40000) t(i)"
    sql = f"SELECT {value} AS picked FROM ({texts}) ORDER BY i * 7919 % 40009 LIMIT {rows}"
    result = con.sql(sql)
    assert result.fetchall() == oracle.sql(sql).fetchall()
    picked = result.to_polars()["picked"]
    while picked.dtype.is_nested():
        picked = picked.struct["b"] if picked.dtype == pl.Struct else picked.explode(empty_as_null=False)
    assert pa.chunked_array(picked).get_total_buffer_size() < 200 * rows + 10_000
