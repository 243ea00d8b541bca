import subprocess

import pytest
from oracle import connect_oracle
from processes import program

import sqlmr
from sqlmr.compiler import optimizer
from sqlmr.compiler.algebra.check import faults
from sqlmr.runtime.sources.text import csv, opening, survey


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


@pytest.fixture(autouse=True, scope="session")
def default_rates(tmp_path_factory):
    """Plans must not depend on whether this machine has been calibrated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SQLMR_CALIBRATION", str(tmp_path_factory.getbasetemp() / "no-calibration.json"))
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


@pytest.fixture
def nothing_inline(monkeypatch):
    """So that even a stage's few rows stay on their worker, and are fetched from there."""
    monkeypatch.setattr("sqlmr.runtime.scheduler.driver._SMALL_OUTPUT", 0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def db(here):
    """A connection to a new database."""
    with sqlmr.connect("db", scheduler="sync") as connection:
        yield connection


@pytest.fixture
def other(db):
    """A second connection to the database."""
    with sqlmr.connect("db", scheduler="sync") as connection:
        yield connection


@pytest.fixture(params=["stored", "in memory"])
def either(request, here):
    """A connection with a database, and one without."""
    with sqlmr.connect("db" if request.param == "stored" else None, scheduler="sync") as connection:
        yield connection


@pytest.fixture
def all_files_are_large(monkeypatch):
    """So that explain surveys only their start."""
    monkeypatch.setattr("sqlmr.runtime.sources.formats._SMALL_TEXT", 0)


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a file of some kB is surveyed as a large one is: by several tasks, each through several blocks."""
    monkeypatch.setattr(opening, "HEAD_BYTES", 600)
    monkeypatch.setattr(survey, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(survey, "RANGE_BYTES", 4000)
    monkeypatch.setattr(csv, "_SHORT_TEXT", 0)


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    from s3 import serving

    with serving(tmp_path_factory.mktemp("s3")) as proxy:
        yield proxy


@pytest.fixture
def s3(s3_server):
    """The proxy before an S3 server that has the bucket `data`."""
    s3_server.reset()
    return s3_server


@pytest.fixture
def store(s3):
    return s3.store()
