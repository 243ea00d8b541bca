"""The options of COPY TO. Each is obeyed or refused."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlmr.errors import BindError, did_you_mean
from sqlmr.runtime.sources import options as parse
from sqlmr.runtime.sources.detection import split_name

_FORMATS = {"parquet": "parquet", "csv": "csv", "json": "json", "jsonl": "json", "ndjson": "json", "xlsx": "excel"}
_FORMATS |= {"excel": "excel", "arrow": "arrow"}
_SYNONYMS = {"delim": "delimiter", "sep": "delimiter", "nullstr": "null", "codec": "compression"}
_MODES = ("append", "overwrite", "overwrite_or_ignore")


def _names(value: object) -> tuple[str, ...]:
    return tuple(parse.text(name).lower() for name in (value if isinstance(value, list) else [value]))


def _positive(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError("a number above 0")
    return value


def _not_empty(read: Callable[[object], str]) -> Callable[[object], str]:
    def checked(value: object) -> str:
        if value == "":
            raise ValueError("at least one character")
        return read(value)

    return checked


_COMMON: dict[str, Callable[[object], Any]] = {
    "format": parse.choice(*_FORMATS),
    "partition_by": _names,
    **dict.fromkeys((*_MODES, "per_thread_output", "write_partition_columns"), parse.flag),
}
_PACKING = {"compression": parse.choice("auto", "none", "uncompressed", "gzip", "zstd")}
_OPTIONS: dict[str, dict[str, Callable[[object], Any]]] = {
    "parquet": {
        "compression": parse.choice("uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4"),
        "row_group_size": _positive,
    },
    "csv": {
        **_PACKING,
        **dict.fromkeys(("delimiter", "quote"), _not_empty(parse.character)),
        **dict.fromkeys(("dateformat", "timestampformat"), _not_empty(parse.text)),
        "null": parse.text,
        **dict.fromkeys(("header", "raw"), parse.flag),
        "force_quote": _names,
    },
    "json": {**_PACKING, "array": parse.flag},
    "excel": {"header": parse.flag, "sheet": _not_empty(parse.text)},
    "arrow": {},
}


def format_for(given: Mapping[str, Any], path: str) -> str:
    if "format" in given:
        return _FORMATS[parse.parsed("format", given["format"], _COMMON["format"])]
    format = split_name(path)[1] or "csv"
    if format not in _OPTIONS:
        raise BindError(f"COPY does not write .{format} files. Write Parquet.")
    if format == "excel" and not path.lower().endswith(".xlsx"):
        raise BindError("Of the kinds of workbook, COPY writes only .xlsx.")
    return format


def checked_options(given: Mapping[str, Any], format: str) -> dict[str, Any]:
    """The options' values, under their main names."""
    known, options = _COMMON | _OPTIONS[format], dict[str, Any]()
    for written, value in given.items():
        name = _SYNONYMS.get(written, written)
        if name not in known:
            hint = (
                did_you_mean(name, known.keys() - {"overwrite", "overwrite_or_ignore"})
                or f" The options are {', '.join(known)}."
            )
            raise BindError(f'COPY to {format} has no option "{written}".{hint}')
        if name in options:
            raise BindError(f"The option {name} is given twice.")
        options[name] = parse.parsed(written, value, known[name])
    if len(modes := [mode.upper() for mode in _MODES if options.get(mode)]) > 1:
        raise BindError(f"COPY takes only one of {' and '.join(modes)}.")
    return options
