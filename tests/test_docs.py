"""The manual's examples run, and what it names exists."""

import os
import re
from pathlib import Path

import pytest

from sqlmr.compiler.functions import FUNCTIONS

ROOT = Path(__file__).parent.parent
PAGES = sorted(ROOT.glob("docs/*.md"))
INTRODUCTION = """# Functions

They mean what they do in [DuckDB](https://duckdb.org/docs/stable/sql/functions/overview). Besides SQL's types, a
signature can have ANY type, any NUMBER, any INT, an EXACT number (integer or DECIMAL), any LIST, a MOMENT (TIMESTAMP or
TIMESTAMPTZ), a LAMBDA, or one type T for several arguments. A `const` argument must be a constant.

`unnest`, `grouping` and the table functions are part of the [query syntax](sql.md#queries).
"""


def blocks(language):
    return [block for page in PAGES for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("sql", blocks("sql"), ids=lambda sql: sql.split("\n")[-2][:30])
def test_sql_examples(sql, con):
    assert con.sql(sql).fetchall()


def test_python_examples(tpch, tmp_path, monkeypatch, capsys):
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "tpch").symlink_to(tpch)
    monkeypatch.chdir(tmp_path)
    for code in [*blocks("python"), *re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)]:
        exec(code, {})
    assert "o_orderstatus" in capsys.readouterr().out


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
        signatures = " ".join(f"`({overload.signature})`" for overload in function.overloads)
        names = ", ".join(f"`{name}`" for name in function.names).replace("|", r"\|")
        sections.setdefault(function.section, []).append(f"| {names} | {signatures} |\n")
    tables = (
        f"\n## {title}\n\n| Names | Arguments |\n|---|---|\n{''.join(rows)}" for title, rows in sorted(sections.items())
    )
    text, page = INTRODUCTION + "".join(tables), ROOT / "docs/functions.md"
    if os.environ.get("SQLMR_REWRITE_PLANS"):
        page.write_text(text)
    assert page.read_text() == text
