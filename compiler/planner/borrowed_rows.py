"""Runs a window on a task's own rows together with rows of other tasks, which its frames reach into."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Filter, Relation, Sort, Window
from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Column, Scalar, null
from sqlmr.compiler.planner.context import Planner
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Order, Receive

# Some rows, and what each of the task's own columns is called among them.
Borrowed = tuple[Relation, dict[Column, Column]]


def lent_columns(node: Window, rows: Fragment) -> Columns:
    """All that the window needs of another task's row."""
    return tuple(column for column in rows.root.columns if column in node.reads)


def only_columns(source: Relation, wanted: Sequence[Column]) -> Receive:
    """A read of some columns of a stage's output. The others are not even decoded."""
    assert isinstance(source, Receive)
    outputs = tuple(dict.fromkeys(wanted))
    return source.but(outputs=outputs, sources=tuple(source.sources[source.places[column]] for column in outputs))


def read_again(source: Relation, wanted: Sequence[Column]) -> Borrowed:
    """The same, under new names."""
    names = {column: column.twin() for column in wanted}
    return only_columns(source, wanted).but(outputs=tuple(names.values())), names


def with_borrowed_rows(
    planner: Planner,
    node: Window,
    rows: Fragment,
    columns: Columns,
    order: Order,
    *,
    before: Borrowed,
    after: Borrowed | None = None,
) -> Fragment:
    """The `columns` of the materialized `rows`, in `order` and with the window's.

    With rows both `before` and `after`, those and the task's own are in that order already.
    """
    is_own = Column("is_own", t.BOOLEAN)

    def branch(source: Borrowed, mark: Scalar) -> tuple[Relation, list[Scalar]]:
        plan, names = source
        return plan, [*[names.get(column) or null(column.type) for column in columns], mark]

    branches = [branch(before, FALSE), branch(read_again(rows.root, columns), TRUE)]
    united = build.union([*branches, branch(after, FALSE)] if after else branches, (*columns, is_own))
    windowed = node.but(input=united if after else Sort(united, order))
    root = build.keep(Filter(windowed, is_own), (*columns, *node.defines))
    return replace(rows.then(root, planner.size(node)), ordered=order)
