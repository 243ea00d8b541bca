"""Spell as calls the operators and the keyword forms of functions, which the function tables give their meaning.

a NOT LIKE b ESCAPE c      ->      NOT like(a, b, c)
EXTRACT(day FROM a)        ->      extract('day', a)
"""

from sqlglot import exp

from sqlmr.compiler.rewrites.repeat import again
from sqlmr.errors import BindError
from sqlmr.grammar.dialects import OWN, dialect_of
from sqlmr.grammar.expressions import balanced, call
from sqlmr.grammar.operators import OPERATOR_NAMES

# What our own function table calls them.
_OWN_NAMES = {
    "extract": "date_part",
    "trim both": "trim",
    "trim leading": "ltrim",
    "trim trailing": "rtrim",
    "array": "list_value",
    "struct": "struct_pack",
}
_PREFIXES: dict[type[exp.Expr], str] = {exp.Pos: "+", exp.Abs: "@", exp.Sqrt: "|/", exp.Cbrt: "||/"}
_QUANTIFIERS = {"any": exp.Any, "some": exp.Any, "all": exp.All}
_PATTERN = "the pattern"
_OPEN_END = 2**31 - 1


def _call(node: exp.Expr, name: str, *arguments: exp.Expr | None) -> exp.Expr:
    return call(_OWN_NAMES.get(name, name) if dialect_of(node) == OWN else name, *arguments)


def _own(node: exp.Expr) -> exp.Expr:
    node.meta["dialect"] = OWN
    return node


def lower_operator(node: exp.Expr) -> exp.Expr:
    return node if isinstance(node.parent, exp.Escape) else _matching(node, None)


def lower_escape(node: exp.Escape) -> exp.Expr:
    if type(node.this) not in OPERATOR_NAMES:
        raise BindError("ESCAPE can only follow a pattern.", node.meta.get("start"))
    return _matching(node.this, node.expression)


def _matching(node: exp.Expr, escape: exp.Expr | None) -> exp.Expr:
    def test(left: exp.Expr, right: exp.Expr) -> exp.Expr:
        applied = _call(node, OPERATOR_NAMES[type(node)], left, right, escape and escape.copy())
        applied.meta.update(node.meta)
        return exp.Not(this=applied) if node.args.get("negate") else applied

    right = _quantified(node.expression)
    if not isinstance(right, exp.Any | exp.All):
        return test(node.this, right)
    patterns = right.this.this if isinstance(right.this, exp.Paren) else right.this
    if isinstance(patterns, exp.Tuple) or patterns.is_string:
        listed = list(patterns.expressions or [patterns])
        tests = [test(again(node.this) if number else node.this, each) for number, each in enumerate(listed)]
        return exp.Paren(this=balanced(exp.And if isinstance(right, exp.All) else exp.Or, tests))
    function = exp.Lambda(this=test(node.this, exp.column(_PATTERN)), expressions=[exp.to_identifier(_PATTERN)])
    return exp.EQ(this=exp.true(), expression=type(right)(this=_own(call("list_transform", patterns, function))))


def _quantified(node: exp.Expr) -> exp.Expr:
    """sqlglot reads `ALL (array)` as a call."""
    if type(node) is exp.Anonymous and node.name in _QUANTIFIERS and node.expressions:
        [first, *others] = node.expressions
        return _QUANTIFIERS[node.name](this=exp.Tuple(expressions=node.expressions) if others else first)
    return node


def lower_quantifier(comparison: exp.Expr) -> exp.Expr:
    comparison.set("expression", _quantified(comparison.expression))
    return comparison


def lower_negated_is(node: exp.Is) -> exp.Expr:
    return exp.Not(this=exp.Is(this=node.this, expression=node.expression)) if node.args.get("negate") else node


def lower_in_unnest(node: exp.In) -> exp.Expr:
    unnest = node.args.get("unnest")
    return exp.EQ(this=node.this, expression=exp.Any(this=unnest.expressions[0])) if unnest else node


def lower_keyword_form(node: exp.Expr) -> exp.Expr:
    args = node.args
    match node:
        case exp.Extract():
            return _call(node, "extract", exp.Literal.string(node.this.name), node.expression)
        case exp.Substring():
            return _call(node, "substring", node.this, args.get("start"), args.get("length"))
        case exp.StrPosition() if dialect_of(node) == OWN:
            return _call(node, "position", node.this, args["substr"])
        case exp.StrPosition():
            return _call(node, "position", args["substr"], node.this)
        case exp.Trim():
            return _call(node, f"trim {(args.get('position') or 'both').lower()}", node.this, node.expression)
        case exp.Overlay():
            return _call(node, "overlay", node.this, node.expression, args["from_"], args.get("for_"))
        case exp.AtTimeZone() if dialect_of(node) == OWN:
            return _call(node, "timezone", args["zone"], node.this)
        case exp.AtTimeZone():
            return _call(node, "at time zone", node.this, args["zone"])
        case exp.HexString():
            digits = node.name.zfill(len(node.name) + len(node.name) % 2)
            return _own(call("unhex", _own(exp.Literal.string(digits))))
        case exp.Array() if node.expressions and isinstance(node.expressions[0], exp.Select | exp.SetOperation):
            return node
        case exp.Array() | exp.Struct():
            return _call(node, node.key, *node.expressions)
    return _call(node, _PREFIXES[type(node)], node.this)


def lower_subscript(node: exp.Bracket) -> exp.Expr:
    """In another dialect `a[i]` is the operator `[]`, and `a[i:j]` is `[:]`. An open end is as far out as can be."""
    if dialect_of(node) == OWN:
        return node
    if len(node.expressions) != 1:
        raise BindError("A subscript is one value.", node.meta.get("start"))
    [index] = node.expressions
    if isinstance(index, exp.Slice):
        ends = index.this or exp.Literal.number(-_OPEN_END), index.expression or exp.Literal.number(_OPEN_END)
        return call("[:]", node.this, *ends)
    word = {0: "offset", 1: "ordinal"}.get(node.args.get("offset", -1), "")
    return call(f"[safe_{word}]" if node.args.get("safe") else f"[{word}]", node.this, index)


def lower_array_subquery(node: exp.Anonymous) -> exp.Expr:
    """sqlglot reads `ARRAY(SELECT ...)` as a call."""
    is_subquery = node.name == "array" and [type(each) for each in node.expressions] in ([exp.Select], [exp.Union])
    return exp.Array(expressions=node.expressions) if is_subquery else node


KEYWORD_FORMS: tuple[type[exp.Expr], ...] = (
    exp.Extract,
    exp.Substring,
    exp.StrPosition,
    exp.Trim,
    exp.Overlay,
    exp.AtTimeZone,
    exp.HexString,
    exp.Array,
    exp.Struct,
    *_PREFIXES,
)
