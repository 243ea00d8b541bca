"""Kernels for what only PostgreSQL has."""

from sqlmr.runtime.kernels.postgres import date_patterns, documents, notations, number_patterns, numeric, regexes

__all__ = ["date_patterns", "documents", "notations", "number_patterns", "numeric", "regexes"]
