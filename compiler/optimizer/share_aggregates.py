"""Compute an aggregate once if the query spells it out several times.

    Join(Aggregate(t, by k, sum(x)), Aggregate(Aggregate(t, by k, sum(x)), ...))
    ->  WITH same AS (Aggregate(t, by k, sum(x))) Join(same, Aggregate(same, ...))

Other operators are not shared, since keeping all their rows can cost more than computing them again.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra.relations import Aggregate, Filter, Join, Project, Reference, Relation, Scan, Shared, Union
from sqlmr.compiler.algebra.scalars import Column, Effect
from sqlmr.compiler.algebra.sharing import rewrite_each
from sqlmr.compiler.statistics.estimator import Estimator

# Sharing takes a stage of its own, which costs as much as reading and grouping so many rows.
_FEWEST_ROWS = 250_000


def share_aggregates(root: Relation, estimator: Estimator) -> Relation:
    return rewrite_each(root, _shared)


def _shared(plan: Relation) -> Relation:
    aggregates = [node for node in plan.walk() if isinstance(node, Aggregate)]
    alike: dict[Hashable, list[Aggregate]] = defaultdict(list)
    for node in aggregates if len(aggregates) > 1 else ():
        alike[len(node.keys), *[call.name for _, call in node.calls], *[s.table for s in _scans(node)]].append(node)
    reads: dict[Relation, Relation] = {}
    taken: set[Relation] = set()  # what lies in an aggregate that is shared already
    for group in (group for candidates in alike.values() for group in _repeats(candidates)):
        if len(copies := [node for node in group if node not in taken]) > 1:
            shared, sources = Shared("repeated", copies[0]), tuple(column.id for column in copies[0].columns)
            reads |= {copy: Reference(copy.columns, shared, sources) for copy in copies}
            taken.update(node for copy in copies for node in copy.walk())

    def replaced(node: Relation) -> Relation:
        return reads.get(node) or node.map_inputs(replaced)

    return replaced(plan) if reads else plan


def _scans(node: Relation) -> list[Scan]:
    return [below for below in node.walk() if isinstance(below, Scan)]


def _repeats(candidates: list[Aggregate]) -> Iterable[list[Aggregate]]:
    """Groups whose members differ only in their columns' identities."""
    if len(candidates) < 2 or sum(scan.table.rows for scan in _scans(candidates[0])) < _FEWEST_ROWS:
        return []
    by_form = defaultdict(list)
    for node in filter(_is_repeatable, candidates):
        by_form[_form(node)].append(node)
    return by_form.values()


def _is_repeatable(plan: Relation) -> bool:
    return not plan.free and all(
        isinstance(node, Scan | Reference | Filter | Project | Join | Aggregate | Union)
        and all(term.effect < Effect.PINNED for term in node.terms)
        for node in plan.walk()
    )


def _form(plan: Relation) -> Hashable:
    """Each operator's class and own fields, with the columns numbered in the order in which they are defined."""
    defined = [column for node in plan.walk() for column in node.defines]
    numbered = build.rename(plan, {column: Column("", column.type, id=-n) for n, column in enumerate(defined, 1)})
    return tuple((type(node), len(node.inputs), *node.own_fields()) for node in numbered.walk())
