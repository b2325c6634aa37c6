"""Scorers and functions of the user's own, against scikit-learn's use of them."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from runner import InputError
from runner.engines.predictions import Predictions
from runner.inference.evaluate import score_test
from runner.learners.traits import has_probabilities
from runner.metrics.names import choose_metrics
from tests.statistics.support import blobs, evaluation_of, job_for, line
from tests.support import quick

KS = [3, 9]


def cost(y_true, y_pred):
    return 5 * np.sum((y_true == "ill") & (y_pred == "well")) + np.sum(y_true != y_pred)


def by_row(estimator, x, y):
    """Uses the real rows, and both kinds of output."""
    weights = np.abs(np.asarray(x)[:, 0]) * estimator.predict_proba(x).max(axis=1)
    return np.average(estimator.predict(x.copy()) == y, weights=weights)


def labelled():
    x, y = blobs(120, 2, apart=0.7)
    return x, np.array(["ill", "well"])[y]


AS_PROBABILITY = {"response_method": "predict_proba", "pos_label": "ill"}


@pytest.mark.parametrize(
    ("given", "reference", "sign", "needs"),
    [
        (sk.make_scorer(sk.fbeta_score, beta=3, pos_label="ill"), None, 1, "values"),
        (sk.make_scorer(cost, greater_is_better=False), None, -1, "values"),
        (cost, sk.make_scorer(cost), 1, "values"),
        (sk.make_scorer(sk.average_precision_score, **AS_PROBABILITY), None, 1, "probabilities"),
        (sk.roc_auc_score, "roc_auc", 1, "ranks"),
        (sk.log_loss, "neg_log_loss", -1, "probabilities"),
        (by_row, None, 1, "probabilities"),
    ],
)
def test_a_scorer_gives_grid_searchs_scores_and_winner(given, reference, sign, needs):
    x, y = labelled()
    arguments = ("split.test=0", "preprocess=none", "cv.n_splits=3", "scoring=log_loss")
    job = job_for((x, y), *arguments, f"k_grid={KS}")
    [metric] = choose_metrics([("mine", given)], job.dataset)
    found = evaluation_of(replace(job, metrics=(metric,)))

    splits = [(job.plan.splits.train(s), job.plan.splits.held_out(s)) for s in job.plan.main]
    search = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": KS}, scoring=reference or given, cv=splits
    )
    expected = sign * search.fit(x, y).cv_results_["mean_test_score"]
    scores = found.scores["mine"]
    assert metric.needs == needs
    assert scores.mean == pytest.approx(expected)
    assert found.best == (search.best_index_ if given is not cost else expected.argmin())
    assert np.all((scores.low < scores.mean) & (scores.mean < scores.high))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda model, x, y: -np.count_nonzero(model.coef_), "reads the model's coef_"),
        (lambda model, x, y: float(hasattr(model, "n_iter_")), "reads the model's n_iter_"),
        (lambda model, x, y: model[-1].score(x, y), "reads a step"),
        (lambda model, x, y: model.score(x + 1, y), "predicts rows other"),
        (sk.make_scorer(sk.mean_squared_error), "the worst candidate would win"),
        (lambda y_true, y_pred: np.mean(y_pred - y_true), "whether greater is better"),
        (sk.f1_score, "does not fit the target"),
        ("no_such.Function", "no_such.Function is not a metric"),
        (3, "is not a scorer"),
    ],
)
def test_a_scorer_that_cannot_be_served_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        choose_metrics([given], job_for(line(30)).dataset)


def test_scorers_of_one_name_are_told_apart():
    scorers = [sk.make_scorer(sk.fbeta_score, beta=beta) for beta in (1, 2)]
    metrics = choose_metrics([*scorers, ("hits", "accuracy")], job_for(blobs(30, 2)).dataset)
    assert [metric.name for metric in metrics] == ["fbeta_score", "fbeta_score_2", "hits"]


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LGBMClassifier(n_estimators=5, verbose=-1)]
)
def test_a_scorer_gets_decision_values_from_a_model_that_also_has_probabilities(model):
    x, y = blobs(120, 2)
    y = y.astype(bool)  # for which LightGBM is wrapped once more
    hinge = sk.make_scorer(
        sk.hinge_loss, greater_is_better=False, response_method="decision_function"
    )
    result = quick("preprocess=none", data=(x, y), model=model, cv=3, scoring=[hinge, "roc_auc"])
    expected = -cross_val_score(model, x, y, scoring=hinge, cv=result.splits())
    assert result.fold_scores["hinge_loss"][:, 0] == pytest.approx(expected)
    test = result.test_rows
    found = result.summary["test"]["hinge_loss"]["value"]
    assert found == pytest.approx(-hinge(result.model, x[test], y[test]))
    assert has_probabilities(result.model[-1])


def test_a_threshold_on_decision_values_is_that_of_the_saved_model():
    x, y = labelled()
    settings = "threshold=tune", "model=logistic", "model.estimator.C=1", "importance=true"
    result = quick(*settings, data=(x, y), cv=3, scoring=["balanced_accuracy", sk.hinge_loss])
    assert not result.info.threshold.on_probability
    tested = result.predictions.query("part == 'test'")
    assert (result.model.predict(x[tested.row]) == tested.predicted).all()
    assert result.info.importance[0].value > 0


def test_the_interval_of_a_quantile_does_not_hang_on_its_few_neighbours():
    """The median of n uniform errors has the standard error 1 / (2 sqrt(n))."""
    job = job_for(line(500), "split.test=100")
    metrics = choose_metrics([lambda y_true, y_pred: np.median(abs(y_true - y_pred))], job.dataset)
    y, random, widths = job.dataset.y[job.plan.test], np.random.default_rng(0), []
    for _ in range(12):
        tested = Predictions((y + random.random(100))[:, None], "")
        [found] = score_test(replace(job, metrics=metrics), tested).values()
        widths.append((found.value - found.low) / 0.1)
    assert np.mean(widths) == pytest.approx(0.9, abs=0.2)
    assert np.std(widths) < 0.3  # the jackknife's is about 0.5
