"""The refit engine against GridSearchCV, two Dask workers against one, and checkpoints."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import runner
from benchmarks.timing import seconds, table
from runner.config.compose import load_config
from runner.engines.dispatch import predict
from runner.parallel.workers import Workers
from runner.prepare.job import prepare

SCALE = float(sys.argv[1]) if sys.argv[1:] else 1.0  # of the row counts
JOB = ["dataset.target=y", "split.test=0", "cv.n_splits=5", "tracking=none", "output_dir=null"]
FOREST = ["model=random_forest", "model.estimator.n_estimators=30"]
MODELS = [  # with row counts that give GridSearchCV a second or two of work
    (FOREST, 2_000, 3_000),
    (["model=linear", "engine=refit"], 80_000, 20_000),
]


def made_up(rows, mixed):
    """Twenty numbers, or else ten with gaps and ten categories."""
    x, y = make_classification(int(rows * SCALE), 20, n_informative=10, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x")
    if mixed:
        for name in frame.columns[10:]:
            frame[name] = pd.qcut(frame[name], 5, labels=list("abcde")).astype(str)
        for name in frame.columns[:10]:
            frame.loc[frame.sample(frac=0.05, random_state=int(name[1:])).index, name] = np.nan
    return frame.assign(y=y)


def by_hand(mixed):
    if not mixed:
        return StandardScaler()
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )


def against_grid_search(arguments, rows, mixed):
    frame = made_up(rows, mixed)
    [learner] = prepare(load_config([*JOB, *arguments]), frame).grid.learners
    search = GridSearchCV(
        Pipeline([("preprocess", by_hand(mixed)), ("model", learner.estimator)]),
        [{f"model__{key}": [value] for key, value in point.items()} for point in learner.grid],
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        n_jobs=-1,
        refit=False,
    )
    x = frame.drop(columns="y") if mixed else frame.drop(columns="y").to_numpy()
    theirs = seconds(lambda: search.fit(x, frame.y), repeats=2, budget=4)
    ours = seconds(lambda: runner.run(*JOB, *arguments, data=frame), repeats=2, budget=4)
    shape = f"{len(frame):,} {'mixed' if mixed else 'numeric'} rows"
    return learner.name, shape, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.2f}x"


def fitting(arguments, frame, checkpoints=None):
    job = prepare(load_config([*JOB, *arguments]), frame)
    with Workers(
        job.config.n_jobs,
        checkpoints,
        job.config.parallel.name == "dask",
        job.config.parallel.address,
    ) as workers:
        predict(job.assignments, workers)


def dask_seconds(frame):
    """On a running cluster: with one worker, and then with two."""
    from distributed import Client

    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "scheduler.json"

        def start(*arguments):
            local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            line = [sys.executable, "-m", "dask", *arguments, *local, f"--scheduler-file={file}"]
            process = stack.enter_context(subprocess.Popen(line, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)

        start("scheduler", "--port=0")
        client = stack.enter_context(Client(scheduler_file=file))
        job = [*FOREST, "parallel=dask", f"parallel.address={client.scheduler.address}"]
        for count in (1, 2):
            start("worker", "--nthreads=1", "--no-nanny")
            client.wait_for_workers(count)
            client.run(exec, "import runner.engines.refit, sklearn.ensemble", {})
            yield seconds(lambda: fitting(job, frame), repeats=1)


def checkpoint_cost(frame):
    def saving():
        with tempfile.TemporaryDirectory() as folder:
            fitting(FOREST, frame, Path(folder))

    plain, saved = seconds(lambda: fitting(FOREST, frame), budget=6), seconds(saving, budget=6)
    return "Checkpoints: off, on", f"{plain:.2f} s", f"{saved:.2f} s", f"{saved / plain - 1:+.1%}"


def main():
    against_grid_search(FOREST, 100 / SCALE, mixed=True)  # starts the workers, which both use
    cases = [(m, rows, mixed) for m, *sizes in MODELS for mixed, rows in enumerate(sizes)]
    table(
        ["Model", "Table", "GridSearchCV", "cv-runner", "Speed-up"],
        (against_grid_search(*case) for case in cases),
    )
    frame = made_up(5_000, mixed=False)
    checkpoints = checkpoint_cost(frame)
    one, two = dask_seconds(frame)
    dask = ("Dask workers: one, two", f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}x")
    table(["Random-forest grid", "First", "Second", "Change"], [checkpoints, dask])


if __name__ == "__main__":
    main()
