"""Fragments are stages under construction. Operators fuse into one until a shuffle ends it."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Filter, GroupLimit, Limit, Project, Relation, Sort, Unnest, Window
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Scalar, SortKey
from sqlmr.compiler.planner.stages import KeyFilter, Order, Receive, Size

# A hash table takes this many times the bytes of its rows.
HASH_OVERHEAD = 2.5
# The hash table of up to so many bytes of rows stays in a processor's cache, where it is several times as fast.
CACHED_BYTES = 16_000_000


class Label(NamedTuple):
    """Names a fragment's rows, so that the stage that ends it is measured and can be found again by later plans.

    That stage is not started until the stages `after` have been measured. `enough` is as for a SizeCheck.
    """

    key: Hashable
    after: tuple[int, ...] = ()
    enough: int | None = None


def ascending(keys: Columns) -> Order:
    """The order that Polars merges in."""
    return tuple(SortKey(key, nulls_first=True) for key in keys)


def is_plain(column: Column) -> bool:
    """Whether Polars' own order of its values is SQL's, so that Polars can be told they are sorted."""
    return not column.type.children and column.type != t.INTERVAL


def with_task_number(root: Relation, task: Column) -> Relation:
    return build.extend(root, [(task, Call("task_number", (), t.BIGINT, Effect.PINNED))])


@dataclass(frozen=True)
class Fragment:
    """`hashed` has, for each key that the rows are partitioned by, the columns that equal it.

    With `bounds`, its one key is not hashed: they are the last keys of all tasks but the final one.
    `ranged` is the order by whose ranges they are partitioned, and `ordered` their order within each task.
    `bucket_bytes` is there if the rows have been computed, and `size` is then their real size.
    """

    root: Relation
    tasks: int
    size: Size
    hashed: tuple[frozenset[Column], ...] = ()
    ranged: Order = ()
    ordered: Order = ()
    reason: str = ""
    bounds: tuple[Any, ...] | None = None
    label: Label | None = None
    bucket_bytes: Sequence[int] = ()

    @property
    def is_measured(self) -> bool:
        return bool(self.bucket_bytes)

    def then(self, root: Relation, size: Size | None = None) -> Fragment:
        """With one more operator on top."""

        def present(order: Order) -> Order:
            return tuple(itertools.takewhile(lambda key: key.value in root.column_set, order))

        hashed = tuple(equal & root.column_set for equal in self.hashed)
        keeps_order = isinstance(root, Filter | Project | Limit | GroupLimit | Unnest | Window | KeyFilter | Receive)
        return Fragment(
            root,
            self.tasks,
            size or self.size,
            hashed=hashed if all(hashed) else (),
            ranged=self.ranged if present(self.ranged) == self.ranged else (),
            ordered=root.keys if isinstance(root, Sort) else present(self.ordered) if keeps_order else (),
            reason=self.reason,
            bounds=self.bounds,
        )

    def of_size(self, size: Size) -> Fragment:
        return self if size == self.size else replace(self, size=size)

    def with_equal(self, pairs: Iterable[tuple[Scalar, Scalar]]) -> Fragment:
        """Knowing that the columns of each pair hold the same values."""
        hashed = self.hashed
        for pair in pairs:
            if hashed and len(columns := {value for value in pair if isinstance(value, Column)}) == 2:
                hashed = tuple(equal | columns if equal & columns else equal for equal in hashed)
        return self if hashed is self.hashed else replace(self, hashed=hashed)

    def is_sorted(self, groups: Columns, order: Order) -> bool:
        """Whether each task's rows come group by group, and in that order within each group."""
        leading, rest = self.ordered[: len(groups)], self.ordered[len(groups) :]
        return {key.value for key in leading} == set(groups) and rest[: len(order)] == order
