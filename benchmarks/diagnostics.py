"""Learning curves, permutation tests and importances against scikit-learn's, on all cores.

Our time is the whole job's, from the table to the result. A peer that would take minutes is timed
on a part of its work and scaled up, and the table says so. Around GridSearchCV,
scikit-learn searches again in each outer fold; we search once for each size or permutation, so a
second row counts only that.
"""

import numpy as np
from sklearn.datasets import make_classification, make_regression
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    learning_curve,
    permutation_test_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import runner
from benchmarks.timing import seconds, table

ROWS, FOLDS, PERMUTATIONS = 2000, 10, 1000


def job(data, *arguments):
    """The best time of a job, and its result."""
    results = []

    def run():
        results.append(runner.run("tracking=none", "output_dir=null", *arguments, data=data))

    return seconds(run), results[-1]


def search_like(result, estimator, folds):
    """GridSearchCV with the job's candidates."""
    grid = [
        {f"model__{key}": [value] for key, value in candidate.params.items()}
        for candidate in result.info.candidates
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    return GridSearchCV(pipeline, grid, cv=folds(FOLDS, shuffle=True, random_state=0), n_jobs=-1)


def training_rows(result, data):
    return (np.delete(part, result.test_rows, axis=0) for part in data)


def row(name, ours, theirs, how):
    return name, f"{ours:.2f} s", f"{theirs:,.1f} s", f"{theirs / ours:,.1f}x", how


def curve(data):
    ours, result = job(data, "learning_curve=true", "k_grid=1..50")
    search = search_like(result, KNeighborsClassifier(), StratifiedKFold)
    x, y = training_rows(result, data)
    sizes = [point.rows for point in result.info.learning_curve]
    split = next(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y))
    search.fit(x[:200], y[:200])  # starts its worker processes
    part = seconds(lambda: learning_curve(search, x, y, train_sizes=sizes, cv=[split]), 1)
    yield row("Learning curve, kNN, K = 1..50", ours, part * FOLDS, f"1 of {FOLDS} folds")
    yield row("The same, with one search a size", ours, part, "whole")


def permutations(name, data, estimator, folds):
    ours, result = job(data, f"permutations={PERMUTATIONS}", f"model={name}")
    search, (x, y) = search_like(result, estimator, folds), training_rows(result, data)
    split = next(folds(FOLDS, shuffle=True, random_state=0).split(x, y))
    # Two searches: the true labels and one permutation, on one of the outer folds.
    part = seconds(lambda: permutation_test_score(search, x, y, cv=[split], n_permutations=1), 1)
    searches, title = PERMUTATIONS + 1, f"{PERMUTATIONS:,} permutations, {name}"
    yield row(title, ours, part / 2 * searches * FOLDS, f"2 of {searches * FOLDS:,} searches")
    how = f"2 of {searches:,} searches"
    yield row("The same, with one search a permutation", ours, part / 2 * searches, how)


def importance(columns):
    x, y = make_regression(ROWS, columns, random_state=0)
    ours, result = job((x, y), "importance=true", "model=ridge")
    test, repeats = result.test_rows, result.info.importance_basis.repeats
    theirs = seconds(
        lambda: permutation_importance(
            result.model, x[test], y[test], n_repeats=repeats, n_jobs=-1
        ),
        1,
    )
    return row(f"Importance, ridge, {columns} columns, {repeats} shuffles", ours, theirs, "whole")


def rows():
    classes = make_classification(ROWS, random_state=0)
    yield from curve(classes)
    yield from permutations("knn", classes, KNeighborsClassifier(), StratifiedKFold)
    yield from permutations(
        "ridge", make_regression(ROWS, 20, noise=99, random_state=0), Ridge(), KFold
    )
    yield from map(importance, (20, 500))


if __name__ == "__main__":
    table((f"On {ROWS:,} rows", "cv-runner", "scikit-learn", "Ratio", "It was timed on"), rows())
