"""Seeded property tests. SQLMR_EXAMPLES sets how many examples each gets."""

import functools
import os
import re

import duckdb
from extremes import VALUES
from hypothesis import HealthCheck, assume, given, note, settings
from hypothesis import strategies as st
from oracle import assert_same_rows, connect_oracle
from query_generator import TYPES, Generator
from test_sql import FOLDER, SCRIPTS

import sqlmr

EXAMPLES = int(os.environ.get("SQLMR_EXAMPLES", "150"))
seeded = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def oracle_rows(setup, sql):
    """None unless DuckDB gives the same rows with and without its optimizer, which has faults of its own."""
    with connect_oracle() as oracle:
        oracle.sql(setup)
        try:
            rows = oracle.execute(sql).fetchall()
            oracle.sql("PRAGMA disable_optimizer")
            assert_same_rows(oracle.execute(sql).fetchall(), rows, ordered=False)
        except (duckdb.Error, AssertionError):
            return None
    return [tuple(list(value) if isinstance(value, tuple) else value for value in row) for row in rows]  # arrays


@seeded
@given(st.randoms(use_true_random=True))
def test_any_partitioning_gives_duckdbs_answer(random):
    generator = Generator(random)
    setup, partitioning = generator.setup(), generator.settings()
    ordered = generator.chance(0.3)
    sql = generator.query(random.choices(TYPES, k=3), [], nesting=generator.pick([0, 1, 1, 2]))
    sql = f"FROM ({sql}) ORDER BY ALL" if ordered else sql
    note(f"{setup};\n{partitioning};\n{sql}")
    wanted = oracle_rows(setup, sql)
    assume(wanted is not None)
    # A limit of a few kilobytes makes even these tables spill, and their plans adapt.
    with sqlmr.connect(scheduler="sync", memory_limit=random.choice([None, None, 2000, 8000])) as connection:
        assert_same_rows(connection.sql(f"{setup}; {partitioning}; {sql}").fetchall(), wanted, ordered=ordered)


SCRIPT_TEXTS = {path: list(filter(str.strip, path.read_text(encoding="utf-8").split(";\n"))) for path in SCRIPTS}
STATEMENTS = [
    (path, re.findall(r"'[^']*'|[\w.]+|::|[<>=!|/]+|\S", re.sub(r"--.*", "", statement)))
    for path, statements in SCRIPT_TEXTS.items()
    for statement in statements
]
TOKENS = sorted(
    {token for _, statement in STATEMENTS for token in statement} | {"'", '"', "?", "\0", "\ud800", ";", "NULL"}
)
EXTREMES = [value for values in VALUES.values() for value in values]


def damaged(tokens, random):
    """Mostly by a token of the same sort, since any other seldom gets past the parser."""
    tokens = list(tokens)
    for _ in range(random.choice([1, 1, 2, 3])):
        tokens = tokens or [";"]
        place = random.randrange(len(tokens))
        if random.random() < 0.6 and (
            operands := [n for n, token in enumerate(tokens) if re.match("[a-z0-9']", token)]
        ):
            others = [tokens[random.choice(operands)], random.choice(EXTREMES), "NULL", "-1"]
            tokens[random.choice(operands)] = random.choice(others)
        else:
            replacement = random.choice([[], [random.choice(TOKENS)], [random.choice(tokens)], ["NULL"]])
            tokens[place : place + random.choice([0, 1, 1, 1])] = replacement
    return " ".join(tokens)


def test_damaged_statements_get_an_answer_or_a_clear_error(con):
    @functools.cache
    def session_for(path):
        """It has the tables of that script."""
        session = con.session()
        session.sql((FOLDER / "tables.sql").read_text() + "SET recursion_limit = 4")
        for statement in SCRIPT_TEXTS[path] if path.parent.name == "functions" else ():
            if re.match(r"(\s|--(?! error:).*\n)*(CREATE|INSERT)\b", statement):
                session.sql(statement)
        return session

    @settings(seeded, max_examples=5 * EXAMPLES)
    @given(st.randoms(use_true_random=True))
    def damage(random):
        path, tokens = random.choice(STATEMENTS)
        session = session_for(path)
        assume(tokens[0] not in ("DROP", "CREATE", "INSERT", "SET"))
        note(sql := damaged(tokens, random))
        try:
            session.sql(sql).fetchall()
        except sqlmr.InternalError:
            raise
        except sqlmr.Error:
            pass

    damage()
