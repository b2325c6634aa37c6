"""The engine's neighbours against a plain stable sort, on data that is hard on a shared search."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from runner.config.compose import load_config
from runner.engines.knn import neighbours
from runner.engines.knn.engine import nearest_rows
from runner.engines.knn.ranking import Ranker
from runner.engines.knn.spaces import Distance
from runner.learners.neighbours import tie_order
from runner.learners.tie_rules import TOLERANCE
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from tests.knn.support import with_kernels

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}


def with_outliers(random, shape):
    X = random.standard_normal(shape)
    X[random.integers(len(X), size=4), random.integers(shape[1], size=4)] = [1e3, -1e6, 1e12, 50]
    return X


def with_seconds(random, shape):
    X = random.standard_normal(shape)
    X[:, 0] = 1.7e9 + 86400.0 * 30 * random.integers(12, size=len(X))
    return X


def constant_in_one_fold(random, shape):
    X = random.standard_normal(shape)
    X[:, :2] = 3.3
    X[5, 0], X[9, 1] = 7.0, 3.4
    return X


def with_gaps(random, shape):
    X = random.standard_normal(shape)
    X[:, :2][random.random((len(X), 2)) < 0.1] = np.nan
    return X


def with_a_tight_cluster(random, shape):
    X = random.standard_normal(shape)
    X[: len(X) // 3] = 5 + 1e-9 * X[: len(X) // 3]
    return X


TABLES = {
    "plain": lambda random, shape: random.standard_normal(shape),
    "float32": lambda random, shape: random.standard_normal(shape, np.float32),
    "ties": lambda random, shape: random.integers(3, size=shape).astype(float),
    "duplicates": lambda random, shape: random.random(shape)[random.integers(7, size=shape[0])],
    "offset": lambda random, shape: 1e9 + random.standard_normal(shape),
    "tiny": lambda random, shape: 1e-25 * random.standard_normal(shape),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "outliers": with_outliers,
    "seconds": with_seconds,
    "constant": constant_in_one_fold,
    "gaps": with_gaps,
    "cluster": with_a_tight_cluster,
}
PLANS = [
    ("cv=kfold", "cv.n_splits=4"),
    ("cv=kfold", "cv.n_splits=3", "cv.repeats=3"),
    ("cv=shuffle", "cv.n_splits=3"),
    ("cv=holdout",),
    ("cv=loo",),
    ("cv=lpo", "cv.max_splits=60", "scoring=mae"),
    ("cv=time_series", "cv.n_splits=3"),
    ("cv=kfold", "cv.n_splits=3", "nested=3"),
]


def make_job(X, *arguments, **columns):
    frame = pd.DataFrame(X).add_prefix("x")
    features = f"dataset.features=[{','.join(frame)}]"
    frame = frame.assign(y=np.random.default_rng(0).random(len(X)), **columns)
    fixed = ("dataset.target=y", "dataset.duplicates=keep", "split.test=0", "k_grid=1", features)
    ties = [] if any(key.startswith("ties=") for key in arguments) else ["ties=random"]
    return prepare(load_config([*fixed, *ties, *arguments]), frame)


def engine_rows(job, k, p):
    return nearest_rows(job.assignments[0].problem, Distance(float(p)), k, Workers())


def sorted_rows(job, split, k, p):
    """Fit scikit-learn's scaler on the fold, and sort all distances by tie and then by rank."""
    plan, scaler = job.plan, job.config.preprocess.name
    X = job.dataset.numbers[plan.train].astype(np.float64)
    order = tie_order(job.grid.learners[0], job.dataset, plan.rows(job.dataset))
    train = order[np.isin(order, plan.splits.train(split))]
    X = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
    factors = np.ones(X.shape[1])
    if scaler != "none":
        scale = SCALERS[scaler]().fit(X[train]).scale_
        factors = scale if scaler == "minmax" else 1 / scale
    held_out = plan.splits.held_out(split)
    # Differences come before scaling, or a large offset would round them.
    distances = cdist(X[held_out], X[train], "minkowski", p=p, w=factors**p) ** p
    # Only rows up to the K-th, or tied with it, can come first. Each tie is one step of tolerance.
    kth = np.partition(distances, k - 1)[:, k - 1 : k]
    count = (distances <= kth * (1 + 2 * p * TOLERANCE * len(train))).sum(axis=1).max()
    near = np.argpartition(distances, count - 1)[:, :count]
    order = np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(), 1)
    ordered = np.take_along_axis(distances, order, 1)
    ties = np.cumsum(np.diff(ordered, prepend=0) > p * TOLERANCE * ordered, axis=1)
    return train[np.sort(ties * len(train) + order)[:, :k] % len(train)]


def assert_exact(job, k, p, compiled=(False, True)):
    results, splits = with_kernels(engine_rows, job, k, p, compiled=compiled), job.plan.splits
    for split in range(0, len(splits), len(splits) // 25 + 1):
        own, expected = slice(*splits.offsets[split : split + 2]), sorted_rows(job, split, k, p)
        for found in results:
            np.testing.assert_array_equal(found[own], expected, f"split {split}")


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("seed", range(len(PLANS)))
def test_small_tables(kind, seed):
    random = np.random.default_rng([seed, list(TABLES).index(kind)])
    X = TABLES[kind](random, (random.integers(80, 400), random.integers(3, 12)))
    scaler = random.choice(["none", *SCALERS])
    ties = random.choice(["random", "first"])
    job = make_job(X, *PLANS[seed], f"preprocess={scaler}", f"ties={ties}")
    p = random.choice([1, 2, 2] if kind == "ties" else [1, 2, 2, 3])
    assert_exact(job, k=int(random.integers(1, 16)), p=p)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("columns", "p", "scaler"), [(3, 2, "standard"), (12, 2, "none"), (12, 1, "standard")]
)
def test_tables_large_enough_for_trees_and_symmetry(kind, columns, p, scaler):
    X = TABLES[kind](np.random.default_rng(columns), (2200, columns))
    assert_exact(make_job(X, "cv=kfold", "cv.n_splits=5", f"preprocess={scaler}"), 20, p, [True])


@pytest.mark.parametrize("p", [3, 1.5])
def test_other_powers_in_tiles(p):
    X = TABLES["heavy tails"](np.random.default_rng(0), (1500, 16))
    assert_exact(make_job(X, "cv=holdout"), 5, p, [True])


def test_groups_that_hide_all_near_rows():
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(12), 200)
    X = 10 * random.standard_normal((12, 6))[subject] + random.standard_normal((2400, 6))
    assert_exact(make_job(X, "cv=loo", "dataset.group=subject", subject=subject), k=5, p=2)


@pytest.mark.parametrize("kind", ["ties", "duplicates", "outliers"])
def test_the_shared_search_equals_one_search_per_fold(kind, monkeypatch):
    X = TABLES[kind](np.random.default_rng(1), (900, 8))
    job = make_job(X, "cv=kfold", "cv.repeats=2")
    shared = engine_rows(job, 30, 2)
    monkeypatch.setattr(neighbours, "_sharing_is_faster", lambda *arguments: False)
    np.testing.assert_array_equal(engine_rows(job, 30, 2), shared)


def test_a_search_in_batches_gives_the_same_rows(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_NEARBY", 2000)
    assert_exact(make_job(TABLES["ties"](np.random.default_rng(2), (400, 4)), "cv=loo"), 9, 2)


def test_identical_rows_are_not_all_ranked_for_each_other(monkeypatch):
    widths = []
    attempt = Ranker.attempt

    def recording(ranker, search, pairs, width, threads):
        widths.append(width)
        return attempt(ranker, search, pairs, width, threads)

    monkeypatch.setattr(Ranker, "attempt", recording)
    X = np.random.default_rng(3).integers(2, size=(30_000, 2)).astype(float)
    engine_rows(make_job(X, "cv=kfold"), 10, 2)
    assert max(widths) < 200
