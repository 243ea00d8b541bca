"""The benchmark of functions leaves out no overload."""

import dataclasses
import importlib
import time
from pathlib import Path

import sqlmr
from sqlmr.compiler.functions import FUNCTIONS


def test_the_calls_that_are_written_out_reach_every_overload(monkeypatch):
    """The benchmark makes the calls of all other functions from their signatures."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    benchmark, table = importlib.import_module("functions"), importlib.import_module("function_cases")
    cases = {name: list(map(table.written, calls)) for name, calls in table.WRITTEN.items()}
    missed = set()

    def watched(name, overload):
        def build(*args):
            missed.discard((name, overload.signature))
            return overload.build(*args)

        missed.add((name, overload.signature))
        return dataclasses.replace(overload, build=build)

    with sqlmr.connect(scheduler="sync") as connection:
        values = benchmark.values_of(case for own in cases.values() for case in own)
        engine = benchmark.Engine(connection, values, 1, time.perf_counter)
        for name, own in cases.items():
            function = FUNCTIONS[name]
            with monkeypatch.context() as patch:
                patch.setattr(function, "overloads", [watched(name, overload) for overload in function.overloads])
                for case in own:
                    connection.sql(f"DESCRIBE {engine.query(case._replace(kind=function.kind))}")
    rewritten_by_binder = ("list_sort", "list_reverse_sort", "list_grade_up", "struct_pack")
    assert [each for each in missed if each[0] not in rewritten_by_binder] == []
