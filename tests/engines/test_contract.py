"""Every engine predicts what refitting predicts, on tables and plans that are hard on shortcuts.

A new engine adds its jobs to `JOBS`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.engines import refit
from runner.engines.dispatch import ENGINES
from runner.parallel.workers import Workers
from runner.prepare.job import prepare

ROWS = 90


class Job(NamedTuple):
    engine: str
    arguments: str
    classes: int  # 0 for regression
    tolerance: float = 1e-9  # of class scores, and of predictions as a share of their spread
    exempt: tuple[str, ...] = ()  # tables and plans on which it may leave the job to another engine


SMALL_LEAVES = "model.estimator.max_leaf_nodes=4 model.estimator.min_samples_leaf=3"
SMALL_LGBM_LEAVES = (
    "model.estimator.num_leaves=4 model.estimator.min_child_samples=3 scoring=log_loss"
)
ONE_LEAF_SIZE = "model.estimator.min_samples_leaf=2 scoring=log_loss"
TIGHT = "model.estimator.tol=1e-9 scoring=log_loss"
LARGE_LEAVES = "model.estimator.min_samples_leaf=9"

JOBS = [
    Job("knn", "k_grid=[1,4] model.grid.weights=[uniform,distance] scoring=log_loss", 3),
    Job("knn", "k_grid=[2,5] model.grid.metric=[manhattan,cosine]", 0, 1e-6),
    Job("ridge", "model=ridge model.grid.alpha=[0.01,10]", 0, 1e-8),
    Job("logistic", "model=logistic model.grid.C=[5,0.1] " + TIGHT, 2, 1e-5),
    Job("logistic", "model=logistic model.grid.C=[5,0.1] " + TIGHT, 3, 1e-5),
    Job("naive_bayes", "model=naive_bayes scoring=log_loss", 3, 1e-6),
    Job("rounds", "model=gradient_boosting model.grid.max_iter=[3,1] " + SMALL_LEAVES, 0),
    Job("rounds", "model=random_forest model.grid.n_estimators=[3,1] " + ONE_LEAF_SIZE, 3),
    Job("rounds", "model=lightgbm model.grid.n_estimators=[4,1] " + SMALL_LGBM_LEAVES, 3),
    Job("rounds", "model=xgboost model.grid.n_estimators=[3,1] model.estimator.max_depth=2", 2),
    # Small nodes and classes make splits tie. test_shared_fits.py has classes.
    Job("tree", "model=tree model.grid.max_depth=[1,2,null] " + LARGE_LEAVES, 0),
    Job("svm", "model=svm model.grid.C=[0.1,1,10] scoring=roc_auc", 3, 1e-7),
    Job("svm", "model=svm model.grid.C=[0.1,1,3]", 0, 1e-7),
]


@pytest.fixture(autouse=True)
def _trees_of_any_size(monkeypatch):
    monkeypatch.setattr("runner.engines.tree.MIN_CELLS", 0)


def table(kind, classes, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS, 120 if kind == "wide" else 5)) * 3
    signal = x[:, 0] + x[:, 1] + random.normal(size=ROWS) * (kind != "separable") * 3
    y = signal.argsort().argsort() * classes // ROWS if classes else 50 + signal
    frame = pd.DataFrame(x).add_prefix("x")
    if kind == "collinear":
        frame = frame.assign(copy=frame.x0, total=frame.x1 + frame.x2, constant=7.5)
        frame["nearly_constant"] = np.where(np.arange(ROWS) == 3, 2.5, 1.5)
    elif kind == "offset":
        frame["x2"] += 1e8
    elif kind == "missing":
        frame = frame.mask((random.random(frame.shape) < 0.1) & (np.arange(5) < 3))
    elif kind == "categories":
        frame["colour"] = ["mauve", *random.choice(["red", "green", "blue"], ROWS - 1)]
    elif kind == "lone class" and classes > 2:
        y[5] = classes
    return frame.assign(y=y, site=random.integers(12, size=ROWS), day=np.arange(ROWS) // 2)


TABLES = [
    "plain",
    "collinear",
    "offset",
    "wide",
    "separable",
    "lone class",
    "missing",
    "categories",
]
PLANS = {
    "repeats": "cv=kfold cv.n_splits=3 cv.repeats=2 dataset.drop=site,day preprocess=robust",
    "hold-out": "cv=holdout dataset.drop=site,day preprocess=none",
    "leave-one-out": "cv=loo split.test=0.7 dataset.drop=site,day",
    "groups": "cv=kfold cv.n_splits=3 dataset.group=site dataset.drop=day preprocess=minmax",
    "time": "cv.n_splits=3 cv.gap=1 dataset.time=day dataset.drop=site",
    "nested": "cv=kfold cv.n_splits=2 nested=2 dataset.drop=site,day",
}
K_FOLD = "cv=kfold cv.n_splits=3 dataset.drop=site,day"


def problem_for(job, kind, plan):
    """None if the engine leaves it to another, as `exempt` must allow."""
    task = "classification" if job.classes else "regression"
    arguments = ["dataset.target=y", f"dataset.task={task}", *plan.split(), *job.arguments.split()]
    [part] = prepare(load_config(arguments), table(kind, job.classes)).assignments
    if job.engine != part.engine.NAME:
        assert kind in job.exempt
        return None
    return part.problem


def assert_alike(found, expected, job):
    assert found.values.shape == expected.values.shape
    if not job.classes:
        limit = job.tolerance * np.ptp(expected.values)
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-12, atol=limit)
        return
    clear = np.ones(expected.values.shape, bool)
    every = range(expected.values.shape[1])
    for candidate, scores in found.class_scores(every) if expected.class_scores else ():
        [(_, wanted)] = expected.class_scores([candidate])
        assert (scores.total is None) == (wanted.total is None)
        ours, theirs = (
            s.votes / (1 if s.total is None else s.total[:, None]) for s in (scores, wanted)
        )
        np.testing.assert_allclose(ours, theirs, rtol=job.tolerance, atol=job.tolerance)
        lead = np.diff(np.sort(theirs)[:, -2:]).ravel()
        clear[:, candidate] = (lead == 0) | (lead > 2 * job.tolerance)
    np.testing.assert_array_equal(found.values[clear], expected.values[clear])


def assert_like_refit(job, problem):
    [engine] = (engine for engine in ENGINES if job.engine == engine.NAME)
    found, expected = (each.predict(problem, Workers(1)) for each in (engine, refit))
    assert_alike(found, expected, job)
    assert_alike(found.training, expected.training, job)


def name(job):
    return f"{job.engine} {job.classes} {job.arguments.split()[0]}"


def test_every_engine_is_held_to_the_contract():
    assert {job.engine for job in JOBS} == {engine.NAME for engine in ENGINES} - {refit.NAME}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("job", JOBS, ids=name)
def test_hard_tables(job, kind):
    if problem := problem_for(job, kind, K_FOLD):
        assert_like_refit(job, problem)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("job", JOBS, ids=name)
def test_plans(job, plan):
    if problem := problem_for(
        job._replace(exempt=("plain",) * (plan in job.exempt)), "plain", PLANS[plan]
    ):
        assert_like_refit(job, problem)


@pytest.mark.parametrize("job", JOBS, ids=name)
def test_some_candidates_on_some_splits(job):
    whole = problem_for(job, "plain", PLANS["nested"])
    chosen = [len(whole.learner) - 1, 0]
    part = replace(whole, plan=whole.plan.only([5, 0]), learner=whole.learner.only(chosen))
    assert_like_refit(job, part)
    offsets = whole.plan.splits.offsets
    pairs = np.r_[offsets[5] : offsets[6], offsets[0] : offsets[1]]
    expected = refit.predict(whole, Workers(1)).values[pairs][:, chosen]
    np.testing.assert_array_equal(refit.predict(part, Workers(1)).values, expected)
