"""What the benchmarks share: clocks, peak memory, public tables and Markdown output."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path

import runner

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
compileall.compile_dir(Path(runner.__file__).parent, quiet=1)

_BESIDE = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLIC_DATA = Path(os.environ.get("CV_RUNNER_DATA", _BESIDE))

# A child's peak memory starts at its parent's, so a small process stands in between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(work, repeats=3, budget=10.0):
    """The best wall time of `work()`, over fewer repeats once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments, cwd=None):
    """Wall seconds and peak resident megabytes of `python ARGUMENTS` in a new process."""
    line = [sys.executable, "-S", "-c", _WATCHER, sys.executable, *map(str, arguments)]
    said = subprocess.run(line, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout
    wall, kilobytes = map(float, said.split())
    return wall, kilobytes / 1024


def table(header, rows):
    """Print rows as they come, as a Markdown table."""
    print("| " + " | ".join(header) + " |")
    print("|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
