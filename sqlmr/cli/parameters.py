"""The values that `--param` binds."""

import re
from decimal import Decimal

from sqlmr.cli.options import Options
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal

# Numbers that print as they were typed, unlike 007, 1e3 or -0.
_NUMBER = re.compile(r"(?:-(?=.*[1-9]))?(0|[1-9][0-9]*)(?:\.([0-9]+))?")


def parameters_of(options: Options) -> dict[str, object]:
    return {name: _value(text) for name, text in options.parameters.items()}


def _value(text: str) -> object:
    """A number if it is spelt as one, with the type that it would have in SQL. As text, 10.5 could be rounded."""
    whole, fraction = found.groups("") if (found := _NUMBER.fullmatch(text)) else ("", "")
    if not 0 < (digits := len(whole + fraction)) <= t.MAX_PRECISION:
        return text
    return Literal(Decimal(text), t.decimal(digits, len(fraction))) if fraction else int(text)
