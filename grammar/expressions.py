"""Builds sqlglot nodes for the grammar's expression rules.

The tree is the one that sqlglot's parser gives for the other dialects: printed, it means the same. A function's call is
an `Anonymous` node, since the compiler's function table gives names their meaning, not sqlglot's.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from lark import Token, Transformer, v_args
from sqlglot import exp

from sqlmr.errors import ParseError
from sqlmr.grammar import limits
from sqlmr.grammar.operators import OPERATORS

Node = exp.Expr
N = TypeVar("N", bound=exp.Expr)
Bound = tuple[Node | str, str | None]

_SYNONYMS = {"==": "=", "!=": "<>", "**": "^"}
_MATCHERS: dict[str, type[exp.Expr]] = {
    **dict.fromkeys(("LIKE", "~~"), exp.Like),
    **dict.fromkeys(("ILIKE", "~~*"), exp.ILike),
    **dict.fromkeys(("GLOB", "~~~"), exp.Glob),
}
_FUNCTION_OPERATORS = {
    "~": "regexp_matches",
    "~*": "regexp_matches",
    "<->": "list_distance",
    "<=>": "list_cosine_distance",
    "^@": "starts_with",
    "&&": "list_has_any",
    "@>": "list_has_all",
    "->": "json_extract",
    "->>": "json_extract_string",
}
# sqlglot prints IGNORE NULLS only on its own nodes for these functions.
NAVIGATIONS: dict[str, type[exp.Func]] = {
    "first_value": exp.FirstValue,
    "last_value": exp.LastValue,
    "nth_value": exp.NthValue,
    "lag": exp.Lag,
    "lead": exp.Lead,
}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_PATTERN = "the pattern"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_BUILT_IN_NAMESPACES = ("main", "memory", "system", "pg_catalog")
_FUNCTION_SYNONYMS = {"unlist": "unnest"}


def at(node: N, place: Token | Node) -> N:
    """Record where in the text a node starts, for error messages."""
    node.meta["start"] = place.start_pos if isinstance(place, Token) else place.meta.get("start")
    return node


def call(name: str, *arguments: Node | None) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=[a for a in arguments if a is not None])


def _schema_in(path: Sequence[Node]) -> str:
    """Empty for the schema of the built-in functions, under any of its names."""
    return ".".join(name.name.lower() for name in path if name.name.lower() not in _BUILT_IN_NAMESPACES)


def _negate(node: Node, negated: bool | None) -> Node:
    return exp.Not(this=node) if negated else node


def _operand(node: Node) -> Node:
    """A test such as NOT IN is printed with its NOT in front, so as an operand it needs parentheses."""
    return exp.Paren(this=node) if isinstance(node, exp.Not | exp.Is | exp.NullSafeEQ | exp.NullSafeNEQ) else node


def balanced(kind: type[exp.Expr], terms: Sequence[Node]) -> Node:
    """A long chain of AND or OR as a shallow tree."""
    limits.check_count(len(terms), limits.MAX_TERMS, "terms in a chain of AND or OR")
    if len(terms) == 1:
        return terms[0]
    middle = (len(terms) + 1) // 2
    return kind(this=balanced(kind, terms[:middle]), expression=balanced(kind, terms[middle:]))


def _for_patterns(test: Node, quantifier: str, patterns: Node) -> Node:
    """Whether a test of the column `_PATTERN` holds for ANY or ALL items of a list."""
    function = exp.Lambda(this=test, expressions=[exp.to_identifier(_PATTERN)])
    kind = exp.All if quantifier == "ALL" else exp.Any
    return exp.EQ(this=exp.true(), expression=kind(this=exp.Paren(this=call("list_transform", patterns, function))))


def _unescape(match: re.Match[str]) -> str:
    code = match[0][1:]
    if len(code) > 1 or code.isdigit():
        return chr(int(code[1:], 16) if code[0] in "xu" else int(code, 8))
    return _ESCAPES.get(code, code)


def _unquote(token: Token) -> str:
    if token[0] == "$":
        quote = token.index("$", 1) + 1
        return token[quote:-quote]
    return token[1:-1].replace(token[0] * 2, token[0])


@v_args(inline=True)
class ExpressionBuilder(Transformer[Token, Any]):
    def present(self) -> bool:
        return True

    def absent(self) -> None:
        return None

    def words(self, *tokens: Token) -> str:
        return " ".join(tokens).upper()

    def items(self, *items: Any) -> list[Any]:
        limits.check_count(len(items), limits.MAX_LIST_ITEMS, "items in a list")
        return list(items)

    def pair(self, first: Any, second: Any) -> tuple[Any, Any]:
        return first, second

    def name(self, token: Token) -> Node:
        quoted = token.type != "WORD"
        if token == '""':
            raise ParseError("Syntax error: a quoted name cannot be empty.", token.start_pos)
        return at(exp.Identifier(this=_unquote(token) if quoted else str(token), quoted=quoted), token)

    string_name = name

    def keyword_name(self, token: Token) -> Node:
        return at(exp.Identifier(this=str(token), quoted=False), token)

    def path(self, *parts: Any) -> list[Node]:
        return [*parts[0], parts[1]] if len(parts) == 2 else [parts[0]]

    def column(self, parts: list[Node]) -> Node:
        column: Node = exp.Column(**dict(zip(("this", "table", "db"), reversed(parts[:3]), strict=False)))
        at(column, parts[0])
        for part in parts[3:]:
            column = self.field(column, part)
        return column

    def number(self, token: Token) -> Node:
        return at(exp.Literal(this=token.replace("_", ""), is_string=False), token)

    def string(self, token: Token) -> Node:
        if token.type == "BLOB_STRING":
            return at(call("unhex", exp.Literal.string(token[2:-1])), token)
        if token.type == "ESCAPE_STRING":
            escape = r"''|\\(?:x[0-9a-fA-F]{1,2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|[0-7]{1,3}|[^89])"
            return at(exp.Literal.string(re.sub(escape, _unescape, token[2:-1])), token)
        return at(exp.Literal.string(_unquote(token)), token)

    def null(self) -> Node:
        return exp.Null()

    def true(self) -> Node:
        return exp.Boolean(this=True)

    def false(self) -> Node:
        return exp.Boolean(this=False)

    def parameter(self, token: Token) -> Node:
        return at(exp.Placeholder(this=token[1:]), token)

    def typed_literal(self, name: Node, text: Token) -> Node:
        if name.name.upper() == "B":  # b'0101'
            name.set("this", "BIT")
        return self.cast(self.string(text), self.type(name, None, None, None))

    def long_typed_literal(self, name: Node, words: str, text: Token) -> Node:
        """As in DOUBLE PRECISION '1'."""
        return self.cast(self.string(text), self.type(name, words, None, None))

    def sized_literal(self, written: Node, text: Token) -> Node:
        """As in DECIMAL(5, 2) '1.5', whose type has been read as a call."""
        if not (written.expressions and all(size.is_int for size in written.expressions)):
            raise ParseError(f"Syntax error at {text}: expected an operator, a comma or AS before it.", text.start_pos)
        name = at(exp.to_identifier(written.name), written)
        return self.cast(self.string(text), self.type(name, None, written.expressions, None))

    def interval(self, amount: Node, unit: Token | None) -> Node:
        amount = amount if isinstance(amount, exp.Literal) else exp.Paren(this=amount)
        return exp.Interval(this=amount, unit=exp.Var(this=unit.upper()) if unit else None)

    def interval_number(self, amount: Token, unit: Token) -> Node:
        return self.interval(self.number(amount), unit)

    def paren(self, inner: Node) -> Node:
        return exp.Paren(this=inner)

    def row(self, first: Node | None = None, rest: list[Node] | None = None) -> Node:
        return exp.Tuple(expressions=[first, *(rest or [])] if first else [])

    def list_literal(self, items: list[Node] | None) -> Node:
        return exp.Array(expressions=items or [])

    def struct(self, *fields: tuple[Node, Node]) -> Node:
        return call("struct_pack", *(self.named_argument(name, value) for name, value in fields))

    def map_literal(self, *entries: tuple[Node, Node]) -> Node:
        keys, values = [key for key, _ in entries], [value for _, value in entries]
        return call("map", self.list_literal(keys), self.list_literal(values))

    def comprehension(self, item: Node, name: Node, position: Node | None, source: Node, kept: Node | None) -> Node:
        names = [name, position] if position else [name]
        if kept and position:  # the filter would change the positions, so each item becomes a list of one or none
            item = call("if", kept, call("list_value", item), call("list_value"))
            return call("flatten", call("list_transform", source, self.lambda_(*names, item)))
        if kept:
            source = call("list_filter", source, self.lambda_(name.copy(), kept))
        return call("list_transform", source, self.lambda_(*names, item))

    def disjunction(self, *terms: Node) -> Node:
        return balanced(exp.Or, terms)

    def conjunction(self, *terms: Node) -> Node:
        return balanced(exp.And, terms)

    def not_(self, operand: Node) -> Node:
        return exp.Not(this=operand)

    def is_(self, operand: Node, negated: bool | None, value: str) -> Node:
        tested = exp.Null() if value in ("NULL", "UNKNOWN") else exp.Boolean(this=value == "TRUE")
        return _negate(exp.Is(this=_operand(operand), expression=tested), negated)

    def is_null(self, operand: Node) -> Node:
        return self.is_(operand, False, "NULL")

    def is_not_null(self, operand: Node) -> Node:
        return self.is_(operand, True, "NULL")

    def is_distinct(self, left: Node, negated: bool | None, right: Node) -> Node:
        return (exp.NullSafeEQ if negated else exp.NullSafeNEQ)(this=_operand(left), expression=_operand(right))

    def comparison(self, left: Node, operator: Token, right: Node) -> Node:
        if isinstance(left, _COMPARISONS):
            raise ParseError("Syntax error: comparisons do not chain. Join them with AND.", operator.start_pos)
        return self.binary(_operand(left), operator, _operand(right))

    def compare_quantified(self, left: Node, operator: Token, quantifier: str, right: Node) -> Node:
        right = right if isinstance(right, exp.Select | exp.SetOperation) else exp.Paren(this=right)
        return self.comparison(left, operator, (exp.All if quantifier == "ALL" else exp.Any)(this=right))

    def binary(self, left: Node, operator: Token, right: Node) -> Node:
        symbol = _SYNONYMS.get(operator, str(operator))
        if symbol in OPERATORS:
            return at(OPERATORS[symbol](this=left, expression=right), operator)
        if symbol.lstrip("!") in _MATCHERS:
            return exp.Paren(this=at(self.match(left, symbol[0] == "!", symbol.lstrip("!"), right, None), operator))
        if symbol == "<@":
            left, symbol, right = right, "@>", left
        options = exp.Literal.string("i") if symbol.lstrip("!") == "~*" else None
        applied = at(call(_FUNCTION_OPERATORS[symbol.lstrip("!")], left, right, options), operator)
        if symbol.startswith("->"):
            applied.meta["operator"] = symbol
        return _operand(_negate(applied, symbol.startswith("!")))

    def unary(self, operator: Token, operand: Node) -> Node:
        if operator == "@":
            return at(call("abs", operand), operator)
        return at({"+": exp.Pos, "-": exp.Neg, "~": exp.BitwiseNot}[operator](this=operand), operator)

    def factorial(self, operand: Node) -> Node:
        return call("factorial", operand)

    def collate(self, operand: Node, names: list[Node]) -> Node:
        collation = exp.Var(this=".".join(name.name for name in names))
        return at(exp.Collate(this=operand, expression=collation), names[0])

    def between(self, operand: Node, negated: bool | None, low: Node, high: Node) -> Node:
        return _negate(exp.Between(this=operand, low=low, high=high), negated)

    def in_list(self, operand: Node, negated: bool | None, items: list[Node]) -> Node:
        return _negate(exp.In(this=operand, expressions=items), negated)

    def in_query(self, operand: Node, negated: bool | None, query: Node) -> Node:
        return _negate(exp.In(this=operand, query=exp.Subquery(this=query)), negated)

    def in_collection(self, operand: Node, negated: bool | None, collection: Node) -> Node:
        return _negate(call("contains", collection, operand), negated)

    def match(self, text: Node, negated: bool | None, kind: str, pattern: Node, escape: Node | None) -> Node:
        if kind not in _MATCHERS:  # our SIMILAR TO is not the standard's, which sqlglot's node stands for
            return _negate(call("regexp_full_match", text, pattern, escape), negated)
        test = _MATCHERS[kind](this=text, expression=pattern)
        return _negate(exp.Escape(this=test, expression=escape) if escape else test, negated)

    def match_quantified(self, text: Node, negated: bool | None, kind: str, quantifier: str, patterns: Node) -> Node:
        return _for_patterns(
            self.match(text, negated, kind, exp.column(_PATTERN, quoted=True), None), quantifier, patterns
        )

    def operator_quantified(self, text: Node, operator: Token, quantifier: str, patterns: Node) -> Node:
        return _for_patterns(self.binary(text, operator, exp.column(_PATTERN, quoted=True)), quantifier, patterns)

    def at_time_zone(self, moment: Node, zone: Node) -> Node:
        return exp.AtTimeZone(this=moment, zone=zone)

    def cast(self, operand: Node, to: Node) -> Node:
        return at(exp.Cast(this=operand, to=to), to)

    def try_cast(self, operand: Node, to: Node) -> Node:
        return at(exp.TryCast(this=operand, to=to), to)

    def index(self, operand: Node, position: Node) -> Node:
        return exp.Bracket(this=operand, expressions=[position], source_offset=1)

    def slice(self, operand: Node, first: Node | None, last: Node | None) -> Node:
        return call("list_slice", operand, first or exp.Literal.number(1), last or exp.Literal.number(-1))

    def stepped_slice(self, operand: Node, first: Node | None, last: Node | None, step: Node) -> Node:
        """With a negative step, an open start is the last item and an open end the first."""

        def end(forwards: int) -> Node:
            backwards = exp.LT(this=step.copy(), expression=exp.Literal.number(0))
            return call("if", backwards, exp.Literal.number(-forwards), exp.Literal.number(forwards))

        return call("list_slice", operand, first or end(1), last or end(-1), step)

    def open_end(self, minus: Token) -> None:
        return None

    def field(self, operand: Node, name: Node) -> Node:
        return at(exp.Dot(this=operand, expression=name), name)

    def method_call(self, operand: Node, name: Node, arguments: list[Node] | None) -> Node:
        return at(call(name.name.lower(), operand, *arguments or []), name)

    def qualified_call(self, path: list[Node], node: Node, *decorations: Node | None) -> Node:
        """A function of the default schema, or else a method of a column.

        Only the binder knows if the `qualifier` is the schema of a macro instead.
        """
        if schema := _schema_in(path):
            first = next(iter(node.expressions), None)
            if not isinstance(node, exp.Anonymous) or isinstance(first, exp.Distinct | exp.Order):
                raise ParseError("Syntax error: call this function without a name and a dot.", node.meta["start"])
            node.set("expressions", [self.column(path), *node.expressions])
            node.meta["qualifier"] = schema
        return self.decorated_call(node, *decorations)

    def function_name(self, table: exp.Table) -> Node:
        *path, name = table.parts
        schema = _schema_in(path)
        return at(exp.to_identifier(f"{schema}.{name.name}"), table) if schema else name

    def scalar_subquery(self, query: Node) -> Node:
        return exp.Subquery(this=query)

    def array_subquery(self, query: Node) -> Node:
        return exp.Array(expressions=[query])

    def exists(self, query: Node) -> Node:
        return exp.Exists(this=query)

    def when(self, condition: Node, value: Node) -> Node:
        return exp.If(this=condition, true=value)

    def case(self, operand: Node | None, *rest: Node | None) -> Node:
        return exp.Case(this=operand, ifs=list(rest[:-1]), default=rest[-1])

    def columns(self, selector: Node) -> Node:
        return selector if isinstance(selector, exp.Columns) else exp.Columns(this=selector)

    def unpacked(self, columns: Node) -> Node:
        return call("unpack", columns)

    def column_at(self, mark: Token) -> Node:
        return at(exp.PositionalColumn(this=exp.Literal.number(int(mark[1:]))), mark)

    def overlay(self, text: Node, replacement: Node, start: Node, length: Node | None) -> Node:
        return call("overlay", text, replacement, start, length)

    def extract(self, part: Node, source: Node) -> Node:
        return at(exp.Extract(this=exp.Var(this=part.name), expression=source), part)

    def position(self, needle: Node, text: Node) -> Node:
        return exp.StrPosition(this=text, substr=needle)

    def substring(self, text: Node, start: Node, length: Node | None) -> Node:
        return call("substring", text, start, length)

    def substring_prefix(self, text: Node, length: Node) -> Node:
        return call("substring", text, exp.Literal.number(1), length)

    def trim(self, side: str | None, text: Node, characters: Node | None) -> Node:
        return call({"LEADING": "ltrim", "TRAILING": "rtrim"}.get(side or "", "trim"), text, characters)

    def trim_from(self, side: str | None, characters: Node | None, text: Node) -> Node:
        return self.trim(side, text, characters)

    def named_argument(self, name: Node, value: Node) -> Node:
        return exp.PropertyEQ(this=name, expression=value)

    def lambda_(self, *parts: Node) -> Node:
        return exp.Lambda(this=parts[-1], expressions=list(parts[:-1]))

    def arrow_lambda(self, head: Node, body: Node) -> Node:
        names = head.expressions if isinstance(head, exp.Tuple) else [head.unnest()]
        if not all(isinstance(name, exp.Column) and not name.table for name in names):
            raise ParseError("Syntax error: expected parameter names before ->.", head.meta.get("start"))
        return self.lambda_(*(name.this for name in names), body)

    def call(
        self, name: Node, quantifier: str | None, arguments: list[Node] | None, order: Node, nulls: str | None
    ) -> Node:
        """DISTINCT wraps the first argument, and ORDER BY the last."""
        function, arguments = name.name.lower(), list(arguments or [])
        if quantifier == "DISTINCT":
            arguments[:1] = [exp.Distinct(expressions=arguments[:1])]
        if order:
            order.set("this", arguments.pop() if arguments else None)
            arguments.append(order)
        node: Node = call(_FUNCTION_SYNONYMS.get(function, function), *arguments)
        if name.args["quoted"]:
            node.set("this", exp.to_identifier(function, quoted=True))
        if nulls != "IGNORE NULLS":
            return at(node, name)
        if function in NAVIGATIONS and len(arguments) <= len(NAVIGATIONS[function].arg_types):
            node = NAVIGATIONS[function].from_arg_list(arguments)
        return at(exp.IgnoreNulls(this=at(node, name)), name)

    def call_star(self, name: Node, star: Token) -> Node:
        if name.name.lower() != "count":
            raise ParseError(f"Syntax error: {name.name}(*) has no meaning. Name a column.", star.start_pos)
        return at(call("count", exp.Star()), name)

    def decorated_call(self, node: Node, within: Node | None, where: Node | None, over: Node | None) -> Node:
        if within:
            node = exp.WithinGroup(this=node, expression=within)
        if where:
            node = exp.Filter(this=node, expression=exp.Where(this=where))
        if over is None:
            return node
        over.set("this", node)
        return over

    def window(self, base: Node | None, partition: list[Node] | None, order: Node, frame: Node) -> Node:
        return exp.Window(alias=base, partition_by=partition, order=order, spec=frame)

    def window_name(self, name: Node) -> Node:
        return exp.Window(alias=name)

    def frame(self, unit: str, start: Bound, end: Bound, exclusion: str | None) -> Node:
        exclude = exp.Var(this=exclusion.removeprefix("EXCLUDE ")) if exclusion else None
        return exp.WindowSpec(
            kind=unit, start=start[0], start_side=start[1], end=end[0], end_side=end[1], exclude=exclude
        )

    def frame_from(self, unit: str, start: Bound, exclusion: str | None) -> Node:
        return self.frame(unit, start, self.current_row(), exclusion)

    def unbounded(self, side: str) -> Bound:
        return "UNBOUNDED", side

    def current_row(self) -> Bound:
        return "CURRENT ROW", None

    def list_type(self, element: Node, size: Token | None = None) -> Node:
        sizes = [self.number(size)] if size else None
        return at(exp.DataType(this=exp.DType.ARRAY, expressions=[element], values=sizes, nested=True), element)

    def type(self, name: Node, word: str | None, arguments: list[Node] | None, zone: str | None) -> Node:
        spelling = " ".join(filter(None, (name.name.upper(), word, zone)))
        if arguments and zone and spelling.startswith("TIME"):  # sqlglot would print the precision after the zone
            spelling = name.name.upper() + ("TZ" if zone.startswith("WITH ") else "")
        return at(exp.DataType(this=exp.DType.USERDEFINED, kind=spelling, expressions=arguments), name)
