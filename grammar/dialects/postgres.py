"""The syntax of PostgreSQL."""

import string
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import Token, TokenType

from sqlmr.errors import UnsupportedError
from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.restating import restate
from sqlmr.grammar.operators import OPERATORS

_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SYMBOLS = {kind: symbol for symbol, kind in OPERATORS.items()}
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Parser(AsWritten, PostgresParser):
    # An arrow is an operator of JSON.
    LAMBDAS: ClassVar[dict[TokenType, Any]] = {TokenType.FARROW: PostgresParser.LAMBDAS[TokenType.FARROW]}
    UNITS = frozenset(["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"])

    @classmethod
    def prepared(cls, tokens: list[Token], text: str) -> list[Token]:
        """A function's name may have the schema pg_catalog before it."""
        starts = [
            place
            for place, token in enumerate(tokens[:-3])
            if token.text.lower() == "pg_catalog" and tokens[place + 3].token_type == TokenType.L_PAREN
        ]
        dropped = {*starts, *[start + 1 for start in starts]}
        return super().prepared([token for place, token in enumerate(tokens) if place not in dropped], text)

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        return restate(tree, _restated)

    def _parse_type(self, *args: Any, **options: Any) -> exp.Expr | None:
        """In `DATE '2024-01-31'::text` the cast is of the date, where sqlglot casts the string."""
        index = self._index
        if self._curr and self._curr.token_type in self.TYPE_TOKENS and self._curr.token_type != TokenType.INTERVAL:
            kind = self._try_parse(lambda: self._parse_types(allow_identifiers=False))
            if kind and self._match(TokenType.STRING):
                return self._parse_column_ops(exp.Cast(this=exp.Literal.string(self._prev.text), to=kind))
            self._retreat(index)
        return super()._parse_type(*args, **options)


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Identifier() if not node.quoted:
            node.set("this", node.name.translate(_LOWER_CASE))
        case exp.Select() if node.find_ancestor(exp.From, exp.Join, exp.CTE, exp.Create):
            _check_names(node)
        case exp.Anonymous() if node.name.lower() == "row" and isinstance(node.parent, exp.Predicate):
            return exp.Tuple(expressions=node.expressions)
        case exp.Is(this=exp.Tuple(), expression=exp.Null()):  # it asks about every field
            tests = [
                exp.Is(this=each, expression=exp.Null(), negate=node.args.get("negate"))
                for each in node.this.expressions
            ]
            return exp.Paren(this=exp.and_(*tests, copy=False))
        case exp.Collate() if node.expression.name in ("C", "POSIX"):
            return exp.Paren(this=node.this)
        case exp.Binary() if _SYMBOLS.get(type(node)) in _OPPOSITES:
            return _over_array(node)
    return node


def _check_names(select: exp.Select) -> None:
    """The binder ignores case."""
    names = {item.alias for item in select.expressions if isinstance(item, exp.Alias)}
    if len({name.lower() for name in names}) < len(names):
        raise UnsupportedError("Columns of a subquery whose names differ only in case are not supported.")


def _over_array(node: exp.Expr) -> exp.Expr:
    """`a = ANY (array)` is the entry `= any`, and `a <> ALL (array)` is its negation."""
    right, symbol = node.expression, _SYMBOLS[type(node)]
    if (
        isinstance(right, exp.Anonymous)
        and right.name.lower() in ("any", "some", "all")
        and len(right.expressions) == 1
    ):
        is_all, items = right.name.lower() == "all", right.expressions[0]
    elif isinstance(right, exp.Any | exp.All):
        is_all, items = isinstance(right, exp.All), right.this
    else:
        return node
    if isinstance(items.unnest(), exp.Query | exp.Values):
        return node
    found = exp.Anonymous(this=f"{_OPPOSITES[symbol] if is_all else symbol} any", expressions=[node.this, items])
    return exp.Not(this=found) if is_all else found
