"""The syntax of Snowflake."""

from sqlglot.parsers.snowflake import SnowflakeParser

from sqlmr.grammar.dialects.as_written import AsWritten


class Parser(AsWritten, SnowflakeParser):
    pass
