"""The shell, through a real terminal."""

import re
import shutil
import stat
from pathlib import Path

import pytest
from rich.cells import cell_len
from terminals import PROMPT, TRANSACTION_PROMPT, Terminal

ENDLESS = "SELECT max(xor(a, b)) FROM range(3000000) t(a), range(3000000) u(b);"
RESET = ".mode auto", ".maxrows 40", ".pager off"


@pytest.fixture(scope="module")
def started(tpch, tmp_path_factory):
    with Terminal(tmp_path_factory.mktemp("shell"), "--data", tpch, PAGER="cat > paged.txt") as terminal:
        terminal.until_shown("Dashboard: ")
        terminal.until_prompt()
        terminal.banner = terminal.text
        yield terminal


@pytest.fixture
def shell(started):
    started.clear()
    for command in RESET:
        started.enter(command)
    started.clear()
    return started


def test_a_session_of_lines_completion_an_error_and_a_cancelled_query(shell):
    shell.type("SELECT r_name || ';' AS name -- not yet;\rFROM regi\t")
    shell.until_shown("  ...> FROM region")
    shell.type("\rWHERE r_regionk\t")
    shell.until_shown("WHERE r_regionkey")
    shell.type(" = 2;\r")
    assert "│ ASIA;   │" in shell.answer(3)

    assert shell.enter("SELECT r_nme FROM region;").startswith(
        'Error: There is no column "r_nme". Did you mean "r_name"'
    )

    shell.clear()
    shell.type(f"{ENDLESS} SELECT 'not reached';\r")
    shell.until_shown("Ctrl-C cancels")
    shell.type("\x03")
    assert shell.answer(2) == "The query was interrupted."

    assert "│ 60175 │" in re.sub(" +", " ", shell.enter("SELECT count(DISTINCT l) FROM range(60175) t(l);"))
    assert "Traceback" not in shell.received


def test_each_stage_has_a_bar_that_leaves_no_trace(shell):
    shell.type("SELECT max(xor(range, o_orderkey)) FROM range(30000000000), orders;\r")
    shell.until(lambda: len(re.findall(r"^s\d \S+ +[━╸╺]+ +\d+/\d+$", shell.text, re.MULTILINE)) >= 2)
    shell.until(lambda: re.search(r"map-scan-orders +━+ +1/1", shell.text))
    shell.type("\x03")
    assert shell.answer() == "The query was interrupted."


def test_the_whole_statement_has_a_bar_and_the_time_left(shell):
    shell.type("SELECT max(xor(range, 5)) FROM range(300000000000);\r")
    shell.until(lambda: re.search(r"^ ?\d+% [━╸╺ ]+ running, about [\d.]+ (s|min|h) left$", shell.text, re.MULTILINE))
    shell.type("\x03")
    assert shell.answer() == "The query was interrupted."


def test_a_change_says_how_many_rows_it_concerned(shell):
    for sql, answer in [
        ("CREATE TABLE counted (a INTEGER);", ""),
        ("/* many */ insert INTO counted FROM range(1200);", "1,200 rows inserted."),
        ("UPDATE counted SET a = -1 WHERE a = 7;", "1 row updated."),
        ("DELETE FROM counted WHERE a > 5000;", "0 rows deleted."),
        ("MERGE INTO counted USING range(3) ON a = range WHEN MATCHED THEN DELETE;", "3 rows merged."),
        ("WITH two AS (FROM range(2)) INSERT INTO counted FROM two;", "2 rows affected."),
        ("DROP TABLE counted;", ""),
    ]:
        assert shell.enter(sql) == answer


def test_the_prompt_shows_a_transaction_and_leaving_rolls_it_back(tmp_path):
    with Terminal(tmp_path, "--scheduler", "sync") as terminal:
        terminal.until_prompt()
        for entry, prompt in [("BEGIN;", TRANSACTION_PROMPT), ("COMMIT;", PROMPT), ("BEGIN;", TRANSACTION_PROMPT)]:
            terminal.type(f"{entry}\r")
            terminal.until(lambda prompt=prompt: terminal.cursor_line == prompt)
        terminal.type("\x04")
        assert terminal.exit_code() == 0
        assert terminal.text.endswith("The open transaction was rolled back.")


def test_keys_typed_during_a_query_wait_for_the_prompt(shell):
    shell.type(f"{ENDLESS}\r")
    shell.until_shown("Ctrl-C cancels")
    shell.type("dropped\x03SELECT 6 * 7 AS n;\r")
    shell.until_shown("42 │")
    assert "dropped" not in shell.text


def test_the_banner_has_the_dashboard(shell):
    greeting, dashboard, prompt = shell.banner.split("\n", 2)
    url = shell.enter(".dashboard").replace("\n", "")
    assert url.startswith("http://127.0.0.1:")
    assert greeting.startswith("sqlmr ")
    assert (dashboard + prompt).replace("\n", "") == f"Dashboard: {url}{PROMPT}"
    assert "embedded" in shell.enter(".cluster")


@pytest.mark.parametrize("name", ["README.md", "docs/shell.md"])
def test_the_transcripts(name, shell):
    page = (Path(__file__).parents[2] / name).read_text()
    [transcript] = re.findall("```transcript\n(.*?)```", page, re.DOTALL)
    exchanges = re.findall(r"^sqlmr> (.*(?:\n  \.\.\.> .*)*)\n((?:(?!sqlmr>).*\n)*)", transcript, re.MULTILINE)
    assert len(exchanges) == transcript.count(PROMPT)
    for entry, answer in exchanges:
        assert shell.enter(entry.replace("  ...> ", "")) == answer.removesuffix("\n")


def test_keywords_strings_and_names_differ_in_colour(shell):
    shell.type("SELECT 'text', thing")
    shell.until_shown("thing")
    assert len({shell.cell(word).fg for word in ("SELECT", "text", "thing")}) == 3


def test_enter_takes_the_chosen_completion(shell):
    shell.type("FROM part\t")
    shell.until_shown("partsupp")
    shell.type("\t\t\r LIMIT 0;\r")
    assert "ps_partkey" in shell.answer()


def test_a_pasted_script_runs_with_its_commands(shell):
    shell.type("\x1b[200~.mode csv\nSELECT 1 AS a;\nSELECT\t2 AS b;\x1b[201~\r")
    assert shell.answer(3) == "a\n1\nb\n2"


def test_wide_characters_keep_the_columns_in_line(shell):
    lines = shell.enter("FROM (VALUES (repeat('日本語', 30), 1), ('a', 22)) t(語, n);").split("\n")[:-1]
    assert {cell_len(line) for line in lines} == {80}
    assert re.fullmatch(r"│ (日本語)+.*… │ +1 │", lines[4])


def test_a_caret_allows_for_wide_characters(shell):
    *_, excerpt, caret = shell.enter("SELECT '日本語', nothing;").split("\n")
    assert cell_len(excerpt[: excerpt.index("nothing")]) == caret.index("^")


def test_middle_columns_make_way(shell):
    *table, footer = shell.enter("FROM lineitem LIMIT 1;").split("\n")
    assert max(map(len, table)) <= 80
    assert re.fullmatch(r"│ l_orderkey │.* … │.* l_comment +│", table[1])
    assert re.match(r"1 row, 16 columns \(\d shown\)", footer)


def test_head_and_tail_of_many_batches(shell):
    shell.enter(".maxrows 6")
    answer = shell.enter("FROM range(200002) ORDER BY 1;")
    assert re.findall(r"(\d+|⋮) │", answer) == ["0", "1", "2", "⋮", "199999", "200000", "200001"]
    assert "200,002 rows (6 shown)" in answer


def test_a_huge_result_shows_its_first_rows(shell):
    answer = shell.enter("FROM range(100000000000);")
    assert re.findall(r"(\d+) │", answer) == list(map(str, range(40)))
    assert "The first 40 rows only" in answer
    assert "Only the first rows" in shell.enter(".plot")


@pytest.mark.parametrize("mode", ["table", "vertical", "csv", "tsv", "json", "jsonl", "markdown"])
def test_control_characters_in_data_are_shown(mode, shell):
    shell.enter(f".mode {mode}")
    answer = shell.enter("SELECT chr(27) || ']0;owned' || chr(7) || chr(155) AS s;")
    assert re.search(r"(x1b|u001b)\\?]0;owned", answer)
    assert not re.search("\x1b]0|\x9b", shell.received)


def test_control_characters_in_names_paths_and_errors_are_shown(shell):
    name = "\x1b]0;owned\x07"
    (shell.folder / f"odd{name}.sql").touch()
    (shell.folder / "names.sql").write_text(
        f"""CREATE VIEW "v{name}" AS SELECT '{name}' AS "c{name}", 1 AS "n{name}"; FROM "v{name}";\n"""
        f""".plot\n.tables\n.schema "v{name}"\n.explain\nDROP VIEW "v{name}"; SELECT '{name}'::INT"""
    )
    answer = shell.enter(".read names.sql")
    assert answer.count(r"\x1b]0;owned\x07") >= 8
    assert "Error: " in answer
    shell.type(".read odd\t")
    shell.until_shown("odd^[]0;owned^G.sql")
    assert "\x1b]0" not in shell.received


def test_the_pager_gets_all_rows_and_columns(shell):
    paged = shell.folder / "paged.txt"
    shell.enter("SELECT *, chr(27) AS odd FROM orders LIMIT 100;")
    assert shell.enter(".last") == ""
    lines = paged.read_text().splitlines()
    assert (len(lines), lines[1].count("│")) == (105, 11)
    assert lines[4].endswith(r"\x1b    │")
    shell.enter(".pager on")
    shell.enter("SELECT 'next';")
    assert "next" in paged.read_text()


def test_a_cancelled_query_leaves_the_file(shell):
    (shell.folder / "kept.csv").write_text("old")
    shell.enter(".once kept.csv")
    shell.type(f"{ENDLESS}\r")
    shell.until_shown("Ctrl-C cancels")
    shell.type("\x03")
    shell.until_shown("interrupted")
    assert (shell.folder / "kept.csv").read_text() == "old"
    assert shell.enter("SELECT 1 AS a;") == "Wrote kept.csv as csv."
    assert (shell.folder / "kept.csv").read_text() == "a\n1\n"


def test_the_history_is_private_and_has_whole_statements(shell):
    shell.enter("SELECT 'kept'\nAS remembered;")
    history = shell.folder / "state/sqlmr/history"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (history.parent, history)] == [0o700, 0o600]
    history.chmod(0o644)
    with Terminal(shell.folder, "--scheduler", "sync") as later:
        later.until_prompt()
        assert stat.S_IMODE(history.stat().st_mode) == 0o600
        later.type("\x1b[A")
        later.until_shown("sqlmr> SELECT 'kept'\n  ...> AS remembered;")
        later.type("\r")
        later.until_shown("│ kept")
        later.until_prompt()
        later.type("\x04")
        assert later.exit_code() == 0


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_less_is_the_default_pager_and_can_be_left_early(tmp_path):
    with Terminal(tmp_path, "--scheduler", "sync", rows=20) as terminal:
        terminal.until_prompt()
        terminal.type(".pager on\rFROM range(1000000);\r")
        terminal.until(lambda: terminal.cursor_line == ":")
        terminal.type("q")
        terminal.until_prompt()
        terminal.type("\\q\r")
        assert terminal.exit_code() == 0
        assert "Error" not in terminal.received


def test_ctrl_c_in_a_pager_does_not_cut_the_result_short(tmp_path):
    pager = "trap '' INT; read first; echo waiting; read key < /dev/tty; tail -n 1"
    with Terminal(tmp_path, "--scheduler", "sync", "--format", "csv", PAGER=pager) as terminal:
        terminal.until_prompt()
        terminal.type(".pager on\rFROM range(300000);\r")
        terminal.until_shown("waiting")
        terminal.type("\x03\r")
        terminal.until_prompt()
        assert "299999" in terminal.text


def test_a_bad_option_ends_the_shell(tmp_path):
    with Terminal(tmp_path, "--data", "missing.parquet") as terminal:
        assert terminal.exit_code() == 1
        assert "Error: " in terminal.text
        assert "Traceback" not in terminal.received
