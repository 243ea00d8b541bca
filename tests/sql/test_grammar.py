"""How text is parsed where the grammar alone does not decide."""

import pytest
from sqlglot import exp

from sqlmr import grammar
from sqlmr.compiler.rewrites.name_outputs import spell


def _item(text: str) -> exp.Expr:
    [select] = grammar.parse(f"SELECT {text}")
    return select.expressions[0]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("j->'a'->>'b' = 'c' AND x", "((((j -> 'a') ->> 'b') = 'c') AND x)"),
        ("j->>'a' || 'x'", "((j ->> 'a') || 'x')"),
        ("j->'$.' || k", "(j -> ('$.' || k))"),
        ("j->-1", "(j -> -1)"),
        ("coalesce(a, j -> 'a' ->> 0)", "coalesce(a, ((j -> 'a') ->> 0))"),
        ("MAP {1: 'a', k: 'b',}", "map(list_value(1, k), list_value('a', 'b'))"),
        ("map {}", "map(list_value(), list_value())"),
    ],
)
def test_json_arrows_and_map_literals(text: str, meant: str) -> None:
    assert spell(_item(text)) == meant


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("list_filter(j -> 'a', x -> x -> 'b' > 1 AND NOT x)", "(((x -> 'b') > 1) AND (NOT x))"),
        ("list_transform([1, 2], (x, i) -> x + i)", "(x + i)"),
        ("l.apply(x -> 1)", "1"),
        ("list_transform(l, lambda x: x -> 0)", "(x -> 0)"),
    ],
)
def test_an_arrow_starts_a_lambda_only_where_one_is_taken(text: str, body: str) -> None:
    [found] = _item(text).find_all(exp.Lambda)
    assert spell(found.this) == body
