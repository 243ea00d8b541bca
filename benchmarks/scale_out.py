"""What planning a 100 TB join for 1,000 workers takes. Nothing is run.

    python benchmarks/scale_out.py [--workers 1000] [--memory 64GB]

The tables are declared by their statistics. Each stage's tasks are built as for a remote cluster, with a stand-in for
each split that names one file, and for each map's status. The sizes are those of what would be sent.
"""

import argparse
import pickle
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sqlmr.compiler.algebra.relations import Query, Relation, Scan
from sqlmr.compiler.algebra.sharing import bottom_up
from sqlmr.compiler.pipeline import bind_statement, compile_query
from sqlmr.compiler.settings import Resources, Settings, parse_size
from sqlmr.grammar import parse
from sqlmr.runtime.cluster.calls import Pickled, RemoteCall
from sqlmr.runtime.cluster.deployment import Deployment
from sqlmr.runtime.execution.status import TaskMetrics, TaskStatus
from sqlmr.runtime.scheduler.lineage import tasks_to_start
from sqlmr.runtime.scheduler.progress import Tracker
from sqlmr.runtime.scheduler.stage_tasks import StageTasks, Upstream
from sqlmr.runtime.scheduler.task_sets import Finished
from sqlmr.runtime.session.catalog import StatementCatalog
from sqlmr.runtime.session.cluster import SharedCluster
from sqlmr.runtime.session.session import Session
from sqlmr.runtime.shuffle.outputs import Location, OutputRef
from sqlmr.runtime.sources.table import BaseTable

TABLES = """
CREATE TABLE events (account BIGINT STATISTICS (distinct_values = 2e11), body TEXT STATISTICS (width = 72))
WITH (rows = 1e12);
CREATE TABLE accounts (account BIGINT, profile TEXT STATISTICS (width = 92)) WITH (rows = 2e11)
"""
JOIN = "SELECT count(*), max(length(body) + length(profile)) FROM events JOIN accounts USING (account)"


class StandIn(BaseTable):
    def split(self, positions: Sequence[int], start: int, stop: int) -> tuple[object, ...]:
        return f"/data/{self.name}/part-{start:016d}.parquet", 8 << 30, [self.fields[each] for each in positions]

    def width(self, position: int) -> float:
        return 0


def with_files(node: Relation) -> Relation:
    return (
        node.but(table=StandIn(node.table.name, node.table.fields, node.table.rows)) if isinstance(node, Scan) else node
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--memory", default="64GB", help="per worker")
    options = parser.parse_args()
    session = Session(SharedCluster(Deployment("sync", None, None)))
    list(session.run(TABLES))
    catalog, resources = StatementCatalog(session.catalog), Resources(options.workers, 1, parse_size(options.memory))

    started = time.perf_counter()
    query = bind_statement(parse(JOIN)[0], catalog, Settings(), {})
    assert isinstance(query, Query)
    plan = compile_query(query, catalog, Settings(), resources).plan
    print(f"planning takes {(time.perf_counter() - started) * 1000:.0f} ms")
    places = [
        Location(f"tls://10.0.{n // 250}.{n % 250}:40001", f"10.0.{n // 250}.{n % 250}", 40002, True)
        for n in range(options.workers)
    ]
    stages: dict[int, StageTasks] = {}
    for planned in plan.stages:
        started = time.perf_counter()
        stage = replace(planned, root=bottom_up(planned.root, with_files))
        upstream = {
            each: Upstream(stages[each.stage], plan.by_id[each.stage].shuffle, tuple(f"c{n}" for n in each.sources))
            for each in stage.receives
        }
        tasks = stages[stage.id] = StageTasks(plan, stage, upstream, Tracker(), 0, False)
        built = tasks.tasks(tasks_to_start({tasks: range(tasks.count)})[0][tasks], frozenset())
        shared, own = len(Pickled(built[0].shared).data), [len(RemoteCall("", task).own.data) for task in built]
        counts = np.full(stage.buckets, 1 << 20)
        for index in range(tasks.count):
            output = OutputRef(secrets.token_hex(16), places[index % len(places)])
            tasks.on_start(index)
            tasks.on_finish(index, status := TaskStatus(output, TaskMetrics(1, counts, counts, 0)))
            tasks.finished[index] = Finished(output, 1, 1, None)
        print(
            f"stage {stage.id}: {tasks.count:,} tasks, {stage.buckets:,} buckets; they share {shared / 1e3:,.0f} kB, "
            f"have {max(own):,} bytes each and report {len(pickle.dumps(status)) / 1e3:,.0f} kB each; "
            f"the driver takes {time.perf_counter() - started:.1f} s"
        )


if __name__ == "__main__":
    main()
