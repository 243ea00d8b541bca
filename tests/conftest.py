import subprocess

import pytest
from oracle import connect_oracle
from processes import program

import sqlmr
from sqlmr.compiler import optimizer
from sqlmr.compiler.algebra.check import faults


@pytest.fixture(autouse=True, scope="session")
def check_plans_after_every_rule():
    unchecked = optimizer.steps

    def checked(plan, estimator):
        assert faults(plan) == []
        for name, rewritten in unchecked(plan, estimator):
            assert (name, faults(rewritten), rewritten.column_set) == (name, [], plan.column_set)
            yield name, rewritten

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimizer, "steps", checked)
        yield


@pytest.fixture
def con():
    with sqlmr.connect(scheduler="sync") as connection:
        yield connection


@pytest.fixture
def oracle():
    with connect_oracle() as connection:
        yield connection


@pytest.fixture(scope="session")
def tpch(tmp_path_factory):
    """A folder of TPC-H tables at scale 0.01."""
    folder = tmp_path_factory.mktemp("tpch")
    subprocess.run([program("tpcgen-cli"), "tpch", "parquet", "-s", "0.01", "-o", folder], check=True)
    return folder
