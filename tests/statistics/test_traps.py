"""Scores that people get wrong without noticing."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.metrics import recall_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.coverage import on_noise
from runner import InputError
from runner.engines.predictions import Predictions
from runner.inference.evaluate import score_test
from tests.statistics.support import blobs, evaluation_of, job_for, line
from tests.support import means, notice_codes, quick

ALL_ROWS = ("split.test=0", "preprocess=none")


def test_leave_one_out_pools_what_one_row_cannot_define():
    x, y = load_iris(return_X_y=True)
    arguments = ("cv=loo", "k_grid=5", "scoring=[f1,roc_auc,accuracy]", "ties=first")
    result = quick(*ALL_ROWS, *arguments, data=(x[50:], y[50:] - 1))
    assert means(result, "f1") == pytest.approx([0.95], abs=0.005)
    assert means(result, "roc_auc") == pytest.approx([0.972], abs=0.0006)
    assert [metric["pooled"] for metric in result.summary["metrics"]] == [True, True, False]


def test_leave_one_out_rmse_is_the_root_of_the_pooled_mse():
    x, y = line(40)
    result = quick(*ALL_ROWS, "cv=loo", "k_grid=3", "scoring=[rmse,r2]", data=(x, y))
    said = cross_val_predict(KNeighborsRegressor(3), x, y, cv=LeaveOneOut())
    rmse = root_mean_squared_error(y, said)
    assert means(result, "rmse") == pytest.approx([rmse])
    assert means(result, "r2") == pytest.approx([1 - rmse**2 / y.var()])


def test_the_baseline_means_chance_under_leave_one_out():
    scoring = "scoring=[accuracy,roc_auc,log_loss]"
    baseline = quick(*ALL_ROWS, "cv=loo", scoring, data=blobs(60, 2)).summary["baseline"]
    values = {name: estimate["value"] for name, estimate in baseline.items()}
    assert values == pytest.approx({"accuracy": 0.5, "roc_auc": 0.5, "log_loss": np.log(2)})


@pytest.mark.parametrize("cv", ["kfold", "shuffle", "time_series"])
def test_the_baseline_of_a_regression_is_each_training_folds_mean(cv):
    x, y = line(80)
    result = quick(*ALL_ROWS, f"cv={cv}", "k_grid=1", "scoring=mae", data=(x, y))
    scores = cross_val_score(
        DummyRegressor(), x, y, cv=list(result.splits()), scoring="neg_mean_absolute_error"
    )
    assert result.summary["baseline"]["mae"]["value"] == pytest.approx(-scores.mean())


def test_a_rare_class_that_is_never_found_shows_in_the_score():
    y = np.repeat([0, 1, 2], [15, 15, 2])
    x = np.random.default_rng(0).normal(size=(32, 2)) + 20 * (y == 1)[:, None]
    arguments = ("cv.n_splits=5", "k_grid=5", "scoring=[f1_macro,log_loss]")
    result = quick(*ALL_ROWS, *arguments, data=(x, y))
    assert means(result, "f1_macro") == pytest.approx([(30 / 32 + 1 + 0) / 3])
    assert 0 < means(result, "log_loss")[0] < np.inf
    assert "pooled" in notice_codes(result)


@pytest.mark.parametrize("positive", [1, 2])
def test_recall_is_that_of_the_positive_class(positive):
    x, benign = load_breast_cancer(return_X_y=True)
    y = 2 - benign
    result = quick("scoring=recall", "k_grid=15", f"dataset.positive={positive}", data=(x, y))
    rows = result.test_rows
    said = result.model.predict(x[rows])
    expected = recall_score(y[rows], said, pos_label=positive)
    assert result.summary["test"]["recall"]["value"] == pytest.approx(expected)


def test_recall_on_the_bundled_set_is_that_of_the_malignant_class():
    x, benign = load_breast_cancer(return_X_y=True)
    arguments = ("scoring=recall", "k_grid=15", "cv=loo", "split.test=0")
    named = quick(*arguments, "dataset.positive=0", data=(x, benign))
    assert means(quick(*arguments), "recall") == means(named, "recall")


def test_the_smallest_error_wins():
    result = quick("dataset=diabetes", "scoring=neg_root_mean_squared_error", "k_grid=[1,15,3]")
    assert result.summary["best"]["scores"]["rmse"]["mean"] == min(means(result, "rmse")) > 0


def test_mape_with_a_zero_in_the_truth_is_refused():
    x, y = line(30)
    y[3] = 0
    with pytest.raises(InputError, match="scoring=mae"):
        job_for((x, y), "scoring=mape")


def test_the_test_interval_resamples_subjects():
    x, y = blobs(600, 2)
    job = job_for((np.column_stack([x, np.arange(600) // 4]), y), "dataset.group=3")
    truth, subjects = job.dataset.y[job.plan.test], job.dataset.groups[job.plan.test]
    assert len(set(subjects)) == 30
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        right = (rng.random(150) < 0.8)[subjects]
        tested = Predictions(np.where(right, truth, 1 - truth)[:, None], "")
        found = score_test(job, tested)["accuracy"]
        covered.append(found.low <= 0.8 <= found.high)
    assert 0.92 <= np.mean(covered) < 1
    assert "groups" in found.method


def test_on_noise_the_corrected_and_nested_scores_are_chance():
    best, corrected, nested, *_ = on_noise(60, "accuracy", draws=60)
    assert best > 0.55
    assert corrected == pytest.approx(0.5, abs=0.025)
    assert nested == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("data", [blobs(100, 3), line(100)])
def test_scoring_never_reads_a_test_row(data):
    job = job_for(data, "nested=3", "k_grid=1..9")
    y = job.dataset.y.copy()
    y[job.plan.test] = 0
    clean, spoilt = (
        evaluation_of(j) for j in (job, replace(job, dataset=replace(job.dataset, y=y)))
    )
    assert (spoilt.best, spoilt.corrected) == (clean.best, clean.corrected)
    assert (spoilt.baseline, spoilt.nested.scores) == (clean.baseline, clean.nested.scores)
