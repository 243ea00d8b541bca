"""The table of Spark SQL 4, in ANSI mode. Importing a module adds its entries."""

from sqlmr.compiler.dialects.spark import (
    aggregates,
    arrays,
    conditionals,
    dates,
    documents,
    generators,
    maps,
    numbers,
    patterns,
    texts,
)
from sqlmr.compiler.dialects.spark.rules import SPARK as DIALECT

__all__ = [
    "DIALECT",
    "aggregates",
    "arrays",
    "conditionals",
    "dates",
    "documents",
    "generators",
    "maps",
    "numbers",
    "patterns",
    "texts",
]
