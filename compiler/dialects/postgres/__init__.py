"""The table of PostgreSQL, as of version 15 with the C locale."""

# Of overloads that fit equally well the first is taken, and `NULL || NULL` is a text.
from sqlmr.compiler.dialects.postgres import numbers, strings

# isort: split
from sqlmr.compiler.dialects.postgres import aggregates, arrays, dates, documents, formats, patterns
from sqlmr.compiler.dialects.postgres.rules import DIALECT

__all__ = ["DIALECT", "aggregates", "arrays", "dates", "documents", "formats", "numbers", "patterns", "strings"]
