"""Under `ties="estimator"`, whatever is not marked as doubtful is scikit-learn's own answer."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from runner.engines.knn import engine
from runner.learners.preprocess import SCALERS
from runner.parallel.workers import Workers
from tests.knn import test_ties
from tests.knn.test_ties import METRICS, make_case, make_problem, probabilities

TABLES = test_ties.TABLES | {
    "offset": lambda random, rows: 1e4 + random.normal(size=(rows, 16)).round(1),
    "copies": lambda random, rows: random.normal(size=(rows, 16))[random.integers(rows, size=rows)],
}


def as_estimator(X, y, arguments, class_scores):
    problem = make_problem(X, y, arguments)
    dataset = replace(problem.dataset, numbers=X)
    learner = replace(problem.learner, ties="estimator")
    return replace(problem, dataset=dataset, learner=learner, class_scores=class_scores)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", TABLES)
def test_what_is_not_doubtful_is_scikit_learns(kind, seed):
    random = np.random.default_rng([seed, list(TABLES).index(kind)])
    X = TABLES[kind](random, 150).astype(random.choice(["float32", "float64"]))
    mode, scaler = random.choice(["labels", "scores", "numbers"]), random.choice(["none", *SCALERS])
    y = random.normal(size=150) if mode == "numbers" else random.integers(3, size=150)
    keys = f"cv.n_splits=2 k_grid=[1,4,9] preprocess={scaler}"
    problem = as_estimator(
        X, y, f"{keys} model.estimator.metric={METRICS[seed % 3]}", mode == "scores"
    )
    whole, plan = engine.predict(problem, Workers(1)), problem.plan
    parts = [(whole, plan.splits.held_out(0)), (whole.training, plan.training_sample[0])]
    for number in range(len(problem.learner)):
        steps = [SCALERS[scaler]()] if scaler in SCALERS else []
        model = make_pipeline(*steps, problem.learner.candidate(number))
        model.fit(X[plan.splits.train(0)], y[plan.splits.train(0)])
        for found, rows in parts:
            sure = np.flatnonzero(~found.doubtful[: len(rows), number])
            expected = model.predict(X[rows])[sure]
            assert found.values[sure, number] == pytest.approx(expected, abs=1e-4)
            if mode == "scores":
                expected = model.predict_proba(X[rows])[sure]
                assert probabilities(found)[sure, number] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("class_scores", [False, True])
def test_only_a_tie_that_can_change_the_answer_is_doubtful(class_scores):
    X, y = make_case("coarse", 0, classes=3, rows=50)
    X = np.round(10 * X)
    problem = as_estimator(X, y, "cv=loo k_grid=1..6 preprocess=none", class_scores)
    doubtful = engine.predict(problem, Workers(1)).doubtful
    for number, params in enumerate(problem.learner.grid):
        for row in range(len(y)) if params["weights"] == "uniform" else ():
            distances, k = np.delete(np.square(X - X[row]).sum(axis=1), row), params["n_neighbors"]
            labels, kth = np.delete(y, row), np.sort(distances)[k - 1]
            closer = labels[distances < kth]
            choices = combinations(labels[distances == kth], k - len(closer))
            votes = [np.bincount([*closer, *choice], minlength=3) for choice in choices]
            answers = {tuple(each) if class_scores else each.argmax() for each in votes}
            assert doubtful[row, number] == (len(answers) > 1)
    assert 0.1 < doubtful.mean() < 0.9


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_next_to_nothing_is_doubtful_without_ties(dtype):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 20)).astype(dtype), random.integers(3, size=600)
    found = engine.predict(as_estimator(X, y, "k_grid=1..20", False), Workers(1))
    assert found.doubtful.mean() <= (0.002 if dtype == "float32" else 0)
