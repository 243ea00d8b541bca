"""ENUMs, which are held as the positions of their labels."""

import functools

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.casts import convert
from sqlmr.runtime.kernels.forms import FORMS, Form, cast_kernel
from sqlmr.runtime.kernels.registry import look_up


@functools.lru_cache(maxsize=256)
def _polars_enum(kind: Type) -> pl.Enum:
    """Its codes have the same type as ours."""
    return pl.Enum(kind.labels)


def _to_text(value: pl.Expr, kind: Type) -> pl.Expr:
    return look_up(_polars_enum(kind).categories, value, t.VARCHAR)


FORMS["ENUM"] = Form(
    to_text=_to_text,
    from_text=lambda text, kind: text.cast(_polars_enum(kind), strict=False).to_physical(),
    to_python=lambda code, kind: kind.labels[code],
    to_polars=lambda value, kind: value.cat.to(_polars_enum(kind)),
)


@cast_kernel("ENUM", None)
def _through_text(value: pl.Expr, source: Type, to: Type, strict: bool) -> pl.Expr:
    return convert(_to_text(value, source), t.VARCHAR, to, strict)
