"""What the cases of several dialects share: queries from `queries/`, and the spellings of standard SQL."""

import re
from pathlib import Path

_SIDES = ("both", "leading", "trailing")
STANDARD_SPELLINGS = {
    **{f"trim {side}/1": f"trim({side} FROM {{0}})" for side in _SIDES},
    **{f"trim {side}/2": f"trim({side} {{1}} FROM {{0}})" for side in _SIDES},
    **{f"{name}/2": f"({{0}}) {name} ({{1}})" for name in ("like", "ilike", "similar to")},
    **{f"{name}/3": f"({{0}}) {name} ({{1}}) ESCAPE '#'" for name in ("like", "ilike", "similar to")},
    "count/0": "count(*)",
    "[]": "({0})[{1}]",
    "position": "position({0} IN {1})",
    "extract": "extract({0} FROM {1})",
    "at time zone": "({0}) AT TIME ZONE ({1})",
}
WINDOW_VALUES = {
    "tiles BIGINT": ["3", "1", "50"],
    "nth_value.place": ["2", "1"],
    "distance BIGINT": ["1", "2", "0"],
}


def quoted(*values):
    return [f"'{value}'" for value in values]


def queries_in(*names):
    """A line `-- Title` starts a topic. A query starts a line, and its further lines are indented."""
    text = "".join((Path(__file__).parent / "queries" / f"{name}.sql").read_text(encoding="utf-8") for name in names)
    _, *parts = re.split(r"(?m)^-- (.+)\n", text)
    topics = zip(parts[::2], parts[1::2], strict=True)
    return {title: re.findall(r"(?m)^\S.*", re.sub(r"\n +", " ", body)) for title, body in topics}
