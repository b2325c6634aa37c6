"""`runner.GridSearchCV` against scikit-learn's: python -m benchmarks.search

A scaler and an estimator, 10 folds, `n_jobs=-1` for both, and the best refitted.
"""

from functools import partial

import numpy as np
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import runner
from benchmarks.knn import gaussian, letter, regression
from benchmarks.timing import PUBLIC_DATA, seconds, table

KS = {"n_neighbors": range(1, 51)}
SMOOTHING = {"var_smoothing": np.logspace(-9, -1, 9)}
ALPHAS = {"alpha": np.logspace(-3, 3, 20)}
CASES = [
    ("letter, K = 1..50", letter, StandardScaler(), KNeighborsClassifier(), KS),
    (
        "5,000 x 10, K = 1..50",
        partial(gaussian, 5000, 10),
        StandardScaler(),
        KNeighborsClassifier(),
        KS,
    ),
    ("20,000 x 32, ridge, 20 values", regression, StandardScaler(), Ridge(), ALPHAS),
    (
        "20,000 x 32, PCA and naive Bayes",
        partial(gaussian, 20_000, 32),
        PCA(8),
        GaussianNB(),
        SMOOTHING,
    ),
]


def compare(name, make, step, estimator, axes):
    data, model = make(), Pipeline([("step", step), ("model", estimator)])
    grid = {f"model__{key}": values for key, values in axes.items()}
    ours, theirs = (
        h.GridSearchCV(model, grid, cv=10, n_jobs=-1) for h in (runner, model_selection)
    )
    ours.fit(*data)  # loads compiled code, and the libraries in the worker processes
    times = []
    while len(times) < 5 and np.sum(times) < 6:
        times.append([seconds(partial(search.fit, *data), 1) for search in (ours, theirs)])
    own, other = np.min(times, axis=0)
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    apart = np.abs(scores[0] - scores[1]).max()
    return (
        name,
        ours.engine_,
        f"{own:.2f} s",
        f"{other:.2f} s",
        f"{other / own:.2f}x",
        f"{apart:.0e}",
    )


if __name__ == "__main__":
    model_selection.cross_val_score(
        GaussianNB(), *gaussian(100, 2), n_jobs=-1
    )  # starts the workers
    cases = [case for case in CASES if case[1] is not letter or PUBLIC_DATA.is_dir()]
    header = ("Search", "Engine", "runner", "scikit-learn", "Ratio", "Scores differ by")
    table(header, (compare(*case) for case in cases))
