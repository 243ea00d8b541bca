"""Window functions. The binder gives their primitives the partition and order, and a frame unless fixed here."""

from collections.abc import Iterable
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, Bound, Literal, Scalar, WindowCall, bigint, double, null
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import choose, when
from sqlmr.compiler.functions.table import Section, call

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
