"""Binds a window's frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import WHOLE_PARTITION, Bound, Frame, Scalar, SortKey, text
from sqlmr.compiler.binder.placement import AFTER_GROUPING
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.folding import fold
from sqlmr.errors import BindError

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder

_SIDES = {"PRECEDING": -1, None: 0, "FOLLOWING": 1}


def frame_order(spec: exp.Expr | None, order: tuple[SortKey, ...]) -> tuple[SortKey, ...]:
    """A window's sort keys. If a frame is measured from a time, that gets a date, so that no edge wraps at midnight."""
    if spec is None or spec.args["kind"] != "RANGE" or all(isinstance(spec.args[end], str) for end in ("start", "end")):
        return order
    day = cast(text("1970-01-01"), t.DATE)
    return tuple(
        key.but(value=call("+", day, key.value)) if key.value.type in (t.TIME, t.TIMETZ) else key for key in order
    )


def bind_frame(binder: Binder, spec: exp.Expr | None, order: tuple[SortKey, ...]) -> Frame:
    if spec is None:
        return Frame() if order else WHOLE_PARTITION
    start, end = (_bound(binder, spec, name, order) for name in ("start", "end"))
    if start.side > end.side or (start.unbounded and start.side > 0) or (end.unbounded and end.side < 0):
        raise BindError("A frame cannot end before it starts.")
    exclude = spec.text("exclude")
    frame = Frame(spec.args["kind"], start, end, exclude if exclude not in ("", "NO OTHERS") else None)
    return WHOLE_PARTITION if frame.is_whole else frame


def _bound(binder: Binder, spec: exp.Expr, name: str, order: tuple[SortKey, ...]) -> Bound:
    side, node = _SIDES[spec.args.get(f"{name}_side")], spec.args[name]
    if isinstance(node, str):
        return Bound(side)
    offset = binder.plain(node, "a frame", *AFTER_GROUPING)
    if spec.args["kind"] != "RANGE":
        return Bound(side, _not_negative(binder, cast(offset, t.BIGINT)))
    if len(order) != 1:
        raise BindError("RANGE with an offset needs exactly one ORDER BY key.")
    key = order[0].value
    if key.type.is_integer:  # so that the edge of a frame cannot overflow
        key = cast(key, t.BIGINT if key.type.width < 8 else t.HUGEINT)
    if offset.type == t.VARCHAR:
        offset = cast(offset, key.type if key.type.is_numeric else t.INTERVAL)
    return Bound(side, call("+" if (side > 0) != order[0].descending else "-", key, _not_negative(binder, offset)))


def _not_negative(binder: Binder, offset: Scalar) -> Scalar:
    catalog = binder.context.catalog
    allowed = fold(call(">=", offset, call("-", offset, offset)), catalog)
    return when(allowed, offset, call("error", "A frame offset cannot be negative or NULL."))
