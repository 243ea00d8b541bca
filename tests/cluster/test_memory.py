"""What keeps a process within its limit. Peaks themselves are measured by benchmarks/memory.py."""

import gc
import time
from types import SimpleNamespace

import polars as pl
import pyarrow.parquet as pq
import pytest
from oracle import assert_same_rows

import sqlmr
from sqlmr.compiler.settings import Resources
from sqlmr.runtime.cluster import lending
from sqlmr.runtime.execution import tasks
from sqlmr.runtime.kernels import allocators, batches, memory, sampling, slices, windows
from sqlmr.runtime.kernels.sizes import size_of
from sqlmr.runtime.shuffle.blocks import Block
from sqlmr.runtime.shuffle.outputs import OUTPUTS
from sqlmr.runtime.shuffle.store import BlockStore, StoragePolicy
from sqlmr.runtime.sources.session_table import ColumnarBlock

TEXTS = "CREATE TABLE texts AS SELECT i, i % 40 AS k, repeat(md5(i::VARCHAR) || '/', 20) AS s FROM range(3000) t(i)"


@pytest.fixture
def tight(monkeypatch):
    """A task has room for 4 MB, and makes 200 KB at a time. Its process always seems to have grown."""
    with sqlmr.connect(scheduler="sync", memory_limit="700MB") as connection:
        connection.sql(TEXTS)
        monkeypatch.setattr(Resources, "task_room", 4_000_000)
        monkeypatch.setattr(memory.MemoryBudget, "batch_bytes", 200_000)
        monkeypatch.setattr(memory, "resident_bytes", lambda: 600_000_000)
        yield connection


def recorded(monkeypatch, owner, name):
    """The results of a function's calls."""
    results, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: results.append(function(*args, **kwargs)) or results[-1])
    return results


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT i, upper(s) || s FROM texts",
        "SELECT i FROM texts WHERE md5(s || s) < '8'",
        "SELECT count(*) FROM texts WHERE md5(s || s) < '8'",
        "SELECT count(*) FROM texts, unnest(string_split(s, '/'))",
        "SELECT i, unnest(string_split(s, '/')) FROM texts",
        "SELECT list_transform(string_split(s, '/'), lambda x: repeat(x, k)) FROM texts WHERE i < 400",
        "SELECT list_transform([k], lambda x: length(repeat(s, x))) FROM texts WHERE i < 400",
        "SELECT to_json({'s': s, 'i': i}) ->> 's' FROM texts",
        "SELECT length(repeat(s, if(i < 2900, 1, 500))) FROM texts",
        "SELECT len(range(if(i < 2900, 1, 50000))) FROM texts",
    ],
)
def test_an_operator_that_makes_texts_or_lists_runs_in_slices(sql, tight, oracle, monkeypatch):
    results = recorded(monkeypatch, slices._Slicer, "_result")
    assert tight.sql(sql).fetchall() == oracle.sql(f"{TEXTS}; {sql}").fetchall()
    assert len(results) > 3 and max(size_of(rows) for rows in results if rows is not None) < 1_000_000


def test_nothing_is_sliced_where_there_is_room(monkeypatch):
    with sqlmr.connect(scheduler="sync", memory_limit="1TB") as connection:
        connection.sql(TEXTS)
        results = recorded(monkeypatch, slices._Slicer, "_result")
        assert len(connection.sql("SELECT unnest(string_split(upper(s), '/')) FROM texts").fetchall()) == 63000
    assert not results


@pytest.mark.parametrize(
    "call",
    [
        "list(s) OVER (ORDER BY i ROWS 9 PRECEDING)",
        "list(k) OVER (PARTITION BY k ORDER BY i)",
        "string_agg(i::VARCHAR, ',') OVER (PARTITION BY k ORDER BY i RANGE BETWEEN 90 PRECEDING AND 200 FOLLOWING)",
        "list(i) OVER (PARTITION BY k ORDER BY i ROWS BETWEEN 2 FOLLOWING AND 5 FOLLOWING EXCLUDE CURRENT ROW)",
    ],
)
def test_frames_are_listed_a_few_at_a_time(call, tight, oracle, monkeypatch):
    monkeypatch.setattr(Resources, "task_room", 20_000_000)
    chunks, sql = recorded(monkeypatch, windows, "_on_chunk"), f"SELECT i, {call} FROM texts"
    assert_same_rows(tight.sql(sql).fetchall(), oracle.sql(f"{TEXTS}; {sql}").fetchall(), ordered=False)
    assert len(chunks) > 2


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT length(repeat(s, 9000 + i)) FROM texts", "The result of repeat has"),
        ("SELECT length(lpad(s, 9000000 + i::INTEGER, 'x')) FROM texts", "The result of lpad has"),
        ("SELECT list_sum(range(i * 900000)) FROM texts", "The result of range has"),
        ("SELECT list_resize([i], 900000 + i)[-1] FROM texts", "The result of list_resize has"),
        (
            "SELECT range(TIMESTAMP '2000-01-01', TIMESTAMP '2001-01-01', to_seconds(i + 1))[-1] FROM texts",
            "The result of range has",
        ),
        ("SELECT list(i) OVER (ORDER BY i) FROM texts", "The result of the window list"),
        ("SELECT median(j) OVER (ORDER BY j) FROM range(30000) t(j)", "One partition of the window quantile"),
        ("SELECT list(repeat(s, k)) FROM texts", "The aggregate list has"),
        ("SELECT repeat(s, k) FROM texts ORDER BY 1", "A sort has"),
        (
            "WITH RECURSIVE r AS (SELECT 'x' AS p UNION ALL "
            "SELECT p || p || i FROM r, range(4) t(i) WHERE length(p) < 900) SELECT max(p) FROM r",
            'One round of the recursion "r"',
        ),
    ],
)
def test_what_is_made_too_large_is_an_error_that_names_its_maker(sql, words, tight):
    with pytest.raises(sqlmr.LimitError, match=words):
        tight.sql(sql).fetchall()


def test_a_volatile_function_is_called_once_for_each_row(tight, tmp_path):
    log = tmp_path / "calls"

    def length_for(i: int) -> int:
        with log.open("a") as calls:
            calls.write("x")
        return 1 if i < 200 else 30_000

    tight.create_function("length_for", length_for, volatile=True)
    sql = "SELECT sum(length(repeat('x', length_for(i) * {}))) FROM range(300) t(i)"
    assert tight.sql(sql.format(1)).fetchall() == [(3_000_200,)]
    assert len(log.read_text()) == 300
    with pytest.raises(sqlmr.LimitError, match="The result of repeat"):
        tight.sql(sql.format(100)).fetchall()


def test_a_text_that_rows_share_counts_once(tight, tmp_path):
    bodies = pl.Series("body", ["a" * 20_000, "b" * 20_000] * 500, pl.Categorical)
    pq.write_table(bodies.to_frame().to_arrow(), tmp_path / "t.parquet", store_schema=False)
    sql = f"SELECT max(n), length(max(body)) FROM (SELECT body, row_number() OVER () AS n FROM '{tmp_path}/t.parquet')"
    assert tight.sql(sql).fetchall() == [(1000, 20_000)]


@pytest.mark.parametrize(("rows", "is_light"), [(1000, True), (3_000_000, False)])
def test_a_light_query_leaves_the_allocators_alone(rows, is_light, monkeypatch):
    monkeypatch.setattr(tasks, "_LIGHT_SECONDS", 60)
    calls = recorded(monkeypatch, allocators.Allocators, "relieve")
    with sqlmr.connect(scheduler="sync", memory_limit="700MB") as connection:
        assert connection.sql(f"SELECT max(i % 7) FROM range({rows}) t(i)").fetchall() == [(6,)]
    assert (not calls) == is_light


def test_a_value_that_a_guard_rules_out_is_not_refused(tight):
    sql = "SELECT sum(length(CASE WHEN i < 2 THEN repeat(s, i * 900) END)) FROM texts"
    assert tight.sql(sql).fetchall() == [(660 * 900,)]


def test_a_window_partition_that_turns_out_to_be_huge_is_spread(oracle, monkeypatch):
    rows = "CREATE TABLE t AS SELECT i, if(i % 10 = 0, i % 9000, 0) AS k FROM range(200000) t(i)"
    calls = "SELECT lag(i) OVER w AS p, rank() OVER w AS r FROM t WINDOW w AS (PARTITION BY k ORDER BY i)"
    sql = f"SELECT sum(p * r) FROM ({calls})"
    monkeypatch.setattr(Resources, "task_room", 8_000_000)
    with sqlmr.connect(scheduler="sync", memory_limit="20MB") as connection:
        assert connection.sql(f"{rows}; {sql}").fetchall() == oracle.sql(f"{rows}; {sql}").fetchall()


def test_a_sort_samples_its_keys_without_holding_them(oracle, monkeypatch):
    sql = "SELECT repeat(md5(i::VARCHAR), 100) AS s FROM range(5000) t(i) ORDER BY s"
    samples = recorded(monkeypatch, sampling, "_sample_of")
    with sqlmr.connect(scheduler="sync", memory_limit="20MB") as connection:
        assert connection.sql(sql).fetchall() == oracle.sql(sql).fetchall()
    assert len(samples) > 2


def test_a_source_runs_only_a_few_large_batches_ahead_of_a_slow_reader():
    rows, made, ahead = pl.select(pl.int_range(100_000)), [], []

    def source():
        for _ in range(40):
            made.append(rows.height)
            yield rows

    def take(batch):
        made.append(-batch.height)
        time.sleep(0.0005)
        ahead.append(sum(made))

    with memory.MemoryBudget(room=8 * size_of(rows)).in_force():
        batches.for_each_batch(batches.from_batches(source, rows.schema), take)
    assert sum(made) == 0 and max(ahead) <= 3 * rows.height


@pytest.mark.parametrize("own", [None, 70_000])
def test_a_join_of_wide_rows_gives_short_batches_and_leaves_polars_as_it_was(own, tight, monkeypatch):
    heights, take = [], tasks._Task._take
    monkeypatch.setattr(tasks._Task, "_take", lambda task, rows: heights.append(rows.height) or take(task, rows))
    with pl.Config(streaming_chunk_size=own):
        before = pl.Config.state()
        assert tight.sql("SELECT a.i, b.i FROM texts a JOIN texts b USING (k)").to_polars().height == 3000 * 75
        assert max(heights) < 10_000 and pl.Config.state() == before


def test_computed_texts_are_planned_at_their_width(tight):
    plain, long = (tight.explain(f"SELECT {value} FROM texts").to_dict() for value in ("s", "repeat(s, 50) || s"))
    assert 45 < long["stages"][-1]["bytes"] / plain["stages"][-1]["bytes"] < 55


def test_kept_blocks_make_way_oldest_first(tmp_path):
    store, rows = BlockStore(), pl.select(pl.int_range(1000))
    old, new, pinned = (Block.of(rows) for _ in range(3))
    for block, medium in ((pinned, "memory"), (old, "auto"), (new, "auto")):
        assert store.reserve(block, StoragePolicy(medium, 24_000))
    store.spill_down_to(16_000, str(tmp_path), "stage")
    assert [block.is_spilled for block in (pinned, old, new)] == [False, True, False]
    store.spill_down_to(0, str(tmp_path), "stage")
    assert not pinned.is_spilled and new.frame().equals(rows) and old.frame().equals(rows)
    del old, new, block
    assert store.has_room(0, StoragePolicy("auto", 8000)) and not store.has_room(1, StoragePolicy("auto", 8000))


def test_memory_that_stays_is_waited_for_only_once(monkeypatch):
    resident, sleeps = [100], []
    monkeypatch.setattr(allocators, "resident_bytes", lambda: resident[0])
    monkeypatch.setattr(time, "sleep", sleeps.append)
    own = allocators.Allocators()
    for resident[0], waits in [
        (100, False),
        (900, True),
        (920, False),
        (990, True),
        (1500, False),
        (300, False),
        (900, True),
    ]:
        sleeps.clear()
        own.relieve(1000, is_idle=True)
        assert bool(sleeps) == waits
    sleeps.clear()
    resident[0] = 2000
    own.relieve(1000, is_idle=False)
    assert not sleeps


def test_many_small_tasks_do_not_all_wait(monkeypatch):
    resident, sleeps = [0], []
    monkeypatch.setattr(allocators, "resident_bytes", lambda: resident[0])
    monkeypatch.setattr(allocators, "time", SimpleNamespace(sleep=sleeps.append, monotonic=lambda: 0.0))
    own = allocators.Allocators()
    for resident[0] in [600, 900] * 50:
        own.relieve(1000, is_idle=True)
    assert 4 < sum(sleeps) <= 5


def test_a_task_waits_while_memory_is_given_back(monkeypatch):
    sizes = iter(range(1000, 0, -20))
    monkeypatch.setattr(allocators, "resident_bytes", sizes.__next__)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    allocators.Allocators().relieve(1000, is_idle=False)
    assert next(sizes) == 760


def test_a_spilled_table_is_read_by_columns(monkeypatch):
    rows = pl.select(**{str(n): pl.int_range(60_000) + n for n in range(6)})
    block = ColumnarBlock(Block.of(rows), "table")
    read = recorded(monkeypatch, Block, "encoded")
    assert block.frame(["4", "1"]).equals(rows["4", "1"])
    assert sum(map(len, read)) < 0.4 * len(Block.of(rows).encoded(compress=True))
    assert block.is_spilled and pl.read_ipc_stream(block.encoded()).equals(rows)


def test_wide_rows_get_short_row_groups(tmp_path):
    with sqlmr.connect(scheduler="sync") as connection:
        rows = "SELECT repeat(md5(i::VARCHAR), 300) FROM range(4000) t(i)"
        connection.sql(f"SET split_rows = 1000; COPY ({rows}) TO '{tmp_path}/wide.parquet'")
    footer = pq.read_metadata(tmp_path / "wide.parquet")
    assert footer.num_rows == 4000 and footer.num_row_groups >= 3


def test_local_workers_fetch_the_clients_tables(oracle, monkeypatch):
    table = "CREATE TABLE t AS SELECT i, md5(i::VARCHAR) AS s FROM range(300000) t(i)"
    change = "UPDATE t SET s = upper(s) WHERE i % 3 = 0"
    sql = "SELECT count(*), max(a.s), min(b.s) FROM t a JOIN t b ON a.i = b.i + 1 WHERE a.s > (SELECT min(s) FROM t)"
    with sqlmr.connect(workers=2, memory_limit="500MB") as connection:
        connection.sql(table)
        sent = recorded(monkeypatch, lending.Lender, "pickled")
        assert connection.sql(f"{change}; {sql}").fetchall() == oracle.sql(f"{table}; {change}; {sql}").fetchall()
        assert sent and sum(map(len, sent)) < 3_000_000  # the table has 17 MB
    del connection
    gc.collect()
    OUTPUTS.sweep()
    assert OUTPUTS.is_empty
