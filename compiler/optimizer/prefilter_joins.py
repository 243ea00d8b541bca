"""Send the keys of a join's small side to the scan of its other side, if that side must be grouped or held.

    Join(few, Aggregate(t, by k), few.k = t.k)      ->      Join(few, Aggregate(Join(semi, t, few), by k), ...)

The small side is computed once and read twice.
"""

from collections.abc import Callable

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    JoinKey,
    Project,
    Reference,
    Relation,
    Window,
)
from sqlmr.compiler.algebra.scalars import Column, Effect
from sqlmr.compiler.algebra.sharing import bottom_up, rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator

# The filter must keep at most this share of at least so many rows.
_MOST_KEPT = 0.25
_FEWEST_ROWS = 100_000
# Holding fewer rows takes less time than the further join and stage. Other joins may have left that few.
_FEWEST_HELD = 200_000

Place = tuple[Relation, Relation, list[JoinKey], Callable[[Relation], Relation]]


def prefilter_joins(root: Relation, estimator: Estimator) -> Relation:
    def visit(node: Relation) -> Relation:
        if not isinstance(node, Join) or not node.keys or node.kind in ("full", "asof", "asof_left"):
            return node
        if filtered := _prefilter(node.left, node.right, node.keys, node.kind != "inner", estimator):
            return node.but(left=filtered[0], right=filtered[1])
        mirrored = [JoinKey(key.right, key.left, key.nulls_match) for key in node.keys]
        if node.kind in ("inner", "semi") and (
            filtered := _prefilter(node.right, node.left, mirrored, False, estimator)
        ):
            return node.but(left=filtered[1], right=filtered[0])
        return node

    return rewrite_each(root, lambda plan: bottom_up(plan, visit))


def _prefilter(
    small: Relation, large: Relation, keys: list[JoinKey], is_held: bool, estimator: Estimator
) -> tuple[Relation, Relation] | None:
    """Both sides after the change. `is_held` says that the join itself would hold all of the large side."""
    place = _deepest(large, keys, large if is_held else None)
    if place is None or small.free:
        return None
    target, held, keys, rebuild = place
    rows = estimator.rows(target)
    if estimator.rows(held) < _FEWEST_HELD or rows < _FEWEST_ROWS or estimator.rows(small) > _MOST_KEPT * rows:
        return None
    small, shared = (small, small.target) if isinstance(small, Reference) else build.share(small, "keys")
    source, names = build.read(shared)
    if isinstance(small, Reference):
        names = {own: names[column] for own, column in small.source_columns().items()}
    terms = [
        logic.compare("same" if key.nulls_match else "=", key.right, build.rename(key.left, names)) for key in keys
    ]
    filtered = Join("semi", target, source, logic.all_of(terms))
    return (small, rebuild(filtered)) if estimator.rows(filtered) <= _MOST_KEPT * rows else None


def _deepest(node: Relation, keys: list[JoinKey], held: Relation | None) -> Place | None:
    """The lowest operator that has the keys, the lowest rows above it that are `held`, the keys there, and how to put
    a replacement in its place.
    """
    for source, restated in ways_down(node, keys):
        if place := _deepest(source, restated, source if isinstance(node, Aggregate | Window) else held):
            target, lowest, found, rebuild = place
            return target, lowest, found, lambda new: node.map_inputs(lambda s: rebuild(new) if s is source else s)  # noqa: B023
    return (node, held, keys, lambda new: new) if held else None


def ways_down(node: Relation, keys: list[JoinKey]) -> list[tuple[Relation, list[JoinKey]]]:
    """The inputs whose rows can be dropped by some of the keys without changing the rows that match."""
    match node:
        case Project(source):
            keys = [key._replace(right=node.computed.get(key.right, key.right)) for key in keys]  # type: ignore[call-overload]
            ways = [(source, source.column_set)]
        case Filter(source, condition) if source.inputs and condition.effect < Effect.PINNED:
            ways = [(source, source.column_set)]
        case Aggregate(source, grouped):
            ways = [(source, frozenset(grouped))]
        case Window(source):
            ways = [(source, frozenset(node.partition))]
        case Join(kind, left, right) if kind != "full":
            ways = [(side, side.column_set) for side in ((left, right) if kind == "inner" else (left,))]
        case _:
            ways = []
    usable = [
        (source, [k for k in keys if isinstance(k.right, Column) and k.right in columns]) for source, columns in ways
    ]
    return [way for way in usable if way[1]]
