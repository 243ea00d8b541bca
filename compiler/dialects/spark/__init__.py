"""The table of Spark."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("spark", "Spark")
