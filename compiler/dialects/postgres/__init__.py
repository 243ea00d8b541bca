"""The table of PostgreSQL."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("postgres", "PostgreSQL")
