"""Prints pip constraints that hold each of the users' dependencies at its lower bound in pyproject.toml."""

import re
import tomllib
from pathlib import Path

DEVELOPERS_EXTRAS = ("demo", "dev", "test")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [listed for name, listed in project["optional-dependencies"].items() if name not in DEVELOPERS_EXTRAS]
for requirement in (each for listed in (project["dependencies"], *extras) for each in listed):
    if not (found := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        raise SystemExit(f"{requirement} has no lower bound.")
    print(f"{found[1]}=={found[2]}")
