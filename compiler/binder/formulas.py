"""Binds the formulas of a dialect's table, which are in our own SQL."""

import functools
from collections.abc import Mapping

from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.algebra.scalars import Scalar
from sqlmr.compiler.binder.context import Context, Entry, Scope
from sqlmr.compiler.binder.expressions import Binder
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.rewrites import rewrite
from sqlmr.compiler.settings import Settings
from sqlmr.errors import Error


@functools.lru_cache(maxsize=4096)
def _parsed(formula: str) -> exp.Expr:
    tree: exp.Expr = rewrite(grammar.parse(f"SELECT {formula}")[0]).expressions[0]
    return tree


class Formulas:
    def __init__(self, context: Context) -> None:
        settings = Settings(timezone=context.settings.timezone)
        self._context = Context(context.catalog, settings, {}, context.query_binder, in_built_in=True)

    def bind(self, formula: str, values: Mapping[str, Scalar]) -> Scalar:
        scope = Scope([Entry(None, name, value) for name, value in values.items()])
        try:
            return Binder(self._context, scope).bind(_parsed(formula))
        except Error as error:  # its place is in the formula, which the user has not written
            error.offset = None
            raise

    def fold(self, value: Scalar) -> Scalar:
        return fold(value, self._context.catalog)
