"""Sorting and searching on packed keys agree with Polars' own sort on the keys themselves."""

import datetime
import decimal
import random

import polars as pl
import pytest

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Column, SortKey
from sqlmr.runtime.kernels import ordering
from sqlmr.runtime.kernels.dtypes import dtype_of, name_of

NAN, INF = float("nan"), float("inf")
VALUES = [
    (t.BOOLEAN, [True, False]),
    (t.Type("TINYINT"), [-128, 0, 127]),
    (t.INTEGER, [-(2**31), -1, 2**31 - 1]),
    (t.INTEGER, [None]),
    (t.BIGINT, [-(2**63), 0, 2**63 - 1]),
    (t.BIGINT, [2**63 - 3, 2**63 - 1]),
    (t.BIGINT, [-(2**63), 1 - 2**63]),
    (t.Type("UBIGINT"), [2**64 - 1, 2**64 - 2, 2**63]),
    (t.HUGEINT, [-(2**127), 5, 2**127 - 1]),
    (t.HUGEINT, [2**100, 2**100 + 1]),
    (t.DOUBLE, [-INF, -1.5, -0.0, 0.0, 5e-324, INF, NAN, -NAN]),
    (t.Type("FLOAT"), [-2.0, 0.0, -0.0, NAN]),
    (t.decimal(9, 2), [decimal.Decimal("-1.25"), decimal.Decimal("7.00")]),
    (t.DATE, [datetime.date(1, 1, 1), datetime.date(2024, 2, 29)]),
    (t.VARCHAR, ["", "a", "a\0", "ab", "é", "z" * 20]),
    (t.BLOB, [b"", b"\0", b"\xff"]),
    (t.list_of(t.DOUBLE), [[], [None], [0.0], [-0.0], [NAN], [1.0, 2.0]]),
]


def random_table(seed, rows):
    rng = random.Random(seed)
    keys, columns = [], []
    for kind, values in rng.choices(VALUES, k=rng.randint(1, 4)):
        keys.append(SortKey(column := Column("key", kind), rng.random() < 0.5, rng.random() < 0.5))
        choices = values if rng.random() < 0.5 else [*values, None]
        columns.append(pl.Series(name_of(column), rng.choices(choices, k=rows), dtype_of(kind)))
    return pl.DataFrame(columns), keys


def test_a_packed_sort_is_the_same_stable_sort(monkeypatch):
    monkeypatch.setattr(ordering, "_FEWEST_PACKED", 0)
    for seed in range(150):
        rows, keys = random_table(seed, 200 if seed % 20 else 0)
        frame = (ordering.lazy_sort(rows.lazy(), keys[-1:]) if seed % 3 else rows.lazy()).with_row_index()
        assert ordering.sort(frame, keys).collect()["index"].equals(ordering.lazy_sort(frame, keys).collect()["index"])


@pytest.mark.parametrize("after_ties", [False, True])
def test_places_count_the_known_rows_that_sort_first(after_ties, monkeypatch):
    monkeypatch.setattr(ordering, "_MOST_CACHED", 4)
    for seed in range(150):
        rows, keys = random_table(seed, 60)
        known, sought = rows.head(seed % 9), rows.tail(50 if seed % 20 else 0)
        parts = [known, sought.with_row_index()]
        merged = ordering.lazy_sort(pl.concat(parts if after_ties else parts[::-1], how="diagonal").lazy(), keys)
        counted = merged.with_columns(place=pl.col("index").is_null().cum_sum()).drop_nulls("index").sort("index")
        assert ordering.places(known, sought, keys, after_ties=after_ties).equals(counted.collect()["place"]), seed
