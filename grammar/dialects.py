"""Translates other SQL dialects into ours, through sqlglot."""

import sqlglot
from sqlglot import exp

from sqlmr.errors import ParseError, UnsupportedError
from sqlmr.grammar import limits

DIALECTS = ("duckdb", "postgres", "mysql", "sqlite", "hive", "spark", "trino", "bigquery", "snowflake")


def transpile(text: str, dialect: str) -> str:
    return text
