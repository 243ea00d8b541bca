"""How good the planner's estimates are, and how long compiling takes.

    python benchmarks/planning.py QUERY_FOLDER DATA_FOLDER [--set NAME=VALUE ...]

The q-error of a stage is the larger of estimated / actual and actual / estimated rows, each taken as at least 1.
Compiling is from SQL text to stages, once the tables' statistics have been read: the median of five runs.
"""

import argparse
import statistics
import time
from pathlib import Path

import sqlmr
from sqlmr.cli.data import register_data
from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.pipeline import bind_statement, compile_query
from sqlmr.compiler.settings import Settings
from sqlmr.grammar import parse
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.session.catalog import Catalog, StatementCatalog


def q_errors(connection: sqlmr.Connection, sql: str) -> list[float]:
    stages = connection.explain(sql, analyze=True).to_dict()["stages"]
    ratios = [max(stage["rows"], 1) / max(stage["actual"]["rows"], 1) for stage in stages]
    return [max(ratio, 1 / ratio) for ratio in ratios]


def compile_seconds(sql: str, catalog: Catalog, settings: Settings) -> float:
    resources, times = Deployment(None, None, None).resources, []
    for _ in range(6):
        started = time.perf_counter()
        query = bind_statement(parse(sql)[-1], catalog, settings, {})
        assert isinstance(query, Query)
        compile_query(query, catalog, settings, resources)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("data")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    errors: list[float] = []
    times = []
    with sqlmr.connect() as connection:
        register_data(connection, options.data)
        connection.set("adaptive", False)  # so that no estimate has had the help of a measurement
        for setting in options.set:
            connection.set(*setting.split("=", 1))
        session = connection._session
        for path in sorted(options.queries.glob("*.sql")):
            own = q_errors(connection, path.read_text())
            times.append(compile_seconds(path.read_text(), StatementCatalog(session.catalog), session.engine.settings))
            errors += own
            print(f"{path.stem:12}{len(own):3} stages, worst q-error {max(own):8.1f}, {times[-1] * 1000:6.1f} ms")
    tail = statistics.quantiles(errors, n=10)[-1]
    print(f"q-error over {len(errors)} stages: median {statistics.median(errors):.2f}, 90th percentile {tail:.1f}")
    print(f"compiling: median {statistics.median(times) * 1000:.1f} ms, longest {max(times) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
