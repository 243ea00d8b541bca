"""Refuses a task that would have to hold more rows at once than the memory limit allows.

Most inputs are cut until they fit. What is left is a single group, window partition or join key that is too large.
"""

from collections.abc import Mapping, Sequence

from sqlmr.compiler.algebra.relations import Aggregate, Join, Project, Relation, Sort, Union, Window
from sqlmr.compiler.functions.aggregates import combines
from sqlmr.errors import LimitError
from sqlmr.runtime.execution.program import Slot
from sqlmr.runtime.shuffle.blocks import Block

# At its peak, an operator takes so many times the bytes of the rows that it holds.
_WINDOW_PEAK = 4
_PEAK = 2
_LEAST_WINDOW_WIDTH = 24  # each row has a place, and the two ends of a frame


def check_capacity(root: Relation, received: Mapping[int, Sequence[Block]], room: float) -> None:
    """`received` has the blocks of each slot, and `room` is the bytes that the task may use."""

    def size(node: Relation, least_width: int = 0) -> int:
        """Of an operator's rows, as far as it is certain before they are computed."""
        if isinstance(node, Slot):
            return sum(max(block.size, block.rows * least_width) for block in received.get(node.number, ()))
        return sum(size(each, least_width) for each in node.inputs) if isinstance(node, Project | Sort | Union) else 0

    for node in root.walk():
        match node:
            case Window(source, calls):
                what = f"One partition of the window {calls[0][1].name}"
                held, peak = size(source, _LEAST_WINDOW_WIDTH), _WINDOW_PEAK
            case Aggregate(source, _, calls) if whole := [call.name for _, call in calls if not combines(call)]:
                what, held, peak = f"One group of the aggregate {whole[0]}", size(source), _PEAK
            case Join(kind, left, right) if kind.startswith("asof"):
                what, held, peak = "An ASOF join, for one key,", size(left) + size(right), _PEAK
            case Join(_, left, right):
                what, held, peak = "The smaller side of a join, for one key,", min(size(left), size(right)), _PEAK
            case _:
                continue
        if held * peak > room:
            raise LimitError(
                f"{what} has {held / 1e6:,.0f} MB of rows, and needs about {held * peak / 1e6:,.0f} MB at once. "
                f"The memory limit leaves a task {room / 1e6:,.0f} MB. Raise the limit, or split the rows by more keys."
            )
