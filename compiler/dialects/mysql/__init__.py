"""The table of MySQL."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("mysql", "MySQL")
