"""What the report costs: whole commands with and without it, and single pages of large jobs."""

import tempfile
from functools import partial
from itertools import count

import numpy as np

import runner
from benchmarks.commands import SWEEP
from benchmarks.timing import process, seconds, table
from runner.output.report.page import job_page


def commands(folder):
    numbers = count()

    def wall(*arguments):
        return process("-m", "runner", *arguments, f"output_dir={next(numbers)}", cwd=folder)[0]

    wall()  # makes the MLflow store and fills the caches
    for name, arguments, jobs, repeats in (("default job", (), 1, 3), ("sweep", SWEEP, 24, 1)):
        pairs = [(wall(*arguments, "report=false"), wall(*arguments)) for _ in range(repeats)]
        without, with_report = np.min(pairs, axis=0)
        added = f"{(with_report - without) / jobs:.2f} s"
        ratio = f"{with_report / without:.2f}"
        yield name, jobs, f"{without:.2f} s", f"{with_report:.2f} s", ratio, added


def pages():
    random = np.random.default_rng(0)
    kinds, rows = np.arange(6000) % 500, random.normal(size=(1_000_000, 2))
    classes = (random.normal(size=(500, 6))[kinds] + random.normal(0, 0.3, (6000, 6)), kinds)
    axes = ("k_grid=1..250", "model.grid.p=[1,2]", "model.grid.weights=[uniform,distance]")
    every_row = ("cv=loo", "split.test=0", "k_grid=1..5", "scoring=mae")
    cases = {
        "default job": ((), None),
        "500 classes": (("dataset.task=classification",), classes),
        "1,000 candidates": (axes, None),
        "regression, 1,000,000 folds": (every_row, (rows[:, :1], rows.sum(axis=1))),
    }
    for name, (arguments, data) in cases.items():
        result = runner.run("tracking=none", "output_dir=null", *arguments, data=data)
        size = len(job_page(result).encode())
        yield name, f"{seconds(partial(job_page, result)):.2f} s", f"{size / 1000:,.0f} kB"


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command", "Jobs", "report=false", "With the report", "Ratio", "Added per job"]
        table(header, commands(folder))
    table(["Page", "Time, once matplotlib is loaded", "Size"], pages())


if __name__ == "__main__":
    main()
