"""The refit engine against GridSearchCV, and what it does when a fit goes wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from runner.config.compose import load_config
from runner.engines.dispatch import predict
from runner.engines.per_fold import _tasks
from runner.messages import InputError, JobError
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from tests.support import means, notice_codes, quick

CLASSES = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
NUMBERS = make_regression(90, 4, noise=20, random_state=0)
SMALL = {
    "random_forest": ["model.estimator.n_estimators=5"],
    "gradient_boosting": ["model.estimator.max_iter=5"],
    "knn": ["engine=refit", "k_grid=[1,4]", "model.grid.weights=[uniform,distance]"],
}
MODELS = ["knn", "linear", "svm", "tree", "random_forest", "gradient_boosting"]


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps the tables that it is fitted on, and fails on request."""

    tables = []  # noqa: RUF012

    def __init__(self, fails=False, level=0):
        self.fails, self.level = fails, level

    def fit(self, table, y):
        if self.fails:
            raise ArithmeticError("no solution")
        self.tables.append(table)
        self.classes_ = np.unique(y)
        return self

    def predict(self, table):
        return self.classes_[:1].repeat(len(table))


@pytest.fixture
def spy(monkeypatch):
    monkeypatch.setattr(Spy, "tables", [])
    return [f"model.estimator._target_={__name__}.Spy", "n_jobs=1", "split.test=0"]


def predictions(*arguments, data=None):
    job = prepare(load_config(arguments), data)
    return job, predict(job.assignments, Workers(job.config.n_jobs))


def assert_like_grid_search(arguments, data, metric, scorer, sign=1):
    arguments = [*arguments, f"scoring={metric}", "engine=refit"]
    result, grid = quick(*arguments, data=data), prepare(load_config(arguments), data).grid
    model = make_pipeline(StandardScaler(), grid.learners[0].candidate(0))
    step = model.steps[-1][0] + "__regressor" * hasattr(model[-1], "regressor")
    points = [{f"{step}__{key}": [value] for key, value in p.items()} for p in grid.params]
    search = GridSearchCV(model, points, cv=list(result.splits()), scoring=scorer, refit=False)
    expected = sign * search.fit(*data).cv_results_["mean_test_score"]
    assert means(result, metric) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("model", [*MODELS, "naive_bayes"])
def test_classifiers_score_as_in_grid_search(model):
    arguments = [f"model={model}", "cv.n_splits=3", "split.test=0", *SMALL.get(model, [])]
    assert_like_grid_search(arguments, CLASSES, "accuracy", "accuracy")


@pytest.mark.parametrize("model", MODELS)
def test_regressors_score_as_in_grid_search(model):
    arguments = [f"model={model}", "cv.n_splits=3", "split.test=0", *SMALL.get(model, [])]
    assert_like_grid_search(arguments, NUMBERS, "mae", "neg_mean_absolute_error", -1)


@pytest.mark.parametrize("cv", ["holdout", "kfold", "shuffle", "loo", "time_series"])
def test_strategies_score_as_in_grid_search(cv):
    arguments = ["engine=refit", "k_grid=[1,3]", f"cv={cv}", "split.test=0.5"]
    assert_like_grid_search(arguments, CLASSES, "accuracy", "accuracy")


def test_probabilities_and_decision_values_score_as_in_grid_search():
    folds = ["cv.n_splits=3", "split.test=0"]
    assert_like_grid_search(["model=linear", *folds], CLASSES, "log_loss", "neg_log_loss", -1)
    binary = make_classification(90, 6, random_state=0)
    assert_like_grid_search(["model=svm", *folds], binary, "roc_auc", "roc_auc")


def test_an_svm_is_calibrated_only_for_probabilities():
    job = ["model=svm", "model.grid.C=[1]", "model.grid.gamma=[scale]", "cv.n_splits=3"]
    assert "calibrated" not in notice_codes(quick(*job, "scoring=roc_auc"))
    result = quick(*job, "scoring=log_loss")
    assert "calibrated" in notice_codes(result)
    assert result.summary["test"]["log_loss"]["value"] < 0.3


def test_scores_cover_a_class_that_a_fold_never_saw():
    arguments = "dataset=iris cv=kfold cv.n_splits=3 cv.shuffle=false split.test=0"
    job, found = predictions(*arguments.split(), "model=naive_bayes", "scoring=log_loss")
    [(_, scores)] = found.class_scores([0])
    truth = job.dataset.y[job.plan.splits.pair_rows]
    assert not scores.votes[np.arange(150), truth].any()
    assert scores.votes.sum(axis=1) == pytest.approx(scores.total)


def test_each_fold_is_scaled_once_by_its_own_training_rows(spy):
    predictions(*spy, "model.grid.level=[0,1,2]", "cv.n_splits=4", data=CLASSES)
    assert len(Spy.tables) == 12
    assert len(set(map(id, Spy.tables))) == 4
    for table in Spy.tables:
        assert table.mean(axis=0) == pytest.approx(0, abs=1e-12)


def test_finished_folds_are_reused_on_another_number_of_cores(spy, monkeypatch, tmp_path):
    monkeypatch.setattr("runner.parallel.checkpoints.SECONDS_PER_FILE", 0)
    monkeypatch.setattr("runner.parallel.checkpoints.BYTES_PER_SECOND", np.inf)
    job = prepare(load_config([*spy, "model.grid.level=[0,1]"]), CLASSES)
    found = []
    for cores in (2, 1):
        Spy.tables.clear()
        workers = Workers(cores, tmp_path)
        monkeypatch.setattr(workers, "_run", Workers(job.config.n_jobs)._run)  # in this process
        found.append(predict(job.assignments, workers).values)
    assert len(Spy.tables) == 2  # the fold that went out in parts only on two cores
    assert np.array_equal(*found)


def test_a_failed_fit_names_its_candidate_and_fold(spy):
    with pytest.raises(JobError, match=r"Spy \(fails=True\) on fold 0 failed: no solution"):
        predictions(*spy, "model.grid.fails=[false,true]", data=CLASSES)


def test_an_estimator_that_overwrites_its_input_spoils_no_other_candidate():
    job = ["model=linear", "preprocess=none", "cv.n_splits=3", "model.grid.alpha=[1,2,3]"]
    data = (NUMBERS[0] + 5, NUMBERS[1])
    _, careful = predictions(*job, data=data)
    _, careless = predictions(*job, "model.estimator.copy_X=false", data=data)
    assert careless.values == pytest.approx(careful.values)


@pytest.mark.filterwarnings("error")
def test_repeated_warnings_become_one_notice():
    job = ["model=linear", "model.estimator.max_iter=1", "model.grid.C=[1,2]", "cv.n_splits=3"]
    [notice] = predictions(*job)[1].notices
    assert notice.message.startswith("6 of 6 fits gave a ConvergenceWarning")


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_corrupt_test_rows_change_no_fold_score(engine):
    x, y = CLASSES
    job = [f"engine={engine}", "k_grid=[1,3,5]", "cv.n_splits=3"]
    clean, spoilt = quick(*job, data=CLASSES), x.copy()
    spoilt[clean.test_rows] *= 1000
    result = quick(*job, data=(spoilt, y))
    pd.testing.assert_frame_equal(result.scores, clean.scores)
    assert result.summary["best"] == clean.summary["best"]
    assert result.summary["test"] != clean.summary["test"]


@pytest.mark.parametrize("model", ["knn", "linear"])
def test_a_corrupt_outer_fold_changes_none_of_its_inner_predictions(model):
    arguments = [f"model={model}", "cv=kfold", "cv.n_splits=3", "nested=3", "split.test=0"]
    job, clean = predictions(*arguments, data=NUMBERS)
    fold, splits = job.plan.outer[1], job.plan.splits
    x, y = (part.copy() for part in NUMBERS)
    x[splits.held_out(fold.split)] *= 1000
    y[splits.held_out(fold.split)] += 1000
    _, spoilt = predictions(*arguments, data=(x, y))
    inner = np.isin(splits.pair_splits, fold.inner)
    assert spoilt.values[inner] == pytest.approx(clean.values[inner], rel=1e-12)
    assert spoilt.values[~inner] != pytest.approx(clean.values[~inner])


@pytest.mark.parametrize(("splits", "candidates"), [(1, 6), (10, 1), (3, 500), (5000, 2)])
def test_tasks_cover_every_fit_once_and_can_fill_the_cores(splits, candidates):
    tasks = _tasks(splits, candidates, cores=4)
    fits = [(s, c) for task in tasks for s in task.splits for c in task.groups]
    assert sorted(fits) == [(s, c) for s in range(splits) for c in range(candidates)]
    assert 4 <= len(tasks) <= 1100


@pytest.mark.parametrize("model", ["naive_bayes", "linear", "svm"])
def test_text(model):
    random = np.random.default_rng(0)
    y = random.integers(2, size=200)
    notes = [f"{('plain', 'urgent')[label]} word{random.integers(30)} here" for label in y]
    frame = pd.DataFrame({"note": notes, "size": random.normal(size=200), "y": y})
    job = ["dataset.target=y", "dataset.text=[note]", f"model={model}", "cv=holdout"]
    assert quick(*job, data=frame).summary["test"]["accuracy"]["value"] > 0.9
    with pytest.raises(InputError, match="needs a dense table"):
        quick(*job[:2], "model=gradient_boosting", data=frame)


@pytest.mark.parametrize("model", ["linear", "svm", "gradient_boosting"])
def test_a_fold_that_trains_on_one_class_predicts_it(model):
    y = np.where(np.arange(90) < 30, 0, np.arange(90) % 3 == 0)
    job = ["cv=time_series", "cv.n_splits=2", "split.test=0", "scoring=[accuracy,roc_auc]"]
    scores = quick(f"model={model}", *SMALL.get(model, []), *job, data=(CLASSES[0], y)).scores
    first = scores.query("fold == 0 and metric == 'accuracy'")["value"]
    assert first.to_numpy() == pytest.approx(2 / 3)


def test_a_text_column_may_be_empty_in_a_folds_training_rows():
    frame = pd.DataFrame({"x": NUMBERS[0][:, 0], "y": NUMBERS[1]})
    job = ["dataset.target=y", "model=linear", "cv=time_series", "cv.n_splits=2", "split.test=0"]
    noted = frame.assign(note=[""] * 40 + ["late remark", "another one"] * 25)
    with_text, without = quick(*job, "dataset.text=note", data=noted), quick(*job, data=frame)
    first = [result.scores.query("fold == 0")["value"] for result in (with_text, without)]
    np.testing.assert_allclose(*first, rtol=1e-6)


def test_boosting_takes_a_class_of_one_row_in_a_long_table():
    features = np.random.default_rng(0).normal(size=(13_000, 2))
    y = np.append(features[:-1, 0] > 0, 2)
    job = ["model=gradient_boosting", "model.estimator.max_iter=2", "cv=holdout"]
    assert list(quick(*job, data=(features, y)).model.classes_) == [0, 1, 2]
