"""The options of the readers, under DuckDB's names."""

import codecs
import dataclasses
import datetime as dt
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.binder.type_names import type_named
from sqlmr.errors import BindError, SourceError, did_you_mean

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
    "maximum_line_size": "max_line_size",
}
_ALL = "parquet arrow orc avro delta iceberg csv json excel lines"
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


def _number(value: object) -> int:
    return _count(int(value) if isinstance(value, str) and value.isascii() and value.isdecimal() else value)


def _moment(value: object) -> dt.datetime:
    """One without an offset is in UTC."""
    try:
        moment = dt.datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("a timestamp") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)


def _size(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError("a number of bytes, 1 or more")
    return value


def _sample_size(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or (value < 1 and value != -1):
        raise ValueError("a number of rows, or -1 for all")
    return value


def _limit(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < -1:
        raise ValueError("a whole number, or -1 for no limit")
    return value


def _strict_mode(value: object) -> bool:
    if not flag(value):
        raise ValueError("only true (null_padding fills in short rows, and ignore_errors leaves out broken ones)")
    return True


def _line_end(value: object) -> str:
    spelt = text(value).replace("\\r", "\r").replace("\\n", "\n")
    if spelt not in ("\n", "\r\n", "\r"):
        raise ValueError(r"'\n', '\r\n' or '\r'")
    return spelt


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
    """A reader's options. Each is obeyed, or its value refused. None leaves the matter to the reader."""

    filename: bool = _option(flag, _ALL, False)
    hive_partitioning: bool = _option(flag, _ALL, True)
    union_by_name: bool = _option(flag, _ALL, True)
    binary_as_string: bool = _option(flag, "parquet", False)
    version: int | None = _option(_number, "delta iceberg")
    snapshot_from_id: int | None = _option(_number, "iceberg")
    snapshot_from_timestamp: dt.datetime | None = _option(_moment, "iceberg")  # noqa: RUF009
    allow_moved_paths: bool = _option(flag, "iceberg", False)
    compression: str = _option(choice("auto", "none", "gzip", "zstd", "bz2"), _TEXT, "auto")
    encoding: str | None = _option(_encoding, _TEXT)
    format: str = _option(choice("auto", "array", "newline_delimited", "nd", "unstructured"), "json", "auto")
    records: str = _option(choice("auto", "true", "false"), "json", "auto")
    maximum_depth: int = _option(_limit, "json", -1)
    map_inference_threshold: int = _option(_limit, "json", 200)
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
    ignore_errors: bool = _option(flag, _TYPED, False)
    columns: tuple[tuple[str | int, Type], ...] = _option(_types, _TYPED, ())
    types: tuple[tuple[str | int, Type], ...] = _option(_types, _TYPED, ())
    dateformat: str | None = _option(text, _TYPED)
    timestampformat: str | None = _option(text, _TYPED)
    auto_detect: bool = _option(flag, "csv json", True)
    sample_size: int = _option(_sample_size, _TYPED, -1)
    strict_mode: bool = _option(_strict_mode, "csv", True)
    new_line: str | None = _option(_line_end, "csv")
    parallel: bool = _option(flag, _TEXT, True)
    buffer_size: int | None = _option(_size, _TEXT)
    max_line_size: int | None = _option(_size, "csv")
    maximum_object_size: int | None = _option(_size, "json")

    @classmethod
    def of(cls, format: str, given: Mapping[str, Any]) -> Self:
        known = {field.name: field for field in dataclasses.fields(cls) if format in field.metadata["formats"]}
        values: dict[str, Any] = {}
        for written, value in given.items():
            name = _SYNONYMS.get(written.lower(), written.lower())
            if name not in known:
                hint = did_you_mean(name, known) or f" The options are {', '.join(known)}."
                raise BindError(f'The {format} reader has no option "{written}".{hint}')
            value = parsed(written, value, known[name].metadata["parse"])
            if values.setdefault(name, value) != value:
                raise BindError(f"The option {name} is given twice, with different values.")
        if values.get("auto_detect") is False:
            if not (values.get("columns") or (format == "csv" and values.get("types"))):
                raise BindError("With auto_detect = false, give the option columns, as in columns = {id: 'INTEGER'}.")
            values = _undetected(values) | values if format == "csv" else values
        options = cls(**values)
        options._check_marks()
        return options

    def _check_marks(self) -> None:
        for names in ("delim", "quote", "comment"), ("delim", "escape"), ("decimal_separator", "thousands"):
            for first, second in itertools.combinations(names, 2):
                if getattr(self, first) and getattr(self, first) == getattr(self, second):
                    raise BindError(f"The options {first} and {second} cannot both be {getattr(self, first)!r}.")


def _undetected(given: Mapping[str, Any]) -> dict[str, Any]:
    """What a CSV file is taken to be when nothing may be detected."""
    point = "," if given.get("thousands") == "." else "."
    layout = {"delim": ",", "escape": "", "header": False, "skip": 0, "skip_lines": ()}
    return layout | {"all_varchar": True, "decimal_separator": point, "thousands": ""}


def check_same_columns(names_by_path: Mapping[str, Sequence[str]], options: Options) -> None:
    """Files always line up by name, so `union_by_name = false` is refused where it would make a difference."""
    paths = {tuple(map(str.lower, names)): path for path, names in names_by_path.items()}
    if not options.union_by_name and len(paths) > 1:
        first, second, *_ = paths.values()
        raise SourceError(f"{first} and {second} have different columns. Leave out union_by_name = false.")


def parsed(name: str, value: object, parse: Callable[[object], Any]) -> Any:
    try:
        return parse(value)
    except ValueError as wanted:
        raise BindError(f"The option {name} takes {wanted}, not {value!r}.") from None
