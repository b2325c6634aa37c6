"""A validation score estimates what the test score measures, and 0/0 is not 0."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks import coverage
from benchmarks.simulation import Problem
from runner import InputError
from runner.splits.kfold import kfold
from runner.splits.plan import EXCLUDED, Splits
from runner.splits.rows import Rows
from tests.statistics.support import blobs, evaluation_of, job_for, line
from tests.support import means, notice_codes, quick

ALL_ROWS = ("split.test=0", "preprocess=none")


def grouped(sizes, effect):
    """Each group has a level of its own, which one of the columns shows."""
    random, groups = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    x = random.normal(size=(len(groups), 2))
    x[:, 0] += effect * random.normal(size=len(sizes))[groups]
    return x, x[:, 0] + random.normal(size=len(groups)) * (1 + (groups == 0) * effect), groups


@pytest.mark.parametrize("sizes", [(300, 100, *[10] * 10), (40,) * 5], ids=["uneven", "unlike"])
def test_folds_of_few_groups_give_the_score_of_all_their_rows(sizes):
    x, y, groups = grouped(sizes, effect=2)
    arguments = ("dataset.group=2", "cv.n_splits=5", "k_grid=9", "scoring=[rmse,r2,mae]")
    result = quick(*ALL_ROWS, *arguments, data=(np.column_stack([x, groups]), y))
    y_pred = cross_val_predict(KNeighborsRegressor(9), x, y, cv=list(result.splits()))
    assert means(result, "rmse") == pytest.approx([sk.root_mean_squared_error(y, y_pred)])
    assert means(result, "r2") == pytest.approx([sk.r2_score(y, y_pred)])
    assert means(result, "mae") == pytest.approx([sk.mean_absolute_error(y, y_pred)])
    assert "pooled" in notice_codes(result)


def test_even_folds_of_like_groups_give_scikit_learns_mean():
    x, y, groups = grouped((20,) * 10, effect=0)
    arguments = ("dataset.group=2", "cv.n_splits=5", "k_grid=9", "scoring=r2")
    result = quick(*ALL_ROWS, *arguments, data=(np.column_stack([x, groups]), y))
    expected = cross_val_score(KNeighborsRegressor(9), x, y, cv=list(result.splits()))
    assert means(result, "r2") == pytest.approx([expected.mean()])


def test_a_test_set_without_the_groups_that_hold_most_rows_has_no_interval():
    x, y, groups = grouped((900, 700, *[20] * 40), effect=1)
    data = np.column_stack([x, groups]), y
    result = quick("dataset.group=2", "k_grid=9", "split.test=200", "seed=1", data=data)
    assert groups[result.test_rows].min() > 1
    assert "large groups" in result.summary["test"]["rmse"]["method"]


@settings(deadline=None, derandomize=True, database=None, max_examples=40)
@given(st.lists(st.integers(1, 200), min_size=5, max_size=30), st.integers(2, 5), st.integers(0, 9))
def test_folds_are_as_even_as_the_groups_allow(sizes, count, seed):
    groups = np.arange(len(sizes)).repeat(sizes)
    folds = kfold(
        Rows(groups, False, groups, None, np.arange(len(groups))),
        count,
        False,
        np.random.RandomState(seed),
    )
    found = np.bincount(folds, minlength=count)
    tightest = [len(rows) for _, rows in GroupKFold(count).split(groups, groups=groups)]
    assert len(set(zip(groups, folds, strict=True))) == len(sizes)
    assert found.min() > 0
    assert np.ptp(found) <= np.ptp(tightest) + 0.1 * found.mean()


def test_repeats_of_uneven_groups_differ():
    groups = np.arange(40).repeat(np.arange(1, 41) ** 2 // 10 + 1)
    rows, random = (
        Rows(groups, False, groups, None, np.arange(len(groups))),
        np.random.RandomState(0),
    )
    first, second = (kfold(rows, 5, False, random) for _ in range(2))
    assert sk.adjusted_rand_score(first, second) < 0.5


def rare():
    y = (np.arange(400) < 25).astype(int)
    return np.random.default_rng(0).normal(size=(400, 2)) + 1.2 * y[:, None], y


def test_folds_that_predict_no_positive_do_not_count_as_0():
    x, y = rare()
    result = quick(*ALL_ROWS, "k_grid=9", "scoring=[precision,f1,mcc]", data=(x, y))
    y_pred = cross_val_predict(KNeighborsClassifier(9), x, y, cv=list(result.splits()))
    assert any(not y_pred[rows].any() for _, rows in result.splits())
    assert means(result, "precision") == pytest.approx([sk.precision_score(y, y_pred)])
    assert means(result, "f1") == pytest.approx([sk.f1_score(y, y_pred)])
    assert means(result, "mcc") == pytest.approx([sk.matthews_corrcoef(y, y_pred)])


@pytest.mark.parametrize("scoring", ["precision", "sklearn.metrics.precision_score"])
def test_a_candidate_whose_score_is_undefined_has_none_and_cannot_win(scoring):
    result = quick("k_grid=[101,1]", f"scoring={scoring}", data=rare())
    [never], [sometimes] = (each["scores"].values() for each in result.summary["candidates"])
    assert set(never.values()) == {None}
    assert sometimes["mean"] > 0
    assert (result.summary["best_index"], result.summary["level_with_best"]) == (1, [])
    assert "undefined" in notice_codes(result)


def test_a_choice_among_undefined_scores_is_refused():
    with pytest.raises(InputError, match="never predicted"):
        quick("k_grid=[101,103]", "scoring=precision", data=rare())


def test_negative_predictions_are_named_as_the_cause():
    x, y = line(100)
    with pytest.raises(InputError, match=r"negative predictions, and \d+ of 80"):
        quick("model=linear", "scoring=neg_root_mean_squared_log_error", data=(x, np.exp(2 * y)))


def test_average_precision_is_not_inflated_by_few_positives_a_fold():
    problem, plans = Problem(300, 1.6, share=1 / 12), coverage.folds(10)
    [(_, _, bias, _)] = coverage.coverage(problem, ["average_precision"], plans, 30).values()
    assert abs(bias.mean()) < 0.03


@pytest.mark.parametrize("data", [line(60), blobs(60, 2)], ids=["numbers", "classes"])
def test_the_baseline_learns_only_from_rows_that_a_split_trains_on(data):
    x, y = data
    job = job_for((x, np.sort(y)), *ALL_ROWS, "cv=holdout", "k_grid=1")
    order = np.argsort(job.dataset.y[job.plan.train], kind="stable")
    folds = np.full((1, 60), -1, np.int32)
    folds[0, order[:10]], folds[0, order[10:40]] = 0, EXCLUDED
    found = evaluation_of(replace(job, plan=replace(job.plan, splits=Splits(folds))))
    [baseline], y = found.baseline.values(), np.sort(y)
    expected = np.sqrt(np.mean((y[:10] - y[40:].mean()) ** 2)) if y.dtype == float else 0
    assert baseline.value == pytest.approx(expected)
