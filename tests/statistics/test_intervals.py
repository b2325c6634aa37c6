from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import coverage
from benchmarks.simulation import Problem
from runner import InputError
from runner.engines.predictions import Predictions
from runner.inference.evaluate import score_test
from tests.statistics.support import blobs, evaluation_of, job_for, line
from tests.support import quick

FOR_CLASSES = "[accuracy,precision,f1_macro,mcc,roc_auc,average_precision,log_loss,brier]"
FOR_NUMBERS = "[rmse,mae,mape,r2]"
STRATEGIES = ["holdout", "stratified_kfold", "shuffle", "loo", "time_series"]


def estimates(summary):
    for part in ("test", "corrected", "baseline", "nested"):
        yield from summary[part].items()
    for candidate in summary["candidates"]:
        yield from candidate["scores"].items()


def steps(rows):
    x, y = blobs(rows, 2, apart=100)
    return x, y + 1.5


@pytest.mark.parametrize("cv", STRATEGIES)
@pytest.mark.parametrize(
    ("data", "scoring"),
    [
        (blobs(200, 2), FOR_CLASSES),
        (blobs(200, 2, apart=100), FOR_CLASSES),
        (line(200), FOR_NUMBERS),
        (steps(200), FOR_NUMBERS),
    ],
    ids=["classes", "perfect classes", "numbers", "perfect numbers"],
)
def test_every_score_has_an_interval_in_range_and_of_some_width(cv, data, scoring):
    task = "classification" if scoring == FOR_CLASSES else "regression"
    arguments = (
        f"cv={cv}",
        f"scoring={scoring}",
        "k_grid=[1,3]",
        "nested=2",
        f"dataset.task={task}",
    )
    metrics = {metric.name: metric for metric in job_for(data, *arguments).metrics}
    for name, one in estimates(quick(*arguments, data=data).summary):
        value = one.get("value", one.get("mean"))
        assert metrics[name].low <= one["low"] <= value <= one["high"] <= metrics[name].high, name
        assert one["high"] - one["low"] > 1e-6, name


def test_a_test_proportion_gets_wilsons_interval():
    x, y = blobs(300, 2)
    result = quick("scoring=[accuracy,recall]", "k_grid=5", data=(x, y))
    truth = y[result.test_rows]
    right = result.model.predict(x[result.test_rows]) == truth
    for name, trials in (("accuracy", right), ("recall", right[truth == 1])):
        expected = stats.binomtest(trials.sum(), len(trials)).proportion_ci(method="wilson")
        found = result.summary["test"][name]
        assert (found["low"], found["high"]) == pytest.approx(tuple(expected))
        assert found["method"] == "Wilson"


def test_where_the_folds_differ_the_interval_is_the_corrected_t():
    x, y = line(3000)
    y *= np.linspace(1, 1.2, len(y))
    arguments = ("cv=kfold", "cv.n_splits=5", "cv.shuffle=false", "k_grid=9", "scoring=mae")
    job = job_for((x, y), "split.test=0", *arguments)
    scores = evaluation_of(job).scores["mae"]
    margin = stats.t.ppf(0.975, 4 + 6) * np.sqrt(1 / 5 + 1 / 4) * scores.folds.std(ddof=1)
    assert (scores.high - scores.low) / 2 == pytest.approx([margin], rel=0.01)


def test_repeats_bring_no_new_rows():
    def width(*arguments):
        scores = evaluation_of(job_for(blobs(300, 2), "k_grid=1", *arguments)).scores["accuracy"]
        return scores.high - scores.low

    assert width("cv.repeats=30") > 0.85 * width("cv=loo")


def test_errors_that_come_in_spells_widen_the_interval_in_time():
    job = job_for(blobs(2000, 2), "cv=time_series", "k_grid=1")
    truth = job.dataset.y[job.plan.test]
    in_spells = np.repeat(np.random.default_rng(0).random(50) < 0.25, 8)

    def width(wrong):
        tested = Predictions(np.where(wrong, 1 - truth, truth)[:, None], "")
        found = score_test(job, tested)["accuracy"]
        assert "blocks of time" in found.method
        return found.high - found.low

    assert width(in_spells) > 2 * width(np.random.default_rng(0).permutation(in_spells))


def test_a_score_that_the_test_rows_do_not_define_is_left_out():
    x, y = blobs(100, 2)
    y[80:] = 0
    result = quick("cv=time_series", "k_grid=1", "scoring=[accuracy,roc_auc]", data=(x, y))
    assert list(result.summary["test"]) == ["accuracy"]


def test_a_score_that_no_held_out_rows_define_never_takes_part_in_the_choice():
    x, y = blobs(100, 2)
    y[10:] = 0
    arguments = ("cv=time_series", "cv.n_splits=3", "k_grid=1", "scoring=roc_auc", "split.test=0")
    with pytest.raises(InputError, match="not defined"):
        quick(*arguments, data=(x, y))


@pytest.mark.parametrize("name", ["checkerboard, 300 rows", "line, 10 uneven groups"])
def test_three_fold_intervals_cover_the_true_score(name):
    problem, metrics, plans = coverage.VALIDATED[name]
    cells = coverage.coverage(problem, metrics, {"": plans["3-fold"]}, draws=40)
    assert np.mean([figures[0] for figures in cells.values()]) >= 0.92


def test_three_folds_do_not_double_the_width():
    assert coverage.narrowing(Problem(300, 1.6), "accuracy", 3, draws=20) >= 0.3


@pytest.mark.parametrize(
    "problem",
    [
        Problem(100, noise="log-normal"),
        Problem(100, memory=0.5),
        Problem(200, groups=(50,) * 4, shared=0.3),
    ],
    ids=["heavy tails", "autocorrelation", "four groups"],
)
def test_the_test_interval_holds(problem):
    covered, _, _, given = coverage.tested_coverage(problem, "rmse", draws=80)
    assert min(covered, given) >= 0.9


@pytest.mark.parametrize("memory", [0.9, 0.98])
def test_errors_that_persist_through_the_test_period_give_no_interval(memory):
    *_, given = coverage.tested_coverage(Problem(100, memory=memory), "rmse", draws=30)
    assert given == 0


def test_a_test_set_of_one_group_has_no_interval_and_says_why():
    x, y = blobs(300, 2)
    data = np.column_stack([x, np.arange(300) // 50]), y
    summary = quick("dataset.group=3", "cv.n_splits=5", "k_grid=5", data=data).summary
    found = summary["test"]["accuracy"]
    assert (found["low"], found["high"]) == (None, None)
    assert found["method"].endswith("fewer than 3 groups")
    assert summary["best"]["scores"]["accuracy"]["low"] > 0.5


def test_the_tail_that_validation_saw_is_not_multiplied_by_that_of_the_test_rows():
    job = job_for(line(400), "k_grid=15")
    y = job.dataset.y.copy()
    y[job.plan.train[0]] += 7
    job = replace(job, dataset=replace(job.dataset, y=y))

    def stretch(largest, known):
        errors = np.append(largest, np.random.default_rng(0).normal(size=79))
        found = score_test(job, Predictions((y[job.plan.test] + errors)[:, None], ""), known)
        return found["rmse"].high / found["rmse"].value

    known = evaluation_of(job)
    assert stretch(0, None) < stretch(4, None) < stretch(0, known)
    assert stretch(4, known) == pytest.approx(stretch(0, known))
