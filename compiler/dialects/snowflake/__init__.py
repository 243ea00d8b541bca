"""The table of Snowflake."""

from sqlmr.compiler.dialects.snowflake import dates, numbers, strings
from sqlmr.compiler.dialects.snowflake.rules import DIALECT

__all__ = ["DIALECT", "dates", "numbers", "strings"]
