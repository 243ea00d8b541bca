"""The partitions of a distributed pandas frame, in the kernels' form.

The frame declares one dtype for each column, but its partitions need not keep to it: integers turn into floats where
a join has left gaps, and a column of objects may hold anything. Each is converted if that changes no value.
"""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.casts import castable, mix
from sqlmr.errors import DataError, SourceError
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import dtype_of
from sqlmr.runtime.kernels.failures import translating_errors
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.shuffle.threads import overlapped
from sqlmr.runtime.sources.columns import column_message
from sqlmr.runtime.sources.frames import CONVERSION_ERRORS, converted

_X = pl.col("x")


@dataclass(frozen=True)
class PartitionColumn:
    """A field, and where it is in a partition: under its `label`, or at its `place` if the labels repeat."""

    table: str
    field: Field
    label: Hashable
    place: int | None = None

    def type_in(self, partition: Any) -> Type:
        """That of its values there, with room for other partitions' digits; NULL if it has none."""
        kind, values = self._converted(partition)
        return _widened(kind) if values.count() else t.NULL

    def values_in(self, partition: Any) -> pl.Series:
        kind, values = self._converted(partition)
        if kind == self.field.type:
            return values
        if not values.count():
            return pl.Series(dtype=dtype_of(self.field.type)).clear(len(values))
        if (cast := _cast_without_loss(values, kind, self.field.type)) is None:
            raise self._error(
                f"it is {self.field.type}, but a partition has values of {kind} that do not fit. "
                "Give the column its real dtype, with `meta` or `astype`"
            )
        return cast

    def _converted(self, partition: Any) -> tuple[Type, pl.Series]:
        try:
            column = partition[self.label] if self.place is None else partition.iloc[:, self.place]
        except (LookupError, AttributeError, TypeError):
            raise self._error("a partition does not have it") from None
        if column.dtype.name == "category" and not self.field.type.is_enum:
            column = column.cat.as_unordered()
        try:
            return converted(column)
        except CONVERSION_ERRORS as error:
            raise self._error(error) from None

    def _error(self, reason: object) -> SourceError:
        return SourceError(column_message(self.field.name, f'"{self.table}"', reason))


def rows_of(partition: Any, columns: Sequence[PartitionColumn]) -> pl.DataFrame:
    """Named by position. With no columns, any that has the right number of rows."""
    values = overlapped(functools.partial(column.values_in, partition) for column in columns)
    named = {str(place): each for place, each in enumerate(values)}
    return pl.DataFrame(named or {"filler": pl.repeat(True, len(partition), eager=True)})


def _widened(kind: Type) -> Type:
    if kind.is_decimal:
        return t.decimal(t.MAX_PRECISION, kind.scale)
    return replace(kind, children=tuple(map(_widened, kind.children)))


def _cast_without_loss(values: pl.Series, kind: Type, to: Type) -> pl.Series | None:
    """Any value can be text. Otherwise it must come back the same, which is not tried for structs of fewer fields."""
    if not castable(kind, to) or (kind == t.VARCHAR and not to.is_enum):
        return None
    try:
        with translating_errors():
            cast = now(values, checked(_X, kind, to))
            is_sure = to == t.VARCHAR or (bool(kind.children) and mix(kind, to) == to)
            return cast if is_sure or (castable(to, kind) and now(cast, checked(_X, to, kind)).equals(values)) else None
    except DataError:
        return None
