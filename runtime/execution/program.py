"""What the driver sends to a stage's tasks: a program that they share, and each one's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlmr.compiler.algebra.relations import Columns, Leaf, Project, Relation, Union
from sqlmr.compiler.algebra.scalars import Call, bigint
from sqlmr.compiler.planner.stages import Concat, Shuffle
from sqlmr.runtime.execution.repartition import Repartitioner
from sqlmr.runtime.kernels.memory import MemoryBudget
from sqlmr.runtime.shuffle.outputs import OutputRef
from sqlmr.runtime.shuffle.store import StoragePolicy

# Whether a task's taps count the rows of each operator, or keep them.
TapKind = Literal["counts", "rows"]


@dataclass(frozen=True, eq=False)
class Slot(Leaf):
    """A leaf as a task sees it: input `number`, of which it wants the columns `names`, or else all."""

    number: int
    names: tuple[str, ...] | None = None
    merge_by: Columns = ()


class BlockInput(NamedTuple):
    """Some buckets of another stage's output: of the one `output`, or else of those `maps` in the slot's manifest.

    With `is_broadcast`, the worker's next task is likely to want the same blocks.
    """

    buckets: range
    maps: range = range(0)
    output: OutputRef | None = None
    is_broadcast: bool = False


@dataclass(frozen=True)
class Program:
    """What all tasks of a stage have in common.

    `stage` is unique among all queries. `manifests` has, for a slot, the output of each map that it reads. An output of
    up to `inline_bytes` goes back with its task's status. `spent` names the stages that all their readers have read.
    With `is_light`, the query is expected to take a negligible share of the memory limit.
    """

    stage: str
    root: Relation
    shuffle: Shuffle | None
    repartitioner: Repartitioner | None
    memory: MemoryBudget
    policy: StoragePolicy
    inline_bytes: float
    manifests: Mapping[int, Sequence[OutputRef | None]]
    spent: frozenset[str]
    taps: TapKind | None = None
    is_light: bool = False

    def outputs_of(self, slot: int, source: BlockInput) -> list[OutputRef]:
        listed = [source.output] if source.output else [self.manifests[slot][index] for index in source.maps]
        outputs = [output for output in listed if output]
        assert len(outputs) == len(listed), "a task was started before its input was complete"
        return outputs


def branch_of(node: Concat, index: int) -> tuple[int, int]:
    """Which branch a task runs, and which of that branch's tasks it is."""
    for branch, tasks in enumerate(node.tasks):
        if index < tasks:
            return branch, index
        index -= tasks
    raise IndexError(index)


def task_number_columns(node: Relation) -> Columns:
    """The columns that a projection fills with the number of its task."""
    computed = node.computed if isinstance(node, Project) else {}
    return tuple(
        column for column, value in computed.items() if isinstance(value, Call) and value.name == "task_number"
    )


def for_task(node: Relation, index: int) -> Relation:
    """The operators as one task runs them: only its branch of each Concat, and with its number filled in."""
    if isinstance(node, Concat):
        branch, index = branch_of(node, index)
        return Union((for_task(node.branches[branch], index),), (node.sources[branch],), node.outputs)
    if isinstance(node, Project) and (numbered := task_number_columns(node)):
        node = node.but(items=tuple((c, bigint(index) if c in numbered else value) for c, value in node.items))
    return node.map_inputs(lambda source: for_task(source, index))
