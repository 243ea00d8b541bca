"""Decides which files and row groups cannot meet a condition."""

import bisect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra.scalars import Call, Column, Effect, Literal, Scalar, null
from sqlmr.compiler.algebra.types import BOOLEAN, Type
from sqlmr.errors import Error
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import where
from sqlmr.runtime.kernels.failures import translating_errors

# The least and the greatest value of some rows; None if they are not known.
Zone = tuple[Any, Any] | None

_TESTS: dict[str, Callable[[Any, Any, Any], bool]] = {
    "=": lambda low, high, value: low <= value <= high,
    "<": lambda low, high, value: low < value,
    "<=": lambda low, high, value: low <= value,
    ">": lambda low, high, value: high > value,
    ">=": lambda low, high, value: high >= value,
    **dict.fromkeys(("like", "starts_with"), lambda low, high, start: low[: len(start)] <= start <= high),
    "in": lambda low, high, values: bisect.bisect_left(values, low) < bisect.bisect_right(values, high),
}


def is_ordered(kind: Type) -> bool:
    """Whether Python orders its values as SQL does, and bounds leave none out, as they do a float's NaN."""
    return kind.is_exact or kind.kind in ("VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "UUID")


def can_prune(kind: Type) -> bool:
    """A DOUBLE has zones only where it is known to have no NaN."""
    return is_ordered(kind) or kind.kind == "DOUBLE"


def may_match(condition: Scalar, zones: Callable[[Column], Sequence[Zone] | None]) -> list[bool] | None:
    """For each zone, whether a row of it may meet the condition. None if the zones cannot tell."""
    match condition:
        case Call("and" | "or" as name, terms):
            answers = [may_match(term, zones) for term in terms if term != null(BOOLEAN)]
            known = [answer for answer in answers if answer is not None]
            if known and (name == "and" or len(known) == len(answers)):
                return list(map(all if name == "and" else any, zip(*known, strict=True)))
        case Call(name, (Column() as column, Literal(value))) if name in _TESTS and can_prune(column.type):
            if value is not None and value == value and (own := zones(column)) is not None:
                if name == "in":
                    value = sorted(item for item in value if item is not None and item == item)
                elif name == "like":
                    value = re.split("[%_]", value)[0]
                return [zone is None or _TESTS[name](*zone, value) for zone in own]
    return None


def matching_rows(condition: Scalar, columns: Mapping[Column, pl.Series]) -> set[int] | None:
    """The rows whose values do not rule the condition out. None if it says nothing about these columns."""
    terms = [
        term
        if term.columns <= columns.keys() and term.effect < Effect.PINNED
        else logic.implied(term, frozenset(columns))
        for term in logic.conjuncts(condition)
        if not term.columns.isdisjoint(columns)
    ]
    if not terms:
        return None
    rows = pl.LazyFrame({name_of(column): values for column, values in columns.items()}).with_row_index()
    try:
        with translating_errors():
            return set(where(rows, logic.all_of(terms)).select("index").collect().to_series())
    except Error:  # the query raises it again if it reaches such a row
        return None
