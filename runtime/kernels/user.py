"""Runs functions that users have written in Python."""

import datetime as dt
import functools
import io
import linecache
import marshal
import os
import pickle
import traceback
import types
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.constants import from_python
from sqlmr.compiler.functions.user import UserAggregate, UserCall, UserFunction
from sqlmr.errors import Error, FunctionError
from sqlmr.runtime.kernels import export
from sqlmr.runtime.kernels.casts import checked
from sqlmr.runtime.kernels.dtypes import dtype_of, imported, type_of
from sqlmr.runtime.kernels.literals import series_of
from sqlmr.runtime.kernels.registry import in_batches, kernel, now, shown

_AS_THEY_ARE: dict[t.Kind, type] = {"VARCHAR": str, "BIGINT": int, "DOUBLE": float}


def pickled(function: object) -> bytes:
    """cloudpickle drops the names of files, and a worker has no notebook cell to quote. Tracebacks need both."""
    import cloudpickle

    class WithSources(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            if isinstance(value, types.CodeType):
                is_file = os.path.exists(value.co_filename)
                return _restored, (marshal.dumps(value), [] if is_file else linecache.getlines(value.co_filename))
            return super().reducer_override(value)

    WithSources(stream := io.BytesIO()).dump(function)
    return stream.getvalue()


def _restored(marshalled: bytes, lines: list[str]) -> Any:
    code = marshal.loads(marshalled)
    if lines:
        linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    return code


@contextmanager
def _blaming(function: UserFunction) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)] if frames else []
        told = "".join([*lines, *traceback.format_exception_only(error)]).rstrip()
        raise FunctionError(f'The function "{function.name}" failed.\n{told}') from None


@functools.lru_cache(maxsize=256)
def _loaded(function: UserFunction) -> Any:
    with _blaming(function):
        return pickle.loads(function.code)


@kernel("user")
def _user(call: UserCall, *arguments: pl.Expr) -> pl.Expr:
    function, kinds = call.function, [argument.type for argument in call.args[1:]]
    assert function

    def apply(reached: pl.Series, *columns: pl.Series) -> pl.Series:
        wanted = reached.is_not_null()
        for column in () if function.sees_nulls else columns:
            wanted &= column.is_not_null()
        rows = [column.filter(wanted) for column in columns]
        count = int(wanted.sum())
        values = _results(function, rows, kinds, count) if count else pl.Series(dtype=dtype_of(call.type))
        return values if count == len(wanted) else values.gather((wanted.cum_sum() - 1).set(~wanted, None))

    return in_batches(arguments, call.type, apply)


def _results(function: UserFunction, columns: Sequence[pl.Series], kinds: Sequence[Type], count: int) -> pl.Series:
    code = _loaded(function)
    if function.by_batch:
        inputs = list(map(export.to_polars, columns, kinds))
        with _blaming(function):
            result = code(*inputs)
        return _from_batch(function, result, count)
    rows = zip(*map(export.to_python, columns, kinds), strict=True) if columns else [()] * count
    with _blaming(function):
        if function.kind == "aggregate":
            values = [code[2](pickle.loads(state)) for (state,) in rows]
        else:
            values = [list(code(*row) or ()) if function.kind == "table" else code(*row) for row in rows]
    return _from_values(function, values)


def _from_batch(function: UserFunction, result: Any, count: int) -> pl.Series:
    if isinstance(result, list | tuple) or str(getattr(result, "dtype", "")) == "object":
        values = _from_values(function, list(result))
    else:
        with _mismatch(function):
            series = pl.Series(result)
            kind, to = type_of(series.dtype), function.result
            is_whole = kind and kind.is_float and to.is_integer and (series == series.round()).all()
            if not kind or not (is_whole or _fits(kind, to)):
                raise TypeError(f"a {type(result).__name__} of {series.dtype}")
            values = now(series, checked(imported(pl.col("x"), series.dtype), kind, function.result))
    if len(values) != count:
        raise FunctionError(f'The function "{function.name}" got {count:,} rows, and returned {len(values):,}.')
    return values


def _fits(kind: Type, to: Type) -> bool:
    """Whether a value keeps its meaning as the other type, if it is in range."""
    if kind == t.VARCHAR or kind.is_enum:
        return to.kind in ("VARCHAR", "ENUM", "UUID", "JSON")
    is_alike = kind.kind == to.kind or (kind.is_sequence and to.is_sequence)
    if kind.children and is_alike and len(kind.children) == len(to.children):
        return all(map(_fits, kind.children, to.children))
    is_number = kind.is_numeric and to.is_numeric and (kind.is_integer or not to.is_integer)
    return kind in (to, t.NULL) or is_number or ((kind == t.DATE or kind.is_timestamp) and to.is_timestamp)


def _from_values(function: UserFunction, values: Sequence[Any]) -> pl.Series:
    with _mismatch(function):
        return series_of([_held(value, function.result) for value in values], function.result)


@contextmanager
def _mismatch(function: UserFunction) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, ArithmeticError, LookupError, Error, pl.exceptions.PolarsError) as error:
        kind = function.result.element if function.kind == "table" else function.result
        cause = str(error).splitlines()[0]
        raise FunctionError(f'The function "{function.name}" returned something that is no {kind}: {cause}') from None


def _held(value: Any, kind: Type) -> Any:
    """A Python value as literals hold it."""
    if value is None or type(value) is _AS_THEY_ARE.get(kind.kind):
        return value
    if kind.is_struct:
        fields = [value[name] for name in kind.names] if isinstance(value, Mapping) else value
        fields = fields if isinstance(fields, list | tuple) else [fields]
        if len(fields) != len(kind.children):
            raise ValueError(shown(value))
        return tuple(map(_held, fields, kind.children))
    if kind.is_map and isinstance(value, Mapping):
        entries = tuple(_held(entry, kind.element) for entry in value.items())
        if len({key for key, _ in entries} - {None}) < len(entries):
            raise ValueError(f"{shown(value)} has a key that is NULL or repeated")
        return entries
    if kind.is_sequence and not isinstance(value, str | bytes | Mapping):
        items = tuple(_held(item, kind.element) for item in value)
        if kind.is_array and len(items) != kind.size:
            raise ValueError(shown(value))
        return items
    if isinstance(value, str) and (kind.is_enum or kind == t.UUID):
        return kind.labels.index(value) if kind.is_enum else from_python(uuid.UUID(value)).value
    literal = from_python(value)
    if not _fits(literal.type, kind):
        raise TypeError(shown(value))
    if literal.value is None or literal.type == kind:
        return literal.value
    if kind.is_decimal:
        return Decimal(f"{Decimal(str(literal.value)):.{kind.scale}f}")
    if literal.type == t.DATE:
        return dt.datetime.combine(literal.value, dt.time())
    return float(literal.value) if kind.is_float else literal.value


def user_states(call: UserAggregate, groups: Sequence[pl.Expr]) -> pl.Expr:
    """From a list of each argument's values for each group. A group with no full row has no state."""
    function, kinds = call.function, [argument.type for argument in call.args]
    assert function

    def state(*columns: pl.Series) -> bytes | None:
        rows = pl.DataFrame({str(place): column for place, column in enumerate(columns)}).drop_nulls()
        if not rows.height:
            return None
        start, combine, _ = _loaded(function)
        inputs = list(map(export.to_polars, rows, kinds))
        with _blaming(function):
            if call.name == "user_map":
                return pickle.dumps(start(*inputs))
            return pickle.dumps(functools.reduce(combine, map(pickle.loads, rows.to_series())))

    def states(*lists: pl.Series) -> pl.Series:
        return pl.Series([state(*columns) for columns in zip(*lists, strict=True)], dtype=pl.Binary)

    return in_batches(groups, t.BLOB, states)
