"""Kernels for comparisons and conditions."""

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call
from sqlmr.errors import DataError, IntegrityError
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.ordering import equality_key, order_key
from sqlmr.runtime.kernels.registry import constant_at, direct, fail_where, in_batches, kernel

direct({"not": pl.Expr.not_, "is_null": pl.Expr.is_null})


@kernel("same", inline=True)
def _same(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    kind = call.args[0].type
    return equality_key(left, kind).eq_missing(equality_key(right, kind))


@kernel(*logic.COMPARISONS, inline=True)
def _compare(call: Call, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    kind, holds = call.args[0].type, logic.COMPARISONS[call.name]
    if call.name in ("=", "<>") or not kind.children:
        result: pl.Expr = holds(equality_key(left, kind), equality_key(right, kind))
        return result

    def by_rank(left: pl.Series, right: pl.Series) -> pl.Series:
        ranks = pl.concat([left, right]).rank("dense")
        compared: pl.Series = holds(ranks.head(len(left)), ranks.tail(len(right)))
        return compared

    return in_batches([order_key(left, kind), order_key(right, kind)], t.BOOLEAN, by_rank)


@kernel("in", inline=True)
def _member(call: Call, value: pl.Expr, items: pl.Expr) -> pl.Expr:
    return value.is_in(series_of(constant_at(call, 1), call.args[0].type).implode())


def extreme(name: str, values: pl.Expr, kind: t.Type) -> pl.Expr:
    """The min or max of a group or a list. NaN is the greatest number."""
    if kind.children or kind == t.INTERVAL:
        by = order_key(values, kind)
        return values.sort_by(by, descending=name == "max", nulls_last=True, maintain_order=True).first()
    return values.min() if name == "min" else values.nan_max() if kind.is_float else values.max()


@kernel("greatest", "least")
def _greatest(call: Call, *values: pl.Expr) -> pl.Expr:
    name, kind = "max" if call.name == "greatest" else "min", call.type
    if kind.is_float or kind.children or kind in (t.INTERVAL, t.BLOB):
        return pl.list(*values).list.eval(extreme(name, pl.element(), kind)).list.first()
    return (pl.max_horizontal if name == "max" else pl.min_horizontal)(values).cast(dtype_of(kind))


@kernel("only_row")
def _only_row(call: Call, value: pl.Expr, rows: pl.Expr) -> pl.Expr:
    return fail_where(rows > 1, value, call.type, "A subquery used as a value gave more than one row.")


@kernel("in_place")
def _in_place(call: Call, value: pl.Expr) -> pl.Expr:
    return value


@kernel("error", "violation")
def _error(call: Call, message: pl.Expr) -> pl.Expr:
    kind = IntegrityError if call.name == "violation" else DataError

    def check(messages: pl.Series) -> pl.Series:
        if messages.null_count() < len(messages):
            raise kind(messages.drop_nulls()[0])
        return messages.cast(dtype_of(t.NULL))

    return in_batches([message], t.NULL, check)
