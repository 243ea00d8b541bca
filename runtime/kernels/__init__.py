"""Operators and functions on Polars, with SQL's meaning. Importing the package registers all kernels."""

from sqlmr.runtime.kernels import (
    casts,
    clauses,
    comparisons,
    dates,
    formats,
    lambdas,
    like,
    list_aggregates,
    lists,
    numbers,
    patterns,
    sketches,
    strings,
    user,
)

__all__ = [
    "casts",
    "clauses",
    "comparisons",
    "dates",
    "formats",
    "lambdas",
    "like",
    "list_aggregates",
    "lists",
    "numbers",
    "patterns",
    "sketches",
    "strings",
    "user",
]
