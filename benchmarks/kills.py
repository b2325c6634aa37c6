"""Kill a sweep at random moments, take it up again, and compare it with an undisturbed one."""

import argparse
import json
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from difflib import unified_diff
from pathlib import Path
from pprint import pformat
from tempfile import TemporaryDirectory

from benchmarks.timing import table

# Half of its jobs have several models.
SWEEP = "-m model=knn,[knn,naive_bayes,tree] cv=kfold,shuffle preprocess=none,standard"
SWEEP += " output_dir=sweep"
JOBS = 8
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)

_RUN_TABLES = {
    "metrics": "key, step, value FROM metrics WHERE",
    "params": "key, value FROM params WHERE",
    "leader": "value FROM tags WHERE key = 'leader' AND",
}


def start(folder):
    folder.mkdir(exist_ok=True)
    line = [sys.executable, "-m", "runner", *SWEEP.split()]
    return subprocess.Popen(
        line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(folder):
    """Run the sweep in `folder` to its end, and return the seconds that took."""
    began = time.perf_counter()
    process = start(folder)
    said = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(f"The sweep ended with status {process.returncode}: {said}")
    return time.perf_counter() - began


def interrupt(folder, stop, after, jobs=0):
    """Send the sweep a signal, some seconds after so many jobs. False if it had ended by then."""
    process = start(folder)
    for _ in range(jobs):
        process.stdout.readline()
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=after)
        return False
    process.send_signal(stop)
    process.communicate()
    return True


def runs(folder):
    """Every run in the folder's MLflow store, with all that was logged in it."""
    with closing(sqlite3.connect(folder / "outputs" / "mlflow.db")) as store:
        found = store.execute("SELECT run_uuid, name, status FROM runs ORDER BY name").fetchall()
        return [
            {"name": name, "status": status}
            | {
                part: sorted(store.execute(f"SELECT {source} run_uuid = ?", [run]))
                for part, source in _RUN_TABLES.items()
            }
            | {"files": sorted(file.name for file in folder.glob(f"outputs/*/{run}/artifacts/*"))}
            for run, name, status in found
        ]


def record(folder):
    """All that a sweep leaves, less the ids and paths that differ from one to the next."""
    sweep = folder / "sweep"
    ranking = json.loads((sweep / "sweep.json").read_text())["jobs"]
    summaries = [json.loads(file.read_text()) for file in sorted(sweep.glob("*/result.json"))]
    return {
        "files": sorted(str(file.relative_to(sweep)) for file in sweep.rglob("*")),
        "tables": [file.read_bytes() for file in sorted(sweep.glob("*/*.csv"))],
        "scores": [
            [each[key] for key in ("candidates", "test", "corrected")] for each in summaries
        ],
        "ranking": [[job[key] for key in ("name", "cv", "rank", "difference")] for job in ranking],
        "runs": runs(folder),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    wanted = parser.parse_args().kills
    chance, killed, equal = random.Random(0), Counter(), Counter()
    with TemporaryDirectory() as scratch:
        calm = Path(scratch, "calm")
        seconds, expected = finish(calm), record(calm)
        while killed.total() < wanted:
            stop = SIGNALS[killed.total() % len(SIGNALS)]
            with TemporaryDirectory() as name:
                if interrupt(Path(name), stop, after=chance.uniform(0, seconds)):
                    finish(Path(name))
                    killed[stop] += 1
                    found = record(Path(name))
                    equal[stop] += found == expected
                    if found != expected:
                        both = (pformat(each).splitlines() for each in (expected, found))
                        print(*unified_diff(*both, lineterm=""), sep="\n", file=sys.stderr)
    header = ["Signal", "Sweeps killed and resumed", "Same results and MLflow runs as undisturbed"]
    table(header, [[stop.name, count, equal[stop]] for stop, count in killed.items()])


if __name__ == "__main__":
    main()
