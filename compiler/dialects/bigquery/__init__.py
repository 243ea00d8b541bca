"""The table of BigQuery."""

from sqlmr.compiler.dialects.bigquery import numbers, strings

# isort: split
from sqlmr.compiler.dialects.bigquery import arrays, dates
from sqlmr.compiler.dialects.bigquery.rules import DIALECT

__all__ = ["DIALECT", "arrays", "dates", "numbers", "strings"]
