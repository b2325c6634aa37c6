"""Ridge, logistic regression and naive Bayes, on what the contract's tables do not combine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from runner.config.compose import load_config
from runner.engines import answers, encoded, refit
from runner.engines.logistic import together
from runner.engines.ridge import engine as ridge
from runner.engines.ridge import solve
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from tests.engines.test_contract import Job, assert_alike

ROWS = 70
RIDGE = Job("ridge", "model=ridge model.grid.alpha=[0.1,30]", 0)
GAUSSIAN = Job("naive_bayes", "model=naive_bayes model.grid.var_smoothing=[1e-6,0.1]", 3, 1e-7)
MULTINOMIAL = Job("naive_bayes", "model=naive_bayes model.grid.alpha=[0.01,2]", 3)
LOGISTIC = "model=logistic model.grid.C=[3,0.05] model.estimator.tol=1e-9"
BINOMIAL, SOFTMAX = Job("logistic", LOGISTIC, 2, 1e-5), Job("logistic", LOGISTIC, 3, 1e-5)
JOBS = [RIDGE, GAUSSIAN, BINOMIAL, SOFTMAX]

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
        (BINOMIAL, "l1_ratio=1 model.estimator.solver=saga"),
        (BINOMIAL, "solver=liblinear"),
        (BINOMIAL, "fit_intercept=false"),
        (BINOMIAL, "max_iter=20"),
        (BINOMIAL, "class_weight={0:1,1:4}"),
    ],
    ids=name,
)
def test_other_parameters_are_left_to_refit(job, argument):
    assert problem_for(job, mixed(job.classes), f"model.estimator.{argument}")[0] is refit


def test_ridge_with_many_penalties():
    alphas = ",".join(f"{alpha:.5f}" for alpha in np.logspace(-4, 3, 17))
    job = Job("ridge", f"model=ridge model.grid.alpha=[{alphas}]", 0, 1e-8)
    assert_like_refit(job, mixed(0))


@pytest.mark.parametrize("scaler", ["standard", "none"])
def test_ridge_reaches_larger_penalties_from_one_factor(scaler, monkeypatch):
    """With collinear columns, and with a penalty too far from the one before it."""
    random, factorised, cholesky = np.random.default_rng(0), [], solve.cholesky
    monkeypatch.setattr(solve, "cholesky", lambda m, a: factorised.append(a) or cholesky(m, a))
    x = random.normal(size=(900, 300)) * np.logspace(0, 1, 300)
    frame = pd.DataFrame(x).add_prefix("x").assign(same=x[:, 0], y=x[:, :9].sum(axis=1))
    job = Job("ridge", "model=ridge model.grid.alpha=[1,0.01,0.1,1e5]", 0)
    assert_like_refit(job, frame, f"cv=holdout preprocess={scaler}")
    assert factorised == [0.01, 1e5]


@pytest.mark.parametrize("job", JOBS[:2], ids=name)
def test_leave_one_out_in_batches(job, monkeypatch):
    monkeypatch.setattr(encoded, "MIN_CELLS", 1)
    assert_like_refit(job, mixed(job.classes, levels=3), f"{LEAVE_ONE_OUT} preprocess=robust")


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
    _, found = ridge.for_targets(problem, Workers(1))(targets[train].T)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weights", ["null", "balanced"])
def test_logistic_at_the_default_tolerance(classes, weights):
    """In single precision, and on rare categories, where the objective is nearly flat."""
    frame = mixed(classes, levels=20, rows=1500)
    frame = frame[(frame.y > 0) | (frame.index % 3 == 0)]
    job = Job("logistic", f"model=logistic model.estimator.class_weight={weights}", classes)
    tight = f"{K_FOLD} model.estimator.tol=1e-9 model.estimator.solver=newton-cholesky"
    (engine, problem), (_, exact) = problem_for(job, frame), problem_for(job, frame, tight)

    def probabilities(engine, problem):
        found = engine.predict(problem, Workers(1))
        return np.array([scores.votes for _, scores in found.class_scores(range(5))])

    optimum, ours = probabilities(refit, exact), probabilities(engine, problem)
    assert (
        np.abs(ours - optimum).mean() < 2 * np.abs(probabilities(refit, problem) - optimum).mean()
    )

    # The solver stops short of the optimum, but held-out labels must not decide where.
    splits, y = problem.plan.splits, problem.dataset.y.copy()
    rows, pairs = problem.plan.train[splits.held_out(1)], slice(*splits.offsets[1:3])
    y[rows] = np.random.default_rng(0).integers(classes, size=len(rows))
    relabelled = probabilities(engine, replace(problem, dataset=replace(problem.dataset, y=y)))
    np.testing.assert_allclose(relabelled[:, pairs], ours[:, pairs], atol=2e-4)


@pytest.mark.parametrize("job", [BINOMIAL, SOFTMAX], ids=name)
def test_logistic_on_words_and_pooled_categories(job):
    assert_like_refit(job, texts(job.classes))
    assert_like_refit(job, mixed(job.classes, levels=110, rows=400))


@pytest.mark.parametrize("job", JOBS[1:], ids=name)
def test_folds_that_have_fewer_classes(job):
    frame = mixed(job.classes, levels=3)
    frame["y"] = np.where(frame.index < 20, 0, np.where(frame.index < 40, frame.y % 2, frame.y))
    assert_like_refit(job, frame, "cv=time_series cv.n_splits=3")


def test_logistic_learns_of_a_class_so_rare_that_the_first_gradient_is_within_tol():
    x = np.random.default_rng(0).normal(size=(9000, 2))
    y = np.arange(len(x)) < 8
    x[y, 0] = 0.9
    job = Job("logistic", "model=logistic model.grid.C=[1] model.estimator.tol=1e-3", 2)
    engine, problem = problem_for(job, pd.DataFrame(x).add_prefix("x").assign(y=y))
    [(_, scores)] = engine.predict(problem, Workers(1)).class_scores([0])
    rows = problem.plan.train[problem.plan.splits.pair_rows]
    assert roc_auc_score(y[rows], scores.votes[:, 1]) > 0.7


def test_logistic_leaves_to_refit_what_scikit_learn_would_not_finish():
    frame = mixed(2, levels=3)
    assert problem_for(BINOMIAL, frame.assign(x0=frame.x0 * 1e4), "preprocess=none")[0] is refit

    random = np.random.default_rng(0)
    x = random.normal(size=(200, 40)) * np.logspace(0, -3, 40)
    frame = pd.DataFrame(x @ random.normal(size=(40, 40))).add_prefix("x")
    frame["y"] = random.integers(2, size=200)
    job = Job("logistic", "model=logistic model.grid.C=[1e5,0.001]", 2, 1e-2)
    assert_like_refit(job, frame, f"{K_FOLD} model.estimator.max_iter=100", refits=True)


@pytest.mark.parametrize("job", JOBS, ids=name)
def test_the_cores_change_nothing(job, monkeypatch):
    monkeypatch.setattr(together, "_BLOCK_LOGITS", 1)
    monkeypatch.setattr(answers, "_TASK_CELLS", 500)
    engine, problem = problem_for(job, mixed(job.classes, levels=3, rows=700))
    one, two = (engine.predict(problem, Workers(cores)) for cores in (1, 2))
    assert_alike(one, two, job._replace(tolerance=0))
