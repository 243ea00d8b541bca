"""A script that leaves a transaction open."""

import pytest
from processes import run_sqlmr

import sqlmr


@pytest.mark.parametrize(
    ("ending", "code", "rows"), [("", 1, 0), ("\n.quit", 1, 0), ("SELECT nothing;", 1, 0), ("COMMIT;", 0, 1)]
)
def test_a_script_says_that_its_transaction_was_rolled_back(ending, code, rows, tmp_path):
    script = f"CREATE TABLE t (a INTEGER); BEGIN; INSERT INTO t VALUES (1); {ending}"
    ran = run_sqlmr("--scheduler", "sync", "--database", tmp_path, stdin=script)
    assert (ran.returncode, "was rolled back" in ran.stderr, ran.stdout) == (code, not rows, "")
    with sqlmr.connect(tmp_path, scheduler="sync") as connection:
        assert connection.sql("SELECT count(*) FROM t").fetchall() == [(rows,)]
