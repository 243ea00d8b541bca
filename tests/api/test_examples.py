import re
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import assert_same_rows

import sqlmr

EXAMPLES = Path(__file__).parents[2] / "examples"
JOBS = [path for path in sorted(EXAMPLES.rglob("*.sql")) if path.stem not in ("demo", "at_scale")]
JOBS = [path for path in JOBS if path.parent.name != "nightly"]


def without_settings(script):
    return re.sub("(?m)^SET .*", "", script)


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.stem)
def test_job(path, oracle):
    script = path.read_text()
    wanted = oracle.sql(without_settings(script)).fetchall()
    with sqlmr.connect() as connection:
        connection.sql("SET split_rows = 2; SET reducers = 3")
        assert_same_rows(connection.sql(script).fetchall(), wanted, ordered="ORDER BY" in script)
    assert wanted


@pytest.mark.parametrize(
    ("name", "combines", "keys"),
    [
        ("word_count", False, [["word"]]),
        ("word_lengths", True, []),
        ("join", False, [["id"], ["user_id"]]),
        ("cohorts", False, [["user_id"], ["cohort", "months_later"]]),
        ("trim_reads", False, []),
    ],
)
def test_a_job_shows_what_it_says(name, combines, keys, con):
    plan = con.explain((EXAMPLES / f"{name}.sql").read_text()).to_dict()
    maps = plan["stages"][0]
    assert (maps["tasks"] > 1, maps["operators"][0]["operator"] == "combine") == (True, combines)
    assert sorted(each["keys"] for each in plan["shuffles"] if each["partitioning"] == "hash") == sorted(keys)


def test_demo(tpch, oracle, con):
    for path in tpch.glob("*.parquet"):
        oracle.read_parquet(str(path)).create_view(path.stem)
        con.register(path.stem, path)
    sql = (EXAMPLES / "demo.sql").read_text()
    assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()


def test_the_shop():
    script = [sys.executable, EXAMPLES / "cooccurrence" / "shop.py", "--users", "2000", "--products", "8"]
    printed = subprocess.check_output(script, text=True)
    assert all(text in printed for text in ("1,000,000 bytes", "'Product 0'", "incremental (200 new", " 0 rows differ"))


def test_the_nightly_job_can_run_again(tmp_path, oracle):
    script = [sys.executable, EXAMPLES / "nightly" / "run.py", "--events", "3000", "--folder", tmp_path]
    assert subprocess.check_output(script, text=True).count(" rows, the same after") == 4
    wanted = oracle.sql(f"""
        WITH events AS (SELECT DISTINCT * EXCLUDE received FROM '{tmp_path}/raw/*/*.parquet'),
        gaps AS (SELECT *, happened - lag(happened) OVER (PARTITION BY user_id, day ORDER BY happened) gap FROM events)
        SELECT day, plan, count(*) FILTER (gap IS NULL OR gap > INTERVAL 30 MINUTES), sum(spent) FROM gaps GROUP BY ALL
    """).fetchall()
    written = oracle.sql(f"SELECT day, plan, sessions, spent FROM '{tmp_path}/report/*/*.parquet'").fetchall()
    assert (sorted(written), len(written)) == (sorted(wanted), 6)


def test_the_benchmark_checks_answers_and_draws_a_chart(tmp_path):
    (tmp_path / "right.sql").write_text(without_settings((EXAMPLES / "word_count.sql").read_text()))
    (tmp_path / "wrong.sql").write_text("SELECT random()")
    script = [sys.executable, EXAMPLES.parent / "benchmarks" / "compare.py", tmp_path, "--engines", "sqlmr"]
    done = subprocess.run([*script, "--chart", tmp_path / "c.svg"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("differs"), "| sqlmr | 1 of 2 |" in done.stdout) == (1, 1, True)
    assert (tmp_path / "c.svg").read_text().count("<circle") == 1
