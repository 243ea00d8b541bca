"""The table of Snowflake."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("snowflake", "Snowflake")
