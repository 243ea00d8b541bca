"""The table of SQLite."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("sqlite", "SQLite")
