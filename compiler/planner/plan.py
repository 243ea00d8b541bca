"""The plan that the runtime runs: stages, and the measurements that its later stages wait for.

A plan is plain data. `replan` takes one with what has been measured, and gives the next.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlmr.compiler.algebra.relations import Columns, Query, Relation
from sqlmr.compiler.algebra.scalars import Column
from sqlmr.compiler.planner.fragments import Fragment
from sqlmr.compiler.planner.stages import Size, Stage
from sqlmr.compiler.settings import Resources, Settings
from sqlmr.compiler.statistics.estimator import Evidence

# A task that handles fewer bytes takes less time than a trip to the scheduler and back.
TINY_WORK = 8_000_000
# Dask sends messages in batches, so a trip can take 15 ms. For an embedded worker, which has the client's own cores
# and memory, that is worth saving on a task of up to so many bytes.
_SHORT_WORK = 128_000_000


@dataclass(frozen=True)
class Sampling:
    """Asks for the rows of the stage `observed`, a sorted sample, to give the stage `target` its range bounds.

    `columns` are the sort keys, and then the weight.
    """

    observed: int
    columns: Columns
    target: int


class Pile(NamedTuple):
    """A stage whose output has the rows of so many rounds of a recursion."""

    stage: int
    rounds: int = 1


@dataclass(frozen=True)
class Loop:
    """Asks whether the stage `observed` added rows, and if so runs the `body` again on those.

    `piles` hold the rows of the earlier rounds, in order, and the last is what the body starts from. `merge` is a stage
    that runs beside this round and makes one pile of several, so that their number stays small.
    """

    observed: int
    token: Column
    body: tuple[int, ...]
    piles: tuple[Pile, ...]
    limit: int
    expected_rounds: float
    round: int = 1
    merge: int | None = None

    @property
    def stages(self) -> tuple[int, ...]:
        """Those that end with this round."""
        return self.body if self.merge is None else (*self.body, self.merge)


@dataclass(frozen=True)
class SizeCheck:
    """Asks for the real size of the stage `observed`, before the stages that read it are planned for good.

    `key` names the rows that it computes. If `enough` is given, no more of its tasks need run once they have that many.
    """

    observed: int
    key: Hashable
    enough: int | None = None


Measurement = Sampling | Loop | SizeCheck


@dataclass(frozen=True)
class Observed:
    """What a stage gave, from the first so many `tasks`. A `sample` is there if a Sampling asked."""

    size: Size
    tasks: int
    bucket_bytes: Sequence[int] = ()
    sample: Sequence[tuple[Any, ...]] = ()


@dataclass(frozen=True)
class Adaptation:
    """What planning a query again starts from.

    `started` are the ids of the stages that can no longer change, and `known` the fragments that read them, by key.
    `ids` has the id of every stage that has been planned so far, by what the stage computes.
    """

    query: Query
    evidence: Evidence
    started: frozenset[int] = frozenset()
    known: Mapping[Hashable, Fragment] = field(default_factory=dict)
    ids: Mapping[Hashable, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """The last stage's partitions, in order, are the answer. `work` is the bytes that all operators give.

    `hashed` and `bounds` say how the answer is partitioned, as for a fragment. Equal values of a `clustered` column
    tend to be in neighbouring rows.
    """

    stages: tuple[Stage, ...]
    columns: Columns
    names: tuple[str, ...]
    measurements: tuple[Measurement, ...]
    settings: Settings
    resources: Resources
    work: float
    sizes: Mapping[Relation, Size] = field(repr=False)
    hashed: tuple[frozenset[Column], ...] = ()
    bounds: tuple[Any, ...] | None = None
    clustered: frozenset[Column] = frozenset()
    adaptation: Adaptation | None = field(default=None, repr=False)

    @property
    def is_tiny(self) -> bool:
        """Whether running it in the client takes less time than handing it to a cluster."""
        return self._is_one_task_of(TINY_WORK)

    @property
    def is_short(self) -> bool:
        """Whether the client would run it noticeably sooner than an embedded worker."""
        return self.resources.hosting == "embedded" and self._is_one_task_of(
            min(_SHORT_WORK, self.resources.task_bytes)
        )

    def _is_one_task_of(self, most: float) -> bool:
        return self.work <= most and all(stage.tasks == stage.partitions == 1 for stage in self.stages)

    @cached_property
    def by_id(self) -> dict[int, Stage]:
        return {stage.id: stage for stage in self.stages}

    @cached_property
    def settled(self) -> list[Stage]:
        """The stages that will run as they are. The others are what the estimates lead to, and are planned again."""
        if self.adaptation and any(isinstance(each, SizeCheck) for each in self.measurements):
            return [stage for stage in self.stages if stage.id in self.adaptation.started]
        return self.needed_for([self.stages[-1].id, *[each.observed for each in self.measurements]])

    @cached_property
    def startable(self) -> list[Stage]:
        """The settled stages that wait for no measurement, each after those that it reads."""
        waiting = {each.target for each in self.measurements if isinstance(each, Sampling)}
        bodies = [set(each.body) for each in self.measurements if isinstance(each, Loop)]
        for stage in self.stages:
            read = {receive.stage for receive in stage.receives}
            if read & waiting or any(read & body and stage.id not in body for body in bodies):
                waiting.add(stage.id)
        return [stage for stage in self.settled if stage.id not in waiting]

    def needed_for(self, targets: Iterable[int], done: Collection[int] = ()) -> list[Stage]:
        """The stages that must still run to have the targets, each after those that it reads."""
        wanted, needed = set(targets), []
        for stage in reversed(self.stages):
            if stage.id in wanted and stage.id not in done:
                needed.append(stage)
                wanted.update(receive.stage for receive in stage.receives)
        return needed[::-1]
