"""The plan that the runtime runs.

A stage is a tree of operators that each of its tasks runs on its own share of the data. Most operators are
the algebra's; the few that only exist in stages are here.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlmr.compiler.algebra.relations import Aggregate, Columns, Join, Leaf, Relation, Union
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.compiler.catalog import Destination
from sqlmr.compiler.settings import Resources, Settings


@dataclass(frozen=True, eq=False)
class Receive(Leaf):
    """The columns with the ids `sources` of another stage's output.

    In the mode `partition`, task i gets partition i. In `broadcast` and `gather`, every task gets all rows.
    With `merge_by`, each sender's rows are sorted by those columns, and these runs are merged into one.
    """

    stage: int
    sources: tuple[int, ...]
    mode: str
    merge_by: Columns = ()


@dataclass(frozen=True, eq=False)
class Concat(Union):
    """A union whose branches run in different tasks: the first `tasks[0]` run the first branch, and so on."""

    tasks: tuple[int, ...]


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
    """

    strategy: str = "local"
    algorithm: str = "hash"
    build: str = "right"
    reason: str = ""
    probe: Columns = ()


@dataclass(frozen=True, eq=False)
class Sample(Relation):
    """About `rows` evenly spaced rows, each with the number of rows that it stands for."""

    input: Relation
    rows: int
    weight: Column

    @property
    def defines(self) -> Columns:
        return (self.weight,)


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

    `bounds` are the last keys of all ranges but the final one. They come from a measurement, as do the
    hashes of the `hot` keys, whose rows are scattered over all buckets, or with `copies_hot` sent to each.
    """

    buckets: int
    medium: str
    keys: Columns = ()
    order: tuple[SortKey, ...] = ()
    bounds: tuple[tuple[Any, ...], ...] = ()
    hot: tuple[int, ...] = ()
    copies_hot: bool = False


class Size(NamedTuple):
    rows: float
    bytes: float


@dataclass(frozen=True)
class Stage:
    """Without a shuffle, each task's output is one partition. `reason` says why it must be a single task.

    A stage that repeats has a new `id` in each round, and keeps its `number`. `is_sorted` says that readers may
    rely on the order of each task's rows. The tasks report the commonest values of the keys `counted`.
    """

    id: int
    number: int
    root: Relation
    tasks: int
    size: Size
    shuffle: Shuffle | None = None
    reason: str = ""
    is_sorted: bool = False
    counted: Columns = ()

    @cached_property
    def receives(self) -> list[Receive]:
        return [node for node in self.root.walk() if isinstance(node, Receive)]

    @property
    def partitions(self) -> int:
        return self.shuffle.buckets if self.shuffle else self.tasks


@dataclass(frozen=True)
class Sampling:
    """Asks for the rows of the stage `observed`, a sorted sample, to give the stage `target` its bounds.

    `columns` are the sort keys, and then the weight.
    """

    observed: int
    columns: Columns
    target: int


@dataclass(frozen=True)
class Loop:
    """Asks whether the stage `observed` added rows, and if so runs the `body` again.

    `carried` pairs each stage that the body starts from with the one that takes its place in the next round.
    """

    observed: int
    name: str
    body: tuple[int, ...]
    carried: tuple[tuple[int, int], ...]
    limit: int
    round: int = 1


@dataclass(frozen=True)
class Checkpoint:
    """Asks for the size of the stage `observed`. `resume` then plans the rest of the query again.

    If `enough` is given, no more of its tasks need run once they have that many rows.
    """

    observed: int
    resume: Callable[[Plan, Observed], Plan]
    enough: int | None = None


Measurement = Sampling | Loop | Checkpoint


@dataclass(frozen=True)
class Observed:
    """The output of the `tasks` that ran. `frequent` has the rows of its commonest keys, by hash."""

    size: Size = field(default=Size(0, 0))
    tasks: int = 0
    frequent: Mapping[int, float] = field(default_factory=dict)
    sample: Sequence[tuple[Any, ...]] = ()


@dataclass(frozen=True)
class Plan:
    """The last stage's partitions, in order, are the answer. `work` is the bytes that all operators give.

    `hashed` and `bounds` say how the answer is partitioned, as for a fragment.
    """

    stages: tuple[Stage, ...]
    columns: Columns
    names: tuple[str, ...]
    measurements: tuple[Measurement, ...]
    settings: Settings
    resources: Resources
    is_adaptive: bool
    work: float
    sizes: Mapping[Relation, Size] = field(repr=False)
    hashed: tuple[frozenset[Column], ...] = ()
    bounds: tuple[Any, ...] | None = None

    @cached_property
    def by_id(self) -> dict[int, Stage]:
        return {stage.id: stage for stage in self.stages}

    def needed_for(self, targets: Iterable[int], done: Collection[int]) -> list[Stage]:
        """The stages that must still run to have the targets, each after those that it reads."""
        wanted, needed = set(targets), []
        for stage in reversed(self.stages):
            if stage.id in wanted and stage.id not in done:
                needed.append(stage)
                wanted.update(receive.stage for receive in stage.receives)
        return needed[::-1]
