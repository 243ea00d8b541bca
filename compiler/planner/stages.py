"""Stages, and the exchanges between them.

A stage is a tree of operators that each of its tasks runs on its own share of the data. Most operators are
the algebra's; the few that only exist in stages are here.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sqlmr.compiler.algebra.relations import Aggregate, Columns, Filter, Join, Leaf, Recursion, Relation, Union
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Destination
from sqlmr.compiler.costs.algorithms import Rows
from sqlmr.errors import LimitError

Order = tuple[SortKey, ...]
Medium = Literal["memory", "disk"]
ExchangeMode = Literal["partition", "local", "broadcast", "gather"]

_LEAST_WORKING_WIDTH = 48


class Share(NamedTuple):
    """What one task reads of a shuffle: some neighbouring buckets, from the maps `part`, `part + parts` and so on."""

    buckets: range
    part: int = 0
    parts: int = 1


@dataclass(frozen=True, eq=False)
class Receive(Leaf):
    """The columns with the ids `sources` of another stage's output.

    In the mode `partition`, the tasks divide a shuffle's buckets evenly among themselves, or as `shares` says. In
    `local`, task i gets all that the other stage's task i gave. In `broadcast` and `gather`, every task gets all rows.
    With `merge_by`, each sender's rows are sorted by those columns, and these runs are merged into one.
    """

    stage: int
    sources: tuple[int, ...]
    mode: ExchangeMode
    merge_by: Columns = ()
    shares: tuple[Share, ...] = ()


@dataclass(frozen=True, eq=False)
class Concat(Union):
    """A union whose branches run in different tasks: the first `tasks[0]` run the first branch, and so on."""

    tasks: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class LateFilter(Filter):
    """A scan's filter that keeps so many rows that decoding all of them costs less than decoding only those."""


@dataclass(frozen=True, eq=False)
class Combine(Aggregate):
    """The map side of an aggregate. `in_batches` bounds its memory, by grouping a batch of rows at a time."""

    in_batches: bool = False


@dataclass(frozen=True, eq=False)
class SortedAggregate(Aggregate):
    """Its input is in the `order` of its keys, so it finishes each group as it passes and holds no table."""

    order: tuple[SortKey, ...] = ()
    reason: str = ""


@dataclass(frozen=True, eq=False)
class KeySummary(Relation):
    """One row: a Bloom filter of the keys, of so many 64-bit `words`, then each key's least and greatest value."""

    input: Relation
    keys: Columns
    words: int
    outputs: Columns

    @property
    def defines(self) -> Columns:
        return self.outputs

    @cached_property
    def columns(self) -> Columns:
        return self.outputs


@dataclass(frozen=True, eq=False)
class KeyFilter(Relation):
    """Drops the rows whose keys are certainly in none of the summaries."""

    input: Relation
    summaries: Relation
    keys: Columns

    @cached_property
    def columns(self) -> Columns:
        return self.input.columns


@dataclass(frozen=True, eq=False)
class PlannedJoin(Join):
    """`strategy` says how matching rows meet in one task, and `algorithm` how the task finds them.

    `probe` is a key of the `build` side and its partner. The other side then drops the rows that lack those values as
    it is scanned, or with the strategy `index` never reads them.

    With `tries_direct`, a hash join first sees whether the `build` side's keys suit a direct-address table.

    Two estimates are for costing: the share that is left when so `probed`, and if the condition has more than keys, the
    `pairs` that it is tried on.
    """

    strategy: str = "local"
    algorithm: str = "hash"
    build: str = "right"
    reason: str = ""
    probe: Columns = ()
    pairs: float = 0.0
    probed: float = 1.0
    tries_direct: bool = False


def is_directly_addressable(kind: Type) -> bool:
    """Whether keys of this type can number the slots of an array."""
    return kind.is_integer and kind.bounds[1] < 2**63


@dataclass(frozen=True, eq=False)
class LocalRecursion(Recursion):
    """A recursion whose rounds, up to `limit` of them, all run within one task. So many `rounds` are expected."""

    limit: int
    rounds: float


@dataclass(frozen=True, eq=False)
class EarlierRounds(Union):
    """All rows that the recursion whose token has this id has had so far. Each branch receives those of some rounds."""

    token: int

    def of_stages(self, stages: Iterable[int]) -> EarlierRounds:
        """The same, with the rows of these stages."""
        first = self.branches[0]
        branches = tuple(first.but(stage=stage, outputs=tuple(c.twin() for c in self.outputs)) for stage in stages)
        return self.but(branches=branches, sources=tuple(branch.columns for branch in branches))


def too_many_rounds(name: str, limit: int) -> LimitError:
    return LimitError(
        f'The recursive CTE "{name}" still adds rows after {limit:,} rounds. '
        "If it does end, raise the setting recursion_limit."
    )


@dataclass(frozen=True, eq=False)
class Sample(Relation):
    """Up to so many random `rows`, each with the number of rows that it stands for."""

    input: Relation
    rows: int
    weight: Column

    @property
    def defines(self) -> Columns:
        return (self.weight,)


@dataclass(frozen=True, eq=False)
class Page(Relation):
    """A task's share of a LIMIT and OFFSET over all tasks' rows: task by task, and by `keys` within each.

    `counts` has the columns `counted`: a task's number, how many rows it has, and the number of this task.
    """

    input: Relation
    counts: Relation
    counted: Columns
    keys: tuple[SortKey, ...]
    count: int | None
    offset: int

    @cached_property
    def columns(self) -> Columns:
        return self.input.columns


@dataclass(frozen=True, eq=False)
class Write(Relation):
    """Gives the columns `written` to a destination. Its own rows describe the files."""

    input: Relation
    written: Columns
    destination: Destination
    file: Column

    @property
    def defines(self) -> Columns:
        return (self.file,)

    @cached_property
    def columns(self) -> Columns:
        return self.defines


@dataclass(frozen=True)
class Shuffle:
    """Cuts a stage's output into buckets, by a hash of `keys` or by ranges of `order`.

    `bounds` are the last keys of all ranges but the final one. They come from a sample.

    Hash buckets are ranges of the hash, so each run of k neighbours is one bucket of a shuffle into k times fewer.
    """

    buckets: int
    medium: Medium
    keys: Columns = ()
    order: tuple[SortKey, ...] = ()
    bounds: tuple[tuple[Any, ...], ...] = ()


def working_bytes(rows: float, size: float) -> float:
    """The bytes that rows count for where they are cut into buckets or sorted, which takes some numbers for each."""
    return max(size, rows * _LEAST_WORKING_WIDTH)


class Size(NamedTuple):
    rows: float
    bytes: float

    @property
    def shape(self) -> Rows:
        return Rows(self.rows, self.bytes / max(self.rows, 1))


@dataclass(frozen=True)
class Stage:
    """Without a shuffle, each task's output is one partition. `reason` says why it must be a single task.

    A stage that repeats has a new `id` in each round, and keeps its `number`. Readers may rely on each task's rows
    being `ordered` so.
    """

    id: int
    number: int
    root: Relation
    tasks: int
    size: Size
    shuffle: Shuffle | None = None
    reason: str = ""
    ordered: Order = ()

    @cached_property
    def receives(self) -> list[Receive]:
        return [node for node in self.root.walk() if isinstance(node, Receive)]

    @property
    def partitions(self) -> int:
        return self.shuffle.buckets if self.shuffle else self.tasks

    @property
    def buckets(self) -> int:
        """How many each task cuts its output into."""
        return self.shuffle.buckets if self.shuffle else 1
