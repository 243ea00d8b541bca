"""Times a night's work on a stored table: a MERGE beside deltalake's own, and replacing one day beside writing it.

Each statement runs in a new process on a fresh copy of the table. The time is from opening the table to the commit.
"""

import argparse
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow.parquet
from deltalake import DeltaTable

import sqlmr

COLUMNS = """id, (hash(id, 1) % 1000000)::INT AS customer, (hash(id, {seed}) % 100000 / 100)::DECIMAL(12, 2) AS amount,
    ['new', 'paid', 'sent', 'returned'][(hash(id, {seed}) % 4)::INT + 1] AS status,
    DATE '2025-01-01' + (id * 365 // {rows})::INT AS day"""
MERGE = "MERGE INTO orders USING changes USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
DAY = "2025-06-01"

Job = Callable[[Path], float]


def make_tables(folder: Path, rows: int) -> None:
    """The changes are 1% of the rows. Half are new, and the others are spread over every file of the table."""
    old, new = (COLUMNS.format(seed=seed, rows=rows) for seed in (2, 3))
    changed = f"FROM range(0, {rows}, 200) UNION ALL FROM range({rows}, {rows + rows // 200})"
    with sqlmr.connect(folder / "db") as con:
        con.sql(f"""CREATE TABLE orders AS SELECT {old} FROM range({rows}) r(id);
            CREATE TABLE by_day PARTITIONED BY (day) AS FROM orders;
            CREATE TABLE empty PARTITIONED BY (day) AS FROM orders LIMIT 0;
            COPY (SELECT {new} FROM ({changed}) r(id) ORDER BY hash(id)) TO '{folder}/changes.parquet';
            COPY (FROM orders WHERE day = '{DAY}') TO '{folder}/day.parquet'""")


def by_sqlmr(statement: str, database: Path, workers: int | None = None, memory_limit: str | None = None) -> float:
    with sqlmr.connect(database, workers=workers, memory_limit=memory_limit) as con:
        for name in ("changes", "day"):
            con.register(name, database.parent / f"{name}.parquet")
        con.sql("CREATE TABLE warm AS SELECT sum(range) FROM range(10000000)")  # loads the code, and starts the cluster
        started = time.perf_counter()
        con.sql(statement)
        return time.perf_counter() - started


def by_deltalake(database: Path) -> float:
    started = time.perf_counter()
    changes = pyarrow.parquet.read_table(database.parent / "changes.parquet")
    merger = DeltaTable(database / "orders").merge(changes, "s.id = t.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()
    return time.perf_counter() - started


def measure(label: str, job: Job, table: str, folder: Path, repeats: int) -> tuple[float, object]:
    """The median time, and a checksum of the table that results."""
    times, copy = [], folder / "copy"
    for _ in range(repeats):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder / "db", copy, copy_function=os.link)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            times.append(process.submit(job, copy).result())
    with sqlmr.connect(copy) as con:
        checksum = con.sql(f"SELECT count(*), bit_xor(hash(id, customer, amount, status, day)) FROM {table}").fetchall()
    print(f"{label:42}{statistics.median(times):7.2f} s", flush=True)
    return statistics.median(times), checksum


def compare_merges(folder: Path, repeats: int) -> None:
    small = partial(by_sqlmr, MERGE, workers=2, memory_limit="1GB")
    ours, rows = measure("MERGE", partial(by_sqlmr, MERGE), "orders", folder, repeats)
    _, small_rows = measure("MERGE on two workers of 1 GB", small, "orders", folder, 1)
    theirs, their_rows = measure("deltalake's merge", by_deltalake, "orders", folder, repeats)
    assert rows == small_rows == their_rows
    print(f"MERGE takes {ours / theirs:.2f} times as long as deltalake's.")


def compare_days(folder: Path, repeats: int) -> None:
    write = partial(by_sqlmr, "INSERT INTO empty FROM day")
    replace = partial(by_sqlmr, f"INSERT OVERWRITE by_day PARTITION (day = '{DAY}') SELECT * EXCLUDE day FROM day")
    writing, _ = measure("writing a day into an empty table", write, "empty", folder, repeats)
    replacing, _ = measure("replacing one day of 365", replace, "by_day", folder, repeats)
    print(f"Replacing a day takes {replacing / writing:.2f} times as long as writing it.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        make_tables(Path(temporary), options.rows)
        compare_days(Path(temporary), options.repeats)
        compare_merges(Path(temporary), options.repeats)
