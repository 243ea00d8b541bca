"""The source uses no private name of Dask, which could change in any release."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = [path for folder in ("sqlmr", "runtime", "compiler", "grammar") for path in (ROOT / folder).rglob("*.py")]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def dask_imports(tree):
    """Each as a dotted name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (module + alias.name for alias in node.names)
            yield from (name for name in names if name.split(".")[0] in ("dask", "distributed"))


def private_names(source):
    """Those imported from Dask and, in a file that imports it, the attributes of anything that may be Dask's."""
    tree = ast.parse(source)
    imports = list(dask_imports(tree))
    own = {"self", "os", *(node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))}
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)] if imports else []
    return [name for name in imports if any(map(is_private, name.split(".")))] + [
        ast.unparse(node) for node in attributes if is_private(node.attr) and ast.unparse(node.value) not in own
    ]


def test_the_source_uses_no_private_name_of_dask():
    sources = {path: text for path in SOURCES if "dask" in (text := path.read_text()).lower() or "distributed" in text}
    assert sources
    assert {path: found for path, text in sources.items() if (found := private_names(text))} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import distributed.shuffle._core",
        "from dask._task_spec import Task",
        "def f():\n from distributed.client import _get_global_client",
        "import distributed\nself._scheduler._broker",
    ],
)
def test_a_private_name_is_noticed(source):
    assert len(private_names(source)) == 1
