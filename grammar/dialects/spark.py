"""The syntax of Spark SQL."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

from sqlmr.grammar.dialects import spark_statements
from sqlmr.grammar.dialects.as_written import AsWritten
from sqlmr.grammar.expressions import call
from sqlmr.grammar.queries import grouping_keys

Operator = Callable[[exp.Expr | None, exp.Expr | None], exp.Expr]
Level = Mapping[tuple[TokenType, ...], Operator]

_SUFFIXES = {"Y": "TINYINT", "S": "SMALLINT", "L": "BIGINT", "F": "FLOAT", "D": "DOUBLE"}
READERS = {name: f"read_{name}" for name in ("parquet", "json", "delta", "orc", "avro")}
_AFTER_A_NAME = (TokenType.COMMA, TokenType.FROM)
_WITH_UNIT = ("date_add", "dateadd", "timestampadd", "datediff", "date_diff", "timestampdiff", "timediff")


def binary(kind: type[exp.Expr]) -> Operator:
    return lambda left, right: kind(this=left, expression=right)


SHIFTS: Level = {
    (TokenType.GT, TokenType.GT, TokenType.GT): partial(call, ">>>"),
    (TokenType.GT, TokenType.GT): binary(exp.BitwiseRightShift),
    (TokenType.LT, TokenType.LT): binary(exp.BitwiseLeftShift),
}


class Parser(AsWritten, SparkParser):
    WORD_ARGUMENTS: ClassVar = {(name, 3): 0 for name in _WITH_UNIT}
    TERM: ClassVar = {**SparkParser.TERM, TokenType.DPIPE: exp.DPipe}
    FUNC_TOKENS: ClassVar = {*SparkParser.FUNC_TOKENS, TokenType.ANY, TokenType.SOME}
    HAS_SUBSTITUTION = True
    RESPELLINGS: ClassVar = {
        r"(?:CREATE|DROP) (DATABASE|NAMESPACE)\b": "SCHEMA",
        r"CREATE SCHEMA [^']*?( COMMENT '[^']*')$": "",
        r"USE( (?:DATABASE|SCHEMA|NAMESPACE)) \S": "",
        r"USE (default)$": "main",
        r"DROP TABLE .*( PURGE)$": "",
        r"DROP( TEMPORARY) (?:FUNCTION|MACRO)\b": "",
        r"CREATE TEMPORARY MACRO \w+\s*\((?:[^()]|\([^()]*\))*\)()(?!\s*AS\b)": " AS ",
        r"(DROP TEMPORARY) VAR(?:IABLE)?\b": "RESET",
        r"(?:RE)?SET (VAR)\b": "VARIABLE",
        r"(TABLE) [^\s(]": "SELECT * FROM",
        r"SHOW TABLES (IN)\b": "FROM",
        r"DESC(?:RIBE)?( (?:TABLE|QUERY)) \S": "",
        r"DESC(?:RIBE)?( (?:EXTENDED|FORMATTED)) \S": "",
        r"EXPLAIN (EXTENDED|FORMATTED|COST)\b": "VERBOSE",
        r"CACHE( LAZY) TABLE\b": "",
        r"CACHE TABLE \S+() (?:SELECT|WITH)\b": " AS",
        r"ANALYZE( TABLE) \S+ COMPUTE STATISTICS\b": "",
        r"ANALYZE \S+( COMPUTE STATISTICS(?: NOSCAN| FOR (?:ALL )?COLUMNS.*)?)$": "",
        r"((?:MSCK )?REPAIR) TABLE\b": "REFRESH",
        r"REFRESH TABLE \S+( (?:ADD|DROP|SYNC) PARTITIONS)$": "",
    }
    # The operators between the comparisons and `+`, from the loosest on. sqlglot has them all on one level.
    LEVELS: ClassVar[tuple[Level, ...]] = (
        {(TokenType.PIPE,): binary(exp.BitwiseOr)},
        {(TokenType.CARET,): binary(exp.BitwiseXor)},
        {(TokenType.AMP,): binary(exp.BitwiseAnd)},
        SHIFTS,
    )

    @classmethod
    def prepared(cls, tokens: list[Token], text: str) -> list[Token]:
        """sqlglot reads `1L` as three tokens, which spell a cast. It takes some names for keywords."""
        for token, following in pairwise(tokens):
            if token.token_type == TokenType.DCOLON and token.start == following.start:
                following.text = _SUFFIXES.get(following.text.upper(), following.text)
            if token.token_type == TokenType.WINDOW and following.text in (".", ",", "("):
                token.token_type = TokenType.VAR
            if token.token_type == TokenType.ALL and following.token_type in _AFTER_A_NAME:
                token.token_type = TokenType.VAR
        return super().prepared(tokens, text)

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        for node in reversed(list(tree.walk())):
            if (restated := _restated(node)) is not node:
                node.replace(restated)
        return tree

    @classmethod
    def statements_of(cls, tree: exp.Expr, dialect: str) -> list[exp.Expr]:
        return spark_statements.statements_of(tree, dialect)

    @classmethod
    def is_own(cls, words: Sequence[str]) -> bool | None:
        is_function = words[0] == "CREATE" and "FUNCTION" in words[:5] and "RETURN" in words
        return False if is_function or words[0] in ("DECLARE", "LOAD") or words[:2] == ["REFRESH", "TABLE"] else None

    def _parse_row_format(self, match_row: bool = False) -> Any:
        """After INSERT OVERWRITE DIRECTORY 'path', where sqlglot knows no USING."""
        if not (match_row and self._curr.token_type == TokenType.USING and self._prev.token_type == TokenType.STRING):
            return super()._parse_row_format(match_row)
        given = [self._parse_property()]
        if self._match_text_seq("OPTIONS", advance=False):
            given.append(self._parse_property())
        return exp.Properties(expressions=given)

    def _parse_bitwise(self, level: int = 0) -> exp.Expr | None:
        if level == len(self.LEVELS):
            return self._parse_term()
        left = self._parse_bitwise(level + 1)
        while left is not None and (operator := self._operator_of(self.LEVELS[level])):
            if (right := self._parse_bitwise(level + 1)) is None:
                self.raise_error("Expected an operand")
            left = operator(left, right)
        return left

    def _operator_of(self, level: Level) -> Operator | None:
        for kinds, operator in level.items():
            if tuple(token.token_type for token in self._tokens[self._index : self._index + len(kinds)]) == kinds:
                self._advance(len(kinds))
                return operator
        return None


def _restated(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Select():
            node.set("hint", None)  # the planner chooses joins and partitions from statistics
            _name_grouping_keys(node)
        case exp.Neg(this=exp.Cast(this=exp.Literal(is_string=False) as number, to=kind)):
            if number.meta.get("start") == kind.meta.get("start"):  # -128Y
                return exp.Cast(this=exp.Literal.string(f"-{number.name}"), to=kind)
        case exp.Alias() if isinstance(node.parent, exp.Tuple) and isinstance(node.parent.parent, exp.Values):
            value: exp.Expr = node.this
            return value
        case exp.Table(db=str(format)) if node.this.args.get("quoted") and format.lower() in READERS:
            node.set("this", call(READERS[format.lower()], exp.Literal.string(node.name)))
            node.set("db", None)
        case exp.Table() | exp.Column() if node.text("db").lower() == "default":
            node.set("db", exp.to_identifier("main"))
    return node


def _name_grouping_keys(select: exp.Select) -> None:
    """`grouping_id()` and Hive's `grouping__id` are of all the keys, and `window` is the key that calls window()."""
    group = select.args.get("group")
    if group is None:
        return
    keys = list(dict.fromkeys(grouping_keys(group)))
    window = next((key for key in keys if isinstance(key, exp.Anonymous) and key.name.lower() == "window"), None)
    for node in list(select.walk(prune=lambda part: part is not select and isinstance(part, exp.Select))):
        if isinstance(node, exp.Column) and node.name.lower() == "grouping__id":
            node.replace(call("grouping_id", *[key.copy() for key in keys]))
        elif isinstance(node, exp.Anonymous) and node.name.lower() == "grouping_id" and not node.expressions:
            node.set("expressions", [key.copy() for key in keys])
        elif window and isinstance(node, exp.Column) and node.parts[0].name.lower() == "window":
            field = exp.Dot(this=window.copy(), expression=node.this) if node.table else window.copy()
            node.replace(exp.alias_(field, node.name) if node.parent is select else field)
