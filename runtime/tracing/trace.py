"""Plans a query for two reducers on excerpts of its tables, runs it in the client, and reports its rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.explain.notation import Notation
from sqlmr.compiler.explain.report import Report, shuffle_reports, stage_report
from sqlmr.compiler.pipeline import Compiled
from sqlmr.compiler.planner.adaptive import plan_query
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.settings import Resources
from sqlmr.compiler.statistics.estimator import Estimator
from sqlmr.runtime.scheduler.progress import StageMetrics
from sqlmr.runtime.tracing.excerpts import Excerpt, Fetch, on_excerpts
from sqlmr.runtime.tracing.panels import Panels

_REDUCERS = 2
_MOST_REDUCERS = 4
# So much memory that it never decides the number of tasks.
_CLUSTER = Resources(workers=2, slots=1, memory=10**30)

# Runs a plan in the client with taps that keep all rows, and gives each stage's figures by its number.
Record = Callable[[Plan], Mapping[int, StageMetrics]]


def trace(compiled: Compiled, catalog: Catalog, fetch: Fetch, record: Record) -> Report:
    """Between tables that are all small a broadcast would be an accident, so their joins are shuffled."""
    root, excerpts = on_excerpts(compiled.steps[-1][1], fetch)
    settings = compiled.plan.settings
    settings = replace(settings, reducers=min(settings.reducers or _REDUCERS, _MOST_REDUCERS), split_rows=0)
    if settings.broadcast_bytes is None and all(map(_is_whole, excerpts)):
        settings = replace(settings, broadcast_bytes=0)
    query = replace(compiled.query, plan=root, destination=None)
    plan = plan_query(query, Estimator(settings.rates(_CLUSTER), catalog), settings, _CLUSTER, to_run=False)
    ran, notation = record(plan), Notation(stage.root for stage in plan.stages)
    return {
        "excerpts": [{"table": e.name, "rows": e.content.height, "table_rows": e.source_rows} for e in excerpts],
        "stages": [
            _without_estimates(stage_report(plan, stage, notation))
            | {"panels": Panels(plan, stage, ran[stage.number].recordings, notation).all()}
            for stage in plan.stages
            if stage.number in ran
        ],
        "shuffles": [_without_estimates(shuffle) for shuffle in shuffle_reports(plan, notation)],
    }


def _is_whole(excerpt: Excerpt) -> bool:
    return excerpt.content.height == excerpt.source_rows


def _without_estimates(part: Report) -> Report:
    """They are those of tables that do not exist."""
    kept = {key: value for key, value in part.items() if key not in ("rows", "bytes", "reason")}
    return kept | {"operators": list(map(_without_estimates, part["operators"]))} if "operators" in part else kept
