"""Estimates the bytes of computed texts, lists and structs from those of the columns that they are made of."""

from collections.abc import Mapping

from sqlmr.compiler.algebra.scalars import Call, Column, Literal, Scalar

# Functions whose result holds all of their arguments, and those whose result is about as long as the longest one.
_JOINING = {"||", "concat_ws", "list_value", "list_concat", "struct"}
_PASSING = {"case", "coalesce", "upper", "lower", "reverse", "replace", "regexp_replace", "trim", "ltrim", "rtrim"}
_VIEW_BYTES = 16


class Widths:
    """`known` has the bytes of some columns' values. Any other value has the usual width of its type."""

    def __init__(self, known: Mapping[Column, float]) -> None:
        self._known = known
        self._computed: dict[Call, float] = {}

    def of(self, value: Scalar) -> float:
        match value:
            case Column():
                return self._known.get(value) or value.type.width
            case Literal(str(text) | bytes(text)):
                return _VIEW_BYTES + len(text)
            case Call() if value.type.varies_in_width:
                if value not in self._computed:
                    self._computed[value] = max(self._of_call(value), value.type.width)
                return self._computed[value]
        return value.type.width

    def _of_call(self, call: Call) -> float:
        match call:
            case Call("repeat", (value, Literal(int(times)))):
                return self._content(value) * times
            case Call("lpad" | "rpad", (_, Literal(int(length)), _)):
                return length
            case Call(name, args) if name in _JOINING:
                return sum(map(self._content, args))
            case Call(name, args) if name in _PASSING:
                return max(map(self.of, args))
        return 0

    def _content(self, value: Scalar) -> float:
        """Without the view that points to a text."""
        return max(self.of(value) - _VIEW_BYTES, 1) if value.type.varies_in_width else value.type.width
