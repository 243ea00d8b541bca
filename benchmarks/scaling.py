"""Times a folder of queries on one worker with one core, and on two workers with a core each. It needs Linux.

    python benchmarks/scaling.py QUERY_FOLDER DATA_FOLDER

The client and the scheduler share the workers' cores. Each query is explained first, which reads the footers.
"""

import os
import sys
from contextlib import closing
from pathlib import Path

from engines import Engine

_PATIENCE = 600


def started(workers: int, data: Path) -> Engine:
    """A process keeps the cores that its parent had when it began."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:workers])
    engine = Engine("sqlmr", sorted(data.glob("*.parquet")), workers)
    os.sched_setaffinity(0, cores)
    engine.run("SELECT sum(range) FROM range(50000000)", False, _PATIENCE)
    return engine


def seconds(engine: Engine, sql: str) -> float:
    engine.run(f"EXPLAIN {sql}", False, _PATIENCE)
    outcome = engine.run(sql, False, _PATIENCE)
    if outcome.error:
        sys.exit(outcome.error)
    return outcome.seconds


if __name__ == "__main__":
    queries, data = map(Path, sys.argv[1:3]) if len(sys.argv) == 3 else sys.exit(__doc__)
    with closing(started(1, data)) as one, closing(started(2, data)) as two:
        pairs = [[seconds(engine, path.read_text()) for engine in (one, two)] for path in sorted(queries.glob("*.sql"))]
    alone, together = map(sum, zip(*pairs, strict=True))
    print(f"one worker {alone:.1f} s, two workers {together:.1f} s: {alone / together:.2f} times as fast")
