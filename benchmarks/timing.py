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
    line = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    child = subprocess.Popen(line, cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, line)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def table(header, rows):
    """Print rows as they come, as a Markdown table."""
    print("| " + " | ".join(header) + " |")
    print("|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
