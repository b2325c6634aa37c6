"""Ways to run the product that many test modules share."""

import subprocess
import sys

import runner


def quick(*arguments, **objects):
    """A job that writes and tracks nothing."""
    return runner.run("tracking=none", "output_dir=null", *arguments, **objects)


def command(*arguments, **options):
    """`python -m runner ...` in a new process."""
    line = [sys.executable, "-m", "runner", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def script(text):
    """The arguments with which Python runs it. Fewer collections take a third off the imports."""
    return "-c", f"import gc; gc.set_threshold(1_000_000)\n{text}"


def means(result, metric="accuracy"):
    return [entry["scores"][metric]["mean"] for entry in result.summary["candidates"]]


def notice_codes(result):
    return {notice["code"] for notice in result.summary["notices"]}
