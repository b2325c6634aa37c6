"""Whole processes on the default data: what a user waits for, beside what else they might run."""

import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.timing import seconds, table

JOB = ("-m", "runner", "cv=kfold", "k_grid=1..50")
SWEEP = ("-m", "preprocess=none,standard,minmax,robust", "seed=0,1,2", "cv=kfold,stratified_kfold")
AUTOLOGGED = """
import mlflow
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

mlflow.set_tracking_uri("sqlite:///script.db")
mlflow.sklearn.autolog(log_models=False, max_tuning_runs=None)
X, y = load_breast_cancer(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
grid = {"kneighborsclassifier__n_neighbors": range(1, 51)}
with mlflow.start_run():
    search = GridSearchCV(pipeline, grid, cv=KFold(10, shuffle=True, random_state=0), n_jobs=%d)
    print(search.fit(X, y).score(X_test, y_test))
"""


def until(text, arguments, folder):
    """Seconds until a process prints `text`, or else until it ends."""
    start, line = time.perf_counter(), [sys.executable, *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(line, cwd=folder, **options) as child:
        shown = text and any(text in said for said in child.stdout)
        waited = time.perf_counter() - start
        child.stdout.read()
    if child.returncode not in (0, 2) or (text and not shown):
        raise subprocess.CalledProcessError(child.returncode, line)
    return waited if text else time.perf_counter() - start


def rows(folder):
    def best(*arguments, text=None, repeats=5):
        return min(until(text, arguments, folder) for _ in range(repeats))

    def row(name, ours, other, theirs):
        return name, f"{ours:.2f} s", other, f"{theirs:.2f} s", f"{ours / theirs:.2f}"

    first = seconds(partial(until, None, JOB, folder), repeats=1)
    job, imported = best(*JOB), best("-c", "import sklearn.neighbors")
    script = min(best("-c", AUTOLOGGED % n_jobs, repeats=2) for n_jobs in (1, -1))
    importing = "`import sklearn.neighbors`"
    yield row("`cv=kfold k_grid=1..50`", job, "GridSearchCV with MLflow's autolog", script)
    yield row("The same, making a new store", first, "GridSearchCV with MLflow's autolog", script)
    yield row("Its scores on the screen", best(*JOB, text="Winner"), importing, imported)
    yield row("`--help`", best("-m", "runner", "--help"), importing, imported)
    yield row("A mistyped key", best("-m", "runner", "cv.nsplits=3"), importing, imported)
    sweep = best("-m", "runner", *SWEEP, repeats=2)
    yield row("A sweep of 24 jobs", sweep, "One job", best("-m", "runner"))


def main():
    with tempfile.TemporaryDirectory() as folder:
        table(["Command", "Time", "Beside", "Its time", "Ratio"], rows(folder))


if __name__ == "__main__":
    main()
