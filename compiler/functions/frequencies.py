"""Aggregates that depend only on how often each value occurs. `aggregates.over_counts` computes their primitives."""

import math
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import AggregateCall, Call, Effect, Literal, Scalar, double, null, text
from sqlmr.compiler.functions.aggregates import aggregate, checked_count, count, entropy_term
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.conditionals import compare, unless_null
from sqlmr.compiler.functions.lambdas import transformed
from sqlmr.compiler.functions.lists import field_at, lists
from sqlmr.compiler.functions.maps import retyped
from sqlmr.compiler.functions.table import call

_NO_BIN = 0  # the number of the bin for other values; the real ones count from 1


@aggregate("entropy", "ANY")
def _entropy(value: Scalar) -> Scalar:
    """In bits. In this form it is exactly 0 for one value, however often that occurs."""
    spread = call("-", entropy_term(count(value)), AggregateCall("information", (value,), t.DOUBLE))
    return logic.coalesce(call("/", spread, call("*", count(value), math.log(2))), double(0.0))


@aggregate("approx_top_k", "ANY, const BIGINT")
def _most_common(value: Scalar, number: Scalar) -> Scalar:
    """Exact. Of equally common values, the least comes first."""
    ranked = AggregateCall("commonest", (value, checked_count(number)), t.list_of(t.struct_of([t.BIGINT, value.type])))
    return transformed(ranked, lambda entry: field_at(entry, 1))


def _frequencies(value: Scalar) -> Scalar:
    return AggregateCall("frequencies", (value,), t.list_of(t.struct_of([value.type, t.UBIGINT])))


aggregate.define("histogram", "ANY", lambda value: retyped(_frequencies(value), t.map_of(value.type, t.UBIGINT)))


def _other_bin(kind: t.Type) -> Scalar | None:
    """The key under which a histogram counts the values that are in no bin, if the type has one to spare."""
    if kind.is_integer:
        return Literal(kind.bounds[1], kind)
    if kind.is_float or kind.is_timestamp or kind == t.DATE:
        return cast(text("infinity"), kind)
    if kind.is_struct:
        return Literal((None,) * len(kind.children), kind)
    spare = {"VARCHAR": "", "BLOB": b"", "LIST": ()}.get(kind.kind)
    return cast(text("24:00:00"), kind) if kind == t.TIME else None if spare is None else Literal(spare, kind)


def _bins_of_group(value: Scalar, bins: Scalar) -> Scalar:
    """Each row is counted by its own bins, so those must be the same in all rows that have a value."""
    has_value = logic.is_not_null(value)
    hashed = logic.only_if(has_value, call("hash", bins))
    differ = compare("<>", *[AggregateCall(end, (hashed,), hashed.type) for end in ("min", "max")])
    message = text("The bins of a histogram must be the same in all rows of a group.")
    return Call(
        "checked", (differ, AggregateCall("first", (bins,), bins.type, has_value), message), bins.type, Effect.FAILS
    )


def _binned(is_exact: bool, value: Scalar, bins: Scalar) -> Scalar:
    """Each bin is given by its upper end, or if `is_exact` by its one value."""
    if value.type.is_decimal:
        value, bins = cast(value, t.DOUBLE), cast(bins, t.list_of(t.DOUBLE))
    kind, other = value.type, _other_bin(value.type)
    edges = Call("bin_edges", (bins,), bins.type, Effect.FAILS)
    number = Call("bin_number", (value, bins, Literal(is_exact, t.BOOLEAN)), t.BIGINT)
    if not isinstance(bins, Literal):
        edges = edges.but(args=(_bins_of_group(value, bins),))

    counted = _frequencies(number)
    if other and other.effect:  # a key that sqlmr cannot hold is an error only where it is needed
        numbers = transformed(counted, lambda entry: field_at(entry, 0))
        other = logic.only_if(call("list_contains", numbers, Literal(_NO_BIN, t.BIGINT)), other)
    return Call("bin_counts", (counted, edges, other or null(kind)), t.map_of(kind, t.UBIGINT))


aggregate.define("histogram", "T, T[]", partial(_binned, False))
aggregate.define("histogram_exact", "T, T[]", partial(_binned, True))


@lists("is_histogram_other_bin", "ANY")
def _is_other_bin(key: Scalar) -> Scalar:
    other = None if key.type == t.TIME else _other_bin(key.type)  # no TIME is 24:00:00
    return unless_null([key], compare("same", key, other) if other else Literal(False, t.BOOLEAN))


@lists("equi_width_bins", "ANY, ANY, BIGINT, BOOLEAN")
def _equi_width_bins(low: Scalar, high: Scalar, number: Scalar, is_nice: Scalar) -> Scalar:
    """The upper ends of bins of one width. Nice ones are round numbers, and may be more or fewer than was asked."""
    low, high = unify([low, high], "equi_width_bins")
    kind = t.DOUBLE if low.type.is_decimal else low.type
    if kind.is_numeric or kind.is_timestamp or kind == t.DATE:
        held = t.BIGINT if kind.is_integer else t.DOUBLE if kind.is_float else t.TIMESTAMP
        args = cast(low, held), cast(high, held), number, is_nice
        return cast(Call("equi_width_bins", args, t.list_of(held), Effect.FAILS), t.list_of(kind))
    refusal = call("error", f"equi_width_bins takes numbers, dates or timestamps, not {kind}.")
    return cast(refusal, t.list_of(kind))
