"""Ridge, logistic regression and naive Bayes, on what the contract's tables do not combine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.engines import refit
from runner.engines.ridge import engine as ridge
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from tests.engines.test_contract import Job, assert_alike

ROWS = 70
RIDGE = Job("ridge", "model=ridge model.grid.alpha=[0.1,30]", 0)
GAUSSIAN = Job("naive_bayes", "model=naive_bayes model.grid.var_smoothing=[1e-6,0.1]", 3, 1e-7)
MULTINOMIAL = Job("naive_bayes", "model=naive_bayes model.grid.alpha=[0.01,2]", 3)
JOBS = [RIDGE, GAUSSIAN]

K_FOLD, LEAVE_ONE_OUT = "cv=kfold cv.n_splits=3", "cv=loo split.test=0.5"
PLANS = [
    f"{K_FOLD} cv.repeats=2 preprocess=minmax",
    f"{K_FOLD} nested=2",
    "cv=shuffle cv.n_splits=2 preprocess=none",
    "cv=time_series cv.n_splits=3 preprocess=robust",
    LEAVE_ONE_OUT,
    f"{LEAVE_ONE_OUT} preprocess=robust",
]


def name(value):
    return f"{value.engine} {value.classes}" if isinstance(value, Job) else None


def mixed(classes, levels=25, rows=ROWS):
    """Missing numbers, a column that is nearly constant, and categories that are rare."""
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, 4)) * [1, 2, 0.5, 1] + [0, 3, 0, 0]
    signal = x[:, 0] + x[:, 1] / 2 + random.normal(size=rows)
    x[:, 1:3] = np.where(random.random((rows, 2)) < 0.2, np.nan, x[:, 1:3])
    x[:, 3] = 1 + (np.arange(rows) % 50 == 4)
    y = signal.argsort().argsort() * classes // rows if classes else signal
    kind = np.char.add("k", (random.permutation(rows) % levels).astype(str))
    return pd.DataFrame(x).add_prefix("x").assign(kind=pd.Categorical(kind), y=y)


def texts(classes):
    random, frame = np.random.default_rng(2), mixed(classes, levels=4)[["kind", "y"]]
    words = [random.zipf(1.4, random.integers(9)) % 300 + y for y in frame.y.astype(int)]
    return frame.assign(note=[" ".join(f"w{word}" for word in row) or "?" for row in words])


def problem_for(job, frame, arguments=K_FOLD):
    task = "classification" if job.classes else "regression"
    settings = ["dataset.target=y", f"dataset.task={task}", *f"{job.arguments} {arguments}".split()]
    settings += ["scoring=log_loss"] * bool(job.classes) + ["dataset.text=note"] * ("note" in frame)
    [part] = prepare(load_config(settings), frame).assignments
    return part.engine, part.problem


def assert_like_refit(job, frame, arguments=K_FOLD, refits=False):
    engine, problem = problem_for(job, frame, arguments)
    assert job.engine == engine.NAME
    found, expected = (each.predict(problem, Workers(1)) for each in (engine, refit))
    assert (expected.engine in found.engine) == refits
    assert_alike(found, expected, job)
    assert_alike(found.training, expected.training, job)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("job", JOBS, ids=name)
def test_mixed_table(job, plan):
    assert_like_refit(job, mixed(job.classes), plan)


@pytest.mark.parametrize("plan", [PLANS[1], PLANS[3], LEAVE_ONE_OUT])
def test_counts_of_words(plan):
    assert_like_refit(MULTINOMIAL, texts(3), f"{plan} model.grid.fit_prior=[true,false]")


@pytest.mark.parametrize("plan", [K_FOLD, LEAVE_ONE_OUT])
@pytest.mark.parametrize("job", JOBS, ids=name)
def test_a_wild_held_out_row_does_not_change_its_own_model(job, plan):
    engine, problem = problem_for(job, mixed(job.classes, levels=3), plan)
    dataset, splits = problem.dataset, problem.plan.splits
    row = problem.plan.train[splits.held_out(1)[0]]
    numbers, y = dataset.numbers.copy(), dataset.y.copy()
    numbers[row, :2], y[row] = 1e13, (y[row] + 1) % job.classes if job.classes else 1e15
    changed = replace(problem, dataset=replace(dataset, numbers=numbers, y=y))
    before, after = (refit.predict(problem, Workers(1)), engine.predict(changed, Workers(1)))
    wild = splits.offsets[1]
    if plan == K_FOLD:  # the fold's other rows are predicted as before
        pairs = slice(wild + 1, splits.offsets[2])
    else:
        pairs, before = slice(wild, wild + 1), refit.predict(changed, Workers(1))
    if job.classes:
        [(_, ours)], [(_, theirs)] = after.class_scores([1]), before.class_scores([1])
        np.testing.assert_allclose(ours.votes[pairs], theirs.votes[pairs], atol=job.tolerance)
    else:
        np.testing.assert_allclose(after.values[pairs], before.values[pairs], 1e-9, 1e-9)


@pytest.mark.parametrize(
    ("job", "argument"),
    [
        (RIDGE, "positive=true"),
        (RIDGE, "fit_intercept=false"),
        (RIDGE, "solver=lsqr"),
        (GAUSSIAN, "priors=[0.2,0.3,0.5]"),
    ],
    ids=name,
)
def test_other_parameters_are_left_to_refit(job, argument):
    assert problem_for(job, mixed(job.classes), f"model.estimator.{argument}")[0] is refit


def test_ridge_with_many_penalties():
    alphas = ",".join(f"{alpha:.5f}" for alpha in np.logspace(-4, 3, 17))
    job = Job("ridge", f"model=ridge model.grid.alpha=[{alphas}]", 0, 1e-8)
    assert_like_refit(job, mixed(0))


def test_ridge_leaves_a_singular_system_to_refit():
    job = Job("ridge", "model=ridge model.grid.alpha=[0,1]", 0)
    assert_like_refit(job, mixed(0, levels=3), refits=True)


def test_ridge_with_pooled_categories():
    assert_like_refit(RIDGE, mixed(0, levels=110, rows=400))


@pytest.mark.parametrize("plan", [K_FOLD, LEAVE_ONE_OUT])
def test_ridge_predicts_many_targets_at_once(plan):
    _, problem = problem_for(RIDGE, mixed(0, levels=3), plan)
    dataset, train = problem.dataset, problem.plan.train
    targets = np.column_stack([dataset.y, dataset.y[::-1] * 5 + 2])
    expected = refit.predict(
        replace(problem, dataset=replace(dataset, y=targets[:, 1])), Workers(1)
    )
    found = np.full_like(expected.values, np.nan)
    for places, values in ridge.predict_targets(problem, targets[train], Workers(1)):
        pairs = places < len(found)
        found[places[pairs]] = values[:, 1, pairs].T
    np.testing.assert_allclose(found, expected.values, atol=1e-9)
