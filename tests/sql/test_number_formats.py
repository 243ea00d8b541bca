"""printf's digits, which are computed in floats, against Python's, which are exact."""

import random

import polars as pl
import pytest


@pytest.mark.parametrize(
    "conversion", [".0f", ".2f", "+012.5f", ".20f", ".0e", "e", ".13e", ".14e", "g", ".1g", ".14g"]
)
def test_floats_are_rounded_exactly(conversion, con):
    generator = random.Random(0)
    numbers = [generator.uniform(-10, 10) * 10.0 ** generator.randint(-25, 25) for _ in range(2000)]
    numbers += [generator.randint(0, 10**7) / generator.choice([8, 1000, 10**6]) for _ in range(2000)]
    numbers += [10.0**power * near for power in range(-20, 20) for near in (1, 1 - 2e-16, 1 - 2e-15, 0.95, 2.5)]
    con.register("numbers", pl.DataFrame({"x": numbers}))
    rows = con.sql(f"SELECT x, printf('%{conversion}', x) FROM numbers").fetchall()
    assert [text for _, text in rows] == [f"%{conversion}" % number for number, _ in rows]
