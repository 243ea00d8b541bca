"""The function table: each function's names, signatures and meaning."""

from sqlmr.compiler.functions import aggregates, conditionals, dates, lists, numbers, strings, windows
from sqlmr.compiler.functions.table import FUNCTIONS, Function, call

__all__ = [
    "FUNCTIONS",
    "Function",
    "aggregates",
    "call",
    "conditionals",
    "dates",
    "lists",
    "numbers",
    "strings",
    "windows",
]
