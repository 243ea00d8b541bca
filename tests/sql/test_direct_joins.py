"""Joins through a direct-address table give the answers of hash joins, and leave unsuitable keys to those."""

import pytest
from oracle import assert_same_answer

from sqlmr.runtime.kernels.direct_joins import DirectTable

QUERIES = [
    "FROM large JOIN small ON p = k",
    "FROM small JOIN large ON p = k",
    "SELECT n, k FROM large JOIN (SELECT k FROM small) ON p = k",
    "FROM large LEFT JOIN small ON p = k",
    "FROM large LEFT JOIN small ON p = k WHERE word IS NULL",
    "FROM large SEMI JOIN small ON p = k",
    "FROM large ANTI JOIN small ON p = k",
    "SELECT n, EXISTS (FROM small WHERE k = p), p IN (SELECT k FROM small) FROM large",
    "FROM (FROM large LEFT JOIN small ON p = k) j WHERE NOT EXISTS (FROM small s WHERE s.k = j.k)",
    "SELECT n, 10 // (p - k + 1) FROM large JOIN small ON p = k ORDER BY n LIMIT 7",
]


@pytest.fixture
def tables(monkeypatch):
    """The direct-address tables that were tried, with None for keys that suited none."""
    monkeypatch.setattr("sqlmr.compiler.planner.joins._FEWEST_FILTERED", 1)
    monkeypatch.setattr("sqlmr.compiler.planner.joins._FEWEST_UNCACHED_ROWS", 0)
    monkeypatch.setattr("sqlmr.compiler.planner.joins._NEARLY_UNIQUE", 0)
    monkeypatch.setattr("sqlmr.compiler.planner.joins._Choice._scan_filter_keys", lambda _: ((), 1.0))
    tried = []
    for name in ("of_flags", "of_rows"):
        make = getattr(DirectTable, name)
        monkeypatch.setattr(DirectTable, name, lambda keys, make=make: tried.append(make(keys)) or tried[-1])
    return tried


def compare(con, oracle, kind, keys, probes):
    for engine in (con, oracle):
        engine.sql(
            f"""
            CREATE TABLE small AS SELECT k::{kind} AS k, 'word ' || k AS word, [k, NULL] AS items, {{'a': k}} AS fields
            FROM unnest({keys}::HUGEINT[]) t(k);
            CREATE TABLE large AS SELECT p::{kind} AS p, row_number() OVER (ORDER BY p) AS n
            FROM unnest({probes}::HUGEINT[]) t(p), range(20)
            """
        )
    for sql in QUERIES:
        assert_same_answer(con, oracle, sql)


@pytest.mark.parametrize("settings", ["SET reducers = 1", "SET split_rows = 50"])
@pytest.mark.parametrize(
    ("kind", "keys", "probes"),
    [
        ("INTEGER", "[3, 5, NULL, 4, 9, NULL]", "[2, 3, 9, 10, NULL, 6, 0, -2147483648, 2147483647]"),
        ("TINYINT", "[-128, -127, -125]", "[-128, -126, -125, 127, NULL]"),
        ("UTINYINT", "[0, 2]", "[0, 1, 2, 255, NULL]"),
        ("UINTEGER", "[4294967295, 4294967293]", "[0, 4294967295, 4294967294]"),
        ("BIGINT", "[-4, -2, 0]", f"[-4, -3, 0, {-(2**63)}, {2**63 - 1}, NULL]"),
        ("BIGINT", f"[{2**62}, {2**62 - 2}]", f"[{2**62}, {-(2**63)}, {-(2**62)}, {2**63 - 1}]"),
    ],
)
def test_keys_that_suit_a_table(kind, keys, probes, settings, con, oracle, tables):
    con.sql(settings)
    compare(con, oracle, kind, keys, probes)
    assert len(tables) >= len(QUERIES) - 2
    assert all(tables)


@pytest.mark.parametrize(
    "keys", ["[1, 2, 2, 3]", "[1, 1000000]", f"[{2**63 - 1}, {2**63 - 2}]", f"[{-(2**63)}]", "[NULL, NULL]"]
)
def test_keys_that_are_left_to_hashing(keys, con, oracle, tables):
    compare(con, oracle, "BIGINT", keys, f"[1, 2, 4, 1000000, {2**63 - 1}, {-(2**63)}, NULL]")
    assert None in tables
