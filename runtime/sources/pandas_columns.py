"""pandas columns as Arrow arrays.

PyArrow types a column of Python objects by its first values, and may silently cut the later ones to fit. Here all
of them decide, and values that no one type holds become text.
"""

import datetime as dt
import itertools
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

# The first that fits is a value's class: a bool is also an int, and a datetime a date.
_CLASSES: dict[type, Any] = {
    bool: (bool, np.bool_),
    dt.timedelta: (dt.timedelta, np.timedelta64),
    int: (int, np.integer),
    float: (float, np.floating),
    Decimal: Decimal,
    str: str,
    bytes: (bytes, bytearray, memoryview),
    dt.datetime: (dt.datetime, np.datetime64),
    dt.date: dt.date,
    dt.time: dt.time,
    uuid.UUID: uuid.UUID,
    list: (list, tuple, set, frozenset, np.ndarray),
    dict: Mapping,
    object: object,
}


def array_of(column: Any) -> Any:
    """A pandas Series, in which NaN stands for NULL."""
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        indices, labels = pa.array(codes, mask=codes < 0), array_of(column.cat.categories.to_series())
        labels = labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels
        return pa.DictionaryArray.from_arrays(indices, labels, ordered=column.cat.ordered)
    if column.dtype == object:
        return array_of_objects(column.to_numpy(na_value=None).tolist())
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder("="))
    return pa.array(column, from_pandas=True)


def array_of_objects(values: Sequence[Any]) -> Any:
    types = set(map(type, values)) - {type(None)}
    classes = {next(name for name, members in _CLASSES.items() if issubclass(each, members)) for each in types}
    try:
        array = _typed(values, classes)
    except (ValueError, TypeError, ArithmeticError, NotImplementedError):
        array = None
    return pa.array(_each(str, values), pa.large_string()) if array is None else array


def _each(convert: Any, values: Sequence[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _typed(values: Sequence[Any], classes: set[type]) -> Any:
    """None if no type but text holds them all."""
    if classes in (set(), {bool}, {str}, {bytes}, {dt.date}):
        return pa.array(values)
    if classes <= {bool, int}:
        return _integers(_each(int, values))
    if classes <= {bool, int, Decimal}:
        return pa.array(_each(lambda value: value if isinstance(value, Decimal) else Decimal(int(value)), values))
    if classes <= {bool, int, float, Decimal}:
        is_exact = all(float(value) == value for value in values if isinstance(value, int))
        return pa.array(_each(float, values), from_pandas=True) if is_exact else None
    if classes <= {dt.date, dt.datetime}:
        return _timestamps(_each(_as_datetime, values))
    if classes == {dt.timedelta}:
        return pa.array(_each(lambda value: _as_python(value, "timedelta64[us]"), values), pa.duration("us"))
    if classes == {dt.time} and not any(value and value.tzinfo for value in values):
        return pa.array(values)
    if classes == {uuid.UUID}:
        return pa.array(_each(lambda value: value.bytes, values), pa.uuid())
    if classes == {list}:
        return _lists(values)
    return _records(values) if classes == {dict} else None


def _integers(values: Sequence[int | None]) -> Any:
    try:
        return pa.array(values, pa.int64())
    except OverflowError:
        return pa.array(_each(Decimal, values), pa.decimal128(38, 0))


def _as_python(value: Any, dtype: str) -> Any:
    return value.astype(dtype).item() if isinstance(value, np.generic) else value


def _as_datetime(value: Any) -> Any:
    value = _as_python(value, "datetime64[us]")
    return value if value is None or isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())


def _timestamps(values: Sequence[Any]) -> Any:
    has_zone = {value.tzinfo is not None for value in values if value is not None}
    if len(has_zone) > 1:
        return None
    unit = "ns" if any(getattr(value, "nanosecond", 0) for value in values) else "us"
    return pa.array(values, pa.timestamp(unit, "UTC" if True in has_zone else None))


def _null_mask(values: Sequence[Any]) -> Any:
    return pa.array([value is None for value in values], pa.bool_())


def _without_missing(items: Sequence[Any]) -> list[Any]:
    """Inside lists and dicts too, NaN, NaT and pandas' NA stand for NULL."""
    return [
        None if type(item).__name__ in ("NAType", "NaTType") or (isinstance(item, float) and item != item) else item
        for item in items
    ]


def _lists(values: Sequence[Any]) -> Any:
    offsets = list(itertools.accumulate((0 if value is None else len(value) for value in values), initial=0))
    present = [value for value in values if value is not None]
    if all(isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuf" for value in present):
        items = pa.array(np.concatenate(present), from_pandas=True) if len({v.dtype for v in present}) == 1 else None
    else:
        items = None
    if items is None:
        items = array_of_objects(_without_missing([item for value in present for item in value]))
    return pa.LargeListArray.from_arrays(offsets, items, mask=_null_mask(values))


def _maps(values: Sequence[Any]) -> Any:
    keys, items = _lists(_each(list, values)), _lists(_each(lambda value: list(value.values()), values))
    if keys.values.null_count:
        raise ValueError("the key of a map cannot be NULL")
    key_values = keys.values if len(keys.values) else pa.array([], pa.string())
    return pa.MapArray.from_arrays(keys.offsets.to_numpy(), key_values, items.values, mask=_null_mask(values))


def _records(values: Sequence[Any]) -> Any:
    """Structs; or maps, unless the keys are all text."""
    keys = list(dict.fromkeys(key for value in values for key in value or ()))
    if not keys or not all(isinstance(key, str) for key in keys):
        return _maps(values)
    fields = [
        array_of_objects(_without_missing([value.get(key) if value else None for value in values])) for key in keys
    ]
    return pa.StructArray.from_arrays(fields, keys, mask=_null_mask(values))
