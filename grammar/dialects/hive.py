"""The syntax of HiveQL, which is Spark's but for the precedence of some operators."""

from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.parsers.hive import HiveParser
from sqlglot.tokenizer_core import TokenType

from sqlmr.grammar.dialects import spark


class Parser(spark.Parser):
    EXPONENT: ClassVar = {TokenType.CARET: exp.BitwiseXor}
    TERM: ClassVar = HiveParser.TERM
    LEVELS: ClassVar = (
        {(TokenType.PIPE,): spark.binary(exp.BitwiseOr)},
        {(TokenType.AMP,): spark.binary(exp.BitwiseAnd)},
        {(TokenType.DPIPE,): spark.binary(exp.DPipe)},
    )

    def _parse_types(self, *args: Any, **options: Any) -> exp.Expr | None:
        """sqlglot drops the length of a VARCHAR, except in a schema."""
        return super()._parse_types(*args, **options | {"schema": True})
