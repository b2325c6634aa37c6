"""What tuning a threshold adds to a job, and how long the saved model takes for one row.

python -m benchmarks.decisions
"""

import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import runner
from benchmarks.timing import process, seconds, table

QUIET = ("tracking=none", "dataset.target=y")


def numeric(rows):
    X, y = make_classification(rows, 20, n_informative=8, weights=[0.8], random_state=0)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def mixed(rows):
    frame, random = numeric(rows), np.random.default_rng(0)
    for name in frame.columns[:10]:
        frame[name] = pd.qcut(frame[name], 6, labels=list("abcdef")).astype(str)
    return frame.assign(x10=frame["x10"].mask(random.random(rows) < 0.1))


def tuning(folder):
    """Whole commands. The two take turns, so that a slow spell hits them alike."""
    for model, rows in (("knn", 2_000), ("knn", 30_000), ("linear", 30_000)):
        numeric(rows).to_csv(folder / "table.csv", index=False)
        job = ("-m", "runner", "dataset.path=table.csv", f"model={model}", "scoring=f1", *QUIET)
        extras = ((), ("threshold=tune",))
        times = [[process(*job, *extra, cwd=folder)[0] for extra in extras] for _ in range(3)]
        plain, tuned = np.min(times, axis=0)
        yield f"{model}, {rows:,} rows", f"{plain:.2f}", f"{tuned:.2f}", f"{tuned / plain - 1:+.0%}"


def by_hand(X, saved):
    neighbours = getattr(saved, "n_neighbors", None)
    estimator = KNeighborsClassifier(neighbours) if neighbours else clone(saved)
    numbers = [SimpleImputer(strategy="median"), StandardScaler()]
    if X.select_dtypes(exclude="number").empty:
        return make_pipeline(*numbers, estimator)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (make_pipeline(*numbers), make_column_selector(dtype_include="number")),
        (one_hot, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, estimator)


def one_row(folder):
    models = ("model=knn", "model=linear threshold=0.3", "model=gradient_boosting")
    for make in (numeric, mixed):
        frame = make(2_000)
        X = frame.drop(columns="y")
        for number, settings in enumerate(models):
            job = folder / f"{make.__name__}{number}"
            quickly = ("cv=holdout", "report=false", f"output_dir={job}")
            runner.run(*settings.split(), *QUIET, *quickly, data=frame)
            saved = joblib.load(job / "model.joblib")
            models_in_turn = (saved, by_hand(X, saved[-1]).fit(X, frame["y"]))
            calls = [partial(model.predict, X[:1]) for model in models_in_turn]
            times = [[seconds(call, 5) for call in calls] for _ in range(20)]
            ours, theirs = 1000 * np.min(times, axis=0)
            name = f"{make.__name__}, `{settings}`"
            yield name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table(("Job", "Plain, s", "`threshold=tune`, s", "Added"), tuning(Path(scratch)))
        table(("One row", "Saved model, ms", "By hand, ms", "Ratio"), one_row(Path(scratch)))
