"""The table of SQLite."""

from sqlmr.compiler.dialects.sqlite import dates, numbers, strings
from sqlmr.compiler.dialects.sqlite.rules import DIALECT

__all__ = ["DIALECT", "dates", "numbers", "strings"]
