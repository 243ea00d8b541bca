"""Parses one statement, query or expression of another dialect, and makes its tree the one that our grammar gives."""

import functools
import importlib
import logging
from collections.abc import Sequence

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token
from sqlglot.tokens import Tokenizer

from sqlmr.errors import Error, ParseError, UnsupportedError
from sqlmr.grammar import limits
from sqlmr.grammar.dialects import OWN, changes, mark
from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.dialects.shapes import check_shapes
from sqlmr.grammar.expressions import balanced
from sqlmr.grammar.queries import as_query

# Their arguments are paths and options, which are the same in every dialect.
_READER_PREFIXES = ("read_", "parquet_scan", "delta_scan")


class Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self._dialect = sqlglot.Dialect.get_or_raise(name)
        self.parser: type[AsWritten] = importlib.import_module(f"{__package__}.{name}").Parser
        # sqlglot would take all that follows a word such as EXPLAIN or SHOW for one string.
        self._tokenizer: type[Tokenizer] = type("Tokenizer", (self._dialect.tokenizer_class,), {"COMMANDS": set()})

    def tokens(self, text: str) -> list[Token]:
        try:
            return self._tokenizer(dialect=self._dialect).tokenize(text)
        except sqlglot.TokenError as error:
            problem = str(error.__cause__ or error).split(" from ")[0]
            raise ParseError(f"Syntax error in {self.name} SQL: {problem}.") from None

    def statement(self, tokens: Sequence[Token], text: str) -> exp.Expr:
        """One that is part of another, as a query is of EXPLAIN."""
        first, *others = self.statements(tokens, text)
        if others:
            raise UnsupportedError("Several INSERTs are not supported here.", tokens[0].start)
        return first

    def statements(self, tokens: Sequence[Token], text: str) -> list[exp.Expr]:
        """What one statement comes to. Hive's FROM ... INSERT ... INSERT is several."""
        tree = self._parse(tokens, text)
        if isinstance(tree, exp.Subquery | exp.Values):
            tree = as_query(tree)
        if isinstance(tree, exp.Condition | exp.Alias | exp.Tuple | exp.Star) and not isinstance(tree, exp.Query):
            raise ParseError(f"Syntax error in {self.name} SQL: expected a statement.", tokens[0].start)
        return [self._adopted(each, tokens, text) for each in self.parser.statements_of(tree, self.name)]

    def expression(self, tokens: Sequence[Token], text: str) -> exp.Expr:
        return self._adopted(self._parse(tokens, text), tokens, text)

    def _parse(self, tokens: Sequence[Token], text: str) -> exp.Expr:
        logger = logging.getLogger("sqlglot")
        logger.addFilter(_quiet)
        try:
            [tree] = self.parser(dialect=self._dialect).parse(self.parser.prepared(list(tokens), text), text)
        except sqlglot.ParseError as error:
            raise self._syntax_error(error, tokens) from None
        except (ValueError, TypeError, AttributeError, IndexError, KeyError, AssertionError):  # sqlglot has tripped
            tree = None
        finally:
            logger.removeFilter(_quiet)
        if tree is None:
            raise ParseError(f"Syntax error in {self.name} SQL.", tokens[0].start)
        if tree.find(exp.Command):  # text that sqlglot has not understood
            words = " ".join(token.text.upper() for token in tokens[:2])
            raise UnsupportedError(f"This {words} is not supported in the {self.name} dialect.", tokens[0].start)
        return tree

    def _syntax_error(self, error: sqlglot.ParseError, tokens: Sequence[Token]) -> Error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__
        first = error.errors[0] if error.errors else {"description": str(error)}
        place = first.get("line"), first.get("col")
        offset = next((token.start for token in tokens if (token.line, token.col) == place), tokens[0].start)
        problem = first["description"].split(" but got <Token")[0].split(" for <class")[0]
        problem = "something is missing" if problem.startswith("Required keyword") else problem
        return ParseError(f"Syntax error in {self.name} SQL: {problem}.", offset)

    def _adopted(self, tree: exp.Expr, tokens: Sequence[Token], text: str) -> exp.Expr:
        holder = exp.Paren(this=self.parser.finished(tree))
        for node in reversed(list(holder.this.walk())):
            starts = [child.meta.get("start") for child in node.iter_expressions()]
            node.meta.setdefault("start", min(filter(None, starts), default=None))
            if (restated := self._restated(node, text)) is not node:
                restated.meta.setdefault("start", node.meta["start"])
                node.replace(restated)
        tree = holder.this.pop()
        tree.meta["start"] = tree.meta["start"] or tokens[0].start
        limits.check_tree(tree)
        check_shapes(tree, self.name)
        return mark(tree, self.name)

    def _restated(self, node: exp.Expr, text: str) -> exp.Expr:
        match node:
            case exp.Anonymous():
                self._plain_names(node)
            case exp.RawString() | exp.National():
                return exp.Literal.string(node.name)
            case exp.ByteString() if not node.args.get("is_bytes"):  # PostgreSQL's E'...'
                return exp.Literal.string(node.name)
            case exp.Concat() if all(part.is_string for part in node.expressions):  # strings side by side
                return exp.Literal.string("".join(part.name for part in node.expressions))
            case exp.Placeholder():
                node.set("jdbc", None)
            case exp.Kwarg():
                return exp.PropertyEQ(this=exp.to_identifier(node.this.name), expression=node.expression)
            case exp.And() | exp.Or() if type(node.parent) is not type(node):
                return balanced(type(node), list(node.flatten(unnest=False)))
            case exp.Table(this=exp.Identifier(quoted=True)) if text[node.this.meta.get("start") or 0] == "'":
                node.set("this", exp.Literal.string(node.name))
            case exp.Table(this=exp.Anonymous()) if node.this.name.startswith(_READER_PREFIXES):
                mark(node.this, OWN)
            case _:
                return changes.restated(node)
        return node

    def _plain_names(self, call: exp.Anonymous) -> None:
        call.set("this", call.name.lower())
        position = self.parser.WORD_ARGUMENTS.get((call.name, len(call.expressions)))
        if position is not None and isinstance(word := call.expressions[position], exp.Column) and not word.table:
            word.replace(exp.Literal.string(word.name))


def _quiet(record: logging.LogRecord) -> bool:
    """What sqlglot would warn of becomes an error here."""
    return False


reader_of = functools.cache(Reader)
