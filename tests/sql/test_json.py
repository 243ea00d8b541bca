"""Random documents give DuckDB's answers, whichever way the kernels take through them."""

import os
import random

import polars as pl
import pytest

import sqlmr
from sqlmr.runtime.kernels.json import matchers, syntax
from sqlmr.runtime.kernels.json.layouts import layout_of
from sqlmr.runtime.kernels.json.punctuation import Bytes

SCALARS = r"""
    1 -1 0 1.50 1e2 0.1 -0.0 1e-7 0.000001 1e21 1e20 0.12345678901234567890 9223372036854775808 true false null
    "a" "" "a\"b" "\\" "\u00e9\/" "é,]}" "\n\u001f" "{\"a\":1,}" "\ud83d\ude00"
""".split()  # noqa: SIM905
ODD_STRINGS = ['"é😀"', r'"b\"c"', r'"\"a\":"']
KEYS = ['"a"', '"b"', '"c"', r'"\u0061"', '"é"', r'"x\"a"', '"A"']
CALLS = """
    json(j), j ->> 'a', j -> 'b', j ->> '$.b.a', j ->> 'c', j -> '$.a[-1]', j ->> '/l/0', j ->> 'f', j -> 1,
    j -> '$..a', j -> '$.l[2]', j -> '$.*[0]', json_valid(damaged),
    json_keys(j), json_normalize(j), json_strip_nulls(j), json_structure(j),
    json_merge_patch(j, j -> 'b'), json_set(j, '$.b.z', '1'), json_remove(j, 'a'), from_json(j, '{"b": {"a": "INT"}}')
"""


def any_document(chance, depth=4):
    space, count = chance.choice(["", "", " ", "\n "]), chance.randrange(4)
    match chance.randrange(4) if depth else 0:
        case 0:
            return chance.choice(SCALARS)
        case 1:
            return f"[{space}{f',{space}'.join(any_document(chance, depth - 1) for _ in range(count))}]"
    members = [f"{key}{space}:{space}{any_document(chance, depth - 1)}" for key in chance.choices(KEYS, k=count)]
    return "{" + ",".join(members) + chance.choice([space, space, "," if members else ""]) + "}"


def regular_document(chance, colon, odd_strings):
    """Its key `a` is in two places, and in some strings."""
    strings = ['"a"', '""'] * 50 + odd_strings
    members = [
        ("c", chance.choice([*strings, "null"])),
        *chance.choice([[], [("l", "[1,2]")]]),
        ("b", f'{{"a"{colon}{chance.randrange(20)}}}'),
        ("a", chance.choice(strings)),
        ("f", chance.choice(["1.50", "2", "1e3"])),
    ]
    return "{" + ",".join(f'"{key}"{colon}{value}' for key, value in members) + "}"


def damaged(chance, text):
    place = chance.randrange(len(text))
    return text[:place] + chance.choice(["", *'",{]\\1 :\x01']) + text[place + chance.randrange(2) :]


@pytest.mark.parametrize(
    ("irregular", "colon", "odd", "many_rows"),
    [
        (1, ":", [], 1000),
        (1, ":", [], 10),
        (0.02, ":", [], 10),
        (0, ": ", ODD_STRINGS * 50, 10),
        (0, ":", ODD_STRINGS[:1], 10),
    ],
)
def test_random_documents(irregular, colon, odd, many_rows, con, oracle, monkeypatch):
    monkeypatch.setattr(syntax, "MANY_ROWS", many_rows)
    chance = random.Random(many_rows)
    texts = [
        any_document(chance) if chance.random() < irregular else regular_document(chance, colon, odd)
        for _ in range(400)
    ]
    rows = pl.DataFrame({"j": [None, *texts], "damaged": [None, *[damaged(chance, text) for text in texts]]})
    for connection in con, oracle:
        connection.register("t", rows.with_row_index("i").to_arrow())
    sql = f"SELECT j, damaged, {CALLS} FROM t ORDER BY i"
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()


def any_schema(chance, depth=3):
    """A function that writes values of one random shape, given the colon and the comma."""
    match chance.randrange(5) if depth else 0:
        case 0 | 1:
            strings = ['"a"', '""', '","', '"]"', f'"{"long " * 20}"', '"two dozen bytes, or near"']
            kinds = [["1", "-20", "3" * 18], ["0.5", "2"], strings, [*strings, "null"], ['"é😀"', '"a"'], SCALARS]
            values = chance.choice(kinds)
            return lambda *_: chance.choice(values)
        case 2:
            item = any_schema(chance, chance.choice([0, depth - 1]))
            return lambda colon, comma: f"[{comma.join(item(colon, comma) for _ in range(chance.randrange(3)))}]"
    return object_schema(chance, depth)


def object_schema(chance, depth):
    keys = chance.sample("abcdefg", chance.randint(1, 4))
    members = [(key, chance.choice([1, 1, 1, 0.6]), any_schema(chance, depth - 1)) for key in keys]

    def write(colon, comma):
        chosen = [f'"{key}"{colon}{value(colon, comma)}' for key, share, value in members if chance.random() < share]
        return "{" + comma.join(chosen) + "}"

    return write


CALLS_ON_TWO = """
    json(j), j ->> 'a', j -> 'b', j ->> '$.c.a', j -> '$..d', j -> '$..e[0]', json_keys(j), json_keys(j, 'a'),
    json_array_length(j, 'b'), json_normalize(j), json_pretty(j), json_structure(j), json_strip_nulls(j),
    json_merge_patch(j, k), json_deep_merge(j, k), json_merge_patch_diff(j, k), json_merge_patch_diff(j, like_j),
    json_merge_patch(j, k, like_j), json_deep_merge(j, like_j, k, j),
    json_contains(j, k), json_contains(j, like_j), json_contains(j, like_j -> 'a'), json_contains(j, j -> 'b'),
    json_set(j, '$.a.b', k), json_insert(j, '$.b', '1'), json_replace(j, '$.c', k), json_remove(j, '$.a.c'),
    json_remove(j, 'd'), json_set(j, '$.b[0]', '1'), from_json(j, '{"a": ["VARCHAR"], "b": "VARCHAR", "c": ["BIGINT"]}')
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLMR_EXAMPLES", 12))))
def test_documents_of_one_layout(seed, con, oracle, monkeypatch):
    monkeypatch.setattr(syntax, "MANY_ROWS", 10)
    if seed % 3 == 0:
        monkeypatch.setattr(matchers, "WARM_UP_BYTES", 0)
    chance = random.Random(seed)
    first, second = object_schema(chance, 3), object_schema(chance, 2)
    spacing = chance.choice([(":", ","), (":", ","), (": ", ", ")])
    schemas = {"j": first, "like_j": first, "k": second}
    rows = {
        name: [own(*spacing) if chance.random() < 0.97 else None for _ in range(80)] for name, own in schemas.items()
    }
    for connection in con, oracle:
        connection.register("t", pl.DataFrame(rows).with_row_index("i").to_arrow())
    sql = f"SELECT j, like_j, k, {CALLS_ON_TWO} FROM t ORDER BY i"
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLMR_EXAMPLES", 12))))
def test_machine_code_matches_only_what_its_pattern_does(seed):
    chance = random.Random(seed)
    write, spacing = object_schema(chance, 2), chance.choice([(":", ","), (": ", ", ")])
    texts = [write(*spacing) for _ in range(200)]
    layout, _ = layout_of(pl.Series(texts))
    texts = pl.Series([*texts, *[damaged(chance, text) for text in texts * 20], texts[0][:-1]])
    found = matchers.Matcher.of(layout.pattern()).fits(Bytes.of(texts))
    fits = texts.str.contains(f"^{layout.pattern()}$")
    assert fits.filter(found).all()
    assert found.sum() > 0.95 * fits.sum()


def test_regular_documents_are_searched():
    chance = random.Random(0)
    layout, fits = layout_of(pl.Series([regular_document(chance, ": ", ODD_STRINGS * 50) for _ in range(300)]))
    assert fits.all()
    assert [layout.search_for(path).nth for path in [("c",), ("b", "a"), ("a",)]] == [1, 1, 2]


def test_one_malformed_document_among_many_is_an_error(con):
    documents = """SELECT '{"a":' || i || if(i = 4321, ',"b":01}', ',"b":1}') AS j FROM range(5000) AS r(i)"""
    with pytest.raises(sqlmr.DataError, match=r"Malformed JSON: .*4321"):
        con.sql(f"SELECT count(j ->> 'a') FROM ({documents})")


def test_json_each_with_ordinality(con):
    sql = """SELECT key, ordinality FROM json_each('{"b": 1, "a": 2}') WITH ORDINALITY"""
    assert con.sql(sql).fetchall() == [("b", 1), ("a", 2)]


def test_casts_are_counted_though_the_column_has_no_null(con):
    con.sql("CREATE TABLE t AS SELECT 'null'::JSON AS j, 'x' || i AS text FROM range(100000) AS r(i)")
    assert con.sql("SELECT count(j::INTEGER) FROM t").fetchall() == [(0,)]
    with pytest.raises(sqlmr.DataError, match="Malformed JSON"):
        con.sql("SELECT count(text::JSON) FROM t")


def test_values_too_deep_for_a_pattern_are_passed_over(con):
    deep = "[" * 20 + "]" * 20
    documents = f"""SELECT '{{"a": {deep}, "b": [{deep}, ' || i || ']}}' AS j FROM range(3000) AS r(i)"""
    sql = f"SELECT sum((j -> 'b' -> 1)::INTEGER), min(j ->> 'a'), min(j ->> '$.b[0]') FROM ({documents})"
    assert con.sql(sql).fetchall() == [(sum(range(3000)), deep, deep)]


@pytest.mark.parametrize(("keys", "message"), [("a INT", "another key"), ("a INT, b INT, c INT", "lacks the key")])
def test_a_strict_cast_of_many_documents(keys, message, con):
    sql = "SELECT sum((json_object('a', i, 'b', 1)::STRUCT({})).a) FROM range(3000) AS r(i)"
    assert con.sql(sql.format("b INT, a INT")).fetchall() == [(sum(range(3000)),)]
    with pytest.raises(sqlmr.DataError, match=message):
        con.sql(sql.format(keys))


def test_deep_documents(con):
    deep = "repeat('[', {0}) || repeat(']', {0})"
    assert con.sql(f"SELECT length(({deep.format(500)}) -> 0)").fetchall() == [(998,)]
    with pytest.raises(sqlmr.DataError, match="more than 1,000 levels"):
        con.sql(f"SELECT json_valid({deep.format(1100)})")


def test_json_is_stored_and_copied(oracle, here):
    with sqlmr.connect("db") as con:
        con.sql("""CREATE TABLE t AS SELECT 1.50 AS n, '{"a": [1]}'::JSON AS j, ['"x"'::JSON, NULL] AS l""")
    with sqlmr.connect("db") as con:
        con.sql("COPY t TO 't.parquet'; COPY t TO 't.jsonl'")
        for source in "t", "'t.parquet'":
            result = con.sql(f"SELECT j, l FROM {source}")
            assert (result.types, result.fetchall()) == (["JSON", "JSON[]"], [('{"a": [1]}', ['"x"', None])])
        assert con.sql("FROM t").to_pandas()["j"].tolist() == ['{"a": [1]}']
    assert oracle.sql("SELECT typeof(j) FROM 't.parquet'").fetchall() == [("JSON",)]
    assert (here / "t.jsonl").read_text() == '{"n":1.50,"j":{"a":[1]},"l":["x",null]}\n'
