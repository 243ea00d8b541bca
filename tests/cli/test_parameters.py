"""`--param` binds values."""

import json

import pytest

from sqlmr.cli import main


def printed(capsys, sql, *parameters, command=()):
    assert (
        main([*command, "--scheduler", "sync", "--format", "json", *[f"--param={p}" for p in parameters], "-c", sql])
        == 0
    )
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "value", ["007", "12", "-3", "1.50", "0.5", "-0", "1e3", "", "a=b", "'; DROP TABLE t; --", "'x'", "NULL", "9" * 60]
)
def test_a_value_is_never_sql_and_keeps_its_spelling(value, capsys):
    assert printed(capsys, "SELECT $v::TEXT AS v", f"v={value}") == [{"v": value}]


def test_numbers_and_dates(capsys):
    sql = "SELECT $N + 1 AS n, 11 > $least AS more, DATE '2024-01-02' = $day AS same LIMIT $n"
    rows = printed(capsys, sql, "n=1", "n=5", "least=10.5", "day=2024-01-02")
    assert rows == [{"n": 6, "more": True, "same": True}]


def test_every_statement_of_a_script_and_explain_see_it(capsys, here):
    assert printed(capsys, "COPY (SELECT $n AS n) TO $path; FROM read_csv($path)", "n=2", "path=a.csv") == [{"n": 2}]
    assert printed(capsys, "FROM range($n)", "n=2", command=["explain"])["stages"]


def test_mistakes(capsys):
    with pytest.raises(SystemExit):
        main(["--param", "day", "-c", "SELECT 1"])
    assert "NAME=VALUE" in capsys.readouterr().err
    assert main(["--param", "day=1", "-c", "SELECT $days"]) == 1
    assert "$days" in capsys.readouterr().err
