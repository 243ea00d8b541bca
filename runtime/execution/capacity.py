"""Judges the memory that a task's operators need, and refuses those that would hold more than the limit allows.

Most inputs are cut until they fit. What is left is a single group, window partition or join key that is too large.
"""

import functools
from collections.abc import Mapping, Sequence

from sqlmr.compiler.algebra.relations import Aggregate, Join, Project, Relation, Sort, Union, Window
from sqlmr.compiler.functions.aggregates import combines
from sqlmr.runtime.execution.program import Slot
from sqlmr.runtime.kernels.memory import LISTING, MemoryBudget, Peak
from sqlmr.runtime.shuffle.blocks import Block, total_size

_WINDOW = Peak(4, 128)
_JOIN = Peak(2)
_SHORT_QUEUE = 0.25  # of a full one


def check_capacity(root: Relation, received: Mapping[int, Sequence[Block]], budget: MemoryBudget) -> None:
    """`received` has the blocks of each slot."""
    certain = functools.partial(_certain_blocks, received)
    for node in root.walk():
        match node:
            case Window(source, calls):
                what, held, peak = f"One partition of the window {calls[0][1].name}", certain(source), _WINDOW
            case Aggregate(source, _, calls) if whole := [call.name for _, call in calls if not combines(call)]:
                what, held, peak = f"One group of the aggregate {whole[0]}", certain(source), LISTING
            case Join(kind, left, right) if kind.startswith("asof"):
                what, held, peak = "An ASOF join, for one key,", certain(left) + certain(right), _JOIN
            case Join(_, left, right):
                what, peak = "The smaller side of a join, for one key,", _JOIN
                held = min(certain(left), certain(right), key=total_size)
            case _:
                continue
        budget.require(what, total_size(held), peak.of(sum(block.rows for block in held), total_size(held)))


def _certain_blocks(received: Mapping[int, Sequence[Block]], node: Relation) -> list[Block]:
    """Those whose rows are known to reach an operator's output before any is computed."""
    if isinstance(node, Slot):
        return list(received.get(node.number, ()))
    inputs = node.inputs if isinstance(node, Project | Sort | Union) else ()
    return [block for source in inputs for block in _certain_blocks(received, source)]


def queued_row_bytes(node: Relation, budget: MemoryBudget, *, reaches_sink: bool = True) -> float:
    """The new bytes of each row that may wait in a pipeline's queues. Rows that are only read are bounded already.

    A join copies its columns, but not their texts. The queues before an operator that holds its rows stay short.
    """
    own = 0.0
    if isinstance(node, Join):
        own = sum(column.type.width for column in node.columns) * (1 if reaches_sink else _SHORT_QUEUE)
    elif reaches_sink and isinstance(node, Project) and any(column.type.varies_in_width for column in node.computed):
        own = budget.row_bytes
    reaches_sink &= not isinstance(node, Aggregate | Sort | Window)
    return max([own, *[queued_row_bytes(source, budget, reaches_sink=reaches_sink) for source in node.inputs]])
