"""The function table: each function's names, signatures and meaning."""

# Of overloads that fit equally well the first is taken, and `2 * NULL` is a number, not an interval.
from sqlmr.compiler.functions import numbers

# isort: split
from sqlmr.compiler.functions import (
    aggregates,
    arrays,
    compositions,
    conditionals,
    date_parts,
    dates,
    enums,
    lists,
    maps,
    nested_casts,
    strings,
    time_formats,
    uuids,
    windows,
)
from sqlmr.compiler.functions.table import FUNCTIONS, Function, call

__all__ = [
    "FUNCTIONS",
    "Function",
    "aggregates",
    "arrays",
    "call",
    "compositions",
    "conditionals",
    "date_parts",
    "dates",
    "enums",
    "lists",
    "maps",
    "nested_casts",
    "numbers",
    "strings",
    "time_formats",
    "uuids",
    "windows",
]
