"""Random texts are cast to lists, structs and maps as DuckDB casts them, on the fast paths and on the thorough one."""

import random

import polars as pl
import pytest

PLAIN = ["a", "b", "1", " ", "null", "NULL", "é", "x y"]
QUOTED = [
    "'a'",
    '"b"',
    "''",
    "'p, q'",
    '"]"',
    r"'\''",
    r'"\\"',
    "' null'",
    "[1, 2]",
    "{a: 'x'}",
    "(b, [])",
    "[[[[a]]]]",
]
STRAY = [*"[](){}'\"\\,:=\t", "\\'", '\\"', "\\\\"]


def text_of(draw, pieces, opener, mark, closer):
    def part():
        return "".join(draw.choices(pieces, k=draw.choice([0, 1, 1, 1, 2, 3])))

    def entry():
        key = draw.choice(["a", "b", " 'a' ", part()]) if mark == ":" else part()
        return key + mark + part() if mark else part()

    return opener + ",".join(entry() for _ in range(draw.randrange(4))) + closer


@pytest.mark.parametrize("pieces", [PLAIN, PLAIN + QUOTED, PLAIN + QUOTED + STRAY], ids=["plain", "quoted", "stray"])
@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("VARCHAR[]", ("[", "", "]")),
        ("STRUCT(a VARCHAR, b VARCHAR)", ("{", ":", "}")),
        ("STRUCT(a VARCHAR, b VARCHAR)", ("(", "", ")")),
        ("MAP(VARCHAR, VARCHAR)", ("{", "=", "}")),
    ],
    ids=["list", "struct", "tuple", "map"],
)
def test_random_texts(kind, syntax, pieces, con, oracle):
    draw = random.Random(1)
    texts = pl.DataFrame({"s": [text_of(draw, pieces, *syntax) for _ in range(1500)]}).unique().sort("s")
    # In DuckDB, a backslash at the end of one part escapes a quote at the start of the next.
    texts = texts.filter(~pl.col("s").str.contains(r"\\[,:=]+['\"]"))
    con.register("texts", texts)
    oracle.register("texts", texts)
    sql = f"SELECT s, TRY_CAST(s AS {kind}) FROM texts ORDER BY s"
    got, wanted = con.sql(sql).fetchall(), oracle.sql(sql).fetchall()
    differences = [(*ours, theirs[1]) for ours, theirs in zip(got, wanted, strict=True) if ours != theirs]
    assert not differences, "\n".join(map(str, sorted(differences, key=lambda each: len(each[0]))[:12]))
    assert sum(value is not None for _, value in got) > len(got) / 20
