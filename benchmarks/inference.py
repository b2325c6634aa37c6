"""What scoring adds to a kNN job: the metric, intervals, bias correction and paired tests together.

The metric itself is counted too, so the share is an upper bound on that of the statistics.

    python -m benchmarks.inference [ROWS]
"""

import sys

import numpy as np

import runner
from benchmarks.timing import seconds, table
from runner.config.compose import load_config
from runner.engines.dispatch import predict
from runner.inference.evaluate import evaluate
from runner.parallel.workers import Workers
from runner.prepare.job import prepare

SHARED = ("tracking=none", "output_dir=null", "split.test=0", "k_grid=1..50")
# Classes (0 is regression), rows as a multiple of ROWS, settings.
JOBS = (
    (26, 1, ("cv=kfold",)),
    (26, 1, ("cv=kfold", "cv.repeats=10")),
    (26, 1, ("cv=loo",)),
    (26, 1, ("cv=kfold", "nested=5")),
    (26, 1, ("cv=kfold", "scoring=f1")),
    (2, 1, ("cv=kfold", "scoring=roc_auc")),
    (2, 1, ("cv=kfold", "scoring=log_loss")),
    (0, 1, ("cv=kfold",)),
    (26, 3, ("cv=kfold",)),
)


def make_data(rows, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 16))
    if not classes:
        return x, x[:, 0] + rng.normal(size=rows)
    y = rng.integers(classes, size=rows)
    return x + rng.normal(size=(classes, 16))[y] / 2, y


def timed(rows, classes, arguments):
    data = make_data(rows, classes)
    job = prepare(load_config((*SHARED, *arguments)), data)
    predictions = predict(job.assignments, Workers(job.config.n_jobs))
    scoring = seconds(lambda: evaluate(job, predictions))
    whole = seconds(lambda: runner.run(*SHARED, *arguments, data=data), budget=5)
    share = scoring / (whole - scoring)
    task = f"{classes} classes" if classes else "regression"
    figures = f"{whole:.2f} s", f"{scoring * 1000:.0f} ms", f"{share:.0%}"
    return f"{rows:,} x 16", task, " ".join(arguments), *figures


def main(rows=20_000):
    table(
        ["Data", "Task", "Settings, K = 1..50", "Whole job", "Scoring", "Adds"],
        (timed(rows * times, classes, arguments) for classes, times, arguments in JOBS),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
