"""Gives the functions that sort a list the session's default order."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, text
from sqlmr.compiler.functions import FUNCTIONS
from sqlmr.compiler.settings import Settings

_SORTING = {
    synonym: name for name in ("list_sort", "list_reverse_sort", "list_grade_up") for synonym in FUNCTIONS[name].names
}


def with_default_order(name: str, arguments: list[Scalar], settings: Settings) -> tuple[str, list[Scalar]]:
    """A call with both its direction and the place of its NULLs spelt out. One with bad options stays as it is."""
    if name not in _SORTING or not arguments:
        return name, arguments
    items, *options = arguments
    words = [str(each.value).upper() for each in options if isinstance(each, Literal) and each.type == t.VARCHAR]
    directions, nulls = [w for w in words if w in ("ASC", "DESC")], [w for w in words if w.startswith("NULLS ")]
    is_reversed = _SORTING[name] == "list_reverse_sort"
    if len(directions) + len(nulls) < len(options) or len(nulls) > 1 or len(directions) > (0 if is_reversed else 1):
        return name, arguments
    descending = directions == ["DESC"] if directions else settings.default_order.startswith("desc") != is_reversed
    place = nulls[0] if nulls else "NULLS FIRST" if settings.nulls_first(descending) else "NULLS LAST"
    return "list_sort" if is_reversed else name, [items, text("DESC" if descending else "ASC"), text(place)]
