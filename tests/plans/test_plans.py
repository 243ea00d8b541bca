"""Golden plans. Each case in plans/ is a sentence of intent, a script, a line `----`, and what it becomes.

Files named after an optimizer rule show the optimized algebra, and the others the stages. Run with
SQLMR_REWRITE_PLANS=1 to record new plans, and read the difference.
"""

import os
import re
from pathlib import Path

import pytest

import sqlmr
from sqlmr.compiler import optimizer
from sqlmr.compiler.explain.text import stage_text

FOLDER = Path(__file__).parent
RULES = {rule.__name__ for rule in optimizer.RULES}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.plan")), ids=lambda path: path.stem)
def test_plans(path):
    recorded, cases = path.read_text(encoding="utf-8"), []
    with sqlmr.connect(workers=4, memory_limit="8GB") as connection:
        connection.sql((FOLDER / "tables.sql").read_text())
        for case in re.split(r"\n\n(?=-- )", recorded.strip()):
            script = case.split("\n----")[0]
            report = connection.explain(script).to_dict()
            stages = "\n".join(stage_text(report, stage) for stage in report["stages"])
            plan = report["optimized"]["tree"] if path.stem in RULES else re.sub(r"\n  => estimated .*", "", stages)
            cases.append(f"{script}\n----\n{plan}\n")
    if os.environ.get("SQLMR_REWRITE_PLANS"):
        path.write_text("\n".join(cases), encoding="utf-8")
    assert "\n".join(cases) == recorded


def test_every_rule_has_plans():
    assert {path.stem for path in FOLDER.glob("*.plan")} >= RULES
