"""Compares answers with DuckDB's."""

import math
from decimal import Decimal

import duckdb
import sqlglot


def connect_oracle():
    oracle = duckdb.connect()
    oracle.sql("SET TimeZone = 'UTC'; SET threads = 1")
    return oracle


def same(got, wanted):
    if isinstance(wanted, float) and isinstance(got, float):
        return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(got) and math.isnan(wanted))
    if isinstance(wanted, list | tuple) and type(got) is type(wanted):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    if isinstance(wanted, dict) and isinstance(got, dict):
        return same(list(got.items()), list(wanted.items()))
    return type(got) is type(wanted) and got == wanted


def _sort_key(value):
    if isinstance(value, list | tuple):
        return str([_sort_key(item) for item in value])
    return f"{value + 0:.6g}" if isinstance(value, float | Decimal) else str(value)


def is_ordered(sql):
    try:
        return bool(sqlglot.parse_one(sql, dialect="duckdb").args.get("order"))
    except sqlglot.ParseError:
        return False


def assert_same_rows(got, wanted, *, ordered, columns=()):
    if not ordered:
        got, wanted = sorted(got, key=_sort_key), sorted(wanted, key=_sort_key)
    assert len(got) == len(wanted), f"{len(got)} rows, wanted {len(wanted)}: {got[:20]} and {wanted[:20]}"
    differences = [
        f"{columns[place] if columns else place} is {value!r}, wanted {other!r}, in the row {row[:3]}"
        for row, wanted_row in zip(got, wanted, strict=True)
        for place, (value, other) in enumerate(zip(row, wanted_row, strict=True))
        if not same(value, other)
    ]
    assert not differences, "\n".join(differences[:6])


def assert_same_answer(connection, oracle, sql, *, ordered=None):
    """A query with ORDER BY must order its rows completely."""
    wanted, got = oracle.sql(sql), connection.sql(sql)
    ordered = is_ordered(sql) if ordered is None else ordered
    assert_same_rows(got.fetchall(), wanted.fetchall(), ordered=ordered, columns=got.columns)
    for name, kind, wanted_name, wanted_kind in zip(got.columns, got.types, wanted.columns, wanted.types, strict=True):
        assert kind.replace('"', "") == str(wanted_kind).replace('"', ""), f"{name} is {kind}, wanted {wanted_kind}"
        assert name == wanted_name or not wanted_name.isidentifier() or wanted_name not in sql, (
            f"{name}, wanted {wanted_name}"
        )
