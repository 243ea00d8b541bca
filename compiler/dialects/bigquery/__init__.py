"""The table of BigQuery."""

from sqlmr.compiler.dialects.table import TableDialect

DIALECT = TableDialect("bigquery", "BigQuery")
