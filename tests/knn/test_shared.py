"""Folds that impute, normalise or pool differently still share a search, and stay exact."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.engines import refit
from runner.engines.knn import engine
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from runner.splits.plan import EXCLUDED, TRAINS, Splits
from tests.knn.support import with_kernels

ROWS = 700


def table(kinds):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 6)) * [1, 2, 3, 1, 9, 1] + 2).add_prefix("x")
    if "coarse" in kinds:  # its median jumps between 0 and 1
        frame["x0"] = np.where(np.arange(ROWS) % 7 == 0, np.nan, np.arange(ROWS) % 2)
    if "missing" in kinds:
        frame = frame.mask(random.random(frame.shape) < 0.1)
    if "shops" in kinds:
        frame["shop"] = [f"shop {n}" for n in random.zipf(1.15, ROWS) % 170]
        frame["colour"] = ["mauve", *random.choice(["red", "green"], ROWS - 1)]
    if "words" in kinds:
        words = (random.zipf(1.4, random.integers(6)) % 300 for _ in range(ROWS))
        frame["note"] = [" ".join(["a", *(f"w{n}" for n in each)]) for each in words]
    return frame[["note"] if "only" in kinds else list(frame)].assign(y=random.normal(size=ROWS))


def problem_for(kinds, arguments):
    arguments += " dataset.target=y dataset.duplicates=keep split.test=0 k_grid=[7]"
    arguments += " model.grid.weights=[distance]" + " dataset.text=note" * ("words" in kinds)
    arguments += " dataset.categorical=[shop]" * ("shops" in kinds)
    [part] = prepare(load_config(arguments.split()), table(kinds)).assignments
    return part.problem


def assert_like_refit(problem, splits):
    results, offsets = (
        with_kernels(engine.predict, problem, Workers(1)),
        problem.plan.splits.offsets,
    )
    part = replace(problem, plan=replace(problem.plan.only(splits), scores_training=False))
    pairs = np.concatenate([np.arange(offsets[s], offsets[s + 1]) for s in splits])
    expected = refit.predict(part, Workers(1)).values
    for found in results:
        np.testing.assert_allclose(found.values[pairs], expected, rtol=0, atol=1e-6)
    return results


@pytest.mark.parametrize("plan", ["cv=loo", "cv=kfold cv.n_splits=20"])
@pytest.mark.parametrize(
    ("kinds", "arguments"),
    [
        ("missing", "preprocess=robust"),
        ("missing", "model.estimator.p=3"),
        ("coarse", "model.estimator.metric=manhattan"),
        ("", "model.estimator.metric=cosine"),
        ("missing", "model.estimator.metric=cosine preprocess=minmax"),
        ("shops", ""),
        ("shops missing", "model.estimator.metric=cosine"),
        ("only words", "model.estimator.metric=cosine"),
        ("only words", ""),
        ("words missing shops", ""),
        ("words", "model.estimator.metric=cosine preprocess.text=counts"),
    ],
)
def test_equal_to_refitting(kinds, arguments, plan):
    problem = problem_for(kinds, f"{plan} {arguments}")
    count = len(problem.plan.splits)
    results = assert_like_refit(problem, list(range(0, count, 100 if count > 20 else 10)))
    assert plan != "cv=loo" or all("per split" not in found.engine for found in results)


@pytest.mark.parametrize("plan", ["cv=loo", "cv=kfold cv.n_splits=3", "cv=holdout ties=first"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_short_texts_that_tie_with_all_the_rest(metric, plan):
    random = np.random.default_rng(0)
    words = (random.zipf(1.2, random.integers(1, 4)) % 900 for _ in range(ROWS))
    notes = [" ".join(f"w{n}" for n in each) for each in words]
    frame = pd.DataFrame({"note": notes, "y": random.choice(list("abc"), ROWS)})
    keys = f"{plan} model.estimator.metric={metric} k_grid=[1,4,15] dataset.text=note"
    keys += " dataset.target=y dataset.duplicates=keep split.test=0"
    [part] = prepare(load_config(keys.split()), frame).assignments
    assert_like_refit(part.problem, list(range(0, len(part.problem.plan.splits), 70)))


def test_training_sets_of_many_sizes():
    """As in a learning curve: each split is a round that excludes some of its training rows."""
    problem, folds = problem_for("", "cv=kfold cv.n_splits=3"), []
    for size in (20, 100, 400):
        for split in range(3):
            round_ = np.full(ROWS, EXCLUDED, np.int32)
            round_[problem.plan.splits.train(split)[:size]] = TRAINS
            round_[problem.plan.splits.held_out(split)] = len(folds)
            folds.append(round_)
    plan = replace(problem.plan, splits=Splits(np.array(folds)), main=range(9))
    assert_like_refit(replace(problem, plan=plan), list(range(9)))
