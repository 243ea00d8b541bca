"""Values in `key=value` folder names."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

import polars as pl

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.types import Type
from sqlmr.runtime.kernels.from_text import from_text
from sqlmr.runtime.kernels.registry import now

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NULLS = (_NULL, "NULL")
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TYPES = {
    t.BIGINT: "0|-?[1-9][0-9]*",
    t.DATE: _DAY,
    t.TIMESTAMP: _DAY + r" [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?",
}
# Nobody takes month=01 for a code.
_CALENDAR_KEYS = ("year", "month", "week", "day", "hour", "minute")


def folder_name(key: str, value: str | None) -> str:
    """One name whatever the value holds, and another for each value."""
    spelt = _NULL if value is None else quote(value, safe="")
    if value in _NULLS:
        spelt = f"%{ord(spelt[0]):X}{spelt[1:]}"
    return f"{quote(key, safe='')}={spelt}"


def values_in(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): None if value in _NULLS else unquote(value) for key, equals, value in pairs if key and equals}


def typed(key: str, rows: Sequence[Mapping[str, str | None]]) -> tuple[Type, pl.Series]:
    """A key's value for each file, as the first type that fits."""
    texts = pl.Series([row.get(key) for row in rows], dtype=pl.String)
    patterns = _TYPES | {t.BIGINT: "-?[0-9]+"} if key.lower() in _CALENDAR_KEYS else _TYPES
    for candidate, pattern in patterns.items():
        if all(re.fullmatch(pattern, text) for text in texts.drop_nulls().unique()):
            values = now(texts, from_text(pl.col("x"), candidate))
            if values.null_count() == texts.null_count():
                return candidate, values
    return t.VARCHAR, texts
