"""One tie rule in the engine, in refitting and in the saved model, against a plain reference."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from runner.config.compose import load_config
from runner.engines import refit
from runner.engines.knn import engine
from runner.learners.tie_rules import with_tie_rule
from runner.parallel.workers import Workers
from runner.portable import dump_model
from runner.prepare.job import prepare
from tests.knn.support import with_kernels
from tests.support import means, notice_codes, quick

TABLES = {
    "coarse": lambda random, rows: random.integers(4, size=(rows, 3)) * 0.1 + 7,
    "duplicated": lambda random, rows: random.random((6, 3))[random.geometric(0.4, rows) % 6],
    "one-hot": lambda random, rows: np.hstack(
        [np.eye(size)[random.integers(size, size=rows)] for size in (3, 5)]
    ),
    "binary": lambda random, rows: random.integers(2, size=(rows, 17)).astype(float),
}
PLANS = [
    "cv=kfold cv.n_splits=3 cv.repeats=2",
    "cv=loo",
    "cv=time_series cv.n_splits=3",
    "cv=kfold cv.n_splits=2 nested=2",
]
METRICS = ["euclidean", "manhattan", "cosine"]


def make_case(kind, seed, classes, rows=120):
    random = np.random.default_rng([seed, classes])
    y = random.integers(classes, size=rows) if classes else random.normal(size=rows)
    return TABLES[kind](random, rows), y


def make_problem(X, y, arguments):
    task = "regression" if y.dtype.kind == "f" else "classification"
    frame = pd.DataFrame(X).add_prefix("x")
    fixed = f"dataset.target=y dataset.task={task} dataset.features=[{','.join(frame)}]"
    fixed += " dataset.duplicates=keep split.test=0 model.grid.weights=[uniform,distance]"
    [part] = prepare(load_config(f"{fixed} {arguments}".split()), frame.assign(y=y)).assignments
    return replace(part.problem, class_scores=True)


def probabilities(predictions):
    scores = predictions.class_scores(range(predictions.values.shape[1]))
    by_candidate = {number: each.votes / each.total[:, None] for number, each in scores}
    return np.stack([by_candidate[number] for number in sorted(by_candidate)], axis=1)


def reference(train, targets, queries, n_neighbors, weights, metric):
    """The weighted mean of (rows, columns) targets, from all distances."""
    distances = cdist(queries, train, metric.replace("manhattan", "cityblock"))
    distances[distances < 1e-14] = 0
    tied = np.isclose(distances, np.sort(distances)[:, [n_neighbors - 1]], rtol=1e-10, atol=0)
    closer = distances < distances.min(axis=1, where=tied, initial=np.inf, keepdims=True)
    shares = closer + tied * ((n_neighbors - closer.sum(axis=1)) / tied.sum(axis=1))[:, None]
    if weights == "distance":
        apart = distances.all(axis=1)
        shares[apart] /= distances[apart]
        shares[~apart] *= distances[~apart] == 0
    return shares / shares.sum(axis=1, keepdims=True) @ targets


def assert_close(results, expected):
    for found in results:
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)


def leaders(shares):
    return (shares > shares.max(axis=1, keepdims=True) - 1e-10).argmax(axis=1)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("seed", range(len(PLANS)))
@pytest.mark.parametrize("kind", TABLES)
def test_the_engine_and_the_model_equal_the_reference(kind, seed, classes):
    X, y = make_case(kind, seed, classes)
    metric = METRICS[(seed + list(TABLES).index(kind)) % 3]
    problem = make_problem(X, y, f"{PLANS[seed]} k_grid=[1,2,5,8] model.estimator.metric={metric}")
    results, splits = with_kernels(engine.predict, problem, Workers(1)), problem.plan.splits
    targets = np.eye(classes)[y] if classes else y
    scores = [probabilities(found) if classes else found.values for found in results]
    for split in range(0, len(splits), len(splits) // 4 + 1):
        train = np.random.default_rng(split).permutation(splits.train(split))
        scaler, own = StandardScaler().fit(X[train]), slice(*splits.offsets[split : split + 2])
        known, new = scaler.transform(X[train]), scaler.transform(X[splits.held_out(split)])
        for number, params in enumerate(problem.learner.grid):
            expected = reference(known, targets[train], new, **params, metric=metric)
            model = problem.learner.candidate(number).fit(known, y[train])
            assert_close([each[own, number] for each in scores], expected)
            if classes:
                assert_close([model.predict_proba(new)], expected)
                expected = leaders(expected)
            assert_close([found.values[own, number] for found in results], expected)
            assert_close([model.predict(new)], expected)


@pytest.mark.parametrize("ties", ["share", "random", "first"])
@pytest.mark.parametrize("kind", TABLES)
def test_refitting_follows_the_same_rule(kind, ties):
    X, y = make_case(kind, 0, classes=3, rows=200)
    scaler = ["none", "minmax", "robust", "standard"][list(TABLES).index(kind)]
    problem = make_problem(X, y, f"cv.n_splits=3 k_grid=[1,6] ties={ties} preprocess={scaler}")
    ours, theirs = (each.predict(problem, Workers(1)) for each in (engine, refit))
    for found, expected in [(ours, theirs), (ours.training, theirs.training)]:
        np.testing.assert_array_equal(found.values, expected.values)
        np.testing.assert_allclose(probabilities(found), probabilities(expected), atol=1e-12)


@pytest.mark.parametrize("kind", TABLES)
def test_scores_depend_on_neither_the_seed_nor_the_order_of_the_rows(kind):
    X, y = make_case(kind, 1, classes=3)
    keys = ("cv=loo", "split.test=0", "dataset.duplicates=keep", "k_grid=1..9")
    order = np.argsort(y)
    first, second = quick(*keys, data=(X, y)), quick(*keys, "seed=5", data=(X[order], y[order]))
    assert means(first) == pytest.approx(means(second), abs=1e-12)
    assert (first.model.predict_proba(X) == second.model.predict_proba(X)).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_users_pipeline_shares_ties_and_keeps_its_methods(dtype):
    X, y = make_case("coarse", 2, classes=2, rows=200)
    X, y = np.round(10 * X).astype(dtype), y == 1
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(6))
    result = quick("dataset.duplicates=keep", data=(X, y), model=pipeline)
    train = np.setdiff1d(np.arange(len(y)), result.test_rows)
    scaled = StandardScaler().fit(X[train].astype(float)).transform(X.astype(float))
    expected = reference(scaled[train], np.eye(2)[1 * y[train]], scaled, 6, "uniform", "euclidean")
    assert result.model.predict_proba(X) == pytest.approx(expected)
    built_in = quick("dataset.duplicates=keep", "k_grid=6", data=(X, y))
    assert built_in.model.predict_proba(X) == pytest.approx(expected)
    model = result.model[-1][-1]
    assert isinstance(model, KNeighborsClassifier)
    assert model.kneighbors(scaled[:3])[1].shape == (3, model.n_neighbors)
    assert type(pipeline[-1]) is KNeighborsClassifier


@pytest.mark.parametrize(
    "params",
    [{}, {"metric": "chebyshev"}, {"p": 3}, {"metric": "cosine"}, {"weights": np.exp}],
    ids=str,
)
@pytest.mark.parametrize("plain", [KNeighborsClassifier(), KNeighborsRegressor()], ids=str)
def test_without_ties_the_model_is_scikit_learns(plain, params):
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.normal(size=(80, 4))).add_prefix("x"), random.integers(3, size=80)
    plain = clone(plain).set_params(**params)
    expected = plain.fit(X[:60], y[:60]).predict(X[60:])
    for ties in ("share", "first"):
        model = clone(with_tie_rule(plain, ties)).fit(X[:60], y[:60])
        assert model.predict(X[60:]) == pytest.approx(expected)


def test_the_saved_model_shares_ties_without_this_package(tmp_path):
    X, y = make_case("duplicated", 3, classes=3, rows=300)
    model = quick("k_grid=4", "dataset.duplicates=keep", data=(X, y)).model
    dump_model(model, tmp_path / "model.joblib")
    np.save(tmp_path / "X.npy", X)
    code = (
        "import sys; sys.modules['runner'] = None; import joblib, numpy as np;"
        "np.save('p.npy', joblib.load('model.joblib').predict_proba(np.load('X.npy')))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "p.npy"), model.predict_proba(X))


def test_validation_and_test_agree_on_three_binary_columns():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(4000, 3))
    y = X[:, 0] ^ (random.random(len(X)) < 0.25)
    result = quick("k_grid=1,3,5", data=(X, y))
    assert means(result) == pytest.approx([0.75] * 3, abs=0.02)
    assert result.summary["test"]["accuracy"]["value"] == pytest.approx(0.75, abs=0.04)
    assert "tied_neighbours" in notice_codes(result)


def test_two_coarse_columns_of_adult_score_alike_under_every_seed(public_data):
    keys = (f"dataset.path={public_data}/adult.data", "dataset.features=5,9", "k_grid=5")
    keys += ("dataset.target=14",)
    scores = [means(quick(*keys, "split.test=0", f"seed={seed}"))[0] for seed in (0, 1)]
    assert scores == pytest.approx([0.759] * 2, abs=0.002)


def test_the_closed_form_draws_an_order_unless_told_to_share():
    data, keys = make_case("coarse", 0, classes=2, rows=30), ("cv=lpo", "split.test=0", "k_grid=3")
    keys += ("preprocess=none", "dataset.duplicates=keep")
    default, drawn, shared = (
        quick(*keys, *ties, data=data) for ties in ([], ["ties=random"], ["ties=share"])
    )
    assert means(default) == means(drawn)
    assert default.model[-1].ties == "first"
    assert "random_ties" in notice_codes(default) - notice_codes(drawn)
    assert "closed form" not in shared.summary["engine"]


@pytest.mark.parametrize("classes", [0, 3])
def test_one_search_serves_other_targets(classes):
    X, y = make_case("duplicated", 0, classes)
    keys, targets = "cv=loo k_grid=[1,6]", np.array([y, y[::-1]])
    found = engine.for_targets(make_problem(X, y, keys), Workers(1))(targets)
    for predictions, target in zip(found, targets, strict=True):
        expected = engine.predict(make_problem(X, target, keys), Workers(1))
        assert predictions.values == pytest.approx(expected.values)
