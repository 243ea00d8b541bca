"""The table of Trino."""

from sqlmr.compiler.dialects.trino import numbers, strings

# isort: split
from sqlmr.compiler.dialects.trino import arrays, dates
from sqlmr.compiler.dialects.trino.rules import DIALECT

__all__ = ["DIALECT", "arrays", "dates", "numbers", "strings"]
