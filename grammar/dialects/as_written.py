"""What turns one of sqlglot's parsers from a translator's into a compiler's.

sqlglot renames functions, reorders their arguments, and translates formats, paths and intervals while it parses. A
dialect's table must see them as they were written, so here every call is an `Anonymous` node.

sqlglot's dialects extend its parser by overriding the `_parse_*` methods and the tables, and so does this class.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

Rule = Callable[..., exp.Expr | None]

INTERVAL_UNITS = frozenset(
    unit + plural
    for unit in [
        "NANOSECOND",
        "MICROSECOND",
        "MILLISECOND",
        "SECOND",
        "MINUTE",
        "HOUR",
        "DAY",
        "WEEK",
        "MONTH",
        "QUARTER",
        "YEAR",
    ]
    for plural in ("", "S")
)
_ARROWS = {
    TokenType.ARROW: exp.JSONExtract,
    TokenType.DARROW: exp.JSONExtractScalar,
    TokenType.HASH_ARROW: exp.JSONBExtract,
    TokenType.DHASH_ARROW: exp.JSONBExtractScalar,
}


def _arrow(kind: type[exp.Expr]) -> Rule:
    return lambda parser, value, key: kind(this=value, expression=key)


def _keyword_call(name: str, rule: Rule, *keywords: str) -> Rule:
    """A call that has a syntax of its own if one of the keywords is among its arguments, and is else a plain one."""
    return lambda parser: rule(parser) if parser.has_argument_word(keywords) else parser.plain_call(name)


def _with_source(rule: Rule) -> Rule:
    """A table keeps the text of a DEFAULT or a CHECK, which starts after that word."""

    def parse(parser: AsWritten) -> exp.Expr | None:
        first = parser._index
        if clause := rule(parser):
            source = parser.text_from(first)
            clause.meta["source"] = source[1:-1] if isinstance(clause, exp.CheckColumnConstraint) else source
        return clause

    return parse


class AsWritten(Parser):
    """It comes before sqlglot's parser among the bases of a dialect's `Parser`, which may set these tables."""

    # Calls with a syntax of their own, by their names in upper case. A rule starts after "(" and stops before ")".
    CALL_SYNTAX: ClassVar[Mapping[str, Rule]] = {}
    # For a function and a number of arguments, which argument is a bare word, as in datediff(MONTH, a, b).
    WORD_ARGUMENTS: ClassVar[Mapping[tuple[str, int], int]] = {}
    UNITS: ClassVar[frozenset[str]] = INTERVAL_UNITS
    # Regular expressions for the start of a statement, each with how our own grammar spells that.
    RESPELLINGS: ClassVar[Mapping[str, str]] = {}
    # Whether `${name}` is replaced by the text that a SET has given it.
    HAS_SUBSTITUTION: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """sqlglot's tables are class attributes of the other base, so they are changed for each subclass."""
        cls.FUNCTIONS, cls.NO_PAREN_FUNCTIONS, cls.TYPE_LITERAL_PARSERS, cls.TYPE_CONVERTERS = {}, {}, {}, {}
        cls.STRICT_CAST = True
        cls.FUNCTION_PARSERS = {
            "CAST": lambda self: self._parse_cast(True),
            "TRY_CAST": lambda self: self._parse_cast(False),
            "SAFE_CAST": lambda self: self._parse_cast(False),
            "EXTRACT": _keyword_call("extract", cls._extract, "FROM"),
            "OVERLAY": _keyword_call("overlay", Parser._parse_overlay, "PLACING"),
            "POSITION": _keyword_call("position", cls._position, "IN"),
            "SUBSTRING": _keyword_call("substring", cls._substring, "FROM", "FOR"),
            "SUBSTR": _keyword_call("substr", cls._substring, "FROM", "FOR"),
            "TRIM": _keyword_call("trim", cls._trim, "FROM", "BOTH", "LEADING", "TRAILING"),
            **cls.CALL_SYNTAX,
        }
        cls.NO_PAREN_FUNCTION_PARSERS = {"CASE": lambda self: self._parse_case()}
        cls.UNARY_PARSERS = {**cls.UNARY_PARSERS, TokenType.PLUS: lambda self: exp.Pos(this=self._parse_unary())}
        for name in ("COLUMN_OPERATORS", "JSON_OPERATORS"):
            table = getattr(cls, name)
            setattr(cls, name, {**table, **{token: _arrow(kind) for token, kind in _ARROWS.items() if token in table}})
        kept = {name: _with_source(cls.CONSTRAINT_PARSERS[name]) for name in ("CHECK", "DEFAULT")}
        cls.CONSTRAINT_PARSERS = {**cls.CONSTRAINT_PARSERS, **kept}
        cls.PLACEHOLDER_PARSERS = {
            **cls.PLACEHOLDER_PARSERS,
            TokenType.PLACEHOLDER: lambda self: self.expression(exp.Placeholder(), self._prev),
            TokenType.PARAMETER: cls._named_parameter,
        }

    @classmethod
    def prepared(cls, tokens: list[Token], text: str) -> list[Token]:
        """A statement's tokens as the parser is to see them. `current_date` and its like are plain words."""
        for token in tokens:
            if token.token_type in _NILADIC:
                token.token_type = TokenType.VAR
        return tokens

    @classmethod
    def finished(cls, tree: exp.Expr) -> exp.Expr:
        """A parsed statement, with what only this dialect has restated in the nodes that `shapes.py` allows."""
        return tree

    @classmethod
    def statements_of(cls, tree: exp.Expr, dialect: str) -> list[exp.Expr]:
        """The statements of ours that a parsed one comes to."""
        return [tree]

    @classmethod
    def is_own(cls, words: Sequence[str]) -> bool | None:
        """Whether a statement that starts with these words is read by our own grammar. None leaves it to the rule."""
        return None

    def has_argument_word(self, keywords: Sequence[str]) -> bool:
        depth = 0
        for position in range(self._index, len(self._tokens)):
            token = self._tokens[position]
            depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
            if depth < 0:
                break
            if depth == 0 and self.sql[token.start : token.end + 1].upper() in keywords:
                return True
        return False

    def text_from(self, first: int) -> str:
        """From a token to the last one that was taken."""
        return self.sql[self._tokens[first].start : self._prev.end + 1]

    def _parse_alter_table_alter(self, *args: Any, **options: Any) -> Any:
        first = self._index
        action = super()._parse_alter_table_alter(*args, **options)
        if isinstance(action, exp.AlterColumn) and action.args.get("default"):
            keyword = next(n for n in range(first, self._index) if self._tokens[n].token_type == TokenType.DEFAULT)
            action.meta["source"] = self.text_from(keyword + 1)
        return action

    def plain_call(self, name: str) -> exp.Expr:
        return exp.Anonymous(this=name, expressions=self._parse_function_args(alias=True))

    def expect(self, *words: str) -> None:
        if not self._match_text_seq(*words):
            self.raise_error(f"Expected {' '.join(words)}")

    def _parse_function_call(self, *args: Any, **options: Any) -> exp.Expr | None:
        """sqlglot lets a call with a syntax of its own end without its parenthesis."""
        first = self._index
        found = super()._parse_function_call(*args, **options)
        if found is not None and self._tokens[first].text.upper() in self.FUNCTION_PARSERS:
            kinds = [token.token_type for token in self._tokens[first : self._index]]
            if kinds.count(TokenType.L_PAREN) > kinds.count(TokenType.R_PAREN):
                self.raise_error("Expecting )")
            found.meta.setdefault("start", self._tokens[first].start)
        return found

    def _extract(self) -> exp.Expr:
        part = self._advance_any(ignore_reserved=True)
        self.expect("FROM")
        return exp.Extract(this=exp.Var(this=part.text if part else ""), expression=self._parse_disjunction())

    def _position(self) -> exp.Expr:
        part = self._parse_bitwise()
        self.expect("IN")
        return exp.StrPosition(this=self._parse_bitwise(), substr=part)

    def _substring(self) -> exp.Expr:
        text = self._parse_bitwise()
        start = self._parse_bitwise() if self._match(TokenType.FROM) else None
        length = self._parse_bitwise() if self._match(TokenType.FOR) else None
        if start is None and self._match(TokenType.FROM):
            start = self._parse_bitwise()
        return exp.Substring(this=text, start=start or exp.Literal.number(1), length=length)

    def _trim(self) -> exp.Expr:
        side = self._prev.text.upper() if self._match_texts(("BOTH", "LEADING", "TRAILING")) else None
        first = self._parse_bitwise()
        if self._match(TokenType.FROM):
            return exp.Trim(this=self._parse_bitwise(), expression=first, position=side)
        characters = self._parse_bitwise() if self._match(TokenType.COMMA) else None
        return exp.Trim(this=first, expression=characters, position=side)

    def _named_parameter(self) -> exp.Expr | None:
        """`$1`, `$name` or `@name`."""
        sign, name = self._prev, self._advance_any()
        return self.expression(exp.Placeholder(this=name.text), sign) if name else None

    def _parse_bracket(self, this: exp.Expr | None = None) -> exp.Expr | None:
        """sqlglot takes brackets after anything named array or list for an array's literal, even after a call."""
        is_keyword = isinstance(this, exp.Column) and not this.table and this.name.upper() == "ARRAY"
        if (
            this
            and self._curr.token_type == TokenType.L_BRACKET
            and not is_keyword
            and this.name.upper() in ("ARRAY", "LIST")
        ):
            this = exp.Paren(this=this)
        return super()._parse_bracket(this)

    def _replace_lambda(self, node: exp.Expr | None, expressions: list[exp.Expr]) -> exp.Expr | None:
        """A lambda's parameters stay columns in its body, for the binder's scopes to resolve."""
        return node

    def _parse_types(self, *args: Any, **options: Any) -> exp.Expr | None:
        """A type keeps its name as `meta["written"]`, since sqlglot's stands for several."""
        first = self._index
        kind = super()._parse_types(*args, **options)
        if isinstance(kind, exp.DataType):
            self._name_type(kind, self._tokens[first : self._index])
        return kind

    def _name_type(self, kind: exp.DataType, tokens: Sequence[Token]) -> None:
        words: list[str] = []
        depth = 0
        for token in tokens:
            if token.token_type == TokenType.L_BRACKET or (words and token.token_type == TokenType.ARRAY and not depth):
                break
            depth += token.token_type in (TokenType.L_PAREN, TokenType.LT)
            if depth == 0:
                words.append(token.text.upper())
            depth -= token.token_type in (TokenType.R_PAREN, TokenType.GT)
        while kind.this == exp.DType.ARRAY and words != ["ARRAY"] and kind.expressions:  # a suffix, as in int[]
            kind.meta["written"], kind = "ARRAY", kind.expressions[0]
        kind.meta.update(written=" ".join(words), start=tokens[0].start)

    def _parse_interval(self, require_interval: bool = True, parse_function_unit: bool = True) -> Any:
        """`INTERVAL 1 DAY 2 HOURS` is a sum, and a text is left unread."""
        index, keyword = self._index, self._curr
        if not self._match(TokenType.INTERVAL):
            return None
        total = self._interval_term(is_first=True)
        if total is None:
            self._retreat(index)
            return None
        total.meta["start"] = keyword.start
        while total.args.get("unit") or isinstance(total, exp.Add):
            if (term := self._try_parse(lambda: self._interval_term(is_first=False))) is None:
                break
            total = exp.Add(this=total, expression=term)
        return exp.Paren(this=total) if isinstance(total, exp.Add) else total

    def _interval_term(self, *, is_first: bool) -> exp.Expr | None:
        index = self._index
        sign = self._prev.text if self._match_set((TokenType.DASH, TokenType.PLUS)) else ""
        amount: exp.Expr | None
        if self._match_set((TokenType.STRING, TokenType.NUMBER)):
            amount = exp.Literal(this=self._prev.text, is_string=self._prev.token_type == TokenType.STRING)
        else:
            amount = None
        if is_first and not (amount and (amount.is_string or self._is_unit())):
            self._retreat(index)
            sign, amount = "", self._parse_term()
        unit: exp.Expr | None = self._unit()
        if unit and self._match_text_seq("TO"):
            unit = self.expression(exp.IntervalSpan(this=unit, expression=self._unit()))
        if amount is None or not (unit or (is_first and amount.is_string)):
            return None
        interval = exp.Interval(this=exp.Neg(this=amount) if sign == "-" and amount.is_number else amount, unit=unit)
        return exp.Neg(this=interval) if sign == "-" and amount.is_string else interval

    def _is_unit(self) -> bool:
        token = self._curr
        return bool(token) and self.sql[token.start : token.end + 1].upper() in self.UNITS

    def _unit(self) -> exp.Expr | None:
        if not self._is_unit():
            return None
        self._advance()
        return exp.Var(this=self._prev.text.upper())


_NILADIC = frozenset(kind for kind in TokenType if kind.name.startswith(("CURRENT_", "LOCALTIME", "SESSION_USER")))
