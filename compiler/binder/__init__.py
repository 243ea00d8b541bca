"""Resolves names and types: a sqlglot tree becomes typed relational algebra."""
