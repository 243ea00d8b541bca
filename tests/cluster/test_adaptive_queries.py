"""Random queries whose input is large beside the memory limit, so that they are planned again as sizes come in.

SQLMR_EXAMPLES sets how many there are.
"""

import os
import random

import pytest
from oracle import connect_oracle
from shuffled_queries import TABLES, THRESHOLDS, Generator, assert_same_bag

import sqlmr
from sqlmr.compiler.settings import Resources
from sqlmr.runtime.cluster.deployment import Deployment

EXAMPLES = int(os.environ.get("SQLMR_EXAMPLES", "30"))


@pytest.fixture(scope="module")
def engines():
    with sqlmr.connect(scheduler="sync") as connection, connect_oracle() as oracle:
        connection.sql(TABLES)
        oracle.sql(TABLES)
        yield connection, oracle


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_an_adaptive_plan_gives_duckdbs_answer(seed, engines, monkeypatch):
    (connection, oracle), chance = engines, random.Random(seed)
    for name, value in THRESHOLDS.items():
        monkeypatch.setattr(name, value)
    resources = Resources(chance.choice([1, 2, 3]), 1, chance.choice([1_500_000, 3_000_000, 8_000_000]))
    monkeypatch.setattr(Deployment, "resources", property(lambda _: resources))
    generator = Generator(chance, oracle)
    settings, sql = generator.settings(), generator.query(chance.choice([1, 2, 2, 3]))
    print(resources, settings, sql, sep="\n")
    if chance.random() < 0.2:
        sql += " ORDER BY ALL"
        assert connection.sql(f"{settings}; {sql}").fetchall() == oracle.sql(sql).fetchall()
    else:
        assert_same_bag(connection.sql(f"{settings}; {sql}").fetchall(), oracle.sql(sql).fetchall())
