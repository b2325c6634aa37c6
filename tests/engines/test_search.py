"""Samples of candidates, and races between them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import ParameterSampler
from sklearn.svm import SVC

import runner
from runner.config.compose import load_config
from runner.core import cross_validate
from runner.engines import refit
from runner.messages import InputError, JobError
from runner.output.tracking.scores import points
from runner.parallel import checkpoints
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from runner.prepare.objects import from_keywords
from tests.support import quick

RACE = "search.race=true"


def drawn(*arguments, **objects):
    return prepare(load_config([*arguments, from_keywords(**objects)])).grid


def column(grid, name):
    return np.array([params[name] for params in grid.params if name in params])


def test_each_distribution_keeps_to_its_ends():
    axes = ["C=loguniform(1e-3, 1e3)", "coef0=uniform(5,6)", "degree=randint(2,5)"]
    grid = drawn("model=svm", "search.n=200", *(f"model.grid.{axis}" for axis in axes))
    assert len(grid) == 200
    assert stats.kstest(np.log10(column(grid, "C")), stats.uniform(-3, 6).cdf).pvalue > 0.01
    assert stats.kstest(column(grid, "coef0"), stats.uniform(5, 1).cdf).pvalue > 0.01
    assert set(column(grid, "degree")) == {2, 3, 4}


def test_a_sample_follows_the_seed_and_repeats_no_candidate():
    search = "model=svm", "model.grid.C=loguniform(0.1,10)"
    assert len(drawn(*search)) == 30
    assert drawn(*search).params == drawn(*search).params != drawn(*search, "seed=1").params
    assert column(drawn("model.grid.n_neighbors=randint(1,4)"), "n_neighbors").tolist() == [1, 2, 3]


def test_scipy_distributions_give_the_candidates_of_scikit_learn():
    space = {"C": stats.expon(scale=3), "kernel": ["rbf", "linear"]}
    expected = sorted(ParameterSampler(space, 7, random_state=4), key=lambda point: point["C"])
    assert list(drawn("search.n=7", "seed=4", model=SVC(), grid=space).params) == expected


def test_plain_values_are_sampled_from_a_grid_of_any_size():
    values = ",".join(map(str, range(2, 200)))
    axes = [f"model.grid.{name}={values}" for name in ("max_depth", "min_samples_leaf")]
    assert len({repr(each) for each in drawn("model=tree", "search.n=9", *axes).params}) == 9
    assert len(drawn("model=tree", "search.n=3")) == 3
    assert len(drawn("model=tree", "search.n=50")) == 5


def test_models_share_the_sample():
    search = "model=naive_bayes,svm,knn", "model.grid.C=loguniform(0.1,10)"
    assert np.bincount(drawn(*search).models).tolist() == [3, 30, 25]
    assert np.bincount(drawn(*search, "search.n=15").models).tolist() == [3, 6, 6]


def test_a_saved_study_repeats_its_sample_and_its_race():
    Path("study.yaml").write_text(
        "model:\n  name: svm\n  grid:\n    C: loguniform(1e-5, 1e2)\n"
        "search: {n: 4, race: true}\ncv: {n_splits: 3}\ntracking: none\nreport: false\n"
    )
    runner.run("study.yaml", "output_dir=first")
    runner.run("first/config.yaml", "output_dir=second")
    first, second = (json.loads(Path(f, "result.json").read_text()) for f in ("first", "second"))
    assert first["candidates"] == second["candidates"]
    assert len(first["candidates"]) == 4
    assert min(each["folds"] for each in first["candidates"]) < 3


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("model.grid.C=loguniform(-3,2)", "ends above 0"),
        ("model.grid.C=uniform(2,1)", "lower end first"),
        ("model.grid.C=uniform(1)", "two numbers"),
        ("model.grid.C=uniform(1", "closing bracket"),
        ("model.grid.C=uniform(-9,1)", "'C' parameter of SVC"),
        ("model.grid.degree=randint(1,2.5)", "two whole numbers"),
        ("model.grid.C=[1,uniform(1,2)]", "a distribution and other values"),
        ("model.grid.c=uniform(1,2)", "no parameter c"),
        ("search.n=0", "search.n=0 must"),
        ("search.n=1", "too small for 2 models"),
        ("search=true", "search.n or search.race"),
    ],
)
def test_bad_searches_are_refused(argument, message):
    with pytest.raises(InputError, match=message):
        drawn("model=svm,tree" if argument == "search.n=1" else "model=svm", argument)


class Guess(RegressorMixin, BaseEstimator):
    """Predicts one of the columns."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(X)[:, self.column]


def guesses(errors, rows=400, seed=0):
    """A table whose columns miss the target by errors of these sizes."""
    random = np.random.default_rng(seed)
    y = random.normal(size=rows)
    return y[:, None] + random.normal(size=(rows, len(errors))) * errors, y


def job_of(data, *arguments):
    model = from_keywords(Guess(), {"column": range(data[0].shape[1])})
    return prepare(load_config(["split.test=0", *arguments, model], in_memory=True), data)


def found(data, *arguments):
    return cross_validate(job_of(data, RACE, *arguments), Workers(1))


@pytest.fixture
def fits(monkeypatch):
    seen, fitted = [], refit.Fits.fitted

    def spy(self, fold, number):
        seen.append(fitted(self, fold, number))
        return seen[-1]

    monkeypatch.setattr(refit.Fits, "fitted", spy)
    return seen


@pytest.mark.parametrize("scoring", ["accuracy", "[roc_auc,f1]"])
def test_a_race_gives_the_scores_of_the_full_search_on_the_folds_that_ran(scoring):
    models = "model=knn,tree,svm,naive_bayes,random_forest", "model.grid.n_estimators=[1,4]"
    job = *models, "k_grid=[1,15]", "model.grid.C=[1e-3,1]", "model.grid.max_depth=[1,2]"
    job = *job, "model.estimator.min_samples_leaf=9", "cv.n_splits=4", f"scoring={scoring}"
    full, raced = quick(*job), quick(*job, RACE)
    assert (raced.info.best, raced.info.test) == (full.info.best, full.info.test)
    folds = np.array([each.folds for each in raced.info.candidates])
    assert folds.min() == 1
    for name, scores in raced.fold_scores.items():
        expected = np.where(np.arange(4)[:, None] < folds, full.fold_scores[name], np.nan)
        np.testing.assert_allclose(scores, expected)
        means = [each.scores[name].mean for each in raced.info.candidates]
        np.testing.assert_allclose(means, np.nanmean(expected, axis=0))
        lows = [each.scores[name].low for each in raced.info.candidates]
        assert [low is None for low in lows] == (folds < 4).tolist()
    training = np.where(folds == 4, full.info.training, np.nan)
    np.testing.assert_allclose(np.array(raced.info.training, float), training)
    assert "undefined" not in [notice.code for notice in raced.info.notices]
    assert not any(map(raced.info.is_dropped, raced.info.level_with_best))
    assert [model.name for model in raced.info.models] == [m.name for m in full.info.models]
    logged = [key for key, _, _ in points(raced) if f"e/{raced.info.metric.name}_fold_" in key]
    assert len(logged) == folds.sum()


def test_dropped_candidates_are_not_fitted_again(fits):
    evaluation = found(guesses([5, 1, 1, 5])).evaluation
    assert evaluation.folds_run.tolist() == [1, 10, 10, 1]
    assert len(fits) == 22


def test_a_dropped_candidate_does_not_win_by_an_easy_first_fold():
    x, y = guesses([0.1, 0.01, 5])
    hard = np.ones(len(y), bool)
    hard[job_of((x, y)).plan.splits.held_out(0)] = False
    x[hard] += 3
    evaluation = found((x, y)).evaluation
    assert evaluation.scores["rmse"].mean.argmin() == 0
    assert evaluation.best == 1
    assert evaluation.corrected["rmse"].value >= evaluation.scores["rmse"].mean[1]


def test_the_race_of_an_outer_fold_does_not_see_that_fold():
    x, y = guesses([1, 0.01, 5])
    plan = job_of((x, y), "nested=3").plan
    x[plan.splits.held_out(plan.outer[0].split), 1] += 50
    findings = found((x, y), "nested=3")
    nested = findings.evaluation.nested
    assert (findings.evaluation.best, nested.choices) == (0, (1, 0, 0))
    assert nested.outer["rmse"][0] == pytest.approx(50, abs=0.1)
    assert np.isnan(nested.inner[0]).tolist() == [True, False, True]


@pytest.mark.parametrize("plan", ["cv=kfold cv.shuffle=false", "cv=time_series", "cv=loo"])
def test_a_candidate_that_is_bad_only_at_the_start_of_the_file_stays_in(plan):
    x, y = guesses([0.2, 1, 9], rows=300)
    x[:55, 0] += 1.8
    x[:55, 1] = y[:55] + 0.01
    evaluation = found((x, y), *plan.split()).evaluation
    assert evaluation.best == 0
    assert evaluation.folds_run[2] < evaluation.folds_run[0]


def test_the_simplest_within_one_standard_error_stays_in():
    x, y = guesses([1, 1])
    x[:, 0] = y + 1.01 * (x[:, 1] - y)  # surely worse, but by very little
    assert found((x, y)).evaluation.folds_run.tolist() == [1, 10]
    assert found((x, y), "select=one_se", "model.simpler.column=lower").evaluation.best == 0


def test_the_corrected_score_of_a_race_on_noise_is_at_chance():
    raw, corrected = [], []
    for seed in range(12):
        x, y = guesses(np.ones(20), rows=200, seed=seed)
        evaluation = found((x, y), "cv.n_splits=4", "scoring=mse").evaluation
        raw.append(evaluation.scores["mse"].mean[evaluation.best])
        corrected.append(evaluation.corrected["mse"].value)
    assert np.mean(raw) < 0.87
    assert np.mean(corrected) == pytest.approx(1, abs=0.06)


def test_an_interrupted_race_goes_on_from_its_finished_folds(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_PER_FILE", 0)
    monkeypatch.setattr(checkpoints, "BYTES_PER_SECOND", np.inf)
    job = job_of(guesses([5, 1, 1, 5]), RACE)
    with monkeypatch.context() as failing:
        failing.setattr(Guess, "fit", lambda self, X, y: self if len(fits) < 10 else 1 / 0)
        with pytest.raises(JobError):
            cross_validate(job, Workers(1, tmp_path))
    resumed = cross_validate(job, Workers(1, tmp_path)).evaluation
    assert len(fits) == 22
    whole = cross_validate(job, Workers(1)).evaluation
    np.testing.assert_array_equal(resumed.scores["rmse"].folds, whole.scores["rmse"].folds)


def test_a_race_on_dask_equals_the_local_one():
    job = "model=svm", "model.grid.C=[1e-3,1,3]", "cv.n_splits=4", RACE, "n_jobs=1"
    pd.testing.assert_frame_equal(quick(*job, "parallel=dask").candidates, quick(*job).candidates)


def test_one_split_cannot_be_raced():
    [notice] = job_of(guesses([1, 2]), RACE, "cv=holdout").notices[-1:]
    assert notice.message == "search.race=true is set aside: there is only one split."
