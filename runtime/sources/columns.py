"""The columns of typed outside data: their fields, those that cannot be read, and how files line up by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.binder.context import unique_names
from sqlmr.compiler.catalog import Field
from sqlmr.compiler.functions.casts import mix
from sqlmr.errors import SourceError
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import dtype_of, type_of
from sqlmr.runtime.kernels.registry import in_batches
from sqlmr.runtime.sources.members import Member


@dataclass(frozen=True)
class UnreadableField(Field):
    """A column that fails only the queries that read it. Its type is NULL, with which any expression binds."""

    message: str = ""


def unreadable(name: str, source: str, reason: object) -> UnreadableField:
    return UnreadableField(name, t.NULL, message=column_message(name, source, reason))


def column_message(name: str, source: str, reason: object) -> str:
    cause = str(reason).partition("\n")[0].rstrip(".")
    return f'Cannot read the column "{name}" of {source}: {cause}.'


def check_readable(fields: Iterable[Field]) -> None:
    for field in fields:
        if isinstance(field, UnreadableField):
            raise SourceError(field.message)


def field_names(written: Iterable[str], source: str) -> list[str]:
    if not (names := unique_names(written)):
        raise SourceError(f"{source} has no columns.")
    return names


def field_of(name: str, dtype: object, source: str) -> Field:
    """The field for a column that Polars reads."""
    kind = type_of(dtype)
    return Field(name, kind) if kind else unreadable(name, source, f"SQL has no type for {dtype}")


def aligned(
    rows: pl.LazyFrame, stored: Mapping[str | Field, tuple[pl.Expr, t.Type]], fields: Sequence[Field], source: str
) -> pl.LazyFrame:
    """The wanted fields of a file. `stored` has the values and types of those that it has, by lower-case name.

    A member is taken from its struct, unless it is there under its own field.
    """
    columns = {}
    for number, field in enumerate(fields):
        if not (own := stored.get(field) or stored.get(field.name.lower())):
            value = pl.lit(None, dtype_of(field.type))
        elif isinstance(field, Member) and field not in stored:
            value = field.taken_from(as_field(*own, field.struct, source))
        else:
            value = as_field(*own, field, source)
        columns[f"\0{number}"] = value
    if columns and all(value.meta.is_column_selection() for value in columns.values()):
        return rows.select(**columns)
    columns = columns or {"\0": pl.lit(True)}  # constants need the rows beside them
    return rows.with_columns(**columns).select(list(columns))


def as_field(value: pl.Expr, kind: t.Type, field: Field, source: str) -> pl.Expr:
    """A column of an unrelated type is taken only if it is empty."""
    if (kind, field.type) == (t.VARCHAR, t.JSON):  # as with a file's own JSON, only a function that parses it checks it
        return value
    if mix(kind, field.type) or field.type == t.VARCHAR or kind == field.type.stored:
        return checked(value, kind, field.type)

    def nulls(values: pl.Series) -> pl.Series:
        if values.count():
            raise SourceError(column_message(field.name, source, f"it is {kind}, but the table's is {field.type}"))
        return pl.Series(dtype=dtype_of(field.type)).clear(len(values))

    return in_batches([value], field.type, nulls)
