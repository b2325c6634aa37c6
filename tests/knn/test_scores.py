"""Whole jobs on the kNN engine against GridSearchCV, and the traps that concern neighbours."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from runner.engines.knn import kernels
from tests.support import means, notice_codes, quick

GRID = ("model.grid.weights=[uniform,distance]", "k_grid=[1,4,7]")
STRATEGIES = [
    ("cv=holdout",),
    ("cv=kfold", "cv.n_splits=3"),
    ("cv=stratified_kfold", "cv.n_splits=2", "cv.repeats=2"),
    ("cv=shuffle", "cv.n_splits=3"),
    ("cv=loo",),
    ("cv=lpo", "cv.max_splits=8"),
    ("cv=time_series", "cv.n_splits=3", "cv.gap=2"),
]
DISTANCES = [{"metric": "euclidean"}, {"metric": "manhattan"}, {"p": 3}, {"metric": "cosine"}]


def make_data(rows, classes=3):
    random = np.random.default_rng(rows)
    X = random.standard_normal((rows, 4)) * [1, 10, 0.1, 3] + [0, 5, 0, -20]
    signal = X[:, 0] + random.standard_normal(rows)
    return X, (signal.argsort().argsort() * classes // rows if classes else signal)


def grid_search_means(result, X, y, pipeline, scoring):
    """GridSearchCV's mean scores on the job's own splits, in the job's order."""
    grid = [
        {f"knn__{name}": [value] for name, value in entry["params"].items()}
        for entry in result.summary["candidates"]
    ]
    search = GridSearchCV(pipeline, grid, cv=list(result.splits()), scoring=scoring, refit=False)
    return np.abs(search.fit(X, y).cv_results_["mean_test_score"])


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda keys: keys[0])
@pytest.mark.parametrize("distance", DISTANCES, ids=str)
def test_scores_equal_grid_search(strategy, distance):
    classes = 3 * ((STRATEGIES.index(strategy) + DISTANCES.index(distance)) % 2)
    X, y = make_data(20 if "cv=loo" in strategy else 90, classes)
    model = (KNeighborsClassifier if classes else KNeighborsRegressor)(**distance)
    ours, theirs = ("accuracy", "accuracy") if classes else ("mae", "neg_mean_absolute_error")
    keys = [f"model.estimator.{name}={value}" for name, value in distance.items()]
    result = quick(*strategy, *GRID, *keys, f"scoring={ours}", data=(X, y))
    pipeline = Pipeline([("scale", StandardScaler()), ("knn", model)])
    assert means(result, ours) == pytest.approx(grid_search_means(result, X, y, pipeline, theirs))


def test_probabilities_on_a_mixed_table_equal_grid_search():
    X, y = make_data(150, classes=2)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame.loc[::9, "b"] = np.nan
    frame["colour"] = np.random.default_rng(0).choice(["red", "green", "blue"], 150)
    frame.loc[:5, "colour"] = ["mauve", "teal", "pink", "grey", "tan", "rust"]  # each seen once
    grid = (*GRID, "model.grid.metric=[euclidean,cosine]", "scoring=[brier,roc_auc]")
    result = quick("cv.n_splits=4", "dataset.target=y", *grid, data=frame.assign(y=y))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), list("abcd")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["colour"]),
    )
    pipeline = Pipeline([("columns", columns), ("knn", KNeighborsClassifier())])
    for ours, theirs in [("brier", "neg_brier_score"), ("roc_auc", "roc_auc")]:
        expected = grid_search_means(result, frame, y, pipeline, theirs)
        assert means(result, ours) == pytest.approx(expected)


@pytest.mark.parametrize("extra", ["words", "many categories"])
def test_columns_that_depend_on_the_fold_equal_the_refit_engine(extra):
    X, y = make_data(400, classes=0)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    if extra == "words":
        frame["extra"] = [" ".join(f"w{n}" for n in random.integers(60, size=8)) for _ in y]
    else:
        frame["extra"] = [f"shop{n}" for n in random.integers(130, size=len(y))]
    role = "text" if extra == "words" else "categorical"
    keys = ("dataset.target=y", f"dataset.{role}=[extra]", "cv.n_splits=3", *GRID)
    keys += ("model.grid.metric=[euclidean,manhattan,cosine]",)
    fast, refit = (quick(*keys, f"engine={name}", data=frame) for name in ("auto", "refit"))
    assert means(fast, "rmse") == pytest.approx(means(refit, "rmse"))
    assert fast.summary["engine"] == "one neighbour search per split"


def test_neighbours_at_distance_zero_take_all_the_weight():
    X, y = make_data(60, classes=0)
    X, y = np.vstack([X, X[:30]]), np.concatenate([y, y[:30] + 1])
    keys = ("model.grid.weights=[distance]", "k_grid=[30]", "dataset.duplicates=keep")
    result = quick(*keys, "cv=loo", "split.test=0", "scoring=mae", data=(X, y))
    errors = result.scores["value"].to_numpy()
    assert np.concatenate([errors[:30], errors[60:]]) == pytest.approx(1)


def binary_table(rows, columns):
    random = np.random.default_rng(0)
    y = np.sort(random.integers(2, size=rows))
    X = random.integers(2, size=(rows, columns))
    X[:, 0] = y ^ (random.random(rows) < 0.15)
    return X, y


def test_scores_depend_on_neither_the_grid_nor_the_cores_nor_the_compiler(monkeypatch):
    data = binary_table(2500, 10)
    scores = []
    for grid, cores, compiled in [("[5]", 1, False), ("[5,25]", 2, False), ("[5,90]", 2, True)]:
        monkeypatch.setattr(kernels, "worth_compiling", lambda seconds, answer=compiled: answer)
        table = quick(f"k_grid={grid}", f"n_jobs={cores}", data=data).scores
        scores.append(table[table["candidate"] == 0]["value"].tolist())
    assert len(scores[0]) == 10
    assert scores[0] == scores[1] == scores[2]


def test_ties_are_fair_to_a_file_sorted_by_label():
    result = quick("k_grid=15", data=binary_table(2000, 3))
    assert means(result)[0] == pytest.approx(0.85, abs=0.03)
    assert result.summary["test"]["accuracy"]["value"] == pytest.approx(0.85, abs=0.04)
    assert "tied_neighbours" in notice_codes(result)


def test_repeated_folds_share_one_search():
    result = quick("cv=kfold", "cv.repeats=5", data=make_data(3000))
    assert result.summary["engine"] == "one neighbour search for all splits"
    assert "tied_neighbours" not in notice_codes(result)


def test_a_small_job_does_not_load_numba():
    code = (
        "import sys, runner; runner.run('tracking=none', 'output_dir=null', 'k_grid=1..50');"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_texts_with_no_word_in_common_tie_in_rank_order():
    frame = pd.DataFrame({"note": [f"word{n}" for n in range(30)], "y": np.arange(30.0) ** 2})
    keys = ("dataset.target=y", "dataset.text=note", "model.estimator.metric=cosine", "k_grid=2")
    table = quick(*keys, "ties=first", "cv=loo", "split.test=0", data=frame).predictions
    assert table["predicted"].tolist() == [2.5, 2.0, *[0.5] * 28]
