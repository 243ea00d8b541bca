"""Window functions. The binder gives their primitives the partition and order, and a frame unless fixed here."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, Scalar, WindowCall, bigint, double, null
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
