"""Joins texts with a table of patterns, such as `url LIKE rule.pattern`, a pattern at a time.

A constant pattern is prepared once and searched for in a whole column, and only the pairs that match are ever made.
"""

import contextlib
from collections.abc import Iterator

import polars as pl

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Column, Literal
from sqlmr.compiler.planner.stages import PlannedJoin
from sqlmr.errors import Error
from sqlmr.runtime.kernels.batches import from_batches, streamed
from sqlmr.runtime.kernels.dtypes import name_of
from sqlmr.runtime.kernels.expressions import evaluate, temporary, where, with_values

_SEARCHES = ("like", "ilike", "glob", "regexp_matches", "regexp_full_match", "contains", "starts_with", "ends_with")
_PATTERNS_AT_ONCE = 16


def search_of(node: PlannedJoin) -> Call | None:
    """A term of the condition that looks for the build side's pattern in the other side's text."""
    held, other = (node.left, node.right) if node.build == "left" else (node.right, node.left)
    for term in node.residual:
        match term:
            case Call(name, (text, pattern, *options)) if name in _SEARCHES and text.type == t.VARCHAR:
                is_across = (
                    bool(text.columns) and text.columns <= other.column_set and pattern.columns <= held.column_set
                )
                if is_across and not (text.effect or pattern.effect or any(each.columns for each in options)):
                    return term
    return None


def pattern_join(node: PlannedJoin, search: Call, held: pl.DataFrame, other: pl.LazyFrame) -> pl.LazyFrame | None:
    """The pairs that meet the condition. None if a pattern is malformed, since another term may rule its row out."""
    text, (_, pattern, *options), name = Column("text", t.VARCHAR), search.args, temporary()
    patterns = with_values(held.lazy(), [(name, pattern)]).collect()[name]
    held, patterns = held.filter(patterns.is_not_null()), patterns.drop_nulls()
    searches = [search.but(args=(text, Literal(each, t.VARCHAR), *options)) for each in patterns]
    schema, firsts = {**other.collect_schema(), **held.schema}, range(0, len(searches), _PATTERNS_AT_ONCE)

    def matches(texts: pl.DataFrame, first: int) -> list[pl.Series]:
        """For some patterns, the rows that they are found in."""
        frame, tests = evaluate(texts.lazy(), searches[first : first + _PATTERNS_AT_ONCE])
        found = frame.select(test.alias(str(place)) for place, test in enumerate(tests)).collect(engine="in-memory")
        return [mask.arg_true() for mask in found]

    def pairs(rows: pl.DataFrame, first: int) -> pl.DataFrame:
        found = matches(rows.select(name_of(text)), first)
        partners = [pl.repeat(first + n, len(each), dtype=pl.UInt32, eager=True) for n, each in enumerate(found)]
        return rows[pl.concat(found)].hstack(held[pl.concat(partners)]).select(*schema)

    def batches() -> Iterator[pl.DataFrame]:
        with contextlib.closing(streamed(with_values(other, [(name_of(text), search.args[0])]))) as received:
            yield from (pairs(rows, first) for rows in received for first in firsts)

    try:
        for first in firsts:
            matches(pl.DataFrame({name_of(text): [""]}), first)
    except (Error, pl.exceptions.PolarsError):
        return None
    return where(from_batches(batches, schema), logic.all_of(term for term in node.residual if term is not search))
