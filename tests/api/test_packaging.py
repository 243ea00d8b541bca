import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere(source, tmp_path, tpch):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", project)
        [requirement] = project.glob("dist/*.whl")
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
            run("git", *command, cwd=project)
        requirement = f"git+{project.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, requirement)
    shutil.rmtree(project)

    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "sqlmr"}
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site), "HOME": str(Path.home())}}
    where = run(sys.executable, "-c", "import sqlmr.runtime.kernels as k; print(k.__file__)", **outside)
    assert Path(where).is_relative_to(site)
    engine = "import sqlalchemy as sa; print(sa.create_engine('sqlmr://').connect().scalar(sa.text('SELECT 42')))"
    assert run(sys.executable, "-c", engine, **outside) == "42\n"
    join = "SELECT count(*) AS n FROM nation JOIN region ON n_regionkey = r_regionkey"
    assert run(site / "bin" / "sqlmr", "--data", tpch, "-c", join, **outside) == "n\n25\n"
