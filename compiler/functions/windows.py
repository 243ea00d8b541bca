"""Window functions. The binder gives their primitives the partition and order, and a frame unless fixed here."""

from collections.abc import Iterable
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import (
    WHOLE_PARTITION,
    Bound,
    Frame,
    Literal,
    Scalar,
    SortKey,
    WindowCall,
    bigint,
    double,
    null,
)
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, when
from sqlmr.compiler.functions.table import Section, call
from sqlmr.errors import BindError, UnsupportedError

window = Section("Window functions", "window")

RANKS = ("row_number", "rank", "dense_rank")
FRAMED = ("first_value", "last_value", "nth_value")

_ROW_NUMBER = WindowCall("row_number", (), t.BIGINT)
_RANK = WindowCall("rank", (), t.BIGINT)
_ROWS = WindowCall("count", (), t.BIGINT, frame=WHOLE_PARTITION)
_ROWS_TO_LAST_PEER = WindowCall("count", (), t.BIGINT)

window.define("row_number", "", lambda: _ROW_NUMBER)
window.define("rank", "", lambda: _RANK)
window.define("dense_rank rank_dense", "", lambda: WindowCall("dense_rank", (), t.BIGINT))
window.define("cume_dist", "", lambda: call("/", _ROWS_TO_LAST_PEER, _ROWS))


@window("percent_rank", "")
def _percent_rank() -> Scalar:
    return when(call(">", _ROWS, 1), call("/", call("-", _RANK, 1), call("-", _ROWS, 1)), double(0.0))


@window("ntile", "BIGINT")
def _ntile(tiles: Scalar) -> Scalar:
    """The first tiles take one row more than the others."""
    size, large = call("//", _ROWS, tiles), call("%", _ROWS, tiles)
    row = call("-", _ROW_NUMBER, 1)
    in_large = call("<", row, call("*", large, call("+", size, 1)))
    refusal = call("<=", tiles, 0), call("error", "The argument of ntile must be positive.")
    tile = choose([refusal, (in_large, call("//", row, call("+", size, 1)))], call("//", call("-", row, large), size))
    return call("+", tile, 1)


def reach(window: WindowCall) -> tuple[int, int] | None:
    """How many rows before and after its own a call can see, if constants bound that."""
    if window.name in ("lag", "lead"):
        distance = window.args[1]
        if window.ignore_nulls or not isinstance(distance, Literal):
            return None
        ahead = (distance.value or 0) if window.name == "lead" else -(distance.value or 0)
        return max(0, -ahead), max(0, ahead)
    start, end = map(rows_ahead, (window.frame.start, window.frame.end))
    if window.name in RANKS or window.frame.unit != "ROWS" or start is None or end is None:
        return None
    return max(0, -start), max(0, end)


def rows_ahead(bound: Bound) -> int | None:
    """How far an end of a ROWS frame is after the current row, if that is a constant."""
    if isinstance(bound.offset, Literal) and isinstance(bound.offset.value, int):
        return bound.side * bound.offset.value
    return None if bound.side else 0


def common_reach(windows: Iterable[WindowCall]) -> tuple[int, int] | None:
    reaches = [reach(window) for window in windows]
    bounded = [each for each in reaches if each]
    if not bounded or len(bounded) < len(reaches):
        return None
    return max(before for before, _ in bounded), max(after for _, after in bounded)


def _neighbour(name: str, value: Scalar, distance: Scalar | None = None, default: Scalar | None = None) -> Scalar:
    kind = default.type if default and value.type == t.NULL else value.type
    return WindowCall(name, (cast(value, kind), distance or bigint(1), cast(default or null(), kind)), kind)


def _in_frame(name: str, *args: Scalar) -> Scalar:
    return WindowCall(name, args, args[0].type)


for _name in ("lag", "lead"):
    window.define(_name, "ANY | ANY, BIGINT | ANY, BIGINT, ANY", partial(_neighbour, _name))
window.define("first_value", "ANY", partial(_in_frame, "first_value"))
window.define("last_value", "ANY", partial(_in_frame, "last_value"))
window.define("nth_value", "ANY, BIGINT", partial(_in_frame, "nth_value"))


@window("fill", "ANY")
def _fill(value: Scalar) -> Scalar:
    _check_interpolable(value, "fills")
    return WindowCall("fill", (value,), value.type)


def _check_interpolable(value: Scalar, verb: str) -> None:
    kind = value.type
    if not (kind.is_numeric or kind.is_timestamp or kind in (t.DATE, t.TIME, t.TIMESTAMP_NS, t.NULL)):
        raise BindError(f"fill {verb} numbers, dates and times, not {kind}.")


def completed(name: str, primitive: WindowCall, frame: Frame, argument_order: tuple[SortKey, ...]) -> Scalar:
    """A primitive of the function `name` with the frame that it uses, and the ORDER BY among the arguments.

    With such an order a function works on the rows of the frame, sorted anew, where otherwise it sees the partition.
    """
    if name == "fill":
        if len(order := argument_order or primitive.order) != 1:
            raise BindError("fill needs an ORDER BY with just one key.")
        _check_interpolable(order[0].value, "is ordered by")
        return primitive.but(order=order)
    if not argument_order:
        return primitive.but(frame=frame) if primitive.name in FRAMED else primitive
    if primitive.name == "dense_rank" or (frame.exclude and primitive.name not in FRAMED):
        raise BindError(f"{name} takes no {'EXCLUDE with an ' if frame.exclude else ''}ORDER BY among its arguments.")
    if name in ("lead", "lag") and primitive.ignore_nulls:
        raise UnsupportedError(f"{name} with both IGNORE NULLS and an ORDER BY among its arguments is not supported.")
    rows = WindowCall("count", (), t.BIGINT, primitive.partition, primitive.order, frame)
    # A frame can be empty, or lack the row itself.
    if primitive.name == "count" and primitive.frame.is_whole:
        return call("nullif", rows, 0) if name == "ntile" else call("greatest", rows, 1)
    ordered = primitive.but(name=f"ordered_{primitive.name}", frame=frame, argument_order=argument_order)
    return call("least", ordered, rows) if name == "ntile" else ordered
