"""The options of the readers, under DuckDB's names."""

import codecs
import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.constants import type_named
from sqlmr.errors import BindError, did_you_mean

_SYNONYMS = {
    "sep": "delim",
    "delimiter": "delim",
    "separator": "delim",
    "column_names": "names",
    "dtypes": "types",
    "column_types": "types",
    "null": "nullstr",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
}
# These guide DuckDB's guesses or its memory. sqlmr reads every row before it decides, so they change nothing.
_NEEDLESS = (
    "auto_detect",
    "buffer_size",
    "max_line_size",
    "maximum_object_size",
    "maximum_line_size",
    "new_line",
    "parallel",
    "sample_size",
    "strict_mode",
    "union_by_name",
)
_ALL = "parquet arrow delta csv json excel lines"
_TEXT = "csv json lines"
_GRID = "csv excel"
_TYPED = "csv excel json"


def flag(value: object) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError("true or false")
    return str(value).lower() in ("true", "1")


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def character(value: object) -> str:
    spelt = text(value).replace("\\t", "\t")
    if len(spelt) > 1 or not spelt.isascii() or spelt.isalnum() or spelt in ("\r", "\n"):
        raise ValueError("one ASCII character that is no letter, digit or line end")
    return spelt


def choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return str(value).lower()

    return parse


def _count(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise ValueError("a whole number, 0 or more")
    return value


def _list_of(item: Callable[[object], Any]) -> Callable[[object], tuple[Any, ...]]:
    return lambda value: tuple(map(item, value if isinstance(value, list | tuple) else [value]))


def _types(value: object) -> tuple[tuple[str | int, Type], ...]:
    if not isinstance(value, Mapping | list | tuple):
        raise ValueError("types by name, as in {'zip': 'VARCHAR'}, or a list of types")
    pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
    return tuple((key, type_named(text(kind))) for key, kind in pairs)


def _encoding(value: object) -> str:
    try:
        b"".decode(text(value)), "".encode(text(value))
        return codecs.lookup(text(value)).name
    except LookupError:
        raise ValueError("the name of an encoding, such as 'utf-8', 'latin-1' or 'shift_jis'") from None


def _cells(value: object) -> str:
    if not re.fullmatch(r"[A-Z]{1,3}[1-9]\d*:[A-Z]{1,3}([1-9]\d*)?", text(value).upper()):
        raise ValueError("cells such as 'B2:F40', or 'B2:F' for all rows from there")
    return text(value).upper()


def _option(parse: Callable[[object], Any], formats: str, default: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"parse": parse, "formats": formats.split()})


@dataclass(frozen=True)
class Options:
    """None leaves it to the reader."""

    filename: bool = _option(flag, _ALL, False)
    hive_partitioning: bool = _option(flag, _ALL, True)
    version: int | None = _option(_count, "delta")
    compression: str = _option(choice("auto", "none", "gzip", "zstd", "bz2"), _TEXT, "auto")
    encoding: str | None = _option(_encoding, _TEXT)
    format: str = _option(choice("auto", "array", "newline_delimited", "nd", "unstructured"), "json", "auto")
    sheet: str | None = _option(text, "excel")
    range: str | None = _option(_cells, "excel")
    delim: str | None = _option(character, "csv")
    quote: str = _option(character, "csv", '"')
    escape: str | None = _option(character, "csv")
    comment: str = _option(character, "csv", "")
    header: bool | None = _option(flag, _GRID)
    skip: int | None = _option(_count, _GRID)
    skip_lines: tuple[int, ...] | None = _option(_list_of(_count), _GRID)
    names: tuple[str, ...] = _option(_list_of(text), _GRID, ())
    normalize_names: bool = _option(flag, _GRID, False)
    nullstr: tuple[str, ...] | None = _option(_list_of(text), _GRID)
    all_varchar: bool = _option(flag, _GRID, False)
    decimal_separator: str | None = _option(choice(".", ","), _GRID)
    thousands: str | None = _option(choice(".", ",", " ", "'", ""), _GRID)
    allow_quoted_nulls: bool | None = _option(flag, "csv")
    null_padding: bool = _option(flag, "csv", False)
    ignore_errors: bool = _option(flag, "csv json", False)
    columns: tuple[tuple[str | int, Type], ...] = _option(_types, _TYPED, ())
    types: tuple[tuple[str | int, Type], ...] = _option(_types, _TYPED, ())
    dateformat: str | None = _option(text, _TYPED)
    timestampformat: str | None = _option(text, _TYPED)

    @classmethod
    def of(cls, format: str, given: Mapping[str, Any]) -> Self:
        known = {field.name: field for field in dataclasses.fields(cls) if format in field.metadata["formats"]}
        values = {}
        for written, value in given.items():
            name = _SYNONYMS.get(written.lower(), written.lower())
            if name in known:
                values[name] = parsed(written, value, known[name].metadata["parse"])
            elif name not in _NEEDLESS:
                hint = did_you_mean(name, known) or f" The options are {', '.join(known)}."
                raise BindError(f'The {format} reader has no option "{written}".{hint}')
        return cls(**values)


def parsed(name: str, value: object, parse: Callable[[object], Any]) -> Any:
    try:
        return parse(value)
    except ValueError as wanted:
        raise BindError(f"The option {name} takes {wanted}, not {value!r}.") from None
