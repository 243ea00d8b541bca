import json
import subprocess
import sys

import pytest
from processes import program, run_sqlmr

from sqlmr.cli import main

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


def test_explain_does_not_import_dask(tpch):
    arguments = ["explain", "--data", str(tpch), "--workers", "2", "--format", "json", "-c", JOIN]
    code = (
        f"import sys, sqlmr.cli; sqlmr.cli.main({arguments}); assert not {{'dask', 'distributed'}} & set(sys.modules)"
    )
    plan = json.loads(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout)
    assert sorted(plan["stages"][0]["reads"]) == ["nation", "region"]
