"""Apply a selective semi or anti join to the one table that it tests, before that table's other joins.

Join(semi, Join(a, b), few, a.k = few.k)      ->      Join(Join(semi, a, few, a.k = few.k), b)
"""

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Join, Project, Relation
from sqlmr.compiler.algebra.scalars import Effect
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator

_SELECTIVE = 0.3


def sink_semi_joins(root: Relation, estimator: Estimator) -> Relation:
    def sink(node: Relation) -> Relation:
        if isinstance(node, Join) and node.kind in ("semi", "anti") and node.condition.effect == Effect.NONE:
            sunk = _sink(node, node.left, estimator)
            return build.keep(sunk, node.columns) if sunk else node
        return node

    return rewrite_each(root, lambda plan: bottom_up(plan, sink))


def _sink(test: Join, node: Relation, estimator: Estimator) -> Relation | None:
    """The node with the test applied inside it; None if the test is better left where it is."""
    used = test.condition.columns - test.right.column_set
    sides: tuple[Relation, ...] = ()
    if isinstance(node, Project) or (isinstance(node, Join) and node.kind == "inner"):
        sides = node.inputs
    elif isinstance(node, Join) and node.kind != "full":
        sides = (node.left,)
    for side in sides:
        if used <= side.column_set and (sunk := _sink(test, side, estimator)):
            return node.map_inputs(lambda source, old=side, new=sunk: new if source is old else source)  # type: ignore[misc]
    if node is test.left or sides:
        return None
    here, rows = test.but(left=node), estimator.rows(node)
    # Against many rows, the test is cheaper where the other joins have left few.
    most = rows if estimator.rows(test.left) > _SELECTIVE * rows else _SELECTIVE * rows
    return here if estimator.rows(here) <= _SELECTIVE * rows and estimator.rows(test.right) <= most else None
