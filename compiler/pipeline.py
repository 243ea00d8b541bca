"""The compiler's steps, in order."""

import gc
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlmr.compiler import optimizer
from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Query, Relation
from sqlmr.compiler.algebra.scalars import Literal
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.binder.formulas import Formulas
from sqlmr.compiler.binder.queries import bind_query
from sqlmr.compiler.binder.statements import bind
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.dialects.formulas import bound_by
from sqlmr.compiler.planner.adaptive import plan_query
from sqlmr.compiler.planner.plan import Plan
from sqlmr.compiler.planner.scan_order import free_scan_orders
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statements import Statement
from sqlmr.compiler.statistics.estimator import Estimator
from sqlmr.errors import LimitError

# Enough for the nesting that the grammar's limits allow, and well within a thread's stack.
_RECURSION_LIMIT = 12_000
# Compiling makes many small objects that die with the statement. At Python's usual threshold, the garbage collector
# would go through them, and in time through the whole process, for an eighth of the compiler's time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@dataclass(frozen=True)
class Compiled:
    """A query at each step. `steps` has the algebra after each rule of the optimizer."""

    query: Query
    steps: tuple[tuple[str, Relation], ...]
    plan: Plan


def bind_statement(
    statement: exp.Expr, catalog: Catalog, settings: Settings, parameters: Mapping[str, Literal]
) -> Statement:
    with bound_by(Formulas(Context(catalog, settings, parameters, bind_query))):
        return bind(rewrite(statement), catalog, settings, parameters)


def compile_query(
    query: Query, catalog: Catalog, settings: Settings, resources: Resources, *, to_run: bool = False
) -> Compiled:
    query = replace(query, plan=build.keep(query.plan, query.columns))
    estimator = Estimator(settings.rates(resources), catalog)
    steps = tuple(optimizer.steps(query.plan, estimator))
    plan = plan_query(
        replace(query, plan=free_scan_orders(steps[-1][1])), estimator, settings, resources, to_run=to_run
    )
    return Compiled(query, steps, plan)


class _Depth:
    """Python has one recursion limit and one collector for all threads, so both stay set while any needs that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before = 0
        self._threshold = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._before = sys.getrecursionlimit()
                sys.setrecursionlimit(max(self._before, _RECURSION_LIMIT))
                self._threshold = gc.get_threshold()[0]  # 0 turns the collector off
                gc.set_threshold(self._threshold and max(self._threshold, _OBJECTS_BETWEEN_COLLECTIONS))
            self._users += 1
        try:
            yield
        except RecursionError:
            raise LimitError("The statement is nested too deeply, counting its CTEs and views.") from None
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    sys.setrecursionlimit(self._before)
                    gc.set_threshold(self._threshold)


deep_recursion = _Depth()
