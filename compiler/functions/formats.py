"""printf and format. A constant format string is compiled into a concatenation of its fields."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, null, text
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.strings import join_texts, words
from sqlmr.compiler.functions.table import call, constant
from sqlmr.errors import BindError, UnsupportedError

_PRINTF = re.compile(r"%(?:(\d+)\$)?([-+ 0#,_']*)(\*|\d*)(\.(?:\*|\d*))?(?:hh?|ll?)?(.?)|[^%]+", re.DOTALL)
_FORMAT = re.compile(r"(?:(.)?([<>^]))?-?([+ ]?#?0?)(\d*)([,_']|t.|)(\.\d+)?([sdxXobBfFeEgGaAnL]?)", re.DOTALL)
_INTEGER_STYLES, _FLOAT_STYLES = "diuxXobBc", "fFeEgGaA"


class _Values:
    """The arguments after a format string. A field takes the next one, unless it says which."""

    def __init__(self, values: Sequence[Scalar]) -> None:
        self._values, self._used = values, 0

    def take(self, index: int | None = None) -> Scalar:
        index, self._used = self._used if index is None else index, self._used + 1
        if not 0 <= index < len(self._values):
            raise BindError(f"The format string needs more than the {len(self._values)} values given.")
        return self._values[index]

    def take_size(self, index: int | None = None) -> str:
        size = constant(self.take(index), "A width or precision that is an argument")
        if not size.type.is_integer or size.value < 0:
            raise BindError("A width or precision must be a whole number, and not negative.")
        return str(size.value)


def _formatted(value: Scalar, flags: str, precision: str | None, style: str) -> Scalar:
    """A value under a C conversion without a width. The flags include those of the kernel `format_number`."""
    if "," in flags and value.type.is_integer and style in "s" + _FLOAT_STYLES:  # as in DuckDB
        style = "d"
    if style in ("s", ""):
        whole = cast(value, t.VARCHAR)
        return call("left", whole, int(precision[1:])) if precision else whole
    if style not in _INTEGER_STYLES + _FLOAT_STYLES:
        raise UnsupportedError(f'The format conversion "{style}" is not supported.')
    wants_integer, kind = style in _INTEGER_STYLES, value.type
    if not (kind == t.NULL or (kind.is_integer or kind == t.BOOLEAN if wants_integer else kind.is_numeric)):
        raise BindError(f'The format conversion "{style}" does not take {kind}.')
    if style == "c":
        return call("chr", cast(value, t.BIGINT))
    if style in "fF" and kind == t.BIGINT and not set(flags) & set("0#"):  # a DOUBLE would lose digits
        places = int(precision[1:]) if precision else 6
        return join_texts(_formatted(value, flags, None, "d"), text("." + "0" * places if places else ""))
    if kind not in (t.UBIGINT, t.HUGEINT) or not wants_integer:
        value = cast(value, t.BIGINT if wants_integer else t.DOUBLE)
    return Call("format_number", (value, text(f"%{flags}{precision or ''}{style}")), t.VARCHAR)


def _separated(grouped: Scalar, separator: str) -> Scalar:
    """A number with another separator of thousands than the comma. If that is the point, the comma takes its place."""
    if separator in ("", ","):
        return grouped
    return call("translate", grouped, *((",.", ".,") if separator == "." else (",", separator)))


def _aligned(value: Scalar, width: str, fill: str, side: str) -> Scalar:
    if not width:
        return value
    length = call("length", value)
    total = call("greatest", length, int(width))
    if side == "^":
        value, side = call("lpad", value, call("//", call("+", length, total), 2), fill), "<"
    return call("rpad" if side == "<" else "lpad", value, total, fill)


def _printf_pieces(template: str, values: _Values) -> Iterator[Scalar]:
    for piece in _PRINTF.finditer(template):
        position, flags, width, precision, style = piece.groups()
        if style in (None, "%"):
            yield text(style or piece[0])
            continue
        width = values.take_size() if width == "*" else width
        precision = "." + values.take_size() if precision == ".*" else precision
        value = values.take(int(position) - 1 if position else None)
        separator = next((flag for flag in flags if flag in ",_'"), "")
        if precision == ".":  # on an integer, a bare point separates thousands
            separator, precision = (".", None) if style in _INTEGER_STYLES else (separator, ".0")
        kept = re.sub("[-,_']", "", flags) + ("," if separator else "") + ("!" if style in "uxXobB" else "")
        zeros = width if "0" in flags and "-" not in flags else ""
        shown = _formatted(value, kept + zeros, precision, style or "%")
        yield _aligned(_separated(shown, separator), width, " ", "<" if "-" in flags else ">")


def _format_pieces(template: str, values: _Values) -> Iterator[Scalar]:
    try:
        parsed = list(string.Formatter().parse(template))
    except ValueError as error:
        raise BindError(f"Bad format string: {error}.") from None
    for literal, name, spec, _ in parsed:
        yield text(literal)
        if name is not None:
            yield _format_field(name, spec or "", values)


def _format_field(name: str, spec: str, values: _Values) -> Scalar:
    field = f'The format field "{{{name}:{spec}}}"'
    if name and not name.isdecimal():
        raise UnsupportedError(f"{field} is not supported.")
    value = values.take(int(name) if name else None)
    spec = re.sub(r"\{(\d*)\}", lambda size: values.take_size(int(size[1]) if size[1] else None), spec)
    if not (found := _FORMAT.fullmatch(spec)):
        raise UnsupportedError(f"{field} is not supported.")
    fill, side, flags, width, grouping, precision, style = found.groups()
    flags += width if "0" in flags else ""
    if value.type == t.UHUGEINT and (flags or grouping or style):  # the kernel formats signed numbers of 128 bits
        value = cast(value, t.HUGEINT)
    comma, style = "," if grouping else "", style.strip("nL")
    shown: Scalar
    if not style and value.type.is_numeric and not value.type.is_integer:
        if precision and ("0" in flags or int(precision[1:]) == 0):
            raise UnsupportedError(f"{field} needs a type, such as f.")
        shown = Call("format_float", (cast(value, t.DOUBLE), text(flags + comma + (precision or ""))), t.VARCHAR)
    else:
        style = style or ("d" if value.type.is_integer and (flags or comma) else "")
        shown = _formatted(value, comma + flags, precision, style)
    shown = _separated(shown, grouping[-1:]) if value.type.is_numeric else shown
    return _aligned(shown, width, fill or " ", side or (">" if value.type.is_numeric else "<"))


_PIECES = {"printf": _printf_pieces, "format": _format_pieces}
# For each function, what starts a field or an escape, and a regular expression for the whole of one.
FIELDS = {
    "printf": (["%"], r"(?s)%(?:\d+\$)?[-+ 0#,_']*(?:\*|\d*)(?:\.(?:\*|\d*))?(?:hh?|ll?)?.?"),
    "format": (["{", "}"], r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}|[{}]"),
}


def filled_in(name: str, parts: Iterable[str | Scalar], values: Sequence[Scalar]) -> Scalar:
    """A call whose format string is in parts. A part that is an expression is text without a field."""
    remaining, pieces = _Values(values), list[Scalar]()
    for part in parts:
        pieces += _PIECES[name](part, remaining) if isinstance(part, str) else [part]
    return unless_null(values, join_texts(*pieces))


def _compile(name: str, template: Scalar, *values: Scalar) -> Scalar:
    if not isinstance(template, Literal):  # its kernel compiles each sequence of fields that it meets
        return Call("formatted", (template, text(name), *values), t.VARCHAR, Effect.FAILS)
    return null(t.VARCHAR) if template.value is None else filled_in(name, [template.value], values)


for _name in _PIECES:
    words.define(_name, "VARCHAR | VARCHAR, ANY...", partial(_compile, _name))
