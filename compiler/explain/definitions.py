"""What the columns of a plan stand for, so that those which the query has not named can be spelt out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlmr.compiler.algebra.build import label
from sqlmr.compiler.algebra.relations import Aggregate, Project, Reference, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Scalar
from sqlmr.compiler.planner.stages import Receive

PARTIAL = "part_"


class Definition(NamedTuple):
    value: Scalar
    node: Relation


def nodes_of(plans: Iterable[Relation]) -> Iterator[Relation]:
    """With those of subqueries."""
    for node in (node for plan in plans for node in plan.walk()):
        yield node
        yield from nodes_of(subquery.plan for subquery in node.subqueries)


def unnamed_columns(nodes: Iterable[Relation]) -> dict[Column, Definition]:
    """The columns whose names the compiler has made up, and the expressions that compute them."""
    defined: dict[int, tuple[Column, Definition]] = {}
    copies: list[tuple[Column, int, Relation]] = []
    for node in nodes:
        items = (
            node.computed.items() if isinstance(node, Project) else node.calls if isinstance(node, Aggregate) else ()
        )
        defined |= {column.id: (column, Definition(value, node)) for column, value in items}
        if isinstance(node, Receive | Reference):
            copies += [(own, id_, node) for own, id_ in zip(node.outputs, node.sources, strict=True) if own.id != id_]
    # An aggregate's column keeps its name when the call is split in two, or replaced by an equal one.
    calls = {each.value.name for _, each in defined.values() if isinstance(each.value, AggregateCall)}
    unnamed = {
        column: each
        for column, each in defined.values()
        if not column.table and column.name.removeprefix(PARTIAL) in (label(each.value), "expr", *calls)
    }
    for copy, source, reader in copies:
        if source in defined and (original := defined[source][0]) in unnamed and copy.name == original.name:
            unnamed[copy] = Definition(unnamed[original].value, reader)
    return unnamed
