"""Runs the scripts in sql/ here and in DuckDB, under several partitionings.

A statement after a line `-- error: WORDS` must fail in both, here with those words in the message.
"""

import re
from pathlib import Path

import duckdb
import pytest
from oracle import assert_same_answer

import sqlmr

FOLDER = Path(__file__).parent
OPERATORS = sorted(FOLDER.glob("operators/*.sql"))
SCRIPTS = OPERATORS + sorted(FOLDER.glob("functions/*.sql"))
PARTITIONINGS = {
    "whole": "",
    "row-by-row": "SET split_rows = 1; SET reducers = 3",
    "no-broadcast": "SET split_rows = 3; SET reducers = 4; SET broadcast_bytes = 0",
    "sort-merge": "SET split_rows = 2; SET reducers = 2; SET broadcast_bytes = 0; SET join_algorithm = 'sort_merge'",
}


def run_script(path, connection, oracle, wanted=lambda number, sql: True):
    failures = []
    statements = re.split(r";[ \t]*\n", (FOLDER / "tables.sql").read_text() + path.read_text(encoding="utf-8"))
    for number, sql in enumerate(filter(str.strip, statements)):
        try:
            if expected := re.search(r"^-- error: (.*)", sql, re.MULTILINE):
                with pytest.raises(duckdb.Error):
                    oracle.execute(sql).fetchall()
                with pytest.raises(sqlmr.Error, match=re.escape(expected[1])):
                    connection.sql(sql)
            elif re.match(r"(\s|--.*\n)*(CREATE|INSERT|UPDATE|DELETE|ALTER|DROP|SET|RESET)\b", sql):
                oracle.sql(sql)
                connection.sql(sql)
            elif wanted(number, sql):
                assert_same_answer(connection, oracle, sql)
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"{sql.strip()[:300]}\n    {type(error).__name__}: {str(error)[:900]}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_script(path, partitioning, con, oracle):
    con.sql(PARTITIONINGS[partitioning])
    run_script(path, con, oracle)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("larger/*.sql")), ids=lambda path: path.stem)
@pytest.mark.parametrize(
    ("memory", "setting"),
    [("1GB", ""), ("1GB", "SET split_rows = 40; SET reducers = 3; SET broadcast_bytes = 0"), ("16kB", "")],
    ids=["whole", "in-three", "huge-partitions"],
)
def test_algorithms_that_need_more_rows(path, memory, setting, oracle, monkeypatch):
    monkeypatch.setattr("sqlmr.runtime.kernels.windows._CHUNK_ROWS", 30)
    monkeypatch.setattr("sqlmr.runtime.kernels.range_joins._PAIRS_AT_ONCE", 50)
    monkeypatch.setattr("sqlmr.runtime.kernels.pages._MOST_IN_HEAP", 0)
    monkeypatch.setattr("sqlmr.runtime.kernels.pages._FEWEST_PRUNED", 0)
    monkeypatch.setattr("sqlmr.compiler.planner.limits._FAR_OFFSET", 10)
    with sqlmr.connect(scheduler="sync", memory_limit=memory) as connection:
        connection.sql(setting)
        run_script(path, connection, oracle)


@pytest.mark.parametrize("path", OPERATORS, ids=lambda path: path.stem)
@pytest.mark.parametrize("setting", ["RESET reducers", "SET reducers = 2; SET join_algorithm = 'sort_merge'"])
def test_with_almost_no_memory(path, setting, oracle):
    with sqlmr.connect(scheduler="sync", memory_limit="4kB") as connection:
        connection.sql(setting)
        # The planner guesses a recursion's size, and at this limit would give it a thousand buckets a round.
        run_script(path, connection, oracle, lambda number, sql: "reducers = 2" in setting or "RECURSIVE" not in sql)


@pytest.mark.parametrize(
    ("options", "medium"),
    [({}, "memory"), ({}, "disk"), ({"workers": 2}, "memory"), ({"workers": 2}, "disk")],
    ids=["embedded-in-ram", "embedded-on-disk", "fetched-from-ram", "fetched-from-disk"],
)
def test_each_shuffle_medium(options, medium, oracle, nothing_inline):
    with sqlmr.connect(**options) as connection:
        connection.sql(f"SET split_rows = 5; SET reducers = 3; SET broadcast_bytes = 0; SET shuffle = '{medium}'")
        for path in OPERATORS:
            run_script(path, connection, oracle, lambda number, sql: number % 7 == 0)
