"""Our grammar's tree is valid sqlglot: printed by sqlglot it means the same, and sqlglot parses the same one."""

import re

import pytest
import sqlglot
from oracle import assert_same_rows, is_ordered
from sqlglot import exp
from test_sql import FOLDER

import sqlmr
from sqlmr import grammar
from sqlmr.compiler.rewrites import rewrite

# sqlglot's generator has no spelling for a star with a regular expression, or for a PIVOT without ON.
UNPRINTABLE = re.compile(r"\* (EXCLUDE \(\w+\) NOT SIMILAR TO|~) |^PIVOT \w+ (USING|GROUP BY)", re.MULTILINE)


def assert_valid(tree):
    for node in tree.walk():
        assert not node.error_messages(), node.error_messages()
        assert not {name for name, value in node.args.items() if value} - node.arg_types.keys(), repr(node)


def lowered(sql, dialect="duckdb"):
    return rewrite(grammar.parse(sql, dialect)[0])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.sql")), ids=lambda path: path.stem)
def test_a_query_means_the_same_as_sqlglot_prints_it(path, con):
    """Only where the printed query gives another tree are the two run."""
    failures = []
    statements = re.split(r";[ \t]*\n", (FOLDER / "tables.sql").read_text() + path.read_text(encoding="utf-8"))
    for sql in filter(str.strip, statements):
        if re.search(r"^-- error: ", sql, re.MULTILINE):
            continue
        [tree] = grammar.parse(sql)
        if not isinstance(tree, exp.Query):
            con.sql(sql)
            continue
        printed = "nothing"
        try:
            assert_valid(tree)
            printed = tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
            if not UNPRINTABLE.search(sql) and lowered(printed) != lowered(sql):
                got, wanted = con.sql(printed), con.sql(sql)
                assert got.types == wanted.types
                assert_same_rows(got.to_text().rows(), wanted.to_text().rows(), ordered=is_ordered(sql))
        except (AssertionError, sqlmr.Error, sqlglot.UnsupportedError) as error:
            failures.append(f"{sql.strip()[:300]}\n    is printed as {printed[:300]}\n    {str(error)[:300]}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(DISTINCT a) FILTER (WHERE b > 1), count(*), array_agg(a ORDER BY b DESC NULLS LAST) FROM t",
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a ASC NULLS LAST) FILTER (WHERE b) FROM t",
        "SELECT * FROM a, b LEFT JOIN c ON b.x = c.x JOIN (d CROSS JOIN e) USING (y), f",
        "SELECT a FROM t WHERE a IN (SELECT 1) AND b LIKE 'x' ESCAPE '!' AND NOT c BETWEEN 1 AND 2",
        "WITH x(a) AS (SELECT 1) SELECT a FROM x UNION ALL (SELECT 2 LIMIT 1) EXCEPT SELECT 3 INTERSECT SELECT 4",
        "SELECT CASE a WHEN 1 THEN -b ELSE +c END, EXTRACT(day FROM d), position('a' IN s), a IS NULL FROM t",
        "SELECT a, grouping(a) FROM t GROUP BY ROLLUP (a, b), c HAVING a > ALL (SELECT 1) LIMIT 3 OFFSET 1",
    ],
)
def test_both_front_ends_give_one_tree(sql):
    [ours], [theirs] = grammar.parse(sql), grammar.parse(sql, "postgres")
    for node in theirs.walk():  # these say what an operator does in the dialect
        node.args.pop("safe", None)
    assert ours == theirs, f"{ours!r}\n{theirs!r}"
