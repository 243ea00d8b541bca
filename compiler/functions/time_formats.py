"""The formats of `strftime` and `strptime`, and those functions."""

import functools
import re
from typing import NamedTuple

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar
from sqlmr.compiler.functions.dates import dates
from sqlmr.compiler.functions.session import zone_arguments
from sqlmr.compiler.functions.table import call
from sqlmr.errors import BindError

# The most digits of each number, and 0 for the names and offsets.
_DIGITS = {
    **dict.fromkeys("aAbBpzZ", 0),
    **dict.fromkeys("uw", 1),
    **dict.fromkeys("dmyHIMSUVW", 2),
    "j": 3,
    "g": 3,
    "Y": 4,
    "G": 4,
    "f": 6,
    "n": 9,
}
_MAY_BE_UNPADDED = "dmyHIMSj"
_SHORTHANDS = {"c": "%Y-%m-%d %H:%M:%S", "x": "%Y-%m-%d", "X": "%H:%M:%S", "T": "%H:%M:%S", "h": "%b"}


class Conversion(NamedTuple):
    """A percent sign and its letter."""

    code: str
    digits: int
    is_padded: bool


@functools.lru_cache(maxsize=1024)
def pieces_of(written: str) -> tuple[Conversion | str, ...]:
    """A format's conversions, and the texts between them."""
    pieces: list[Conversion | str] = []
    for literal, minus, code in re.findall(r"([^%]+)|%(-?)(.?)", written, re.DOTALL):
        if literal or (code == "%" and not minus):
            pieces.append(literal or code)
        elif code in _SHORTHANDS and not minus:
            pieces += pieces_of(_SHORTHANDS[code])
        elif code in _DIGITS and (not minus or code in _MAY_BE_UNPADDED):
            pieces.append(Conversion(code, _DIGITS[code], not minus))
        else:
            raise BindError(f"The format {written[:80]!r} has the unknown conversion %{minus}{code}.")
    return tuple(pieces)


def codes_in(written: str) -> frozenset[str]:
    return frozenset(piece.code for piece in pieces_of(written) if isinstance(piece, Conversion))


@dates("strftime", "DATE, VARCHAR | MOMENT, VARCHAR | TIMESTAMP_NS, VARCHAR | TIMESTAMPTZ_NS, VARCHAR")
def _strftime(moment: Scalar, written: Scalar) -> Scalar:
    if isinstance(written, Literal):
        pieces_of(written.value or "")  # for its error
    effect = Effect.NONE if isinstance(written, Literal) else Effect.FAILS
    return Call("strftime", (moment, written, *zone_arguments(moment.type)), t.VARCHAR, effect)


@dates("strftime", "VARCHAR, DATE | VARCHAR, MOMENT | VARCHAR, TIMESTAMP_NS | VARCHAR, TIMESTAMPTZ_NS")
def _strftime_reversed(written: Scalar, moment: Scalar) -> Scalar:
    return call("strftime", moment, written)


def _strptime(name: str, value: Scalar, written: Scalar) -> Scalar:
    """The first format that fits is taken. Only constant formats can make the result another type than TIMESTAMP."""
    codes: frozenset[str] = frozenset()
    if isinstance(written, Literal) and written.value is not None:
        formats = written.value if written.type.is_list else [written.value]
        if not formats or None in formats:
            raise BindError("The list of formats can be neither empty nor hold NULL.")
        codes = codes.union(*map(codes_in, formats))
    local, instant = (t.TIMESTAMP_NS, t.TIMESTAMPTZ_NS) if "n" in codes else (t.TIMESTAMP, t.TIMESTAMPTZ)
    result = instant if codes & {"z", "Z"} else local
    is_safe = name == "try_strptime" and isinstance(written, Literal)
    return Call(name, (value, written, *zone_arguments(result)), result, Effect.NONE if is_safe else Effect.FAILS)


for _name in ("strptime", "try_strptime"):
    dates.define(_name, "VARCHAR, VARCHAR | VARCHAR, const VARCHAR[]", functools.partial(_strptime, _name))
