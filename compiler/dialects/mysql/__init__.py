"""The table of MySQL 8."""

from sqlmr.compiler.dialects.mysql import dates, numbers, strings
from sqlmr.compiler.dialects.mysql.rules import DIALECT

__all__ = ["DIALECT", "dates", "numbers", "strings"]
