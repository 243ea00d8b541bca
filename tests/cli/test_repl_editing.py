"""What the shell makes of text as it is typed: where a statement ends, what completes it, and what is misspelt."""

import polars as pl
import pytest

import sqlmr
from sqlmr.cli.options import parse_options
from sqlmr.cli.repl.completion import completions
from sqlmr.cli.scripts import pieces
from sqlmr.cli.shell import Shell
from sqlmr.cli.watch import Watcher


@pytest.fixture
def complete(con, tmp_path, monkeypatch):
    """The completions at the `|` in an entry, or at its end."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trips").mkdir()
    pl.DataFrame({"fare": [1]}).write_parquet(tmp_path / "trips/it's.parquet")
    con.sql('CREATE TABLE pets (kind TEXT, "Pet Name" TEXT, "order" INT); CREATE TABLE people (kin TEXT, age INT)')
    shell = Shell(con, parse_options([]), Watcher(con, draws=False), interactive=True)

    def complete(entry):
        before, _, after = entry.partition("|")
        return [each.text for each in completions(shell, before + after, len(before))]

    return complete


@pytest.mark.parametrize(
    ("entry", "wanted"),
    [
        ("sel", ["select"]),
        ("SELECT 1; SEL", ["SELECT"]),
        ("SELECT * FROM pets WH", ["WHERE"]),
        ("SELECT * FROM pets ORDER ", ["BY"]),
        ("SELECT * FROM pe", ["people", "pets"]),
        ("INSERT INTO pe", ["people", "pets"]),
        ("DESCRIBE pet", ["pets"]),
        ("WITH pens AS (SELECT 1) FROM pen", ["pens"]),
        ("FROM generate", ["generate_series("]),
        ("SELECT ki| FROM pets", ["kind"]),
        ("SELECT ki", ["kind", "kin"]),
        ("FROM people; SELECT ki| FROM pets; FROM people", ["kind"]),
        ("SELECT p.| FROM pets JOIN people AS p ON true", ["kin", "age"]),
        ("FROM pets WHERE pets.", ["kind", '"Pet Name"', '"order"']),
        ('FROM pets WHERE "pet ', ['"Pet Name"']),
        ("UPDATE pets SET k", ["kind"]),
        ("FROM pets JOIN people USING (ag", ["age"]),
        ("SELECT age AS years_old FROM people ORDER BY years_", ["years_old"]),
        ("SELECT far| FROM 'trips/it''s.parquet'", ["fare"]),
        ("SELECT uppe", ["upper("]),
        ("SELECT CAST(1 AS BIGI", ["BIGINT"]),
        ("SELECT 1::varc", ["varchar"]),
        ("SET spl", ["split_rows"]),
        ("FROM 'tr", ["trips/"]),
        ("FROM 'trips/it''", ["it''s.parquet'"]),
        ("SELECT 'tr", []),
        ("SELECT 1 -- sel", []),
        ("SELECT ) ki| FROM pets", ["kind"]),
        (".ta", [".tables"]),
        (".mode js", ["json", "jsonl"]),
        (r"\d peo", ["people"]),
        (".read trips/", ["it's.parquet"]),
        (".explain analyze FROM peo", ["people"]),
    ],
)
def test_completion_by_context(entry, wanted, complete):
    assert complete(entry) == wanted


def test_only_keywords_follow_a_table(complete):
    offered = complete("SELECT * FROM pets ")
    assert {"JOIN", "WHERE"} <= set(offered)
    assert all(word.isupper() for word in offered)


@pytest.mark.parametrize(
    ("entry", "is_complete"),
    [
        ("SELECT 1", False),
        ("SELECT 1; -- done", True),
        ("SELECT 1; SELECT", False),
        ("SELECT 'it''s;", False),
        (r"SELECT '\';", True),
        (r"SELECT E'\';", False),
        ('SELECT ";', False),
        ("SELECT $$;", False),
        ("SELECT 1; /* ;", False),
        (".tables", True),
    ],
)
def test_where_an_entry_ends(entry, is_complete):
    assert all(piece.is_finished for piece in pieces(entry, "duckdb")) == is_complete


@pytest.mark.parametrize(
    ("sql", "typo", "meant"),
    [
        ("SELECT * form t", "form", "FROM"),
        ("SELECT a form orders", "form", "FROM"),
        ("SELECT count(*) form 'a.parquet'", "form", "FROM"),
        ("SELECT a FROM orders wher a = 1", "wher", "WHERE"),
        ("SELECT a FROM t gruop BY a", "gruop", "GROUP"),
        ("SELECT a FROM t WHERE notes lik 'x'", "lik", "LIKE"),
        ("selct 1", "selct", "SELECT"),
    ],
)
def test_a_misspelt_keyword_is_blamed(sql, typo, meant, con):
    with pytest.raises(sqlmr.ParseError, match=f"Did you mean {meant}") as raised:
        con.sql(sql)
    assert raised.value.column == sql.index(typo) + 1
