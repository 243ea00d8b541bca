"""What planning a 100 TB join for 1,000 workers takes. Nothing is run.

    python benchmarks/scale_out.py [--workers 1000] [--memory 64GB]

The tables are declared by their statistics. The graph is built as for a remote cluster, with a stand-in for each
split that names one file, and its size is that of the pickled Dask tasks.
"""

import argparse
import pickle
import time
from collections.abc import Sequence
from dataclasses import replace

from sqlmr.compiler.algebra.relations import Query, Relation, Scan
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.pipeline import bind_statement, compile_query
from sqlmr.compiler.settings import Resources, parse_size
from sqlmr.grammar import parse
from sqlmr.runtime.cluster.calls import as_task
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.execution.tasks import Split
from sqlmr.runtime.scheduler.graph import Graph
from sqlmr.runtime.session.session import Session
from sqlmr.runtime.shuffle.p2p import through_p2p
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.parquet import ParquetSplit
from sqlmr.runtime.sources.table import BaseTable

TABLES = """
CREATE TABLE events (account BIGINT STATISTICS (distinct_values = 2e11), body TEXT STATISTICS (width = 72))
WITH (rows = 1e12);
CREATE TABLE accounts (account BIGINT, profile TEXT STATISTICS (width = 92)) WITH (rows = 2e11)
"""
JOIN = "SELECT count(*), max(length(body) + length(profile)) FROM events JOIN accounts USING (account)"


class StandIn(BaseTable):
    def split(self, positions: Sequence[int], start: int, stop: int) -> Split:
        file = File(f"/data/{self.name}/part-{start:016d}.parquet", 8 << 30, 1 << 60)
        return ParquetSplit(tuple(self.fields[position] for position in positions), ((file, 0, None),))

    def width(self, position: int) -> float:
        return 0


class Remote:
    in_process = False
    shuffle = staticmethod(through_p2p)


def with_files(node: Relation) -> Relation:
    return (
        node.but(table=StandIn(node.table.name, node.table.fields, node.table.rows)) if isinstance(node, Scan) else node
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--memory", default="64GB", help="per worker")
    options = parser.parse_args()
    session = Session(Deployment("sync", None, None))
    list(session.run(TABLES))

    started = time.perf_counter()
    query = bind_statement(parse(JOIN)[0], session.catalog, session.settings, {})
    assert isinstance(query, Query)
    plan = compile_query(
        query, session.catalog, session.settings, Resources(options.workers, 1, parse_size(options.memory))
    ).plan
    planned = time.perf_counter()
    graph = Graph("q1", "0" * 32, Remote())
    for stage in plan.stages:
        graph.add(plan, replace(stage, root=bottom_up(stage.root, with_files)))
    size = len(pickle.dumps([as_task(job, {}, in_process=False) for job in graph.jobs]))
    maps = sum(stage.tasks * stage.shuffle.buckets for stage in plan.stages if stage.shuffle)
    print(f"planning {(planned - started) * 1000:.0f} ms, building the graph {time.perf_counter() - planned:.1f} s")
    print(f"{len(graph.jobs):,} tasks, {size / 1e6:.0f} MB of graph, {maps:,} pairs of a map and a bucket")


if __name__ == "__main__":
    main()
