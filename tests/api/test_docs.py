"""The manual's examples run, and what it names exists."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from processes import LOOPBACK, free_ports, program, running

import sqlmr
from sqlmr.compiler.binder import macros
from sqlmr.compiler.functions import FUNCTIONS

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("docs/*.md"))
INTRODUCTION = """# Functions

They mean what they do in [DuckDB](https://duckdb.org/docs/stable/sql/functions/overview). Besides SQL's types, a
signature can have ANY type, any NUMBER, any INT, an EXACT number (integer or DECIMAL), any LIST or array, any MAP or
ENUM, a MOMENT (TIMESTAMP or TIMESTAMPTZ), a LAMBDA, or one type T for several arguments.
A `const` argument must be a constant.
An argument in lower case can be given by its name, and `:=` shows its default.

`unnest`, `grouping`, `alias`, `getvariable`, `try` and the table functions are part of the [query syntax](sql.md).
"""


def blocks(language):
    return [block for page in PAGES for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("sql", blocks("sql"), ids=lambda sql: sql.split("\n")[-2][:30])
def test_sql_examples(sql, con, here):
    assert con.sql(sql).fetchall()


@pytest.mark.parametrize("sql", blocks("sql hive"), ids=lambda sql: sql[:30])
def test_hive_examples(sql, here):
    with sqlmr.connect(scheduler="sync", dialect="hive") as con:
        assert con.sql(sql).fetchall()


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_python_examples(tpch, tmp_path, monkeypatch, capsys):
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "tpch").symlink_to(tpch)
    monkeypatch.chdir(tmp_path)
    for code in [*blocks("python"), *re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)]:
        exec(code, {})
    assert "o_orderstatus" in capsys.readouterr().out


def commands(page):
    return "".join(re.findall("```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)).splitlines()


def arguments(line):
    name, *rest = shlex.split(line, comments=True)
    return [program(Path(name).name), *rest]


def test_the_readmes_commands(tpch, here):
    """`make demo` runs on this environment and on small tables."""
    (here / "build").mkdir()
    links = {"build/tpch": tpch, "examples": ROOT / "examples", ".venv/bin": Path(sys.executable).parent}
    for name, target in links.items():
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).symlink_to(target)
    make, *others = commands("README.md")
    prepared = ["-f", ROOT / "Makefile", "--assume-old", ".venv/.demo"]
    for command in [[*shlex.split(make, comments=True), *prepared], *map(arguments, others)]:
        assert subprocess.run(command, input=b"SHOW TABLES", check=True, capture_output=True).stdout


def test_the_commands_for_a_cluster(tpch, here):
    (here / "query.sql").write_text("SELECT count(*) AS n FROM range(2000000), region")
    [port] = free_ports(1)
    places = {"SCHEDULER:8786": f"127.0.0.1:{port}", "/fast/disk": str(here), "/shared/tables": str(tpch)}
    scheduler, worker, query = (
        arguments(re.sub("|".join(places), lambda found: places[found[0]], line))
        for line in commands("docs/clusters.md")
    )
    with running(*scheduler, "--port", port, *LOOPBACK), running(*worker, "--no-nanny", *LOOPBACK):
        assert subprocess.check_output(query, text=True) == "n\n10000000\n"


def test_the_links_lead_somewhere():
    for page in [ROOT / "README.md", *PAGES]:
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if heading:
                titles = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (
                    page.name,
                    heading,
                )


def test_the_walk_names_real_functions():
    names = re.findall(r"`([\w/]+\.py):([\w.]+)`", (ROOT / "docs/life-of-a-query.md").read_text())
    assert len(names) > 20
    for path, name in names:
        assert all(re.search(rf"(def|class) {part}\b", (ROOT / path).read_text()) for part in name.split(".")), name


def test_the_walk_shows_the_real_stages(con):
    [sql] = re.findall("```sql\n(.*?)```", (ROOT / "docs/life-of-a-query.md").read_text(), re.DOTALL)
    plan = con.explain(sql).to_dict()
    assert [stage["tasks"] for stage in plan["stages"]] == [4, 4, 2]
    assert [shuffle["partitioning"] for shuffle in plan["shuffles"]] == ["broadcast", "hash"]


def test_the_function_list_is_the_function_table():
    sections = {}
    for function in sorted({id(each): each for each in FUNCTIONS.values()}.values(), key=lambda each: each.names):
        taken = [overload.signature for overload in function.overloads]
        taken = taken or macros.signatures(macros.built_in(function.names[0], function.definition))
        signatures = " ".join(f"`({signature})`" for signature in taken)
        names = ", ".join(f"`{name}`" for name in function.names).replace("|", r"\|")
        sections.setdefault(function.section, []).append(f"| {names} | {signatures} |\n")
    tables = (
        f"\n## {title}\n\n| Names | Arguments |\n|---|---|\n{''.join(rows)}" for title, rows in sorted(sections.items())
    )
    text, page = INTRODUCTION + "".join(tables), ROOT / "docs/functions.md"
    if os.environ.get("SQLMR_REWRITE_PLANS"):
        page.write_text(text)
    assert page.read_text() == text
