"""The SQL type of each Arrow type, and how its arrays are brought into the kernels' form.

Polars misreads some Arrow types and panics on others, so each conversion also says how far Polars can be trusted.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.context import unique_names
from sqlmr.runtime.kernels.dtypes import INFINITY, dtype_of, type_of
from sqlmr.runtime.kernels.registry import now
from sqlmr.runtime.sources.annotated import annotated

_NUMBERS = {
    "bool": t.BOOLEAN,
    "float": t.FLOAT,
    "double": t.DOUBLE,
    **{f"{'u' * (kind.bounds[0] == 0)}int{8 * kind.width}": kind for kind in t.INTEGERS},
}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_MICROS_IN = {"s": 1_000_000, "ms": 1000, "us": 1}
# Their storage would pass for values, but means something else.
_REFUSED_EXTENSIONS = ("pandas.period", "arrow.parquet.variant", "parquet.variant")


class PolarsSupport(enum.IntEnum):
    """What Polars' own readers make of a file with a column of some type."""

    READS_COLUMN = enum.auto()
    READS_OTHER_COLUMNS = enum.auto()
    FAILS = enum.auto()


class NoSqlTypeError(ValueError):
    """No SQL type holds the values of an Arrow type."""


class Conversion(NamedTuple):
    """`convert` gives an Arrow array that Polars takes as it is. A UUID is still bytes in it."""

    type: Type
    convert: Callable[[Any], Any]
    support: PolarsSupport = PolarsSupport.READS_COLUMN

    def series(self, array: Any) -> pl.Series:
        """Raises a ValueError if the array is damaged, or has a value that the SQL type cannot hold."""
        array.validate(full=True)
        values = pl.Series(self.convert(array))
        return now(values, annotated(pl.col("x"), values.dtype, self.type))


def conversion_of(field: Any, annotations: Sequence[str] = ()) -> Conversion:
    """`annotations` are the Parquet logical types of the field's leaves, some of which PyArrow gives as bytes."""
    return _of_field(field, iter(annotations))


def count_leaves(kind: Any) -> int:
    """How many Parquet columns store a value of an Arrow type."""
    if isinstance(kind, pa.BaseExtensionType):
        return count_leaves(kind.storage_type)
    return sum(count_leaves(kind.field(n).type) for n in range(kind.num_fields)) or 1


def _of_field(field: Any, annotations: Iterator[str]) -> Conversion:
    """An extension type that no imported library has registered is only a note on its field."""
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if enum_type := _polars_enum(field):
        next(annotations, "")
        return _of_enum(enum_type)
    return _of_type(field.type, annotations, extension)


def _polars_enum(field: Any) -> Type | None:
    """Arrow keeps a dictionary with the values. Only Polars notes an enum's labels on its field, in the schema."""
    if not (field.metadata and is_ordered_text(field.type)):
        return None
    found = type_of(pl.Schema(pa.schema([field])).dtypes()[0])
    return found if found and found.is_enum else None


def is_ordered_text(kind: Any) -> bool:
    return isinstance(kind, pa.DictionaryType) and kind.ordered and kind.value_type in _TEXTS


def conversion_with_labels(field: Any, chunks: Sequence[Any]) -> Conversion:
    """For a column that is all at hand. An ordered dictionary of texts is an ENUM if all chunks have the same one."""
    if is_ordered_text(field.type) and all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks):
        labels = pl.Series(chunks[0].dictionary).drop_nulls().unique(maintain_order=True)
        if len(labels):
            return _of_enum(t.enum_of(labels))
    return conversion_of(field)


def _of_enum(kind: Type) -> Conversion:
    def convert(array: Any) -> Any:
        labels = pl.Series(array.dictionary)
        codes = labels.cast(pl.Enum(kind.labels), strict=False).to_physical().cast(dtype_of(kind))
        if codes.null_count() > labels.null_count():
            raise ValueError("it has a value that is not among its ENUM's labels")
        return codes.gather(pl.Series(array.indices)).to_arrow()

    return Conversion(kind, convert)


def _of_type(kind: Any, annotations: Iterator[str], extension: str = "") -> Conversion:
    if extension in _REFUSED_EXTENSIONS or _is_variant(kind):
        raise NoSqlTypeError(f"SQL has no type for {extension or 'VARIANT'}")
    if isinstance(kind, pa.BaseExtensionType):
        stored = _of_type(kind.storage_type, annotations, kind.extension_name)
        return stored._replace(convert=lambda array: stored.convert(array.storage))
    if isinstance(kind, pa.DictionaryType):
        entries = _of_type(kind.value_type, annotations)
        return entries._replace(convert=lambda array: _take(entries.convert(array.dictionary), array.indices))
    if isinstance(kind, pa.RunEndEncodedType):
        runs = _of_type(kind.value_type, annotations)
        return Conversion(runs.type, lambda array: _take(runs.convert(array.values), _runs(array)), PolarsSupport.FAILS)
    if isinstance(kind, (pa.MapType, *_LISTS, *_LIST_VIEWS)):
        return _of_list(kind, _of_field(kind.field(0), annotations))
    if isinstance(kind, pa.StructType) and kind.num_fields:
        return _of_struct([field.name for field in kind], [_of_field(field, annotations) for field in kind])
    return _of_leaf(kind, next(annotations, ""), extension)


def _is_variant(kind: Any) -> bool:
    """PyArrow gives Parquet's VARIANT as the struct that stores it."""
    if not isinstance(kind, pa.StructType):
        return False
    fields = {field.name: field for field in kind}
    has_shape = fields.keys() - {"typed_value"} == {"metadata", "value"}
    return (
        has_shape and fields["metadata"].type == fields["value"].type == pa.binary() and not fields["metadata"].nullable
    )


def _of_leaf(kind: Any, annotation: str, extension: str) -> Conversion:
    misread = PolarsSupport.READS_OTHER_COLUMNS
    if annotation == "UUID" or extension == "arrow.uuid":
        return Conversion(t.UUID, _cast_to(pa.large_binary()))
    if annotation == "JSON" or extension == "arrow.json":
        return Conversion(t.JSON, _cast_to(pa.large_string()))
    if annotation == "Enum":
        return Conversion(t.VARCHAR, _cast_to(pa.large_string()))
    if annotation == "Interval":
        return Conversion(t.INTERVAL, _parquet_intervals, PolarsSupport.FAILS)
    if extension == "arrow.bool8":
        return Conversion(t.BOOLEAN, _cast_to(pa.bool_()), misread)
    if str(kind) in _NUMBERS:
        return Conversion(_NUMBERS[str(kind)], lambda array: array)
    if kind in _TEXTS:
        return Conversion(t.VARCHAR, lambda array: array)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return Conversion(t.BLOB, _cast_to(pa.large_binary()))
    if pa.types.is_decimal(kind):
        return _of_decimal(kind)
    if pa.types.is_timestamp(kind):
        return _of_timestamp(kind)
    if pa.types.is_date(kind):
        return Conversion(t.DATE, _cast_to(pa.date32()), misread if kind == pa.date64() else PolarsSupport.READS_COLUMN)
    if pa.types.is_time(kind):  # Polars makes 24:00:00 a NULL
        return Conversion(t.TIME, _cast_to(pa.time64("ns")), misread)
    if pa.types.is_duration(kind):
        return Conversion(t.INTERVAL, _durations, misread)
    if kind == pa.month_day_nano_interval():
        return Conversion(t.INTERVAL, _arrow_intervals, PolarsSupport.FAILS)
    if kind == pa.float16():
        return Conversion(t.FLOAT, _cast_to(pa.float32()))
    if kind == pa.null():
        return Conversion(t.NULL, lambda array: pa.nulls(len(array), pa.int32()))
    raise NoSqlTypeError(f"SQL has no type for {kind}")


def _cast_to(kind: Any) -> Callable[[Any], Any]:
    return lambda array: array.cast(kind)


def _take(values: Any, indices: Any) -> Any:
    """By Polars, since PyArrow cannot take from every type."""
    return pl.Series(values).gather(pl.Series(indices)).to_arrow()


def _of_decimal(kind: Any) -> Conversion:
    scale = max(kind.scale, 0)
    precision = max(kind.precision - kind.scale, 0) + scale
    if precision > t.MAX_PRECISION:  # through text, which alone gives the nearest DOUBLE
        return Conversion(
            t.DOUBLE, lambda array: array.cast(pa.string()).cast(pa.float64()), PolarsSupport.READS_OTHER_COLUMNS
        )
    support = PolarsSupport.READS_COLUMN
    if (precision, scale) != (kind.precision, kind.scale) or pa.types.is_decimal256(kind):
        support = PolarsSupport.READS_OTHER_COLUMNS
    return Conversion(t.decimal(precision, scale), _cast_to(pa.decimal128(precision, scale)), support)


def _of_timestamp(kind: Any) -> Conversion:
    if kind.unit == "ns" and not kind.tz:
        return Conversion(t.TIMESTAMP_NS, lambda array: array)
    support = PolarsSupport.READS_OTHER_COLUMNS if kind.unit == "s" else PolarsSupport.READS_COLUMN
    if kind.tz and not _polars_knows(kind):
        support = PolarsSupport.FAILS

    def convert(array: Any) -> Any:
        return pa.array(_micros(array), pa.timestamp("us"), mask=_nulls(array))

    return Conversion(t.TIMESTAMPTZ if kind.tz else t.TIMESTAMP, convert, support)


def _polars_knows(zoned: Any) -> bool:
    """It has no offsets such as +05:30, and not every zone's name."""
    try:
        pl.from_arrow(pa.table({"at": pa.nulls(0, zoned)}))
    except pl.exceptions.PolarsError:
        return False
    return True


def _nulls(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False)


def _micros(array: Any) -> Any:
    """Timestamps or durations, in microseconds."""
    counts = array.view(pa.int64()).fill_null(0).to_numpy()
    is_infinite = np.abs(counts) == INFINITY
    if array.type.unit == "ns":
        return np.where(is_infinite, counts, counts // 1000)
    factor = _MICROS_IN[array.type.unit]
    if factor > 1 and (((counts > INFINITY // factor) | (counts < -(INFINITY // factor))) & ~is_infinite).any():
        raise ValueError("a time is out of range")
    return np.where(is_infinite, counts, counts * factor)


def _intervals(array: Any, months: Any, days: Any, micros: Any) -> Any:
    parts = [pa.array(months, pa.int32()), pa.array(days, pa.int32()), pa.array(micros, pa.int64())]
    return pa.StructArray.from_arrays(parts, t.Interval._fields, mask=array.is_null())


def _durations(array: Any) -> Any:
    micros = _micros(array)
    within_day = np.fmod(micros, t.DAY_MICROS)
    return _intervals(array, np.zeros(len(array), np.int32), (micros - within_day) // t.DAY_MICROS, within_day)


def _records(array: Any, layout: str) -> Any:
    """The values of an array of fixed width, as NumPy reads them by a layout."""
    return np.frombuffer(array.buffers()[1] or b"", layout, array.offset + len(array))[array.offset :]


def _arrow_intervals(array: Any) -> Any:
    values = _records(array, "i4,i4,i8")
    return _intervals(array, values["f0"], values["f1"], (values["f2"] - np.fmod(values["f2"], 1000)) // 1000)


def _parquet_intervals(array: Any) -> Any:
    values = _records(array, "<i4,<i4,<u4")
    return _intervals(array, values["f0"], values["f1"], values["f2"].astype(np.int64) * 1000)


def _runs(array: Any) -> Any:
    """The number of each row's run."""
    return np.searchsorted(array.run_ends.to_numpy(), np.arange(len(array)) + array.offset, side="right")


def _of_list(kind: Any, element: Conversion) -> Conversion:
    def convert(array: Any) -> Any:
        if isinstance(kind, pa.MapType):
            array = array.view(pa.list_(kind.field(0)))
        lengths = array.value_lengths().fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        items = array.flatten() if offsets[-1] else array.values[:0]  # it cannot flatten some types to nothing
        return pa.LargeListArray.from_arrays(offsets, element.convert(items), mask=array.is_null())

    support = element.support
    if isinstance(kind, _LIST_VIEWS):
        support = PolarsSupport.FAILS
    elif isinstance(kind, pa.FixedSizeListType) and not kind.list_size:
        support = max(support, PolarsSupport.READS_OTHER_COLUMNS)
    if isinstance(kind, pa.MapType):
        return Conversion(t.map_of(*element.type.children), convert, support)
    size = kind.list_size if isinstance(kind, pa.FixedSizeListType) else 0
    return Conversion(t.array_of(element.type, size) if size else t.list_of(element.type), convert, support)


def _of_struct(names: Sequence[str], children: Sequence[Conversion]) -> Conversion:
    def convert(array: Any) -> Any:
        fields = [child.convert(values) for child, values in zip(children, array.flatten(), strict=True)]
        return pa.StructArray.from_arrays(fields, [f"f{n}" for n in range(len(fields))], mask=array.is_null())

    support = max(child.support for child in children)
    if len(set(names)) < len(names):
        support = PolarsSupport.FAILS
    return Conversion(t.struct_of([child.type for child in children], unique_names(names)), convert, support)
