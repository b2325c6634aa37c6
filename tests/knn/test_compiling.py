"""The compiled kernels' cache on disk: optional, and never stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import runner

SCRIPT = """
import caller, numpy as np
from runner.engines.knn.jit import jit
print(jit(caller.count)(np.arange(64.0)))
"""
CALLER = """
from runner.engines.knn.vectors import below_mask
def count(values):
    return below_mask(values, 0, 2.0)
"""


def install(home):
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(runner.__file__).parent, home / "runner", ignore=skipped)
    (home / "caller.py").write_text(CALLER)


def mask(home, **variables):
    environment = {key: os.environ[key] for key in os.environ if not key.startswith("NUMBA_")}
    line, options = [sys.executable, "-c", SCRIPT], {"cwd": home, "env": environment | variables}
    return int(subprocess.run(line, stdout=subprocess.PIPE, check=True, **options).stdout)


def test_a_change_in_another_file_is_compiled(tmp_path):
    install(tmp_path)
    assert mask(tmp_path) == 0b11
    assert list(tmp_path.glob("__pycache__/caller.*.nbi"))
    vectors = tmp_path / "runner/engines/knn/vectors.py"
    vectors.write_text(vectors.read_text().replace('fcmp_ordered("<"', 'fcmp_ordered("<="'))
    assert mask(tmp_path) == 0b111


def test_without_a_place_for_the_cache(tmp_path):
    """Files in the way of its folders stop even the superuser, as permissions would not."""
    install(tmp_path)
    for blocked in ("__pycache__", "runner/engines/knn/__pycache__", "home"):
        (tmp_path / blocked).touch()
    home = str(tmp_path / "home")
    assert mask(tmp_path, HOME=home, XDG_CACHE_HOME=home) == 0b11
    assert not list(tmp_path.rglob("*.nbi"))
