"""The closed form against a list of every split."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.config.compose import load_config
from runner.engines.knn.leave_p_out import losses_by_k, rank_chances
from runner.prepare.job import prepare
from tests.splits.support import table
from tests.support import means, notice_codes, quick

X = np.array([0, 1, 3, 7, 12, 20, 30, 44.0])[:, None]
JOB = ["cv=lpo", "preprocess=none", "split.test=0"]


def enumerated(y, nearest, p, k, classify):
    losses = np.zeros(len(y))
    for row, others in enumerate(nearest):
        votes = np.array([y[list(kept[:k])] for kept in combinations(others, len(y) - p)])
        if classify:
            losses[row] = np.mean([np.bincount(vote).argmax() != y[row] for vote in votes])
        else:
            losses[row] = np.mean((votes.mean(axis=1) - y[row]) ** 2)
    return losses


@settings(deadline=None, derandomize=True, database=None, max_examples=120)
@given(st.integers(3, 11), st.integers(0, 5), st.data())
def test_equal_to_enumeration(rows, classes, data):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    p = data.draw(st.integers(1, rows - 1))
    y = random.integers(classes, size=rows) if classes else 1e6 + random.normal(size=rows)
    nearest = np.array([random.permutation(np.delete(np.arange(rows), i)) for i in range(rows)])
    chances = {k: rank_chances(rows, p, k) for k in range(1, rows - p + 1)}
    for k, losses in losses_by_k(y, nearest, chances, classes > 0).items():
        assert losses == pytest.approx(enumerated(y, nearest, p, k, classes > 0), abs=1e-8)


@pytest.mark.parametrize(
    ("p", "error", "mse"), [(1, 1 / 2, 167 / 36), (2, 4 / 7, 413 / 72), (3, 107 / 168, 2995 / 378)]
)
def test_worked_example(p, error, mse):
    job = [*JOB, f"cv.p={p}", "k_grid=3"]
    assert means(quick(*job, data=(X, [0, 0, 1, 0, 1, 1, 0, 1]))) == pytest.approx([1 - error])
    targets = [1, 2, 2, 5, 4, 9, 7, 10]
    result = quick(*job, "dataset.task=regression", "scoring=mse", data=(X, targets))
    assert means(result, "mse") == pytest.approx([mse])


def test_equal_to_refitting_every_split_for_each_distance():
    frame = table(12, classes=3, colour=list("rgbrgbrgbrgx"))
    job = [*JOB, "dataset.target=y", "cv.p=2", "k_grid=[1,2,5]", "model.grid.metric=[l1,l2]"]
    closed, listed = quick(*job, data=frame), quick(*job, "engine=refit", data=frame)
    assert means(closed) == pytest.approx(means(listed))


def test_a_large_p_is_not_sampled_and_agrees_with_a_sample():
    job = [*JOB, "dataset=iris", "cv.p=100", "k_grid=[1,15]"]
    closed = quick(*job)
    sampled = quick(*job, "scoring=[accuracy,mcc]", "cv.max_splits=1000")
    assert "sampled_splits" in notice_codes(sampled) - notice_codes(closed)
    assert means(closed) == pytest.approx(means(sampled), abs=0.01)


@pytest.mark.parametrize(
    ("argument", "closed"),
    [
        ("scoring=accuracy", True),
        ("preprocess=standard", False),
        ("model.estimator.weights=distance", False),
        ("scoring=f1", False),
        ("nested=2", False),
        ("engine=refit", False),
    ],
)
def test_where_it_applies(argument, closed):
    arguments = ["cv=lpo", "cv.p=2", "cv.max_splits=50", argument]
    arguments += [] if argument.startswith("preprocess") else ["preprocess=none"]
    assert prepare(load_config(arguments)).plan.leave_p == (2 if closed else None)


def test_past_its_cost_limit_it_gives_way_to_a_sample():
    job = [*JOB, "dataset.target=y", "cv.p=2900", "cv.max_splits=2"]
    result = quick(*job, data=table(3000, classes=10))
    assert {"sampled_splits", "closed_form_too_costly"} <= notice_codes(result)
