import functools
import json
import os
import re
import signal
import subprocess
import sys

import pytest
from processes import program, run_sqlmr

import sqlmr
from sqlmr import errors
from sqlmr.cli import main
from sqlmr.cli.options import FORMATS

ROWS = "FROM (VALUES (1.50, 'a,\"b|'), (NULL, '')) t(n, s)"
JOIN = "SELECT r_name, count(*) AS n FROM nation JOIN region ON n_regionkey = r_regionkey GROUP BY 1 ORDER BY 1 LIMIT 1"


@pytest.mark.parametrize(
    ("style", "wanted"),
    [
        ("csv", 'n,s\n1.50,"a,""b|"\n,""\n'),
        ("tsv", 'n\ts\n1.50\t"a,""b|"\n\t""\n'),
        ("json", '[{"n": 1.50, "s": "a,\\"b|"},\n {"n": null, "s": ""}]\n'),
        ("jsonl", '{"n": 1.50, "s": "a,\\"b|"}\n{"n": null, "s": ""}\n'),
        ("markdown", '| n | s |\n|--:|---|\n| 1.50 | a,"b\\| |\n| NULL |  |\n'),
    ],
)
def test_formats(style, wanted, capsys):
    assert main(["--format", style, "-c", ROWS]) == 0
    assert capsys.readouterr().out == wanted


def test_json_values_are_printed_as_documents(capsys):
    assert main(["--format", "jsonl", "-c", """SELECT '{"a":\n1}'::JSON AS j, ['"x"'::JSON, NULL] AS l"""]) == 0
    assert capsys.readouterr().out == '{"j": {"a": 1}, "l": ["x", null]}\n'


def test_a_table_shows_control_characters_and_markup_as_text(capsys):
    main(["--format", "table", "-c", "SELECT '[bold]' || chr(27) || '[2J' AS s"])
    assert "│ [bold]\\x1b[2J │" in capsys.readouterr().out


def test_data_options_and_a_script_file(tpch, tmp_path, capsys):
    script = tmp_path / "q.sql"
    script.write_text(f"SET reducers = 2; {JOIN};\nSELECT count(*) AS n FROM other", encoding="utf-8-sig")
    data = ["--data", str(tpch), "--data", f"other={tpch}/region.parquet"]
    assert main([*data, "--set", "split_rows=10", "--scheduler", "sync", "-f", str(script)]) == 0
    assert capsys.readouterr().out == "r_name,n\nAFRICA,5\nn\n5\n"


def test_standard_input_stops_at_the_first_error():
    done = run_sqlmr(stdin="SELECT 1 AS a; SELECT b; SELECT 3")
    assert (done.returncode, done.stdout) == (1, "a\n1\n")
    assert done.stderr.startswith('Error: There is no column "b".\nline 1, column 23:')


@pytest.mark.parametrize(
    "arguments", [["-f", "missing.sql"], ["--data", "missing"], ["--set", "x"], ["--workers", "0"]]
)
def test_bad_options_give_one_line(arguments, capsys):
    assert main(arguments if "-f" in arguments else [*arguments, "-c", "SELECT 1"]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_a_cluster_adds_no_noise(tpch):
    done = run_sqlmr("--data", tpch, "--workers", 2, "--set", "split_rows=9", "--set", "reducers=2", "-c", JOIN)
    assert (done.returncode, done.stdout, done.stderr) == (0, "r_name,n\nAFRICA,5\n", "")


def test_a_closed_pipe_is_no_error():
    command = [program("sqlmr"), "--scheduler", "sync", "-c", "FROM range(1000000)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_short_run_imports_no_library_that_it_does_not_need():
    code = "import sys, sqlmr.cli; sqlmr.cli.main(['-c', 'SELECT 1']); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"botocore", "dask", "deltalake", "fsspec", "llvmlite", "pandas", "pyarrow", "sqlalchemy"} & {
        *imported
    } == set()


def test_explain_does_not_import_dask(tpch):
    arguments = ["explain", "--data", str(tpch), "--workers", "2", "--format", "json", "-c", JOIN]
    code = (
        f"import sys, sqlmr.cli; sqlmr.cli.main({arguments}); assert not {{'dask', 'distributed'}} & set(sys.modules)"
    )
    plan = json.loads(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout)
    assert sorted(plan["stages"][0]["reads"]) == ["nation", "region"]


def test_the_prompt_does_not_wait_for_the_engine():
    engine = {"dask", "lark", "numpy", "polars", "pyarrow", "sqlglot"}
    code = f"import sys, sqlmr.cli.repl.loop; print(sorted({engine} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_package_exports_its_names_and_every_exception():
    raised = {name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)}
    assert raised <= set(sqlmr.__all__) <= set(dir(sqlmr))
    assert all(hasattr(sqlmr, name) for name in sqlmr.__all__)
    for name in (*raised, "Connection", "Cursor", "Explanation", "Result", "connect"):
        assert getattr(sqlmr, name).__name__ == name


@pytest.mark.parametrize("style", FORMATS)
def test_piped_output_is_complete(style, capsys):
    assert main(["--scheduler", "sync", "--format", style, "-c", "SELECT 'v' || range AS v FROM range(10500)"]) == 0
    assert re.findall(r"v(\d+)", capsys.readouterr().out) == list(map(str, range(10500)))


def test_piped_output_is_the_data_in_utf8_whatever_the_locale():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = run_sqlmr(stdin=".timer on\nSELECT chr(26085) || chr(27) AS s", env=environment, encoding="utf-8")
    assert (done.returncode, done.stdout, done.stderr[:5]) == (0, "s\n日\x1b\n", "Time:")


def test_ctrl_c_ends_a_script_quietly():
    sql = "SELECT 1 AS a; SELECT max(xor(a, b)) FROM range(3000000) t(a), range(3000000) u(b)"
    command = [program("sqlmr"), "--scheduler", "sync", "-c", sql]
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits ignoring it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        assert process.stdout.readline() == b"a\n"
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_sql_that_is_not_utf8_is_refused(capsys):
    assert main(["-c", os.fsdecode(b"SELECT '\xff'")]) == 1
    assert capsys.readouterr().err == "Error: The SQL of -c is not UTF-8 text (at byte 8).\n"
