"""Each dialect's table against the recorded answers of its engine, and the manual's list against the table."""

import os
import re
from pathlib import Path

import differential
import pytest

from sqlmr.compiler.dialects import dialect_named

TOPICS = sorted({(name, case.topic) for name in differential.DIALECTS for case in differential.generated(name)})


@pytest.mark.parametrize(("dialect", "topic"), TOPICS)
def test_the_engine_agrees(dialect, topic):
    cases = [case for case in differential.generated(dialect) if case.topic == topic]
    assert "\n".join(differential.differences(dialect, cases)) == ""


@pytest.mark.parametrize("dialect", differential.DIALECTS)
def test_every_entry_is_checked(dialect):
    cases, spellings = differential.generated(dialect), getattr(differential.cases_of(dialect), "SPELLINGS", {})
    written = " ".join(case.sql for case in cases if not case.entry).lower()
    called = {case.entry for case in cases}

    def is_written(name):
        words = re.sub(r"\{\d\}|[()]", " ", spellings.get(name, name)).lower().split()
        return all(re.search(rf"\b{word}\b" if word.isidentifier() else re.escape(word), written) for word in words)

    entries = differential.own_entries(dialect)
    assert [e.names[0] for e in entries if e.names[0] not in called and not any(map(is_written, e.names))] == []


@pytest.mark.parametrize("dialect", differential.DIALECTS)
def test_the_list_in_the_manual_is_the_table(dialect):
    table, sections = dialect_named(dialect), {}
    for entry in sorted(table.entries(), key=lambda entry: entry.names):
        names = ", ".join(f"`{name}`" for name in entry.names)
        signatures = " ".join(dict.fromkeys(f"`({signature.text})`" for signature in entry.signatures))
        sections.setdefault(entry.section, []).append(" | ".join(c.replace("|", r"\|") for c in (names, signatures)))
    text = (
        f"# {table.title}: types and functions\n\n"
        f"This is all that `--dialect {dialect}` takes; any other name is refused. [Dialects](../dialects.md) says "
        "how to read the signatures.\nThis page is generated from the dialect's table.\n\n"
        f"## Types\n\n{', '.join(f'`{name}`' for name in sorted(table.types))}\n"
    )
    for title, rows in sorted(sections.items()):
        text += f"\n## {title}\n\n| Names | Arguments |\n|---|---|\n" + "".join(f"| {row} |\n" for row in rows)
    page = Path(__file__).parents[2] / "docs" / "dialects" / f"{dialect}.md"
    if os.environ.get("SQLMR_REWRITE_PLANS"):
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text
