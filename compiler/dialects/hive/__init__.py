"""The table of Hive."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("hive", "Hive")
