"""The engines that compare.py times, each in a process of its own."""

import importlib.util
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import sqlglot

# Takes a script, and gives the rows of its last statement as an Arrow table.
Run = Callable[[str], Any]


def _sqlmr(tables: Sequence[Path], workers: int | None) -> Run:
    import sqlmr

    con = sqlmr.connect(workers=workers)
    for table in tables:
        con.register(table.stem, table)
    return lambda sql: con.sql(_repeatable(sql)).to_arrow()


def _duckdb(tables: Sequence[Path], workers: int | None) -> Run:
    import duckdb

    con = duckdb.connect(config={"threads": len(os.sched_getaffinity(0))})
    con.sql("SET enable_progress_bar = false")
    for table in tables:
        con.read_parquet(str(table)).create_view(table.stem)
    return lambda sql: con.sql(_repeatable(sql)).to_arrow_table()


def _polars(tables: Sequence[Path], workers: int | None) -> Run:
    import polars as pl

    def run(sql: str) -> Any:
        context = pl.SQLContext({table.stem: pl.scan_parquet(table) for table in tables})
        results = [context.execute(statement) for statement in sqlglot.transpile(sql, read="duckdb") if statement]
        return results[-1].collect(engine="streaming").to_arrow()

    return run


def _spark(tables: Sequence[Path], workers: int | None) -> Run:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(f"local[{len(os.sched_getaffinity(0))}]")
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.driver.memory": "8g"}
    session = builder.config(map=quiet | local).getOrCreate()
    for table in tables:
        session.read.parquet(str(table)).createOrReplaceTempView(table.stem)

    def run(sql: str) -> Any:
        viewed = re.sub(r"(?i)\bCREATE TABLE\b", "CREATE OR REPLACE TEMP VIEW", sql)
        return [session.sql(each) for each in sqlglot.transpile(viewed, read="duckdb", write="spark") if each][
            -1
        ].toArrow()

    return run


def _repeatable(sql: str) -> str:
    return re.sub(r"(?i)\bCREATE TABLE\b", "CREATE OR REPLACE TABLE", sql)


ENGINES = {"DuckDB": _duckdb, "sqlmr": _sqlmr, "Polars": _polars}
ENGINES |= {"Spark": _spark} if importlib.util.find_spec("pyspark") else {}


class Outcome(NamedTuple):
    """With an `error`, the engine refused the query or failed on it."""

    seconds: float = 0.0
    rows: Any = None
    error: str = ""


def _serve(name: str, tables: Sequence[Path], workers: int | None, pipe: Connection) -> None:
    run = ENGINES[name](tables, workers)
    for sql, wants_rows in iter(pipe.recv, None):
        started = time.perf_counter()
        try:
            rows = run(sql)
        except BaseException as error:  # a panic in Polars is no Exception
            pipe.send(Outcome(error=f"{type(error).__name__}: {str(error)[:100]}"))
        else:
            pipe.send(Outcome(time.perf_counter() - started, rows if wants_rows else None))


class Engine:
    def __init__(self, name: str, tables: Sequence[Path], workers: int | None) -> None:
        self._arguments = name, tables, workers
        self.peak_bytes = 0
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(*self._arguments, theirs))
        self._process.start()
        theirs.close()

    def run(self, sql: str, wants_rows: bool, patience: float) -> Outcome:
        try:
            self._pipe.send((sql, wants_rows))
            outcome: Outcome | None = self._pipe.recv() if self._pipe.poll(patience) else None
        except (EOFError, OSError):
            outcome = None
        if outcome is None:
            self.close()
            self._start()
            return Outcome(error=f"it died, or gave no answer in {patience:g} s")
        self.peak_bytes = max(self.peak_bytes, sum(map(_peak_of, self._family())))
        return outcome

    def close(self) -> None:
        for process in self._family():
            process.kill()
        self._process.join()

    def _family(self) -> list[psutil.Process]:
        if not self._process.is_alive():
            return []
        own = psutil.Process(self._process.pid)
        return [own, *own.children(recursive=True)]


def _peak_of(process: psutil.Process) -> int:
    """The kernel's own record, so this needs Linux."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0
