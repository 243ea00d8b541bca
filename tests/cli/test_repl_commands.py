"""The shell's commands, run from scripts."""

import re
import stat
from pathlib import Path

import pytest

from sqlmr.cli import main
from sqlmr.cli.commands import COMMANDS
from sqlmr.cli.destinations import Destination
from sqlmr.errors import DataError


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*lines, options=()):
        code = main(["--scheduler", "sync", *options, "-c", "\n".join(lines)])
        out, err = capsys.readouterr()
        assert code == ("Error: " in err)
        return out, err

    return run


def test_help_and_the_manual_have_every_command(run):
    shown, _ = run(".help")
    manual = (Path(__file__).parents[2] / "docs/shell.md").read_text()
    assert [name for name in COMMANDS if name not in shown or f"`{name}" not in manual] == []
    assert max(map(len, shown.split("\n"))) <= 80


def test_tables_and_schema(run):
    tables = 'CREATE TABLE "my pets" (kind TEXT, "order" INT); CREATE VIEW v AS SELECT 1 AS a;'
    assert run(tables, ".tables", r"\dt")[0] == "my pets\nv\n" * 2
    pets = '"my pets"\n  kind     VARCHAR\n  "order"  INTEGER\n'
    assert run(tables, r'\d "My pets"', ".schema my pets", ".schema")[0] == pets * 3 + "v\n  a  INTEGER\n"


def test_modes(run):
    out, err = run(".mode vertical", "SELECT 1 AS a, NULL AS long;", ".mode", ".mode auto", ".last")
    assert out == "─ row 1 ────────\na    │ 1\nlong │ NULL\na,long\n1,\n"
    assert err.startswith("The mode is vertical.")


def test_the_timer_is_not_data(run):
    out, err = run(".timer on", "SELECT 1 AS a;", ".timer off", "SELECT 2 AS a;")
    assert out == "a\n1\na\n2\n"
    assert re.fullmatch(r"Time: \d+\.\d{3} s\n", err)


def test_a_dot_inside_a_statement_is_no_command(run):
    assert (
        run("SELECT ';\n.quit' AS a, /* ;\n.quit */", ".5e0 AS b;", ".quit", "SELECT 3")[0] == 'a,b\n";\n.quit",0.5\n'
    )


def test_a_dialect_keeps_its_strings_and_comments(run):
    out, _ = run(r"SELECT 'a\';' AS a; # it's", ".mode jsonl", "SELECT 1 AS b", options=["--dialect", "mysql"])
    assert out == 'a\na\';\n{"b": 1}\n'


def test_read_gives_the_lines_of_its_file_and_stops_at_an_error(run):
    Path("my script.sql").write_text(".mode jsonl\r\nSELECT 1 AS a;\r\n  SELECT b;\r\nSELECT 3;")
    out, err = run(".read 'my script.sql'", "SELECT 4")
    assert out == '{"a": 1}\n'
    assert "line 3, column 10:" in err


def test_output_collects_results_and_once_takes_one(run):
    Path("all.csv").write_text("old")
    Path("all.csv").chmod(0o600)
    Path("link.csv").symlink_to("all.csv")
    script = ".output link.csv", "SELECT 1 AS a; SELECT 2 AS b;", ".output", ".once one.json", "SELECT 3 AS c;"
    assert run(*script, "SELECT 4 AS d") == ("d\n4\n", "")
    assert Path("all.csv").read_text() == "a\n1\nb\n2\n"
    assert stat.S_IMODE(Path("all.csv").stat().st_mode) == 0o600
    assert Path("one.json").read_text() == '[{"c": 3}]\n'


@pytest.mark.parametrize("command", [".output", ".once"])
def test_a_failed_query_leaves_the_file(command, run):
    Path("kept.csv").write_text("old")
    assert "Error: " in run(f"{command} kept.csv", "SELECT 'x'::INT")[1]
    assert Path("kept.csv").read_text() == "old"


@pytest.mark.parametrize("is_started", [False, True])
def test_a_failure_while_writing_leaves_the_file(is_started, tmp_path):
    (path := tmp_path / "kept.csv").write_text("old")
    with pytest.raises(DataError), Destination(path, False, is_started).opened() as stream:
        stream.write("new" * 100_000)
        raise DataError("a row cannot be read")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.csv", "old")]


def test_a_file_name_does_not_go_through_a_shell(run, tmp_path):
    run(".once |touch $(touch made)", "SELECT 1")
    assert [each.name for each in tmp_path.iterdir()] == ["|touch $(touch made)"]


def test_explain_takes_a_query_or_the_last_one(run):
    given = run(".explain FROM range(7);")[0]
    assert "Stage 1" in given
    assert run("CREATE TABLE t (a INT); FROM range(7); INSERT INTO t VALUES (1);", ".explain")[0].endswith(given)
    assert "actual" in run(".explain analyze FROM range(7)")[0]


def test_bars_run_both_ways_from_zero(run):
    rows = "FROM (VALUES ('up', 3), ('down', -1), ('none', NULL), ('nan', 'nan'::DOUBLE)) t(k, v);"
    title, up, down, none, nan = run(".once rows.csv", rows, ".plot")[0].splitlines()
    assert (title, none, nan) == ("v by k", "none NULL", "nan   nan")
    assert down.rindex("█") + 1 == up.index("█")
    assert up.count("█") / down.count("█") == pytest.approx(3, abs=0.1)


def test_a_line_follows_its_dates(run):
    rows = "SELECT DATE '2024-01-01' + i::INT AS day, i AS up, -i AS down FROM range(100) t(i) ORDER BY i % 7;"
    title, top, *middle, bottom, _, dates = run(".once rows.csv", rows, ".plot up")[0].splitlines()
    assert (title, top[:4], bottom[:4], dates.split()) == ("up by day", "99 ┤", " 0 ┤", ["2024-01-01", "2024-04-09"])
    starts = [re.search("[\u2801-\u28ff]", line).start() for line in (top, *middle, bottom)]
    assert starts == sorted(set(starts), reverse=True)


@pytest.mark.parametrize("values", ["(5)", "(0), (0)", "(1.7e308), (-1.7e308)", "('inf'::DOUBLE), ('-inf'), (1)"])
@pytest.mark.parametrize("kind", ["bar", "line"])
def test_plots_of_extreme_values_fit_the_width(kind, values, run):
    out, err = run(".once rows.csv", f"FROM (VALUES {values}) t(v);", f".plot {kind}")
    assert (out[:8], err) == ("v by row", "")
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (".tabels", 'Did you mean ".tables"'),
        (".mode xml", "not one of auto, table"),
        (".timer", "Write .timer on|off."),
        (".quit now", "Write .quit alone."),
        (".maxrows 0", "a whole number"),
        ("CREATE TABLE pets (a INT);\n.schema pet", 'Did you mean "pets"'),
        (".read lop.sql", 'Did you mean "loop.sql"'),
        (".read loop.sql", "loop.sql reads itself"),
        (".once no/file.csv", "there is no folder no"),
        (".output .", "it is a folder"),
        (".once x.parquet", "COPY"),
        (".dashboard", "sync uses no cluster"),
        (".plot", "no result yet"),
        ("SELECT 'a';\n.plot", "no numbers"),
        ("SELECT 1 WHERE false;\n.plot", "no rows"),
        ("SELECT 1 AS total;\n.plot totl", 'Did you mean "total"'),
        ("FROM range(201);\n.plot bar", "up to 200 rows"),
    ],
)
def test_bad_commands_name_the_cause(script, cause, run):
    Path("loop.sql").write_text(".read loop.sql")
    assert cause in run(script)[1]
