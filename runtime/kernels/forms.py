"""The tables in which a type's own module registers its text, its outside forms and the kernels of its casts.

They serve the types that are held as another (see `compiler/algebra/types.py`). Lists, structs and maps of such a type
need nothing more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlmr.compiler.algebra.types import Kind, Type
from sqlmr.compiler.functions.cast_rules import KindPair

Convert = Callable[[pl.Expr, Type], pl.Expr]
# It takes the value, its type, the target type, and whether the cast is strict. It gives NULL where a value has no
# counterpart, and the caller of a strict cast makes an error of that. It may also raise a better error itself.
CastKernel = Callable[[pl.Expr, Type, Type, bool], pl.Expr]


@dataclass(frozen=True)
class Form:
    """How the values of one kind enter and leave. Each function also takes the type. Without one, the physical type's
    way is used.

    `from_text` gives NULL for a text that spells no value. `to_python` takes a value of the physical type that is not
    NULL. `to_polars` gives the column that a user gets from Polars, and `to_arrow` takes that column as an Arrow array.
    pandas gets its columns from Arrow.
    """

    to_text: Convert | None = None
    from_text: Convert | None = None
    to_python: Callable[[Any, Type], Any] | None = None
    to_polars: Convert | None = None
    to_arrow: Callable[[Any, Type], Any] | None = None


FORMS: dict[Kind, Form] = {}
CAST_KERNELS: dict[KindPair, CastKernel] = {}
_PHYSICAL = Form()


def form_of(kind: Type) -> Form:
    return FORMS.get(kind.kind, _PHYSICAL)


def cast_kernel(source: Kind | None, to: Kind | None) -> Callable[[CastKernel], CastKernel]:
    """Register the kernel of a rule in `CAST_RULES`. None stands for every kind."""

    def register(convert: CastKernel) -> CastKernel:
        CAST_KERNELS[source, to] = convert
        return convert

    return register
