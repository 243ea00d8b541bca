"""Typed relational algebra: types, scalar expressions and relations."""
