"""The table of Trino."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("trino", "Trino")
